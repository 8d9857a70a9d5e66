"""Several cohorts that share their causal variants."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats, spread
from susiemix_ppl.corrections.noise import noise_variance
from susiemix_ppl.data.joining import Joined, alone, joined, named_loci
from susiemix_ppl.data.lacking import with_lacking
from susiemix_ppl.data.locus import Data, Locus
from susiemix_ppl.data.overlap import refuse_shared_people

_POOLED = "z is pooled over the {} cohorts, with weights of √n. They were taken to share no people."
_LACKS_THE_CAUSE = (
    "{}: its LD lacks a variant that the other cohorts point to, so its evidence was given a "
    "weight of {:.2f}. With LD that has that variant it would count in full."
)


class Cohorts(Data):
    """Cohorts or ancestries, to be fine-mapped together. They must not share people.

    Causal variants are shared, and their effects and the background are correlated. Each cohort
    keeps its own n, LD and noise. The variants are all that any cohort has, matched by
    `chromosome` and `position` or by name, and by any `effect_allele` and `other_allele`.

    Parameters
    ----------
    cohorts
        Name → `IndividualData`, `SufficientStats` or `SummaryStats`.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> first = smx.SummaryStats([6, 6, 0], [[1, 1, 0], [1, 1, 0], [0, 0, 1]], n=10_000)
    >>> second = smx.SummaryStats([5, 0.5, 0], [[1, 0, 0], [0, 1, 0], [0, 0, 1]], n=8_000)
    >>> smx.fit(Cohorts({"EUR": first, "AFR": second})).credible_sets[0].variants
    [0]
    """

    def __init__(self, cohorts: Mapping[str, Data]) -> None:
        loci = named_loci(cohorts, "Cohort", "EUR")
        self.locus = _together(joined(loci)) if len(loci) > 1 else alone(loci)


def _together(union: Joined) -> Locus:
    noises = np.array([noise_variance(cohort.moments) for cohort in union.locus.cohorts])
    refuse_shared_people(union, noises)
    locus = _with_one_noise(union.locus, noises)
    everyone, plausibility, cohorts = np.arange(len(locus.kept)), np.zeros(len(locus.kept)), []
    notes = [_POOLED.format(len(locus.cohorts))]
    for c, (cohort, scale) in enumerate(zip(locus.cohorts, _scales(locus), strict=True)):
        moments = cohort.moments.select(everyone, scale)
        if len(lacking := np.flatnonzero(~(cohort.has_ld | union.is_absent[c]))):
            shown_by, own, weight = with_lacking(locus, c, lacking)
            moments = replace(moments.tempered(weight), shown_by=shown_by)
            plausibility += own
            notes += [_LACKS_THE_CAUSE.format(cohort.name, weight)] * (weight < 0.9)
        cohorts.append(cohort.with_units(moments, spread(scale, locus.kept, len(locus.variants))))

    sizes = np.array([cohort.n for cohort in cohorts])
    with np.errstate(invalid="ignore"):
        z = (union.z.fillna(0) @ np.sqrt(sizes) / np.sqrt(union.z.notna() @ sizes)).to_numpy()
    return replace(
        locus,
        variants=locus.variants.assign(z=locus.expand(z, np.nan)),
        cohorts=tuple(cohorts),
        notes=(*notes, *locus.notes),
        log_plausibility=plausibility,
    )


def _with_one_noise(locus: Locus, noises: Floats) -> Locus:
    """Each trait in units that give all the same σ², and a mean variance of 1."""
    variances = np.array([cohort.moments.trait_variance for cohort in locus.cohorts])
    weights = [cohort.moments.degrees_of_freedom for cohort in locus.cohorts]
    sds = np.sqrt(noises * np.average(variances / noises, weights=weights))
    cohorts = (
        cohort.with_units(cohort.moments.in_units_of(sd), sd)
        for cohort, sd in zip(locus.cohorts, sds, strict=True)
    )
    return replace(locus, cohorts=tuple(cohorts))


def _scales(locus: Locus) -> Floats:
    """(cohort, kept variant) its SD there over that in all cohorts, or 1 where that is unknown.

    It is the effect of an allele that cohorts share, and that does less where the allele is rare.
    """
    unknown = np.full(len(locus.variants), np.nan)
    sds = np.array([(unknown if c.sds is None else c.sds)[locus.kept] for c in locus.cohorts])
    is_known, sizes = sds > 0, np.array([[cohort.n] for cohort in locus.cohorts])
    # SDs from standard errors are in each trait's own units, so typical variants are made alike.
    is_common = is_known[is_known.any(axis=1)].all(axis=0) & is_known.any(axis=0)
    if not is_common.any():
        return np.ones(sds.shape)
    sds /= np.sqrt(np.mean(sds[:, is_common] ** 2, axis=1, keepdims=True))
    pooled = np.nansum(sizes * sds**2, axis=0) / np.maximum((sizes * is_known).sum(axis=0), 1)
    return np.where(is_known, sds / np.sqrt(pooled + 1e-300), 1)
