"""A first pass over summary statistics of any size, which keeps only what it takes to plan loci."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri

from susiemix_ppl.arrays import Bools, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.patterns import per_chromosome
from susiemix_ppl.io.sumstats.file import SumstatsFile
from susiemix_ppl.io.sumstats.formats import LOG_P
from susiemix_ppl.io.sumstats.rows import Sumstats
from susiemix_ppl.variants.region import Region

_STATISTICS = (
    *("z", "chi_square", "beta", "odds_ratio", "se", "variance", "lower", "upper", "limits"),
    *("p", *LOG_P),
)
_BLOCKS_PER_BATCH, _SAMPLED_PER_BATCH = 16, 1000
# The final z may differ a little from each of its routes.
_MARGIN = 0.9

# From a block's cells: the `chromosome` and `position` of its rows, and whatever else groups them.
Locate = Callable[[pd.DataFrame], pd.DataFrame]


class FirstPass(NamedTuple):
    """What a pass found.

    Attributes
    ----------
    stats
        The rows that may be significant, and enough others to check the columns against each other.
    spans
        For each `block` and `chromosome`, and any other group: the positions `start` and `end`.
    """

    stats: Sumstats
    spans: pd.DataFrame

    def places(self) -> pd.DataFrame:
        """The ends of the spans, which show how the chromosomes are numbered."""
        return self.spans.melt("chromosome", ["start", "end"], value_name="position")


@dataclass(frozen=True)
class SumstatsFiles:
    """One file, or several with the same columns, such as one for each chromosome."""

    files: tuple[SumstatsFile, ...]

    @classmethod
    def open(cls, pattern: str | Path, *options: Any) -> SumstatsFiles:
        """The path may hold {chrom}. `options` are those of `SumstatsFile.open`."""
        return cls(tuple(SumstatsFile.open(path, *options) for path in per_chromosome(pattern)))

    def __post_init__(self) -> None:
        for file in self.files:
            if file.layout.columns != self.first.layout.columns:
                raise InputError(
                    f"{file.layout.path} has other columns than {self.first.layout.path}."
                )

    @property
    def first(self) -> SumstatsFile:
        return self.files[0]

    def with_position(self, role: str) -> SumstatsFiles:
        """Of several columns of positions, for several genome builds, keep this one."""
        reading = self.first.reading
        roles = {name: at for name, at in reading.roles.items() if not name.startswith("position")}
        reading = replace(reading, roles=roles | {"position": reading.roles[role]})
        return SumstatsFiles(tuple(replace(file, reading=reading) for file in self.files))

    def batches(self, only: set[int] | None = None) -> Iterator[tuple[Ints, pd.DataFrame]]:
        """The number of each row's block, and the cells. Blocks that are not wanted are not parsed.

        Small blocks let most of a sorted file be skipped, and large batches are quick to convert.
        """
        readers = (read for file in self.files for read in file.blocks())
        numbers = count() if only is None else range(max(only, default=-1) + 1)
        wanted = (
            (number, read())
            for number, read in zip(numbers, readers, strict=False)
            if only is None or number in only
        )
        while batch := dict(islice(wanted, _BLOCKS_PER_BATCH)):
            sizes = list(map(len, batch.values()))
            yield np.repeat(list(batch), sizes), pd.concat(batch.values(), ignore_index=True)

    def read(self, region: Region | None) -> Sumstats:
        cells = (part for file in self.files for part in file.cells(region))
        return self.first.parsed(cells, region)

    def survey(self, least_z: float, locate: Locate, is_one_trait: bool) -> FirstPass:
        kept, spans = [], []
        for blocks, cells in self.batches():
            chosen = self.first.chosen(cells)
            places = locate(chosen)
            # A file of one block is checked as a whole.
            is_kept = blocks == 0
            for rows in (cells.index, chosen.index):
                is_kept[rows[:: max(len(rows) // _SAMPLED_PER_BATCH, 1)]] = True
            if np.isfinite(least_z):
                values = self.first.values(chosen, *_STATISTICS)
                is_kept[values.index[_may_reach(values, _MARGIN * least_z)]] = True
            kept.append(cells.take(np.flatnonzero(is_kept)))
            if len(places):
                spans.append(_spans(places.assign(block=blocks[places.index])))
        stats = self.first.parsed(
            [pd.concat(kept, ignore_index=True)] if kept else [], None, is_one_trait
        )
        return FirstPass(stats, pd.concat(spans, ignore_index=True) if spans else pd.DataFrame())

    def at(self, positions: pd.Series, locate: Locate) -> pd.DataFrame:
        """The statistics at these positions, on whichever chromosome."""
        wanted, kept = pd.Index(positions.dropna().unique()), []
        for _, cells in self.batches():
            if len(places := locate(self.first.chosen(cells))):
                kept.append(cells.loc[places.index[wanted.get_indexer(places["position"]) >= 0]])
        if not sum(map(len, kept)):
            return pd.DataFrame()
        return self.first.parsed([pd.concat(kept, ignore_index=True)]).table


def _spans(places: pd.DataFrame) -> pd.DataFrame:
    keys = list(places.columns.drop("position"))
    # Neighbouring rows mostly share their keys, so runs of them are reduced first.
    columns = (places[key].to_numpy() for key in keys)
    starts = np.flatnonzero(np.r_[True, np.any([key[1:] != key[:-1] for key in columns], axis=0)])
    positions = places["position"].to_numpy(float)
    runs = (
        places[keys]
        .iloc[starts]
        .assign(start=np.fmin.reduceat(positions, starts), end=np.fmax.reduceat(positions, starts))
    )
    groups = runs.groupby(keys, sort=False)
    return groups.agg({"start": "min", "end": "max"}).dropna().reset_index()


@np.errstate(all="ignore")
def _may_reach(values: pd.DataFrame, z: float) -> Bools:
    """Whether any route from a row's statistics gives so large a |z|."""
    column = {role: values[role].to_numpy() for role in values}
    effects = [column["beta"]] if "beta" in column else []
    effects += [np.log(column["odds_ratio"])] if "odds_ratio" in column else []
    errors = [column["se"]] if "se" in column else []
    errors += [np.sqrt(column["variance"])] if "variance" in column else []
    if "lower" in column and "upper" in column:
        lower, upper = column["lower"], column["upper"]
        errors += [width / (2 * ndtri(0.975)) for width in (upper - lower, np.log(upper / lower))]
    sizes = [effect / error for effect in effects for error in errors]
    sizes += [column.get("z", 0), np.sqrt(column.get("chi_square", 0))]
    reaches = np.zeros(len(values), bool)
    for size in sizes:
        reaches |= np.abs(size) > z
    return reaches | (column.get("log10_p", 0) < (np.log(2) + log_ndtr(-z)) / np.log(10))
