"""A `Prior` in the units of one locus. docs/model.md gives the reasons for its defaults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.background import Background
from susiemix_ppl.model.moments import Moments, effective_n
from susiemix_ppl.model.prior import LogNormal, Prior, times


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
    correlation
        Of an effect's sizes in two cohorts; 0 for one cohort.
    residuals
        σ² for each cohort.
    """

    effect_variances: tuple[LogNormal, ...]
    activity: Beta | None
    correlation: float
    background: Background
    residuals: tuple[LogNormal, ...]

    @property
    def L(self) -> int:
        return len(self.effect_variances)

    @property
    def log_pattern_probability(self) -> Floats:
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


def hyperprior_for(cohorts: Sequence[Moments], prior: Prior) -> Hyperprior:
    """Several cohorts have their traits in the same units."""
    n, L = effective_n(cohorts), prior.L
    if prior.effect_variance is None:
        effect_variances = (times(prior.effect_chi_square, cohorts[0].trait_variance / n),) * L
        mean = prior.mean_effects or L / (1 + max(1, 0.4 * L))
        activity = Beta(prior.count_shape, prior.count_shape * (L / mean - 1)) if L else None
    else:
        given = np.full(L, prior.effect_variance, dtype=float).tolist()
        effect_variances, activity = tuple(map(LogNormal, given)), None

    residuals = tuple(_residual(moments, prior) for moments in cohorts)
    correlation = prior.effect_correlation if len(cohorts) > 1 else 0.0
    background = Background.of(cohorts, prior)
    return Hyperprior(effect_variances, activity, correlation, background, residuals)


def _residual(moments: Moments, prior: Prior) -> LogNormal:
    if given := prior.residual_variance or moments.known_noise:
        return LogNormal(float(given))
    # Statistics with errors of their own cannot say how much of y the effects explain.
    if moments.corrected is not None:
        return LogNormal(moments.trait_variance)
    return times(prior.residual_share, moments.trait_variance)
