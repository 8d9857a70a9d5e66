"""The background: a small Gaussian effect b₀ at every variant, of variance ρσ²w."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.likelihood import Noise, Whitened
from susiemix_ppl.model.moments import Moments, pooled
from susiemix_ppl.model.prior import LogNormal, Prior, grid_over, times

# What a background adds to a locus's mean χ².
_USUAL_INFLATION = LogNormal(4.0, 1.4)
# In fewer people than this, that would be much of the trait, and would hide any effect.
_SMALL_SAMPLE = 500
# A handful of variants has lower LD scores than the locus that they were taken from.
_LEAST_LD_SCORE = 20
# What the backgrounds of two cohorts may have, the usual first, and the probability of each.
CORRELATIONS = {0.9: 0.6, 0.5: 0.2, 0.0: 0.2}


class Background(NamedTuple):
    """Its prior: the probability that there is one, ρ if there is, and C between the channels.

    `per_ratio` is what ρ = 1 adds to a locus's mean χ²: n times the mean LD score. `weights` are
    (cohort, variant) what multiplies its variance, and 0 where a cohort's LD lacks the variant.
    """

    probability: float
    ratio: LogNormal
    covariance: Floats
    weights: Floats
    per_ratio: float = 1.0

    @classmethod
    def of(cls, cohorts: Sequence[Moments], prior: Prior, weights: Floats) -> Background:
        # The joint spectrum needs a C that can be inverted.
        shared = prior.background_correlation
        shared, size = (
            min(next(iter(CORRELATIONS)) if shared is None else shared, 0.999),
            len(cohorts),
        )
        between = shared + (1 - shared) * np.eye(size)
        covariance = np.kron(np.diag(cohorts[0].strengths), between)
        by_cohort = np.array([weights * (each.gram.diagonal > 0) for each in cohorts])
        if (given := prior.background_ratio) is not None or not prior.background_probability:
            return cls(float(bool(given)), LogNormal(float(given or 0)), covariance, by_cohort)
        per_ratio = pooled([each.gram.typical_eigenvalue for each in cohorts], between)
        n = pooled([each.effective_n for each in cohorts], between)
        dof = pooled([each.degrees_of_freedom for each in cohorts], between)
        # The hyperprior is that of an average variant, so the weights' scale does not matter.
        mean = float(weights.mean())
        ratio = times(_ratio(prior, n, dof, per_ratio), 1 / mean)
        return cls(prior.background_probability, ratio, covariance, by_cohort, per_ratio * mean)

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
        """E[b₀] = ρwC(c − Gb), given that (channel, variant) score of the sparse effects b."""
        return ratio * self.covariance @ (score * self.weights)

    def variance(self, noise: Noise, whitened: Whitened) -> Floats:
        """Var(b₀) = ρσ²w diag(C − ρwCGC), whatever the sparse effects are."""
        pairs = whitened.likelihood.pairs
        weights = np.broadcast_to(self.weights, (len(self.covariance), self.weights.shape[1]))
        learned = pairs.forms(self.covariance) @ (
            whitened.diagonal * weights[pairs.first] * weights[pairs.second]
        )
        left = np.diagonal(self.covariance)[:, None] * weights - noise.ratio * learned
        return np.maximum(noise.ratio * noise.residual * left, 0)


def _ratio(prior: Prior, n: float, dof: float, per_ratio: float) -> LogNormal:
    if prior.background_chi_square:
        return times(prior.background_chi_square, 1 / n)
    if prior.background_inflation:
        return times(prior.background_inflation, 1 / per_ratio)
    shrinkage = min(1, dof / _SMALL_SAMPLE) ** 2
    return times(_USUAL_INFLATION, shrinkage / max(per_ratio, n * _LEAST_LD_SCORE))
