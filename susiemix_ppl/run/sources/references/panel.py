"""LD from the genotypes of a reference panel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.ld.dosages import Dosages
from susiemix_ppl.run.sources.filters import frequency_and_info, has_frequency
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.locus_variants import covered, decodable
from susiemix_ppl.run.sources.references.aligned import AlignedStats
from susiemix_ppl.run.sources.references.base import ReadSumstats, Reference, RowPairs, find_in
from susiemix_ppl.variants.builds import on_build_of
from susiemix_ppl.variants.region import Region


@dataclass(frozen=True)
class Panel(Reference):
    genotypes: GenotypeFiles
    inputs: Inputs

    def variant_lists(self, chromosomes: Iterable[str] | None = None) -> Iterable[pd.DataFrame]:
        files = self.genotypes
        paths = files.paths() if chromosomes is None else filter(None, map(files.path, chromosomes))
        return (open_genotypes(path).variants() for path in paths)

    def planned(self, places: pd.DataFrame, regions: Sequence[Region]) -> Panel:
        self.inputs.filters.people(self.genotypes.first())
        return replace(self, genotypes=self.genotypes.meeting(places))

    def files(self) -> list[Path]:
        return [*self.genotypes.all_files(), *self.inputs.paths("sample", "keep")]

    def join(self, read: ReadSumstats, region: Region | None) -> SummaryStats:
        stats, file, filters = read(region), self.genotypes.open(region), self.inputs.filters
        listed = covered(file, region)
        if region and (moved := on_build_of(listed, region, stats.table)) != region:
            listed = covered(file, moved)
        listed = decodable(listed)
        aligned = AlignedStats.to(listed, stats, region, self.inputs.assume_aligned)
        aligned.filter(filters)
        alignment, people = aligned.alignment, filters.people(file)
        order = alignment.kept
        dosages = file.dosages(listed.iloc[alignment.rows[order]], people)[:]
        if filters.min_maf and not has_frequency(stats.table):
            in_panel = frequency_and_info(dosages)[["frequency"]].set_axis(order)
            aligned.filter(filters, in_panel.reindex(range(len(alignment.rows))))
            dosages, order = dosages[:, alignment.rows[order] >= 0], alignment.kept
            alignment.notes.append(
                "The summary statistics have no frequencies, so MAF is the panel's."
            )
        if filters.keep:
            alignment.notes.append(
                f"LD is from {len(people):,} of the panel's {file.n_people:,} people."
            )
        # The panel is turned to the study's alleles, so that effects stay the user's own.
        dosages *= alignment.signs[order].astype(np.float32)
        look_up = partial(_look_up, file.path, listed, people, dosages)
        return aligned.as_data(self.inputs, look_up, panel=dosages)

    def memory(self, region: Region) -> float:
        return self.genotypes.memory(region)

    def correlations(self, variants: pd.DataFrame, pairs: RowPairs) -> Floats:
        @cache
        def counts(row: int) -> pd.Series:
            variant = variants[row : row + 1]
            try:
                file = self.genotypes.open(Region.spanning(variant))
                listed = file.variants(Region.spanning(variant))
                at, sign = find_in(listed, variant)
                dosages = file.dosages(listed.iloc[[at]], self.inputs.filters.people(file))
            except InputError:
                return pd.Series(dtype=float)
            return pd.Series(sign * dosages[:, 0])

        with np.errstate(invalid="ignore"):
            return np.array([counts(i).corr(counts(j)) for i, j in pairs])


def _look_up(
    path: Path, listed: pd.DataFrame, people: Ints, measured: Floats, rows: Ints, columns: Ints
) -> tuple[Floats, Floats]:
    theirs, sds = _unit_columns(open_genotypes(path).dosages(listed.iloc[rows], people)[:])
    return theirs.T @ _unit_columns(measured[:, columns])[0], sds


def _unit_columns(dosages: Floats) -> tuple[Floats, Floats]:
    """Centred and of length 1, or NaN if they do not vary; and their standard deviations."""
    centred = Dosages("panel", dosages).centred().T
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-6, lengths, np.nan), lengths / np.sqrt(len(dosages) - 1)
