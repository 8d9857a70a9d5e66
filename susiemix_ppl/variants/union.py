"""The variants of several tables as one, matched by place and alleles or else by name."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError

_ALLELES = ["effect_allele", "other_allele"]
_DESCRIPTIVE = ["chromosome", "position", *_ALLELES, "prior_weight"]
_OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}
_LEAST_SHARED = 0.1


class Placed(NamedTuple):
    """For each variant of a table: its row of the union, and −1 if that counts the other allele."""

    rows: Ints
    signs: Floats


def union_of(tables: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, dict[str, Placed]]:
    """A variant has the name and alleles that the first table to hold it gives it."""
    stacked = pd.concat([table.filter(_DESCRIPTIVE) for table in tables.values()])
    owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()])
    if all(isinstance(table.index, pd.RangeIndex) for table in tables.values()):
        _require_same_length(tables, has_places="position" in stacked)
    pairs, signs = _allele_pairs(stacked)
    ways = [[stacked.index.to_numpy(), pairs]]
    if "position" in stacked and stacked["position"].notna().all():
        chromosomes = stacked.get("chromosome", stacked["position"] * 0).astype(str)
        chromosomes = chromosomes.str.upper().str.removeprefix("CHR").replace("23", "X")
        ways.insert(0, [chromosomes.to_numpy(), stacked["position"].to_numpy(float), pairs])
    # Names are the way out where positions are on different builds. Mere row numbers are not.
    if len(ways) > 1 and pd.api.types.is_integer_dtype(stacked.index):
        del ways[1]
    rows = min((_numbered(keys, owners) for keys in ways), key=np.max)
    _require_overlap(rows, owners, list(tables))

    firsts = np.unique(rows, return_index=True)[1]
    if "position" in stacked:
        order = np.argsort(
            stacked["position"].to_numpy(float, na_value=np.inf)[firsts], kind="stable"
        )
        firsts, rows = firsts[order], np.argsort(order)[rows]
    signs = signs * signs[firsts][rows]
    placed = {name: Placed(rows[owners == c], signs[owners == c]) for c, name in enumerate(tables)}
    return _uniquely_named(stacked.iloc[firsts]), placed


def _allele_pairs(stacked: pd.DataFrame) -> tuple[np.ndarray, Floats]:
    """Each variant's alleles in one order and on one strand, and −1 if that swapped them."""
    alleles = stacked.reindex(columns=_ALLELES)
    if alleles.isna().any(axis=None):
        if alleles["effect_allele"].notna().any():
            raise InputError(
                "Only some variants have both alleles, so the cohorts cannot be aligned. Give "
                "effect_allele and other_allele for all, or for none if all count the same alleles."
            )
        return np.zeros(len(stacked)), np.ones(len(stacked))
    pairs, signs = [], []
    for effect, other in alleles.astype(str).map(str.upper).to_numpy():
        forms = [(effect, other, 1.0), (other, effect, -1.0)]
        # A/T and C/G look the same on both strands, and are taken to be on the same one.
        if {effect, other} <= _OTHER_STRAND.keys() and _OTHER_STRAND[effect] != other:
            forms += [(_OTHER_STRAND[a], _OTHER_STRAND[b], sign) for a, b, sign in forms]
        first, second, sign = min(forms)
        pairs.append(f"{first}/{second}")
        signs.append(sign)
    return np.array(pairs, dtype=object), np.array(signs)


def _numbered(keys: list[np.ndarray], owners: Ints) -> Ints:
    """A number for each distinct key. Rows that share one within a table stay apart."""
    table = pd.DataFrame(dict(enumerate(keys)))
    table["repeat"] = table.groupby([*table, owners], sort=False).cumcount()
    return table.groupby(list(table), sort=False).ngroup().to_numpy()


def _require_same_length(tables: Mapping[str, pd.DataFrame], has_places: bool) -> None:
    if not has_places and len({len(table) for table in tables.values()}) > 1:
        raise InputError(
            "The cohorts have different numbers of variants, and neither names nor positions to "
            "match them by. Give each its variants=."
        )


def _require_overlap(rows: Ints, owners: Ints, names: list[str]) -> None:
    is_shared = np.bincount(rows)[rows] > 1
    sizes, shared = np.bincount(owners), np.bincount(owners, is_shared)
    for name, size, count in zip(names, sizes, shared, strict=True):
        if count < _LEAST_SHARED * min(size, len(rows) - size):
            raise InputError(
                f"Only {count:,.0f} of the {size:,} variants of {name} are in another cohort. Are "
                "they for the same region and genome build, with alleles written in the same way?"
            )


def _uniquely_named(variants: pd.DataFrame) -> pd.DataFrame:
    names = variants.index.to_series()
    if names.duplicated().any():
        if pd.api.types.is_integer_dtype(names):
            return variants.reset_index(drop=True).rename_axis("variant")
        repeats = names.groupby(level=0).cumcount().to_numpy()
        names = [f"{name}_{k + 1}" if k else name for name, k in zip(names, repeats, strict=True)]
    return variants.set_axis(pd.Index(names, name="variant"))
