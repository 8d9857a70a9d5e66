"""Loci from genotypes: with one trait for all of them, or a phenotype for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Ints
from susiemix_ppl.corrections.people.kinship import Kinship
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import SharedArrays
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.patterns import PLACEHOLDER
from susiemix_ppl.io.people.sample_ids import rows_of
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.base import CACHE
from susiemix_ppl.run.sources.dosages import individual_data
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.kinship import Relatedness, relatedness_of
from susiemix_ppl.run.sources.locus_variants import covered, decodable, on_one_chromosome
from susiemix_ppl.run.sources.memo import memo
from susiemix_ppl.run.sources.people import People, with_trait
from susiemix_ppl.run.sources.references.base import Reference
from susiemix_ppl.run.sources.references.panel import Panel
from susiemix_ppl.run.sources.tasks import Request, Task
from susiemix_ppl.run.sources.window import SlidingWindow
from susiemix_ppl.variants.region import Region, ends_of


@dataclass(frozen=True)
class GenotypeSource:
    """`people` has the arrays of `People`, and their `ids`. A task's `index` picks its trait."""

    inputs: Inputs
    panel: Panel
    people: SharedArrays
    relatedness: Relatedness
    people_notes: Sequence[str] = ()
    window: SlidingWindow = field(default_factory=SlidingWindow, init=False, compare=False)
    # The last kinship and its note, by the chromosome and the people that it was for.
    held: dict[tuple[str, bytes], tuple[Kinship | None, str]] = field(
        default_factory=dict, init=False, compare=False
    )

    @classmethod
    def open(
        cls,
        inputs: Inputs,
        is_study: bool,
        choose: Callable[[GenotypeFile, Inputs], People] = with_trait,
    ) -> Self:
        files = GenotypeFiles.matching(inputs.genotypes, inputs.sample)
        if is_study:
            files.require_indexes()
        file = files.first()
        if inputs.min_info and file.path.suffix == ".bed":
            raise InputError(
                "--min-info needs imputed dosages, and a .bed has calls. Leave it out."
            )
        rows, y, covariates, notes = choose(file, inputs)
        ids = file.people.loc[rows].to_numpy(str)
        people = SharedArrays({"rows": rows, "ids": ids, "phenotypes": y, "covariates": covariates})
        relatedness = relatedness_of(files, inputs.kinship, not inputs.no_kinship, len(rows))
        return cls(inputs, Panel(files, inputs), people, relatedness, notes)

    @property
    def notes(self) -> list[str]:
        return [*self.people_notes, *filter(None, [self.relatedness.note])]

    @property
    def references(self) -> list[Reference]:
        return [self.panel]

    def planned(self, regions: Sequence[Region]) -> Self:
        return replace(self, panel=self.panel.planned(ends_of(regions), regions))

    def load(self, request: Request) -> IndividualData:
        region, phenotypes = request.region, self.people["phenotypes"]
        file, covariates = self.panel.genotypes.open(region), np.array(self.people["covariates"])
        if region is None or phenotypes.ndim == 1:
            # Regions seldom overlap, and a biobank's genotypes are too many to hold as floats.
            variants, y = on_one_chromosome(covered(file, region)), np.array(phenotypes)
            dosages = file.dosages(decodable(variants), self._rows_in(file))
        else:
            variants, dosages = self.window.read(file, region, self._rows_in(file))
            y = np.array(phenotypes[request.index])
        has = ~np.isnan(y)
        if has.sum() < 3:
            raise InputError(f"Only {has.sum()} people have a value of this phenotype.")
        if not has.all():
            dosages, y, covariates = dosages[has], y[has], covariates[has]
        held, inputs = memo(), self.inputs
        people = self._rows_in(file)[has].tobytes(), covariates.tobytes()
        key = file.path, people, inputs.filters, inputs.kinship, inputs.no_kinship
        if held and key in held:
            data, note = held[key]
            data = data.with_trait(y).with_history(data.locus.dropped)
        else:
            kinship, note = self._kinship(variants["chromosome"].iloc[0], has)
            data = individual_data(variants, dosages, y, covariates, kinship, inputs.filters)
            if held is not None:
                held[key] = data, note
        if held is not None:
            data = data.labelled(pd.MultiIndex.from_arrays(self.people["ids"][has].T))
        return data.with_history(
            notes=[*self.people_notes, *filter(None, [note])],
            warnings=doubts.about_edge(data.locus.variants, request),
        )

    def _kinship(self, chromosome: str, has_trait: Bools) -> tuple[Kinship | None, str]:
        if (key := (chromosome, has_trait.tobytes())) not in self.held:
            self.held.clear()
            kinship, note = self.relatedness.kinship(chromosome, self._rows_in)
            self.held[key] = kinship and kinship.among(np.flatnonzero(has_trait)), note
        return self.held[key]

    def _rows_in(self, file: GenotypeFile) -> Ints:
        """Each chromosome's file may have the people in an order of its own."""
        if PLACEHOLDER not in self.panel.genotypes.pattern:
            return np.array(self.people["rows"])
        families, persons = self.people["ids"].T.tolist()
        rows = rows_of(file.people, persons, families)
        if (rows < 0).any():
            raise InputError(f"{file.path.name} lacks people whom the other genotype files have.")
        return rows

    def shares_people_with(self, other: GenotypeSource) -> bool:
        """As far as files can show it: IDs such as 1, 2, 3 in two files may be different people."""
        one_file = self.panel.genotypes.paths()[0].samefile(other.panel.genotypes.paths()[0])
        return one_file and bool(np.isin(self.people["rows"], other.people["rows"]).any())

    def files(self) -> list[Path]:
        return [
            *self.inputs.paths("phenotype", "covariates"),
            *self.panel.files(),
            *self.relatedness.files(),
        ]

    def options(self) -> dict[str, Any]:
        return self.inputs.options()

    def stored(self, stem: Path, tasks: Sequence[Task]) -> Self:
        people, relatedness = (
            self.people.stored(stem),
            self.relatedness.cached_in(Path(f"{stem}{CACHE}")),
        )
        return replace(self, people=people, relatedness=relatedness, people_notes=())

    def memory(self, task: Task) -> float:
        return self.panel.memory(task.region) + self.relatedness.memory(len(self.people["rows"]))
