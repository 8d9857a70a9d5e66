"""Numbers for any variant of the genome, looked up a locus at a time in sorted arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.files import replacing
from susiemix_ppl.variants.numbering import named_like
from susiemix_ppl.variants.region import Region

PLACE, ALLELES = ["chromosome", "position"], ["effect_allele", "other_allele"]
# Chromosomes are laid end to end, each with this much room.
CHROMOSOME_LENGTH = 2**40


@dataclass(frozen=True, eq=False)
class Lookup(ABC):
    """What one file says.

    Attributes
    ----------
    landmarks
        A few places on each chromosome, which show how the file numbers them.
    arrays
        Each in memory, or else the path of its file.
    """

    path: Path
    names: list[str]
    landmarks: pd.DataFrame
    arrays: Mapping[str, np.ndarray | Path]
    example: str

    @abstractmethod
    def of(self, variants: pd.DataFrame) -> Floats:
        """(variant, name) values, NaN where unknown."""

    def stored(self, stem: Path) -> Self:
        """The same with its arrays in files, so that it is small enough to send to workers."""
        paths = {name: Path(f"{stem}-{name}.npy") for name in self.arrays}
        for name, path in paths.items():
            # A file that is whole is left alone, since other shards may be reading it.
            if not path.exists() or path.stat().st_size <= self._array(name).nbytes:
                with replacing(path) as draft:
                    np.save(draft, self._array(name))
        return replace(self, arrays=paths)

    def _array(self, name: str) -> np.ndarray:
        array = self.arrays[name]
        return np.load(array, mmap_mode="r") if isinstance(array, Path) else array


class ByVariant(Lookup):
    """`keys` are sorted hashes of all that identifies a variant, and `rows` theirs in `values`."""

    def of(self, variants: pd.DataFrame) -> Floats:
        keys, rows = self._array("keys"), self._array("rows")
        table = variants.filter([*PLACE, *ALLELES]).assign(variant=variants.index.map(str))
        found = np.full(len(table), -1)
        for hashes, is_known in keys_of(named_like(table, self.landmarks), is_query=True):
            at = np.minimum(np.searchsorted(keys, hashes), len(keys) - 1)
            is_new = is_known & (keys[at] == hashes) & (found < 0)
            found[is_new] = rows[at[is_new]]
        return np.where(found[:, None] < 0, np.nan, self._array("values")[found].astype(float))


def keys_of(table: pd.DataFrame, is_query: bool) -> list[tuple[np.ndarray, Bools]]:
    """Each way to know a variant, best first: its hashes, and which variants have one.

    The order of the alleles matters only between indels that nothing else tells apart, such as
    A/AT and AT/A. A position is enough only if one side has no alleles.
    """
    words = table.reindex(columns=["variant", "chromosome", *ALLELES]).astype(object)
    name, chromosome, *alleles = words.where(words.notna(), "").to_numpy().T
    positions = table.reindex(columns=["position"])["position"].to_numpy(float, na_value=np.nan)
    is_placed = ~np.isnan(positions) & (chromosome != "")
    has_alleles = (alleles[0] != "") & (alleles[1] != "")
    hashed = pd.util.hash_array
    place = hashed(hashed(chromosome) ^ hashed(positions))
    with_alleles, without_alleles = place + np.uint64(1), place + np.uint64(2)
    first, second = map(hashed, alleles)
    lengths = [np.fromiter(map(len, column), int, len(column)) for column in alleles]
    keys = [
        (hashed(place ^ (first + second)), is_placed & has_alleles),
        (hashed(name), name != ""),
        (hashed(place ^ (first - second)), is_placed & has_alleles & (lengths[0] != lengths[1])),
    ]
    if is_query:
        return [*keys, (without_alleles, is_placed), (with_alleles, is_placed & ~has_alleles)]
    return [*keys, (np.where(has_alleles, with_alleles, without_alleles), is_placed)]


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
        starts, ends, bounds, opened, closed = map(self._array, names)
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
