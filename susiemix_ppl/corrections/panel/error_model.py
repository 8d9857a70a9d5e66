"""How z scatters about what the LD predicts, and the maximum-likelihood estimate of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from susiemix_ppl.arrays import Floats

# The variance, on the z scale, that rounding z and the LD in a text file can cause.
ROUNDING_SCATTER = 2e-5


class ErrorModel(NamedTuple):
    """The variance components of z.

    Along a direction where X'X has eigenvalue d, and the LD matrix λ, the variance of y is

        residual + background·d + inflation + scatter/λ + drift/√λ

    The last three terms are zero unless the LD comes from a reference panel.
    """

    residual: float
    background: float = 0.0
    inflation: float = 0.0
    scatter: float = 0.0
    drift: float = 0.0

    def with_margin(self, margin: float) -> ErrorModel:
        """With a panel's three terms so many times as large."""
        terms = {name: margin * getattr(self, name) for name in PANEL_TERMS}
        return self._replace(**terms)


PANEL_TERMS = ("inflation", "scatter", "drift")


@dataclass(frozen=True, eq=False)
class Directions:
    """Groups of independent Gaussian observations whose variances are linear in the errors.

    Attributes
    ----------
    basis
        (group, component) the variance that one unit of each component of `ErrorModel` adds.
    counts
        (group,) the number of observations.
    """

    basis: Floats
    counts: Floats

    def variances(self, errors: ErrorModel) -> Floats:
        return self.basis @ np.array(errors)

    def log_likelihood(self, errors: ErrorModel, rss: Floats) -> float:
        """The log density of observations whose sums of squares are `rss`."""
        variances = self.variances(errors)
        return -0.5 * float(self.counts @ np.log(2 * np.pi * variances) + rss @ (1 / variances))


def best_errors(
    directions: Directions, rss: Floats, least: ErrorModel, free: Sequence[str], start: ErrorModel
) -> ErrorModel:
    """Climb the likelihood from `start` by Fisher scoring, with the `free` components ≥ `least`.

    Each step is a non-negative least-squares fit of the variances to the mean squares, so a
    component can land exactly on its floor. A step is halved until the likelihood does not fall.
    """
    rays = np.array([ErrorModel(0)._replace(**{name: 1}) for name in free])
    design = directions.basis @ rays.T
    counts = directions.counts
    excess = rss / np.maximum(counts, 1e-300) - directions.variances(least)
    errors, height = start, directions.log_likelihood(start, rss)
    for _ in range(50):
        weights = np.sqrt(counts) / directions.variances(errors)
        weighted = design * weights[:, None]
        units = np.linalg.norm(weighted, axis=0) + 1e-300
        amounts = nnls(weighted / units, excess * weights)[0] / units
        trial = ErrorModel(*(np.array(least) + amounts @ rays).tolist())
        for _ in range(12):
            gain = directions.log_likelihood(trial, rss) - height
            if gain >= -1e-13 * abs(height):
                break
            trial = ErrorModel(*((old + new) / 2 for old, new in zip(errors, trial, strict=True)))
        else:
            break
        errors, height = trial, height + gain
        if gain < 1e-4:
            break
    return errors
