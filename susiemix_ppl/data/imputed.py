"""A locus with some of the variants that only its LD has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.unmeasured import with_imputed
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.variants.reasons import Cause, Reason


def with_likely(locus: Locus) -> Locus:
    """With those that may be causal, after the measured ones."""
    (cohort,) = locus.cohorts
    if cohort.unmeasured is None:
        return locus
    z = locus.variants["z"].to_numpy()[locus.kept]
    rows = cohort.unmeasured.likely(cohort.moments, locus.kept, z)
    if not len(rows):
        return locus
    note = (
        f"{len(rows):,} variant(s) that the statistics lack may be causal, going by the LD. They "
        "are listed last, with no z."
    )
    return replace(with_unmeasured(locus, rows), notes=(*locus.notes, note))


def with_unmeasured(locus: Locus, rows: Ints) -> Locus:
    """With these rows of its `unmeasured` variants, in place of any that it has."""
    base = locus.measured or locus
    (cohort,), size = base.cohorts, len(base.variants)
    if cohort.unmeasured is None or not len(rows):
        return replace(locus, variants=base.variants, kept=base.kept, cohorts=base.cohorts)
    r, sds = cohort.unmeasured.with_measured(rows, base.kept)
    varies = ~np.isnan(r).any(axis=1)
    constant = dict.fromkeys((size + np.flatnonzero(~varies)).tolist(), Reason(Cause.CONSTANT))
    extended = replace(
        cohort,
        moments=with_imputed(cohort.moments, r[varies]) if varies.any() else cohort.moments,
        per_allele=_per_allele(cohort.per_allele, cohort.sds, sds),
        centres=np.append(cohort.centres, np.full(len(rows), np.nan)),
        sds=None if cohort.sds is None else np.append(cohort.sds, sds),
    )
    added = cohort.unmeasured.variants.iloc[rows].filter(base.variants.columns)
    return replace(
        locus,
        variants=pd.concat([base.variants, added]).rename_axis("variant"),
        kept=np.append(base.kept, size + np.flatnonzero(varies)),
        cohorts=(extended,),
        set_aside={**base.set_aside, **constant},
        measured=base,
    )


def _per_allele(own: Floats | None, own_sds: Floats | None, sds: Floats) -> Floats | None:
    """The measured variants show how the trait's scale compares with that of the genotypes."""
    if own is None:
        return None
    scale = np.nan if own_sds is None else np.nanmedian(own * own_sds)
    return np.append(own, scale / np.where(sds > 0, sds, np.nan))
