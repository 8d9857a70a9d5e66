"""The variants that two traits share, found quickly enough for thousands of pairs of loci."""

from functools import cached_property

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Ints
from susiemix_ppl.variants.matching import ALLELES, Identities, match

# On different builds a few variants still match by chance.
_LEAST_SHARED = 0.1
_ENOUGH_TO_TELL = 20


class TraitVariants:
    """A table indexed by name, which may have `position`, `effect_allele` and `other_allele`.

    It keeps its `Identities` for all the loci that it is compared with.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def positions(self) -> Ints | None:
        column = self.table.get("position")
        return None if column is None or column.hasnans else column.to_numpy(np.int64)

    @cached_property
    def by_place(self) -> Identities:
        # Signs are not needed, so one allele alone, which may be either, says nothing.
        alleles = ALLELES if set(ALLELES) <= set(self.table) else []
        return Identities.of(self.table[["position", *alleles]])

    @cached_property
    def by_name(self) -> Identities:
        return Identities.of(pd.DataFrame({"variant": self.table.index}))


def shared(first: TraitVariants, second: TraitVariants) -> tuple[Ints, Ints]:
    """Their rows in each. Names do not bridge genome builds, since loci are paired by place."""
    if first.positions is None or second.positions is None:
        pairs = match(first.by_name, second.by_name).pairs.one_to_one()
    else:
        pairs = match(first.by_place, second.by_place).pairs.one_to_one()
    return pairs.rows, pairs.partners


def why_unmatched(first: TraitVariants, second: TraitVariants, n_shared: int) -> str:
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
