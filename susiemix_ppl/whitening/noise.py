"""The variance components, and their maximum-likelihood update."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from susiemix_ppl.arrays import Floats


class Noise(NamedTuple):
    """Everything that is not a single effect.

    Along a direction where X'X has eigenvalue d, and the LD matrix λ, the variance of y is

        residual + background·d + inflation + scatter/λ + drift/√λ

    The last three terms are zero unless the LD comes from a reference panel.
    """

    residual: float
    background: float = 0.0
    inflation: float = 0.0
    scatter: float = 0.0
    drift: float = 0.0

    @property
    def ratio(self) -> float:
        """ρ = σ₀²/σ²."""
        return self.background / self.residual


@dataclass(frozen=True, eq=False)
class Directions:
    """Groups of independent Gaussian observations whose variances are linear in the noise.

    Attributes
    ----------
    basis
        (group, component) the variance that one unit of each component of `Noise` adds.
    counts
        (group,) the number of observations.
    """

    basis: Floats
    counts: Floats

    def variances(self, noise: Noise) -> Floats:
        return self.basis @ np.array(noise)

    def ratio_error(self, noise: Noise) -> float:
        """The standard error of ρ by Fisher's information, were all else known."""
        slopes = noise.residual * self.basis[:, 1] / self.variances(noise)
        return float(0.5 * self.counts @ slopes**2) ** -0.5

    def log_likelihood(self, noise: Noise, energies: Floats) -> float:
        """The log density of observations whose sums of squares are `energies`."""
        variances = self.variances(noise)
        return -0.5 * float(
            self.counts @ np.log(2 * np.pi * variances) + energies @ (1 / variances)
        )


@dataclass(frozen=True, eq=False)
class NoiseSpace:
    """The noise that a prior allows: `least` plus any non-negative amount of each ray."""

    least: Noise
    rays: tuple[Noise, ...] = ()

    def at(self, amounts: Floats) -> Noise:
        return Noise(*(np.array(self.least) + amounts @ np.array(self.rays)).tolist())


def best_noise(directions: Directions, energies: Floats, space: NoiseSpace, start: Noise) -> Noise:
    """Climb the likelihood from `start`, a point of `space`, by Fisher scoring.

    Each step is a non-negative least-squares fit of the variances to the mean squares, so a
    component can land exactly on zero. A step is halved until it does not lower the likelihood.
    """
    if not space.rays:
        return space.least
    design = directions.basis @ np.array(space.rays).T
    counts = directions.counts
    excess = energies / np.maximum(counts, 1e-300) - directions.variances(space.least)
    noise, height = start, directions.log_likelihood(start, energies)
    for _ in range(50):
        weights = np.sqrt(counts) / directions.variances(noise)
        weighted = design * weights[:, None]
        units = np.linalg.norm(weighted, axis=0) + 1e-300
        trial = space.at(nnls(weighted / units, excess * weights)[0] / units)
        for _ in range(12):
            gain = directions.log_likelihood(trial, energies) - height
            if gain >= -1e-13 * abs(height):
                break
            trial = Noise(*((old + new) / 2 for old, new in zip(noise, trial, strict=True)))
        else:
            break
        noise, height = trial, height + gain
        if gain < 1e-9:
            break
    return noise
