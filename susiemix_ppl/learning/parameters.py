"""The hyperpriors as a vector, and the log probabilities that they give to binned outcomes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, log_expit, logit, logsumexp

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.model.prior import LogNormal, Prior, grid_over

# The centres of bins of log z²: of an effect, and of what a background adds to the mean.
_SIZES = np.arange(-6, 12, 0.25)
_BACKGROUNDS = np.arange(-10, 12, 0.1)
# No study is trusted to have effects, or backgrounds, that are more alike than this log SD.
_LEAST_SD = 0.4


class Parameters(NamedTuple):
    """Each on a scale on which it may take any value."""

    background_logit: float
    background_log_median: float
    background_log_spread: float
    activity_logit: float
    count_log_shape: float
    size_log_median: float
    size_log_spread: float

    @classmethod
    def of(cls, hyperprior: Hyperprior, per_ratio: float, per_variance: float) -> Parameters:
        """Of one locus, where these factors turn ρ and σₗ² into χ².

        What its prior fixes gets a placeholder, which nothing will depend on.
        """
        a, b = hyperprior.activity or (1, 1)
        size = hyperprior.effect_variances[0] if hyperprior.L else LogNormal(1)
        return cls(
            float(logit(np.clip(hyperprior.background.probability, 1e-6, 1 - 1e-6))),
            *_unbounded(hyperprior.background.ratio, per_ratio),
            np.log(a / b),
            np.log(a),
            *_unbounded(size, per_variance),
        )

    def applied_to(self, prior: Prior) -> Prior:
        """The prior with these hyperpriors, wherever it leaves them open."""
        learned: dict[str, object] = {}
        if prior.background_ratio is None:
            learned["background_probability"] = float(expit(self.background_logit))
            learned["background_inflation"] = self._background
            learned["background_chi_square"] = None
        if prior.effect_variance is None and prior.L:
            learned["mean_effects"] = float(prior.L * expit(self.activity_logit))
            learned["count_shape"] = float(np.exp(self.count_log_shape))
            learned["effect_chi_square"] = self._size
        return replace(prior, **learned)  # type: ignore[arg-type]

    def log_probabilities(self, L: int) -> Floats:
        """Of each outcome: the bins of the background, none, each count, and the bins of size."""
        centre, sd = np.log(self._background.median), self._background.log_sd
        backgrounds = -0.5 * ((_BACKGROUNDS - centre) / sd) ** 2 - np.log(sd)
        a, k = np.exp(self.count_log_shape), np.arange(L + 1)
        b = a * np.exp(-self.activity_logit)
        variances, log_masses = grid_over(self._size, 41, -5, 5)
        densities = -0.5 * (np.exp(_SIZES)[:, None] / variances + np.log(variances))
        return np.concatenate(
            [
                backgrounds + log_expit(self.background_logit),
                [log_expit(-self.background_logit)],
                betaln(a + k, b + L - k) - betaln(a, b),
                logsumexp(densities + log_masses, axis=1),
            ]
        )

    @property
    def _background(self) -> LogNormal:
        return _bounded(self.background_log_median, self.background_log_spread)

    @property
    def _size(self) -> LogNormal:
        return _bounded(self.size_log_median, self.size_log_spread)


# How far a study is expected to be from the default prior: one standard deviation of each.
LEEWAY = Parameters(3.0, 1.5, 1.0, 1.0, 1.0, 1.0, 1.0)


def background_outcomes(chi_squares: Floats) -> Ints:
    return np.where(chi_squares > 0, _nearest(_BACKGROUNDS, chi_squares), len(_BACKGROUNDS))


def count_outcomes(counts: Ints) -> Ints:
    return len(_BACKGROUNDS) + 1 + counts


def size_outcomes(chi_squares: Floats, L: int) -> Ints:
    return len(_BACKGROUNDS) + L + 2 + _nearest(_SIZES, chi_squares)


def _nearest(centres: Floats, values: Floats) -> Ints:
    return np.searchsorted(np.exp((centres[1:] + centres[:-1]) / 2), values)


def _unbounded(quantity: LogNormal, factor: float) -> tuple[float, float]:
    spread = max(quantity.log_sd - _LEAST_SD, 0.05)
    return np.log(quantity.median * factor or 1), np.log(spread)


def _bounded(log_median: float, log_spread: float) -> LogNormal:
    return LogNormal(float(np.exp(log_median)), float(_LEAST_SD + np.exp(log_spread)))
