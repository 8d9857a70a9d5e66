"""The variants of several tables as one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.variants.alleles import is_palindromic, other_strand
from susiemix_ppl.variants.matching import ALLELES, Identities, Strand, match
from susiemix_ppl.variants.numbering import named_like
from susiemix_ppl.variants.region import chromosome_names

_DESCRIPTIVE = ["chromosome", "position", *ALLELES, "prior_weight"]


class Placed(NamedTuple):
    """Where a table's variants are in the union.

    A sign is −1 where the union has the other effect allele, and 0 for an A/T or C/G variant of a
    table whose strands are mixed.
    """

    rows: Ints
    signs: Floats


def union_of(tables: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, list[Placed]]:
    """Tables are indexed by name. One whose strands are mixed is taken after the others."""
    union, placed = _in_turn(tables)
    if all(own.signs.all() for own in placed):
        return union, placed
    # Beside a mixed table every other looks mixed, so the one at fault clashes most often.
    clashes = [sum(_clash(table, other) for other in tables) for table in tables]
    order = np.argsort(clashes, kind="stable")
    union, placed = _in_turn([tables[k] for k in order])
    return union, [placed[k] for k in np.argsort(order)]


def _clash(table: pd.DataFrame, other: pd.DataFrame) -> bool:
    _, (_, placed) = _in_turn([table, other])
    return not placed.signs.all()


def _in_turn(tables: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, list[Placed]]:
    """A variant keeps the name and effect allele of the first table that has it.

    All are put on the strand of the very first table.
    """
    union, *others = (table.filter(_DESCRIPTIVE) for table in tables)
    placed = [Placed(np.arange(len(union)), np.ones(len(union)))]
    has_places = all("position" in table and table["position"].notna().all() for table in tables)
    for before, table in pairwise([pd.DataFrame(), *others]):
        # The traits of one study all have the same table.
        if table.equals(before) and len(union) == len(tables[0]):
            placed.append(placed[-1])
            continue
        # Row numbers are used as names only where there are no positions.
        uses_names = not (has_places and any(map(_is_numbered, (table, union))))
        ours, theirs = _identities(table, union, uses_names), _identities(union, union, uses_names)
        found = match(ours, theirs)
        pairs = found.pairs.one_to_one(ties_go_in_order=True)
        rows, signs = np.full(len(table), -1), np.ones(len(table))
        rows[pairs.rows] = pairs.partners
        # Tables that have no alleles at all are taken to count the same ones.
        if ours.alleles.any() or theirs.alleles.any():
            signs[pairs.rows] = np.nan_to_num(pairs.signs)
        new = table[rows < 0]
        rows[rows < 0] = len(union) + np.arange(len(new))
        if found.strand is Strand.MIXED:
            signs[is_palindromic(ours.alleles)] = 0
        elif found.strand is Strand.OTHER:
            new = new.assign(**{name: new[name].map(other_strand) for name in ALLELES})
        union = pd.concat([union, new]) if len(new) else union
        placed.append(Placed(rows, signs))

    if "position" in union:
        order = np.argsort(union["position"].to_numpy(float, na_value=np.inf), kind="stable")
        union, places = union.iloc[order], np.argsort(order)
        placed = [Placed(places[rows], signs) for rows, signs in placed]
    return _uniquely_named(union), placed


def _is_numbered(table: pd.DataFrame) -> bool:
    return pd.api.types.is_integer_dtype(table.index)


def _identities(table: pd.DataFrame, model: pd.DataFrame, uses_names: bool) -> Identities:
    table, model = (
        each.assign(chromosome=chromosome_names(each["chromosome"]))
        if "chromosome" in each
        else each
        for each in (table, model)
    )
    table = named_like(table, model)
    if uses_names:
        return Identities.of(table.assign(variant=table.index))
    # A position of 0 would be taken for unknown, and here there is nothing else to go by.
    return Identities.of(table.assign(position=table["position"] + 1))


def _uniquely_named(variants: pd.DataFrame) -> pd.DataFrame:
    names = variants.index.to_series()
    if names.duplicated().any():
        if pd.api.types.is_integer_dtype(names):
            return variants.reset_index(drop=True).rename_axis("variant")
        repeats = names.groupby(level=0).cumcount().to_numpy()
        names = [f"{name}_{k + 1}" if k else name for name, k in zip(names, repeats, strict=True)]
    return variants.set_axis(pd.Index(names, name="variant"))
