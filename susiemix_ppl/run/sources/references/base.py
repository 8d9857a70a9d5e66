"""What every kind of LD offers to summary statistics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats.rows import Sumstats
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.locus_variants import on_one_chromosome
from susiemix_ppl.run.sources.references.aligned import AlignedStats
from susiemix_ppl.variants.alignment import Alignment, align
from susiemix_ppl.variants.region import Region

# Reads the statistics of a region, or all of them.
ReadSumstats = Callable[[Region | None], Sumstats]
RowPairs = Sequence[tuple[int, int]]


class Reference(ABC):
    """One locus needs only `join`. Kinds that can serve a study override the rest."""

    @abstractmethod
    def join(self, read: ReadSumstats, region: Region | None) -> SummaryStats:
        """The statistics with their LD."""

    def files(self) -> list[Path]:
        """All that the results depend on."""
        return []

    def planned(self, places: pd.DataFrame, regions: Sequence[Region]) -> Reference:
        """For a study with variants at `places`, which will ask for these regions."""
        return self

    def variant_lists(self, chromosomes: Iterable[str] | None = None) -> Iterable[pd.DataFrame]:
        """Its variants, a file at a time."""
        return ()

    def memory(self, region: Region) -> float:
        """Roughly the bytes that a fit there needs."""
        return 0

    def correlations(self, variants: pd.DataFrame, pairs: RowPairs) -> Floats:
        """For pairs of rows: r between their effect alleles, or NaN if that is unknown."""
        return np.full(len(pairs), np.nan)


@dataclass(frozen=True)
class NoLD(Reference):
    inputs: Inputs

    def join(self, read: ReadSumstats, region: Region | None) -> SummaryStats:
        stats = read(region)
        aligned = AlignedStats(stats, Alignment.in_order(on_one_chromosome(stats.table)))
        aligned.filter(self.inputs.filters)
        return aligned.as_data(self.inputs)


def find_in(listed: pd.DataFrame, variant: pd.DataFrame) -> tuple[int, float]:
    """One variant's row in a list, and a sign that is −1 if the list counts its other allele."""
    study = variant.astype({"position": float}).assign(fault="").dropna(axis="columns")
    found = align(study, listed, "effect_allele" not in study) if len(listed) else None
    if found is None or found.rows[0] < 0:
        raise InputError("It is on another genome build, or in another file.")
    return int(found.rows[0]), float(found.signs[0])
