"""A `Prior` in the units of one locus. docs/model.md gives the reasons for its defaults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.background import Background
from susiemix_ppl.model.moments import Moments, pooled
from susiemix_ppl.model.prior import LogNormal, Prior, times
from susiemix_ppl.model.sharing import Sharing, Turning


class Beta(NamedTuple):
    a: float
    b: float


class Hyperprior(NamedTuple):
    """The prior on everything but where the effects are.

    Attributes
    ----------
    effect_variances
        σₗ² for each of the L effects.
    activity
        The chance that an effect is active. None if all are.
    per_variance
        What turns σₗ² into the z² that an effect is expected to have.
    residual
        σ².
    """

    effect_variances: tuple[LogNormal, ...]
    activity: Beta | None
    per_variance: float
    sharing: Sharing
    background: Background
    residual: LogNormal

    @property
    def L(self) -> int:
        return len(self.effect_variances)

    @property
    def log_activity_probability(self) -> Floats:
        """The log probability that one given set of 0, 1, ..., L effects is the active one."""
        k = np.arange(self.L + 1)
        if self.activity is None:
            return np.where(k == self.L, 0.0, -np.inf)
        a, b = self.activity
        return betaln(a + k, b + self.L - k) - betaln(a, b)

    @property
    def log_labellings(self) -> Floats:
        """The log number of ways to label 0, 1, ..., L distinct effects."""
        return gammaln(self.L + 1) - gammaln(self.L + 1 - np.arange(self.L + 1))


def hyperprior_for(
    cohorts: Sequence[Moments],
    prior: Prior,
    turning: Turning | None = None,
    background_weights: Floats | float = 1.0,
) -> Hyperprior:
    """Several cohorts have their traits in units that give them one σ²."""
    sharing, L = Sharing.of_cohorts(len(cohorts), prior.effect_correlation), prior.L
    n = pooled([each.effective_n for each in cohorts], sharing.covariances[0])
    dofs = [each.degrees_of_freedom for each in cohorts]
    variance = float(np.average([each.trait_variance for each in cohorts], weights=dofs))
    residual = times(prior.residual_share, variance)
    if held := prior.residual_variance or max(each.held_noise or 0 for each in cohorts):
        residual = LogNormal(float(held))
    if turning:
        sharing, variance = Sharing.of_traits(turning, prior.patterns), 1.0

    if prior.effect_variance is None:
        effect_variances = (times(prior.effect_chi_square, variance / n),) * L
        mean = prior.mean_effects or L / (1 + max(1, 0.4 * L))
        activity = Beta(prior.count_shape, prior.count_shape * (L / mean - 1)) if L else None
    else:
        given = np.full(L, prior.effect_variance, dtype=float).tolist()
        effect_variances, activity = tuple(map(LogNormal, given)), None
    background = Background.of(cohorts, prior, np.asarray(background_weights))
    return Hyperprior(effect_variances, activity, n / variance, sharing, background, residual)
