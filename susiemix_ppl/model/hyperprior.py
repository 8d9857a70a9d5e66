"""A `Prior` in the units of one locus. docs/model.md gives the reasons for its defaults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.likelihood import Moments
from susiemix_ppl.model.prior import LogNormal, Prior

# What a background adds to a locus's mean χ².
_USUAL_INFLATION = LogNormal(4.0, 1.4)
# In fewer people than this, that would be much of the trait, and would hide any effect.
_SMALL_SAMPLE = 500
# A handful of variants has lower LD scores than the locus that they were taken from.
_LEAST_LD_SCORE = 20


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
    background_probability, ratio
        The probability of a background, and ρ if there is one.
    residuals
        σ² for each cohort.
    """

    effect_variances: tuple[LogNormal, ...]
    activity: Beta | None
    correlation: float
    background_probability: float
    ratio: LogNormal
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

    def ratio_grid(self, step: float) -> tuple[Floats, Floats]:
        """Values of ρ that are `step` apart in their logs, after 0, and their log prior masses."""
        chance = self.background_probability
        ratios, log_masses = grid(self.ratio, int(9 * self.ratio.log_sd / step) + 2, -4, 5)
        with np.errstate(divide="ignore"):
            log_masses = np.append(np.log1p(-chance), np.log(chance) + log_masses)
        possible = np.isfinite(log_masses)
        return np.append(0, ratios)[possible], log_masses[possible]


def grid(quantity: LogNormal, size: int, low: float, high: float) -> tuple[Floats, Floats]:
    """Values from `low` to `high` standard deviations, and the log prior mass around each."""
    if not quantity.log_sd:
        return np.array([quantity.median], dtype=float), np.zeros(1)
    nodes, spacing = np.linspace(low, high, size, retstep=True)
    log_masses = np.log(spacing / np.sqrt(2 * np.pi)) - nodes**2 / 2
    return quantity.median * np.exp(quantity.log_sd * nodes), log_masses


def effective_n(cohorts: Sequence[Moments]) -> float:
    """x'x of a typical variant in a typical cohort: n − 1 if the columns are standardised."""
    return float(np.mean([m.gram.diagonal[m.gram.diagonal > 0].mean() for m in cohorts]))


def hyperprior_for(cohorts: Sequence[Moments], prior: Prior) -> Hyperprior:
    """Several cohorts have their traits in the same units."""
    n, L = effective_n(cohorts), prior.L
    if prior.effect_variance is None:
        effect_variances = (_times(prior.effect_chi_square, cohorts[0].trait_variance / n),) * L
        mean = prior.mean_effects or L / (1 + max(1, 0.4 * L))
        activity = Beta(prior.count_shape, prior.count_shape * (L / mean - 1)) if L else None
    else:
        given = np.full(L, prior.effect_variance, dtype=float).tolist()
        effect_variances, activity = tuple(map(LogNormal, given)), None

    if prior.background_ratio is None:
        chance = 1 - (1 - prior.background_probability) ** len(cohorts)
        ratio = _ratio(cohorts, prior)
    else:
        chance, ratio = float(prior.background_ratio > 0), LogNormal(float(prior.background_ratio))

    residuals = tuple(_residual(moments, prior) for moments in cohorts)
    correlation = prior.effect_correlation if len(cohorts) > 1 else 0.0
    ratio = ratio if chance else LogNormal(0.0)
    return Hyperprior(effect_variances, activity, correlation, chance, ratio, residuals)


def inflation_per_ratio(cohorts: Sequence[Moments]) -> float:
    """What a background of ρ = 1 adds to a locus's mean χ²: n times the mean LD score."""
    return float(np.mean([moments.gram.typical_eigenvalue for moments in cohorts]))


def _ratio(cohorts: Sequence[Moments], prior: Prior) -> LogNormal:
    n, per_ratio = effective_n(cohorts), inflation_per_ratio(cohorts)
    if prior.background_chi_square:
        return _times(prior.background_chi_square, 1 / n)
    if prior.background_inflation:
        return _times(prior.background_inflation, 1 / per_ratio)
    dof = float(np.mean([moments.degrees_of_freedom for moments in cohorts]))
    shrinkage = min(1, dof / _SMALL_SAMPLE) ** 2
    return _times(_USUAL_INFLATION, shrinkage / max(per_ratio, n * _LEAST_LD_SCORE))


def _residual(moments: Moments, prior: Prior) -> LogNormal:
    # Statistics with errors of their own cannot say how much of y the effects explain.
    if prior.residual_variance is not None or moments.corrected is not None:
        return LogNormal(float(prior.residual_variance or moments.trait_variance))
    return _times(prior.residual_share, moments.trait_variance)


def _times(quantity: LogNormal, factor: float) -> LogNormal:
    return quantity._replace(median=quantity.median * factor)
