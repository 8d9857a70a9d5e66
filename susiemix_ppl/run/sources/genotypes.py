"""The route of a study that has genotypes, with one trait for all loci or a phenotype for each."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.files import replacing
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.people.sample_ids import rows_of
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.dosages import Measured, individual_data
from susiemix_ppl.run.sources.filters import Filters
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.locus_variants import covered, decodable
from susiemix_ppl.run.sources.references.panel import Panel
from susiemix_ppl.run.study.job import Task
from susiemix_ppl.variants.region import Region


class SlidingWindow:
    """Genotypes along a chromosome. Moving on reads only the variants that come into view."""

    def __init__(self) -> None:
        self._held: tuple[Path, Region, pd.DataFrame, Floats] | None = None

    def read(self, file: GenotypeFile, region: Region, people: Ints) -> tuple[pd.DataFrame, Floats]:
        """The region's variants, and (person, variant) dosages."""
        pieces, unread = [], region
        if self._held:
            path, held, variants, dosages = self._held
            is_same = path == file.path and held.chromosome == region.chromosome
            if is_same and held.start <= region.start <= held.end:
                still = (variants["position"] >= region.start).to_numpy()
                pieces, unread = (
                    [(variants[still], dosages[still])],
                    region._replace(start=held.end + 1),
                )
        new = decodable(file.variants(unread)) if unread.start <= unread.end else []
        if len(new):
            pieces.append((new, file.dosages(new, people)[:].T))
        if not sum(len(variants) for variants, _ in pieces):
            raise NotCoveredError(f"{file.path.name} has no variants in {region}.")
        variants, dosages = (
            pd.concat([p[0] for p in pieces]),
            np.concatenate([p[1] for p in pieces]),
        )
        held = region._replace(end=max(region.end, unread.start - 1))
        self._held = file.path, held, variants, dosages
        inside = (variants["position"] <= region.end).to_numpy()
        return variants[inside], (dosages if inside.all() else dosages[inside]).T


@dataclass(frozen=True)
class IndividualSource:
    """Arrays at `stem` have the phenotypes and covariates of the people who are in every file."""

    genotypes: GenotypeFiles
    stem: Path
    filters: Filters
    doubts_edges: bool
    window: SlidingWindow = field(default_factory=SlidingWindow, init=False, compare=False)

    def load(self, task: Task) -> IndividualData:
        file = self.genotypes.open(task.region)
        ids, covariates = (np.load(f"{self.stem}-{name}.npy") for name in ("ids", "covariates"))
        people = rows_of(file.people, ids[:, 1].tolist(), ids[:, 0].tolist())
        if (people < 0).any():
            raise InputError(f"{file.path.name} lacks people whom the other genotype files have.")
        phenotypes = np.load(f"{self.stem}-phenotypes.npy", mmap_mode="r")
        if phenotypes.ndim == 1:
            # Regions seldom overlap, and a biobank's genotypes are too many to hold as floats.
            variants, y = covered(file, task.region), np.array(phenotypes)
            dosages = file.dosages(decodable(variants), people)
        else:
            variants, dosages = self.window.read(file, task.region, people)
            y = np.array(phenotypes[task.index])
        has = ~np.isnan(y)
        if has.sum() < 3:
            raise InputError(f"Only {has.sum()} people have a value of this phenotype.")
        if not has.all():
            dosages, y, covariates = dosages[has], y[has], covariates[has]
        data = individual_data(variants, dosages, y, covariates, self.filters)
        region = task.region if self.doubts_edges else None
        return data.with_history(warnings=doubts.about_edge(data.locus.variants, region))

    def memory(self, task: Task) -> float:
        return self.genotypes.memory(task.region)


class IndividualRoute:
    """`people.y` is one trait, or has a row for each task's `index`."""

    def __init__(self, inputs: Inputs, genotypes: GenotypeFiles, people: Measured) -> None:
        if inputs.min_info and genotypes.first().path.suffix == ".bed":
            raise InputError(
                "--min-info needs imputed dosages, and a .bed has calls. Leave it out."
            )
        self.inputs, self.people, self.notes = inputs, people, people.notes
        self.reference = Panel(genotypes, inputs.filters)

    def plan(self, tasks: Sequence[Task]) -> list[Path]:
        places = pd.DataFrame([task.region for task in tasks], columns=Region._fields)
        places = places.rename(columns={"end": "position"})
        self.reference = replace(self.reference, genotypes=self.reference.genotypes.meeting(places))
        tables = self.inputs.phenotype, self.inputs.covariates, self.inputs.sample
        return [*map(Path, filter(None, tables)), *self.reference.files()]

    def source(self, stem: Path, tasks: Sequence[Task], doubts_edges: bool) -> IndividualSource:
        genotypes, people = self.reference.genotypes, self.people
        _store(Path(f"{stem}-ids.npy"), genotypes.first().people.loc[people.rows].to_numpy(str))
        _store(Path(f"{stem}-covariates.npy"), people.covariates)
        _store(Path(f"{stem}-phenotypes.npy"), np.ascontiguousarray(people.y))
        return IndividualSource(genotypes, stem, self.reference.filters, doubts_edges)


def _store(path: Path, array: np.ndarray) -> None:
    """A file that is right is left alone, since other shards may be reading it."""
    content = io.BytesIO()
    np.save(content, array)
    if not path.exists() or path.read_bytes() != content.getbuffer():
        with replacing(path) as draft:
            draft.write_bytes(content.getbuffer())
