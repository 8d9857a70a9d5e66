"""The size of a signal's effect, given that it exists."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.estimates import Estimates
from susiemix_ppl.model.single_effect import Regression, Sizes, conditional

# So many quantiles of where an effect sits stand for all of it.
_TYPICAL = 64


class EffectUnit(StrEnum):
    ALLELE = "per allele"
    LOG_ODDS = "log odds ratio per allele"
    SD = "per SD of genotype"


class EffectSize(NamedTuple):
    """Its posterior mean and 95% interval, and the chance that the sign of that mean is wrong."""

    effect: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    lfsr: float = np.nan


class LocatedSignal(NamedTuple):
    """A signal: where it sits, its presence, and the typical ρ beside it."""

    place: Floats
    presence: float
    ratio: float


def given_the_others(
    signals: Sequence[LocatedSignal], estimates: Estimates, locus: Locus
) -> list[tuple[EffectSize, ...]]:
    """For each signal and cohort, from a regression with other likely signals as covariates.

    It is averaged over where the effect sits.
    """
    model, residuals = estimates.model, estimates.noise.residuals[:, None]
    if not signals:
        return []
    typical = [_typical(signal.place) for signal in signals]
    variants = np.unique(np.concatenate([members for members, _ in typical]))
    mixes = np.zeros((len(signals), len(variants)))
    for mix, (members, shares) in zip(mixes, typical, strict=True):
        r = locus.closeness(members, members[:1])[:, 0]
        mix[np.searchsorted(variants, members)] = shares * np.sign(r)

    found = []
    for index, (signal, (members, shares)) in enumerate(zip(signals, typical, strict=True)):
        others = mixes[[k != index and other.presence > 0.5 for k, other in enumerate(signals)]]
        given = np.array(
            [
                conditional(G.diagonal(), c, others, others @ G)
                for each in model.likelihoods
                for G, c in each.blocks(variants, each.precisions(np.array([signal.ratio])))
            ]
        )
        precision, score = np.moveaxis(given, 1, 0)[..., np.searchsorted(variants, members)]
        variance = model.hyperprior.effect_variances[min(index, model.L - 1)]
        regression = Regression.under(variance, precision / residuals, model.hyperprior.correlation)
        found.append(_per_allele(locus, members, shares, regression.sizes(score / residuals)))
    return found


def as_fitted(locus: Locus, place: Floats, sizes: Sizes) -> tuple[EffectSize, ...]:
    """For each cohort, from one of SuSiE's own effects."""
    members, shares = _typical(place)
    return _per_allele(locus, members, shares, Sizes(*(each[..., members] for each in sizes)))


def _typical(place: Floats) -> tuple[Ints, Floats]:
    """The lead and a few more variants, with shares that stand for all of `place`."""
    order = np.argsort(-place, kind="stable")
    quantiles = (np.arange(_TYPICAL) + 0.5) / _TYPICAL * place.sum()
    ranks, counts = np.unique(
        np.append(0, np.searchsorted(np.cumsum(place[order]), quantiles[1:])), return_counts=True
    )
    return order[ranks], counts / _TYPICAL


def _per_allele(
    locus: Locus, members: Ints, shares: Floats, sizes: Sizes
) -> tuple[EffectSize, ...]:
    """Each member counts the allele that goes with the effect allele of the first, the lead."""
    r = locus.correlation(members, members[:1])[:, 0]
    signs, found = signs_with_lead(sizes.mean.sum(axis=0), r, 0), []
    for cohort, mean, square in zip(locus.cohorts, sizes.mean, sizes.square, strict=True):
        unit = signs * (1 if cohort.per_allele is None else cohort.per_allele[locus.kept[members]])
        has, sds = np.abs(unit) > 0, np.sqrt(np.maximum(square - mean**2, 1e-15 * square))
        found.append(_of_mixture(shares[has], (unit * mean)[has], np.abs(unit * sds)[has]))
    return tuple(found)


def signs_with_lead(means: Floats, r: Floats, lead: int) -> Floats:
    """That of each variant's LD with the lead. Where that is unknown, their effects show it."""
    return np.sign(np.where(np.isnan(r), means * means[lead], r))


def _of_mixture(weights: Floats, means: Floats, sds: Floats) -> EffectSize:
    if not len(weights):
        return EffectSize()
    weights = weights / weights.sum()
    effect = float(weights @ means)
    # Bisection, for both ends at once.
    ends, step = np.full(2, effect), np.max(np.abs(means - effect) + 2 * sds)
    for _ in range(24):
        step /= 2
        ends += step * np.sign([0.025, 0.975] - ndtr((ends[:, None] - means) / sds) @ weights)
    lfsr = float(weights @ ndtr(-np.sign(effect) * means / sds))
    return EffectSize(effect, float(ends[0]), float(ends[1]), lfsr)
