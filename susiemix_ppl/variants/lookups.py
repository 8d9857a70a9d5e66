"""Numbers for any variant of the genome, looked up a locus at a time in sorted arrays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.files import SharedArrays
from susiemix_ppl.variants.matching import ALLELES, Identities, equal_keys, match, sorted_keys
from susiemix_ppl.variants.numbering import named_like
from susiemix_ppl.variants.region import Region

PLACE = ["chromosome", "position"]
# Chromosomes are laid end to end, each with this much room.
CHROMOSOME_LENGTH = 2**40
# What finds the few rows of a genome that a locus could match.
_KEYS = ("positions", "stems")


@dataclass(frozen=True, eq=False)
class Lookup(ABC):
    """What one file says.

    Attributes
    ----------
    landmarks
        A few places on each chromosome, which show how the file numbers them.
    """

    path: Path
    names: list[str]
    landmarks: pd.DataFrame
    arrays: SharedArrays
    example: str

    @abstractmethod
    def of(self, variants: pd.DataFrame) -> Floats:
        """(variant, name) values, NaN where unknown."""

    def stored(self, stem: Path) -> Self:
        """The same with its arrays in files, so that it is small enough to send to workers."""
        return replace(self, arrays=self.arrays.stored(stem))


class ByVariant(Lookup):
    """A genome's `Identities` and `values`, indexed by position and by name."""

    @staticmethod
    def arrays_for(identities: Identities, values: Floats) -> SharedArrays:
        arrays = {**identities._asdict(), "values": values}
        for key in _KEYS:
            arrays[f"sorted_{key}"], arrays[f"rows_by_{key}"] = sorted_keys(arrays[key])
        return SharedArrays(arrays)

    def of(self, variants: pd.DataFrame) -> Floats:
        """A variant with several rows, as an ID may have, gets a value only if they all agree."""
        # In a whole genome, a position without its chromosome could be any variant's.
        known = [*PLACE, *ALLELES] if "chromosome" in variants else ALLELES
        table = variants.filter(known).assign(variant=variants.index)
        ours, arrays = Identities.of(named_like(table, self.landmarks)), self.arrays
        near = np.union1d(
            *(
                equal_keys(getattr(ours, key), arrays[f"sorted_{key}"], arrays[f"rows_by_{key}"])[1]
                for key in _KEYS
            )
        )
        theirs = Identities(*(arrays[name][near] for name in Identities._fields))
        pairs = match(ours, theirs).pairs
        offered = arrays["values"][near[pairs.partners]].astype(float)
        values = np.full((len(variants), len(self.names)), np.nan)
        values[pairs.rows] = offered
        is_same = np.isclose(values[pairs.rows], offered, rtol=0, atol=0, equal_nan=True)
        values[pairs.rows[~is_same.all(axis=1)]] = np.nan
        return values


class Intervals(Lookup):
    """An interval's score inside it, and 0 outside. Where several overlap, their mean.

    Each name's `starts` and `ends` lie between `bounds`. `opened` and `closed` are the running
    totals of the scores in those two orders.
    """

    def of(self, variants: pd.DataFrame) -> Floats:
        places = variants.reindex(columns=PLACE)
        is_placed = (places.notna().all(axis=1) & (places["chromosome"] != "")).to_numpy()
        values = np.full((len(places), len(self.names)), np.nan)
        points = self._along_genome(places[is_placed])
        values[is_placed] = self._scores(points, points)
        return values

    def meets(self, regions: Sequence[Region]) -> bool:
        table = pd.DataFrame(regions, columns=["chromosome", "first", "position"])
        lasts = self._along_genome(table)
        firsts = lasts - (table["position"] - table["first"]).to_numpy()
        return bool(self._scores(firsts, lasts).any())

    def _along_genome(self, places: pd.DataFrame) -> Ints:
        return along_genome(named_like(places, self.landmarks), self.landmarks)

    def _scores(self, firsts: Ints, lasts: Ints) -> Floats:
        """(stretch, name) the mean over the intervals that meet each stretch."""
        names = "starts", "ends", "bounds", "opened", "closed"
        starts, ends, bounds, opened, closed = (self.arrays[name] for name in names)
        columns = []
        for low, high in pairwise(bounds):
            begun = low + starts[low:high].searchsorted(lasts, "right")
            over = low + ends[low:high].searchsorted(firsts)
            means = (opened[begun] - closed[over]) / np.maximum(begun - over, 1)
            columns.append(np.where(begun > over, means.round(6), 0))
        return np.column_stack(columns)


def along_genome(places: pd.DataFrame, landmarks: pd.DataFrame) -> Ints:
    """Negative on a chromosome that has no landmark."""
    chromosomes = pd.Index(landmarks["chromosome"].unique()).get_indexer(places["chromosome"])
    return chromosomes.astype(np.int64) * CHROMOSOME_LENGTH + places["position"].to_numpy(np.int64)


def landmarks_of(table: pd.DataFrame) -> pd.DataFrame:
    places = table.reindex(columns=PLACE).dropna()
    return places[~places.assign(position=places["position"] // 10_000_000).duplicated()]
