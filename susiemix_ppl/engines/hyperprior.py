"""The priors on whatever `Prior` leaves open. PyMC, Gibbs and enumeration all read them here."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.noise import Noise
from susiemix_ppl.whitening.problem import Problem


class LogNormal(NamedTuple):
    """A positive quantity. One whose log has a standard deviation of 0 is fixed."""

    median: float
    log_sd: float = 0.0


class Hyperprior(NamedTuple):
    """Proper priors that scale with the trait and the sample size. docs/model.md gives reasons.

    Attributes
    ----------
    effect_variances
        σₗ² for each effect.
    sparsity
        b in q ~ Beta(1, b), where each effect is active with probability q. 0 makes all active.
    background_probability
        The probability that there is a background.
    residual, ratio
        σ², and ρ if there is a background.
    panel_error
        The last three terms of `Noise`, which are constants here.
    """

    effect_variances: tuple[LogNormal, ...]
    sparsity: float
    background_probability: float
    residual: LogNormal
    ratio: LogNormal
    panel_error: tuple[float, ...]

    @property
    def noise(self) -> tuple[LogNormal, ...]:
        """In the order of `Noise`, with ρ in the place of σ₀²."""
        return self.residual, self.ratio, *map(LogNormal, self.panel_error)

    @property
    def log_pattern_probability(self) -> Floats:
        """The log probability that one given set of 0, 1, ..., L effects is the active one."""
        L, b = len(self.effect_variances), self.sparsity
        if not b:
            return np.where(np.arange(L + 1) == L, 0.0, -np.inf)
        betas = [lgamma(1 + k) + lgamma(b + L - k) - lgamma(1 + b + L) for k in range(L + 1)]
        return np.log(b) + np.array(betas)


def hyperprior_for(problem: Problem, prior: Prior, estimate: Noise) -> Hyperprior:
    """A panel's error is held at `estimate`, which includes its safety margin."""
    moments = problem.moments
    if prior.effect_variances is None:
        # An effect of the median variance has an expected |z| of about 5.
        typical = 25 * moments.trait_variance / float(moments.gram.diagonal.mean())
        effect_variances, sparsity = (LogNormal(typical, 1.5),) * prior.L, max(1, 0.4 * prior.L)
    else:
        effect_variances, sparsity = tuple(map(LogNormal, prior.effect_variances.tolist())), 0

    if prior.background_ratio is None:
        ratio, background_probability = ratio_prior(problem), 0.5
    else:
        ratio = LogNormal(prior.background_ratio)
        background_probability = float(prior.background_ratio > 0)

    residual = LogNormal(prior.residual_variance or moments.trait_variance)
    if not problem.models_mismatch and prior.residual_variance is None:
        residual = residual._replace(log_sd=1.0)
    return Hyperprior(
        effect_variances, float(sparsity), background_probability, residual, ratio, estimate[2:]
    )


def ratio_prior(problem: Problem) -> LogNormal:
    """The prior on ρ if there is a background, which is as likely as not."""
    # Larger studies see smaller backgrounds: 9% of the variance at n = 500, 1% at 40,000.
    share = 2 / np.sqrt(problem.moments.degrees_of_freedom)
    return LogNormal(share / problem.background_share(problem.moments.trait_variance), 2.0)
