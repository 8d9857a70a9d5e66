"""Several cohorts' loci as one, over the union of their variants."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints, chunks, spread
from susiemix_ppl.data.locus import Cohort, Locus
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.model.moments import Corrected, Moments
from susiemix_ppl.variants.matching import ALLELES
from susiemix_ppl.variants.reasons import Cause, Reason
from susiemix_ppl.variants.union import Placed, union_of

# A variant that a cohort lacks can be stood in for by one that it has, if their r² elsewhere is
# at least this, and at least half that of the best such variant.
_LEAST_TAG_R2 = 0.1
_LEAST_SHARED = 0.1


def joined(loci: Mapping[str, Locus]) -> Locus:
    _require_comparable([locus.variants for locus in loci.values()])
    variants, places = union_of([locus.variants for locus in loci.values()])
    placed = dict(zip(loci, places, strict=True))
    _require_overlap(placed)
    loci = {name: _without_unsigned(locus, placed[name]) for name, locus in loci.items()}
    size, sizes = len(variants), np.array([locus.n for locus in loci.values()])
    usable = {name: placed[name].rows[locus.kept] for name, locus in loci.items()}
    kept = np.unique(np.concatenate(list(usable.values())))

    z = pd.DataFrame(np.nan, range(size), list(loci))
    for name, locus in loci.items():
        own = locus.variants["z"].to_numpy() * placed[name].signs
        z.loc[usable[name], name] = own[locus.kept]
    _refuse_repeats(z)
    with np.errstate(invalid="ignore"):
        pooled = z.fillna(0) @ np.sqrt(sizes) / np.sqrt(z.notna() @ sizes)
    columns = {"z": pooled.to_numpy(), **{f"z_{name}": z[name].to_numpy() for name in loci}}
    for name, locus in loci.items():
        columns |= _marginals(name, locus.variants, placed[name], size)

    cohorts = [_over(kept, size, name, locus, placed[name]) for name, locus in loci.items()]
    everything = np.arange(len(kept))
    bare = Locus(variants, kept, tuple(cohorts))
    for c, (name, locus) in enumerate(loci.items()):
        # Only a cohort's own genotypes can show that a variant is not there to have an effect.
        is_certain = locus.ld.status == "in-sample"
        constant = [
            j for j, why in locus.set_aside.items() if why.cause is Cause.CONSTANT and is_certain
        ]
        unknown = ~np.isin(kept, [*usable[name], *placed[name].rows[constant]])
        cohorts[c] = _with_stand_ins(cohorts[c], everything[unknown], bare)

    def from_each(field: str) -> tuple[str, ...]:
        return tuple(f"{name}: {t}" for name, locus in loci.items() for t in getattr(locus, field))

    def reasons(field: str) -> dict[int, Reason]:
        return {
            int(placed[name].rows[j]): why._replace(cohort=name)
            for name, locus in loci.items()
            for j, why in getattr(locus, field).items()
        }

    dropped = [(v, f"{name}: {why}") for name, locus in loci.items() for v, why in locus.dropped]
    return Locus(
        variants.assign(**columns),
        kept,
        tuple(cohorts),
        set_aside={row: why for row, why in reasons("set_aside").items() if row not in kept},
        suspects=reasons("suspects"),
        dropped=tuple(pair for pair in dropped if pair[0] not in variants.index),
        notes=(*_notes(loci, z), *from_each("notes")),
        warnings=(*from_each("warnings"), *_lost_tops(loci)),
    )


def _require_comparable(tables: list[pd.DataFrame]) -> None:
    is_bare = all(isinstance(t.index, pd.RangeIndex) and "position" not in t for t in tables)
    if is_bare and len(set(map(len, tables))) > 1:
        raise InputError(
            "The cohorts have different numbers of variants, and neither names nor positions to "
            "match them by. Give each its variants=."
        )
    alleles = pd.concat([table.reindex(columns=ALLELES).astype(object) for table in tables])
    is_stated = alleles["effect_allele"].notna() & (alleles["effect_allele"] != "")
    if is_stated.any() and not (is_stated & alleles["other_allele"].notna()).all():
        raise InputError(
            "Only some variants have both alleles, so the cohorts cannot be aligned. Give "
            "effect_allele and other_allele for all, or for none if all count the same alleles."
        )


def _require_overlap(placed: Mapping[str, Placed]) -> None:
    holders = np.bincount(np.concatenate([rows for rows, _ in placed.values()]))
    for name, (rows, _) in placed.items():
        count = np.sum(holders[rows] > 1)
        if count < _LEAST_SHARED * min(len(rows), holders.sum() - len(rows)):
            raise InputError(
                f"Only {count:,} of the {len(rows):,} variants of {name} are in another cohort. "
                "Are they for the same region and genome build, with alleles written in the same "
                "way?"
            )


def _without_unsigned(locus: Locus, placed: Placed) -> Locus:
    """A variant whose effect allele cannot be told counts as not measured in this cohort."""
    is_signed = placed.signs[locus.kept] != 0
    if is_signed.all():
        return locus
    (cohort,), rest, lost = locus.cohorts, np.flatnonzero(is_signed), locus.kept[~is_signed]
    note = f"{len(lost):,} A/T and C/G variant(s) were left out, since the strands are mixed."
    return replace(
        locus,
        kept=locus.kept[rest],
        cohorts=(replace(cohort, moments=_columns(cohort.moments, rest, np.ones(len(rest)))),),
        set_aside={**locus.set_aside, **dict.fromkeys(lost.tolist(), Reason(Cause.MIXED_STRANDS))},
        notes=(*locus.notes, note),
    )


def _marginals(name: str, variants: pd.DataFrame, placed: Placed, size: int) -> dict[str, Floats]:
    """Those of a cohort's own statistics that it has, for the union's effect alleles."""
    columns = {}
    for column, values in variants.filter(["beta", "se", "p", "frequency", "info"]).items():
        own = values.to_numpy(float, na_value=np.nan)
        swapped = {"beta": -own, "frequency": 1 - own}.get(column, own)
        turned = np.select([placed.signs > 0, placed.signs < 0], [own, swapped], np.nan)
        columns[f"{column}_{name}"] = spread(turned, placed.rows, size, np.nan)
    return columns


def _refuse_repeats(z: pd.DataFrame) -> None:
    for first, second in combinations(z, 2):
        both = z[[first, second]].dropna()
        if len(both) > 2 and np.allclose(both[first], both[second], rtol=0.01, atol=0.02):
            raise InputError(
                f"Cohorts {first} and {second} have the same z-scores, so they are the same data. "
                "Cohorts must not share people: give each once."
            )


def _notes(loci: Mapping[str, Locus], z: pd.DataFrame) -> list[str]:
    return [
        f"The {len(loci)} cohorts were taken to share no people.",
        *(
            f"{name}: n = {locus.n:,.0f}, with {z[name].count():,} of the {len(z):,} variants. "
            f"{locus.ld}"
            for name, locus in loci.items()
        ),
    ]


def _lost_tops(loci: Mapping[str, Locus]) -> list[str]:
    tops = {name: int(np.nanargmax(locus.variants["z"].abs())) for name, locus in loci.items()}
    return [
        f"{name}: its top variant, {loci[name].variants.index[top]}, was set aside there "
        f"({loci[name].set_aside[top]})."
        for name, top in tops.items()
        if top in loci[name].set_aside
    ]


def _over(kept: Ints, size: int, name: str, locus: Locus, placed: Placed) -> Cohort:
    """A cohort over the union's variants and alleles, with its trait at unit variance."""
    (cohort,) = locus.cohorts
    at, sd = np.searchsorted(kept, placed.rows[locus.kept]), np.sqrt(cohort.moments.trait_variance)
    sources, signs = np.zeros(len(kept), int), spread(placed.signs[locus.kept], at, len(kept))
    sources[at] = np.arange(len(at))
    moments = _columns(cohort.moments, sources, signs)
    per_allele = np.ones(len(placed.rows)) if cohort.per_allele is None else sd * cohort.per_allele
    return replace(
        cohort,
        moments=_in_units(moments, sd),
        per_allele=spread(per_allele[locus.kept], placed.rows[locus.kept], size, np.nan),
        centres=np.full(size, np.nan),
        name=name,
        is_measured=signs != 0,
        is_per_allele=cohort.per_allele is not None,
    )


def _in_units(moments: Moments, sd: float) -> Moments:
    corrected = moments.corrected and moments.corrected._replace(
        rotated=moments.corrected.rotated / sd
    )
    noise = moments.known_noise and moments.known_noise / sd**2
    xty, yty = moments.xty / sd, moments.yty / sd**2
    return replace(moments, xty=xty, yty=yty, corrected=corrected, known_noise=noise)


def _with_stand_ins(cohort: Cohort, unknown: Ints, locus: Locus) -> Cohort:
    """Let each variant that was not measured take the place of a neighbour that was.

    It may be causal there too. With no evidence at all from this cohort it would lose to any
    neighbour that tags it, so it gets that of the most associated one that could be its tag.
    """
    moments, measured = cohort.moments, np.flatnonzero(cohort.is_measured)
    if not len(unknown):
        return cohort
    strength = np.abs(moments.xty[measured]) / np.sqrt(moments.gram.diagonal[measured])
    sources, signs = np.arange(len(moments.xty)), np.ones(len(moments.xty))
    for part in chunks(len(unknown), 512):
        r = np.nan_to_num(locus.correlation(unknown[part], measured))
        could_tag = r**2 >= np.maximum(_LEAST_TAG_R2, (r**2).max(axis=1, keepdims=True) / 2)
        tags = np.argmax(could_tag * (strength + 1e-300), axis=1)
        sources[unknown[part]] = measured[tags]
        signs[unknown[part]] = np.sign((r * could_tag)[np.arange(len(r)), tags])
    return replace(cohort, moments=_columns(moments, sources, signs))


def _columns(moments: Moments, sources: Ints, signs: Floats) -> Moments:
    """The moments of these columns of X, each times its sign, which may be 0."""
    if np.array_equal(sources, np.arange(len(moments.xty))) and (signs == 1).all():
        return moments
    corrected = moments.corrected
    if corrected is not None:
        loadings = corrected.spectrum.loadings[sources] * signs[:, None]
        corrected = Corrected(
            Spectrum(corrected.spectrum.values, loadings, True), corrected.rotated
        )
    return replace(
        moments,
        gram=moments.gram.select(sources, signs),
        xty=moments.xty[sources] * signs,
        corrected=corrected,
    )
