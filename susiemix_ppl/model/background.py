"""The background: a small Gaussian effect b₀ at every variant, of variance ρσ²."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.moments import Moments, effective_n
from susiemix_ppl.model.prior import LogNormal, Prior, grid_over, times

# What a background adds to a locus's mean χ².
_USUAL_INFLATION = LogNormal(4.0, 1.4)
# In fewer people than this, that would be much of the trait, and would hide any effect.
_SMALL_SAMPLE = 500
# A handful of variants has lower LD scores than the locus that they were taken from.
_LEAST_LD_SCORE = 20


class Background(NamedTuple):
    """Its prior: the probability that there is one, and ρ if there is."""

    probability: float
    ratio: LogNormal

    @classmethod
    def of(cls, cohorts: Sequence[Moments], prior: Prior) -> "Background":
        """Several cohorts have a background if any of them does."""
        if prior.background_ratio is not None:
            return cls(float(prior.background_ratio > 0), LogNormal(float(prior.background_ratio)))
        chance = 1 - (1 - prior.background_probability) ** len(cohorts)
        return cls(chance, _ratio(cohorts, prior) if chance else LogNormal(0.0))

    @property
    def is_free(self) -> bool:
        """Whether ρ is learned, and not given."""
        return bool(self.ratio.log_sd)

    def grid(self, step: float) -> tuple[Floats, Floats]:
        """Values of ρ that are `step` apart in their logs, after 0, and their log prior masses."""
        chance = self.probability
        ratios, log_masses = grid_over(self.ratio, int(9 * self.ratio.log_sd / step) + 2, -4, 5)
        with np.errstate(divide="ignore"):
            log_masses = np.append(np.log1p(-chance), np.log(chance) + log_masses)
        possible = np.isfinite(log_masses)
        return np.append(0, ratios)[possible], log_masses[possible]

    def mean(self, ratio: float, score: Floats) -> Floats:
        """E[b₀] = ρ(c − Gb), given that score of the sparse effects b."""
        return ratio * score

    def variance(self, ratio: float, residual: Floats | float, diagonal: Floats) -> Floats:
        """Var(b₀) = ρσ²(1 − ρ diag G), whatever the sparse effects are."""
        return np.maximum(ratio * residual * (1 - ratio * diagonal), 0)

    def share(self, moments: Moments) -> float:
        """The share of y'y that it is expected to explain, for each unit of its variance."""
        return float(moments.gram.diagonal.sum()) / moments.yty


def inflation_per_ratio(cohorts: Sequence[Moments]) -> float:
    """What a background of ρ = 1 adds to a locus's mean χ²: n times the mean LD score."""
    return float(np.mean([moments.gram.typical_eigenvalue for moments in cohorts]))


def _ratio(cohorts: Sequence[Moments], prior: Prior) -> LogNormal:
    n, per_ratio = effective_n(cohorts), inflation_per_ratio(cohorts)
    if prior.background_chi_square:
        return times(prior.background_chi_square, 1 / n)
    if prior.background_inflation:
        return times(prior.background_inflation, 1 / per_ratio)
    dof = float(np.mean([moments.degrees_of_freedom for moments in cohorts]))
    shrinkage = min(1, dof / _SMALL_SAMPLE) ** 2
    return times(_USUAL_INFLATION, shrinkage / max(per_ratio, n * _LEAST_LD_SCORE))
