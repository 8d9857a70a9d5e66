"""The size of a signal's effect, given that it exists."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtr

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.model.prior import LogNormal
from susiemix_ppl.model.single_effect import Regression
from susiemix_ppl.model.subsets import by_pattern

if TYPE_CHECKING:
    from susiemix_ppl.engines.gibbs.kernels import Chain
    from susiemix_ppl.results.sets import Signal

# So many quantiles of where an effect sits stand for all of it.
_TYPICAL = 64
# The local false sign rate under which a set is said to act in a cohort or trait.
SURE_SIGN = 0.05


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


def as_regressed(
    locus: Locus, place: Floats, regression: Regression, variance: LogNormal, score: Floats
) -> tuple[EffectSize, ...]:
    """For each cohort or trait, averaged over where the effect sits."""
    members, shares = _typical(place)
    precision, score = regression.precision[:, members], score[:, members]
    if locus.traits is None:
        sizes = Regression(precision, regression.sharing).under(variance).sizes(score)
        return _per_allele(locus, members, shares, sizes.mean, sizes.square)
    # One LD serves all traits, so their sizes differ little among a signal's variants.
    signs, turning = np.sign(locus.closeness(members, members[:1])[:, 0]), locus.traits.turning
    averaged = precision @ shares, score @ (shares * signs)
    logs, means, sds = by_pattern(*averaged, regression.sharing, variance, turning)
    weights = np.exp(logs - logs.max())
    units = [np.nanmean(np.abs(each.units(locus.kept[members]))) for each in locus.cohorts]
    return tuple(
        map(_of_mixture, [weights] * len(units), (units * means).T, (units * sds).T, strict=True)
    )


def as_drawn(signals: Sequence[Signal], draws: Chain, locus: Locus) -> tuple[Signal, ...]:
    """With their sizes from the draws of one trait. An effect counts for its likeliest signal."""
    if not signals:
        return ()
    rows, (cohort,), found = locus.kept[draws.variants], locus.cohorts, []
    claims = np.array([signal.presence * signal.probabilities for signal in signals])
    per_allele = draws.sizes[:, :, 0] * cohort.units(np.arange(claims.shape[1]))[rows]
    for index, signal in enumerate(signals):
        is_own = ((claims.argmax(axis=0) == index) & (claims[index] > 0))[rows] & (per_allele != 0)
        sizes = np.sum(per_allele * np.sign(signal.r_with_lead[rows]), axis=2, where=is_own)
        if len(sizes := sizes[is_own.any(axis=2)]):
            ends, lfsr = np.quantile(sizes, [0.025, 0.975]), np.mean(sizes * sizes.mean() <= 0)
            signal = replace(signal, sizes=(EffectSize(*map(float, (sizes.mean(), *ends, lfsr))),))
        found.append(signal)
    return tuple(found)


def _typical(place: Floats) -> tuple[Ints, Floats]:
    """The lead and a few more variants, with shares that stand for all of `place`."""
    order = np.argsort(-place, kind="stable")
    quantiles = (np.arange(_TYPICAL) + 0.5) / _TYPICAL * place.sum()
    ranks, counts = np.unique(
        np.append(0, np.searchsorted(np.cumsum(place[order]), quantiles[1:])), return_counts=True
    )
    return order[ranks], counts / _TYPICAL


def _per_allele(
    locus: Locus, members: Ints, shares: Floats, means: Floats, squares: Floats
) -> tuple[EffectSize, ...]:
    """Each member counts the allele that goes with the effect allele of the first, the lead."""
    r = locus.correlation(members, members[:1])[:, 0]
    signs, found = signs_with_lead(means.sum(axis=0), r, 0), []
    for cohort, mean, square in zip(locus.cohorts, means, squares, strict=False):
        unit = signs * cohort.units(locus.kept[members])
        has, sds = np.abs(unit) > 0, np.sqrt(np.maximum(square - mean**2, 1e-15 * square))
        found.append(_of_mixture(shares[has], (unit * mean)[has], np.abs(unit * sds)[has]))
    return tuple(found)


def signs_with_lead(means: Floats, r: Floats, lead: int) -> Floats:
    """That of each variant's LD with the lead. Where that is unknown, their effects show it."""
    return np.sign(np.where(np.isnan(r), means * means[lead], r))


def _of_mixture(weights: Floats, means: Floats, sds: Floats) -> EffectSize:
    if not len(weights):
        return EffectSize()
    # An effect that leaves a trait alone has a size of exactly 0 there, which is of neither sign.
    weights, is_zero = weights / weights.sum(), sds == 0
    sds = sds + 1e-12 * sds.max() + 1e-150
    effect = float(weights @ means)
    # Bisection, for both ends at once.
    ends, step = np.full(2, effect), np.max(np.abs(means - effect) + 2 * sds)
    for _ in range(24):
        step /= 2
        ends += step * np.sign([0.025, 0.975] - ndtr((ends[:, None] - means) / sds) @ weights)
    ends[is_zero.any() & (np.abs(ends) < 2 * step)] = 0
    lfsr = float(weights @ np.where(is_zero, 1, ndtr(-np.sign(effect) * means / sds)))
    return EffectSize(effect, float(ends[0]), float(ends[1]), lfsr)
