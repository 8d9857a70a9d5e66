"""The variants that two traits share, found quickly enough for thousands of pairs of loci."""

from functools import cached_property

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Ints

_OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}
# On different builds a few variants still match by chance.
_LEAST_SHARED = 0.1
_ENOUGH_TO_TELL = 20


class Variants:
    """A table indexed by name, which may have `position`, `effect_allele` and `other_allele`."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def positions(self) -> Ints | None:
        column = self.table.get("position")
        return None if column is None or column.hasnans else column.to_numpy(np.int64)

    @cached_property
    def keys(self) -> tuple[Ints, Ints] | None:
        """Hashes of position and alleles: as they are given, and in any order on either strand."""
        if self.positions is None or not {"effect_allele", "other_allele"} <= set(self.table):
            return None
        hashes, complements = [], []
        for column in ("effect_allele", "other_allele"):
            codes, spellings = self.table[column].array.factorize(use_na_sentinel=False)
            alleles = [str(allele).upper() for allele in spellings.tolist()]
            hashes.append(np.array([hash(allele) for allele in alleles])[codes])
            complements.append(np.array([hash(_OTHER_STRAND.get(a, 0)) for a in alleles])[codes])
        pair = hashes[0] + hashes[1]
        is_snp = np.all(complements, axis=0)
        on_any_strand = np.where(is_snp, np.minimum(pair, complements[0] + complements[1]), pair)
        return self.positions + pair + hashes[0], self.positions + on_any_strand


def shared(first: Variants, second: Variants) -> tuple[Ints, Ints]:
    """Their rows in each: by position and alleles, or lacking those by position, or else by name.

    Alleles in the same order are paired first, which tells an insertion from a deletion.
    """
    ways: list[tuple]
    if first.keys and second.keys:
        ways = list(zip(first.keys, second.keys, strict=True))
    elif first.positions is not None and second.positions is not None:
        ways = [(first.positions, second.positions)]
    else:
        ways = [(first.table.index.astype(str), second.table.index.astype(str))]
    partners = np.full(len(first), -1)
    for ours, theirs in ways:
        is_free = np.ones(len(second), dtype=bool)
        is_free[partners[partners >= 0]] = False
        (rows, wanted), (free, offered) = _unique(ours, partners < 0), _unique(theirs, is_free)
        found = offered.get_indexer(wanted)
        partners[rows[found >= 0]] = free[found[found >= 0]]
    rows = np.flatnonzero(partners >= 0)
    return rows, partners[rows]


def _unique(keys: Ints | pd.Index, among: np.ndarray) -> tuple[Ints, pd.Index]:
    """Rows and their keys. A key that several have could stand for any of them, so none counts."""
    rows = np.flatnonzero(among)
    index = pd.Index(keys[rows])
    if index.is_unique:
        return rows, index
    is_alone = ~index.duplicated(keep=False)
    return rows[is_alone], index[is_alone]


def why_unmatched(first: Variants, second: Variants, n_shared: int) -> str:
    """Why the matches cannot be trusted. Empty if they can."""
    ours, theirs = first.positions, second.positions
    if ours is None or theirs is None:
        is_numbered = (pd.api.types.is_integer_dtype(v.table.index) for v in (first, second))
        if len(first) != len(second) and all(is_numbered):
            return "The variants differ in number, and have no names or positions to match them by."
        return "" if n_shared else "No variant has the same name in both, and one has no positions."

    start, end = max(ours.min(), theirs.min()), min(ours.max(), theirs.max())
    possible = min(np.count_nonzero((at >= start) & (at <= end)) for at in (ours, theirs))
    if n_shared > _LEAST_SHARED * possible:
        return ""
    names, rows, partners = np.intersect1d(
        *(v.table.index.to_numpy(str) for v in (first, second)), return_indices=True
    )
    moved = np.flatnonzero(ours[rows] != theirs[partners])
    if len(moved) > n_shared and not pd.api.types.is_integer_dtype(first.table.index):
        k = moved[0]
        return (
            f"The two are on different genome builds: {names[k]} is at {ours[rows[k]]} and at "
            f"{theirs[partners[k]]}. Lift one over, and fine-map it again."
        )
    if possible >= _ENOUGH_TO_TELL:
        return (
            f"Only {n_shared:,} of {possible:,} variants match where the loci overlap. Are they on "
            "the same genome build, with alleles written in the same way?"
        )
    return "" if n_shared else "Too little overlap: the loci share no variant."
