"""Loci from summary statistics and their LD."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import NotCoveredError
from susiemix_ppl.io.sumstats.rows import Sumstats
from susiemix_ppl.io.sumstats.survey import SumstatsFiles
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.inputs import Inputs, refuse
from susiemix_ppl.run.sources.references.base import NoLD, Reference
from susiemix_ppl.run.sources.references.block_files import find_blocks
from susiemix_ppl.run.sources.references.blocks import Blocks
from susiemix_ppl.run.sources.references.matrix import Matrix
from susiemix_ppl.run.sources.references.panel import Panel
from susiemix_ppl.run.sources.slices import Slices
from susiemix_ppl.run.sources.surveys import RegionSurvey
from susiemix_ppl.run.sources.tasks import Request, Task
from susiemix_ppl.variants.region import Region, ends_of


@dataclass(frozen=True)
class StatisticsSource:
    """One locus is read straight from the files. A study surveys them, and then cuts `slices`."""

    inputs: Inputs
    sumstats: SumstatsFiles
    reference: Reference
    notes: Sequence[str] = ()
    survey: RegionSurvey | None = None
    slices: Slices | None = None

    @classmethod
    def open(cls, inputs: Inputs, is_study: bool) -> Self:
        sumstats = SumstatsFiles.open(inputs.sumstats, inputs.columns, inputs.trait, inputs.n)
        reference = _reference(inputs, is_study)
        return cls(
            inputs, sumstats, reference, reference.unplaced if isinstance(reference, Blocks) else ()
        )

    def with_survey(self, survey: RegionSurvey) -> Self:
        notes = [*self.notes, *survey.notes]
        return replace(self, sumstats=survey.sumstats, survey=survey, notes=notes)

    @property
    def references(self) -> list[Reference]:
        return [self.reference]

    def planned(self, regions: Sequence[Region]) -> Self:
        places = self.survey.found.places() if self.survey else ends_of(regions)
        return replace(self, reference=self.reference.planned(places, regions))

    def load(self, request: Request) -> SummaryStats:
        data = self.reference.join(partial(self._read, request), request.region)
        return data.with_history(
            notes=self.notes, warnings=doubts.about_edge(data.locus.variants, request)
        )

    def _read(self, request: Request, region: Region | None) -> Sumstats:
        if self.slices is None:
            stats = self.sumstats.read(region)
            self.inputs.filters.require_columns(stats.table, has_panel=bool(self.inputs.panel))
            return stats
        if not (region and (cells := self.slices.read(request.index))):
            raise NotCoveredError(f"The summary statistics have no variants in {region}.")
        stats = self.sumstats.first.parsed(cells)
        return (
            replace(stats, table=region.relabel(stats.table))
            if "chromosome" in stats.table
            else stats
        )

    def files(self) -> list[Path]:
        return [*(file.layout.path for file in self.sumstats.files), *self.reference.files()]

    def options(self) -> dict[str, Any]:
        return self.inputs.options()

    def stored(self, stem: Path, tasks: Sequence[Task]) -> Self:
        assert self.survey is not None
        slices, columns = Slices(stem), SumstatsFiles(self.sumstats.files[:1])
        slices.write(tasks, self.survey.cut)
        return replace(self, sumstats=columns, notes=(), survey=None, slices=slices)

    def memory(self, task: Task) -> float:
        return self.reference.memory(task.region)


def _reference(inputs: Inputs, is_study: bool) -> Reference:
    if inputs.panel:
        files = GenotypeFiles.matching(inputs.panel)
        if is_study:
            files.require_indexes()
        return Panel(files, inputs)
    if not is_study:
        return Matrix(inputs) if inputs.ld else NoLD(inputs)
    refuse({"no_ld": True} if inputs.no_ld else {}, "in a study")
    return Blocks(inputs, *find_blocks(inputs.ld, inputs.ld_variants))
