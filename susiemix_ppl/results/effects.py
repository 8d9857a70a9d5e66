"""The size of a signal's effect, given that it exists."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.model.single_effect import Sizes, most_probable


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


def effect_sizes(locus: Locus, place: Floats, r: Floats, sizes: Sizes) -> tuple[EffectSize, ...]:
    """For each cohort, over the variants that the effect may sit on.

    Each counts the allele that goes with the lead's effect allele, by its LD `r` with the lead.
    """
    members, found = most_probable(place, 0.999), []
    signs = signs_with_lead(sizes.mean.sum(axis=0), r, members[0])[members]
    for cohort, mean, square in zip(locus.cohorts, sizes.mean, sizes.square, strict=True):
        unit = signs * (1 if cohort.per_allele is None else cohort.per_allele[locus.kept[members]])
        has = np.abs(unit) > 0
        unit, own = unit[has], members[has]
        sds = np.abs(unit) * np.sqrt(np.maximum(square - mean**2, 1e-15 * square)[own])
        found.append(_of_mixture(place[own], unit * mean[own], sds) if len(own) else EffectSize())
    return tuple(found)


def signs_with_lead(means: Floats, r: Floats, lead: int) -> Floats:
    """That of each variant's LD with the lead. Where that is unknown, their effects show it."""
    return np.sign(np.where(np.isnan(r), means * means[lead], r))


def _of_mixture(weights: Floats, means: Floats, sds: Floats) -> EffectSize:
    weights = weights / weights.sum()
    effect = float(weights @ means)
    # Bisection, for both ends at once.
    ends, step = np.full(2, effect), np.max(np.abs(means - effect) + 2 * sds)
    for _ in range(24):
        step /= 2
        ends += step * np.sign([0.025, 0.975] - ndtr((ends[:, None] - means) / sds) @ weights)
    return EffectSize(effect, *ends.tolist(), float(weights @ ndtr(-np.sign(effect) * means / sds)))
