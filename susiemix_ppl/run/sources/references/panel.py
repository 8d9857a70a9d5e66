"""Where a study's LD comes from, and the kind that is genotypes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.sumstats.file import Sumstats
from susiemix_ppl.run.sources.filters import Filters
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.matched import with_panel
from susiemix_ppl.variants.alignment import match_variants
from susiemix_ppl.variants.region import Region

Pairs = Sequence[tuple[int, int]]


class Reference(Protocol):
    def variant_lists(self, chromosomes: Iterable[str] | None = None) -> Iterable[pd.DataFrame]:
        """Its variants, a file at a time."""

    def planned(self, places: pd.DataFrame, regions: Sequence[Region]) -> "Reference":
        """For a study with variants at `places`, which will ask for these regions."""

    def files(self) -> list[Path]:
        """All that the results depend on."""

    def join(self, stats: Sumstats, region: Region, **options: Any) -> SummaryStats:
        """The statistics with their LD. `options` are those of `with_panel`."""

    def memory(self, region: Region) -> float: ...

    def correlations(self, variants: pd.DataFrame, pairs: Pairs) -> Floats:
        """For pairs of rows: r between their effect alleles, or NaN if that is unknown."""


@dataclass(frozen=True)
class Panel:
    genotypes: GenotypeFiles
    filters: Filters

    def variant_lists(self, chromosomes: Iterable[str] | None = None) -> Iterable[pd.DataFrame]:
        files = self.genotypes
        paths = files.paths() if chromosomes is None else filter(None, map(files.path, chromosomes))
        return (open_genotypes(path).variants() for path in paths)

    def planned(self, places: pd.DataFrame, regions: Sequence[Region]) -> "Panel":
        self.filters.people(self.genotypes.first())
        return replace(self, genotypes=self.genotypes.meeting(places))

    def files(self) -> list[Path]:
        return self.genotypes.all_files()

    def join(self, stats: Sumstats, region: Region, **options: Any) -> SummaryStats:
        return with_panel(stats, self.genotypes.open(region), region, **options)

    def memory(self, region: Region) -> float:
        return self.genotypes.memory(region)

    def correlations(self, variants: pd.DataFrame, pairs: Pairs) -> Floats:
        @cache
        def counts(row: int) -> pd.Series:
            variant = variants[row : row + 1]
            try:
                file = self.genotypes.open(Region.spanning(variant))
                listed = file.variants(Region.spanning(variant))
                at, sign = find(variant, listed)
                dosages = file.dosages(listed.iloc[[at]], self.filters.people(file))
            except InputError:
                return pd.Series(dtype=float)
            return pd.Series(sign * dosages[:, 0])

        with np.errstate(invalid="ignore"):
            return np.array([counts(i).corr(counts(j)) for i, j in pairs])


def find(variant: pd.DataFrame, listed: pd.DataFrame) -> tuple[int, float]:
    """One variant's row in a list, and −1 if that counts its other allele."""
    study = variant.astype({"position": float}).assign(fault="").dropna(axis="columns")
    matches = match_variants(study, listed, "effect_allele" not in study) if len(listed) else None
    if matches is None or matches.rows[0] < 0:
        raise InputError("It is on another genome build, or in another file.")
    return int(matches.rows[0]), float(matches.signs[0])
