"""The loci of several cohorts or traits as one, over the union of their variants."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints, spread
from susiemix_ppl.data.imputed import with_unmeasured
from susiemix_ppl.data.locus import Cohort, Data, Locus, locus_of
from susiemix_ppl.errors import InputError
from susiemix_ppl.variants.matching import ALLELES
from susiemix_ppl.variants.reasons import Cause, Reason
from susiemix_ppl.variants.union import Placed, union_of

_LEAST_SHARED = 0.1


class Joined(NamedTuple):
    """A locus whose cohorts have columns of zeros wherever their own LD has no variant.

    Attributes
    ----------
    z
        (kept variant, cohort), NaN where it was not measured.
    is_absent
        (cohort, kept variant) whether it is known not to vary there.
    placed
        Where each cohort's own variants are among the locus's.
    """

    locus: Locus
    z: pd.DataFrame
    is_absent: Bools
    placed: list[Placed]


def named_loci(given: Mapping[str, Data], kind: str, example: str) -> dict[str, Locus]:
    """In the order of their names, so that the order in which they come changes nothing."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(f'{kind}s takes a dict of names and data, such as {{"{example}": data}}.')
    loci = {str(name): locus_of(given[name]) for name in sorted(given, key=str)}
    for name, locus in loci.items():
        if len(locus.cohorts) > 1 or (locus.ld.status == "no LD" and len(loci) > 1):
            raise InputError(f"{kind} {name} must be one {kind.lower()}'s data, with its own LD.")
    return loci


def alone(loci: Mapping[str, Locus]) -> Locus:
    ((name, locus),) = loci.items()
    return replace(locus, cohorts=(replace(locus.cohorts[0], name=name),))


def joined(loci: Mapping[str, Locus]) -> Joined:
    _require_comparable([(locus.measured or locus).variants for locus in loci.values()])
    loci = {name: _if_aligned(locus) for name, locus in loci.items()}
    variants, places = union_of([locus.variants for locus in loci.values()])
    _require_overlap(dict(zip(loci, places, strict=True)))
    completed = [_completed(*each, variants) for each in zip(loci.values(), places, strict=True)]
    loci = {name: locus for name, (locus, _) in zip(loci, completed, strict=True)}
    placed, size = (
        {name: own for name, (_, own) in zip(loci, completed, strict=True)},
        len(variants),
    )
    usable = {name: placed[name].rows[locus.kept] for name, locus in loci.items()}
    kept = np.unique(np.concatenate(list(usable.values())))

    z, columns = pd.DataFrame(np.nan, range(size), list(loci)), dict[str, Floats]()
    for name, locus in loci.items():
        own = locus.variants["z"].to_numpy() * placed[name].signs
        z.loc[usable[name], name] = own[locus.kept]
        columns |= _marginals(name, locus.variants, placed[name], size)

    def from_each(field: str) -> tuple[str, ...]:
        return tuple(f"{name}: {t}" for name, locus in loci.items() for t in getattr(locus, field))

    def reasons(field: str) -> list[tuple[int, Reason]]:
        return [
            (int(placed[name].rows[j]), why._replace(cohort=name))
            for name, locus in loci.items()
            for j, why in getattr(locus, field).items()
            if j < len((locus.measured or locus).variants)
        ]

    dropped = [
        (v, f"{name}: {why}", name) for name, each in loci.items() for v, why in each.dropped
    ]
    aside = [(str(variants.index[row]), str(why), why.cohort) for row, why in reasons("set_aside")]
    locus = Locus(
        variants.assign(z=np.nan, **z.add_prefix("z_").set_axis(variants.index), **columns),
        kept,
        tuple(_over(kept, size, name, locus, placed[name]) for name, locus in loci.items()),
        set_aside={row: why for row, why in reasons("set_aside") if row not in kept},
        suspects=dict(reasons("suspects")),
        dropped=tuple((name, why) for name, why, _ in dropped if name not in variants.index),
        notes=(*_notes(loci, z), *from_each("notes")),
        warnings=(*from_each("warnings"), *_lost_tops(loci)),
        lost=(*aside, *dropped),
    )
    is_absent = [np.isin(kept, placed[name].rows[_absent(each)]) for name, each in loci.items()]
    return Joined(locus, z.iloc[kept], np.array(is_absent), list(placed.values()))


def _if_aligned(locus: Locus) -> Locus:
    """Without the LD's other variants, if it does not say which of their alleles it counts."""
    others = locus.cohorts[0].unmeasured
    if (
        others is None
        or "effect_allele" in others.variants
        or "effect_allele" not in locus.variants
    ):
        return locus
    locus = with_unmeasured(locus, np.empty(0, int))
    return replace(locus, cohorts=(replace(locus.cohorts[0], unmeasured=None),), measured=None)


def _completed(locus: Locus, placed: Placed, union: pd.DataFrame) -> tuple[Locus, Placed]:
    """With all of the union's variants that its LD has."""
    if others := locus.cohorts[0].unmeasured:
        size = len((locus.measured or locus).variants)
        measured = Placed(placed.rows[:size], placed.signs[:size])
        _, (ours, theirs) = union_of([union, others.variants.filter(union.columns)])
        rows = pd.Index(ours.rows).get_indexer(theirs.rows)
        signs = theirs.signs * ours.signs[rows]
        wanted = np.flatnonzero((rows >= 0) & ~np.isin(rows, measured.rows) & (signs != 0))
        locus = with_unmeasured(locus, wanted)
        placed = Placed(
            np.append(measured.rows, rows[wanted]), np.append(measured.signs, signs[wanted])
        )
    return _without_unsigned(locus, placed), placed


def _absent(locus: Locus) -> list[int]:
    """A variant that has a z does vary in the study, whatever a panel shows."""
    z = locus.variants["z"].to_numpy()
    return [
        j for j, why in locus.set_aside.items() if why.cause is Cause.CONSTANT and np.isnan(z[j])
    ]


def _require_comparable(tables: list[pd.DataFrame]) -> None:
    is_bare = all(isinstance(t.index, pd.RangeIndex) and "position" not in t for t in tables)
    if is_bare and len(set(map(len, tables))) > 1:
        raise InputError(
            "The data have different numbers of variants, and neither names nor positions to "
            "match them by. Give each its variants=."
        )
    alleles = pd.concat([table.reindex(columns=ALLELES).astype(object) for table in tables])
    is_stated = alleles["effect_allele"].notna() & (alleles["effect_allele"] != "")
    if is_stated.any() and not (is_stated & alleles["other_allele"].notna()).all():
        raise InputError(
            "Only some variants have both alleles, so the data cannot be aligned. Give "
            "effect_allele and other_allele for all, or for none if all count the same alleles."
        )


def _require_overlap(placed: Mapping[str, Placed]) -> None:
    holders = np.bincount(np.concatenate([rows for rows, _ in placed.values()]))
    for name, (rows, _) in placed.items():
        count = np.sum(holders[rows] > 1)
        if count < _LEAST_SHARED * min(len(rows), int(holders.sum()) - len(rows)):
            raise InputError(
                f"Only {count:,} of the {len(rows):,} variants of {name} are in another cohort "
                "or trait. Are they for the same region and genome build, with alleles written in "
                "the same way?"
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
        cohorts=(replace(cohort, moments=cohort.moments.select(rest)),),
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


def _notes(loci: Mapping[str, Locus], z: pd.DataFrame) -> list[str]:
    return [
        f"{name}: n = {locus.n:,.0f}, with {z[name].count():,} of the {len(z):,} variants. "
        f"{locus.ld}"
        for name, locus in loci.items()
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
    """A cohort over the union's variants and alleles."""
    (cohort,), rows = locus.cohorts, placed.rows[locus.kept]
    at = np.searchsorted(kept, rows)
    sources, signs = np.zeros(len(kept), int), spread(placed.signs[locus.kept], at, len(kept))
    sources[at] = np.arange(len(at))
    sds, is_per_allele = cohort.sds, cohort.per_allele is not None
    if sds is None and is_per_allele:
        sds = spread(1 / cohort.units(locus.kept), locus.kept, len(placed.rows))
    # Effects per SD are those of a trait of variance 1.
    unit = 1 if is_per_allele else cohort.moments.trait_variance**-0.5
    return replace(
        cohort,
        moments=cohort.moments.select(sources, signs),
        per_allele=spread(unit * cohort.units(locus.kept), rows, size, np.nan),
        centres=np.full(size, np.nan),
        name=name,
        has_ld=signs != 0,
        is_per_allele=is_per_allele,
        sds=None if sds is None else spread(sds[locus.kept], rows, size, np.nan),
        unmeasured=None,
    )
