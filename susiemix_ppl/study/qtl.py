"""Every phenotype of a QTL study, against its cis window."""

import io
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.analysis import Settings
from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.files import replacing
from susiemix_ppl.io import text
from susiemix_ppl.io.filters import Filters
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.individual_locus import individual_data
from susiemix_ppl.io.locus_variants import decodable
from susiemix_ppl.io.people import read_covariates, rows_of
from susiemix_ppl.io.phenotype_bed import read_phenotype_bed
from susiemix_ppl.io.region import Region
from susiemix_ppl.study.loci import in_genome_order
from susiemix_ppl.study.run import Batch, claim, run_study
from susiemix_ppl.study.sources import GenotypeFiles
from susiemix_ppl.study.task import Job, Task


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
class QtlSource:
    """The folder `arrays` has the phenotypes and covariates of the people who are in every file."""

    genotypes: GenotypeFiles
    arrays: Path
    min_maf: float
    window: SlidingWindow = field(default_factory=SlidingWindow, init=False, compare=False)

    def load(self, task: Task) -> IndividualData:
        file = self.genotypes.open(task.region)
        ids, covariates = (np.load(self.arrays / f"{name}.npy") for name in ("ids", "covariates"))
        people = rows_of(file.people, ids[:, 1].tolist(), ids[:, 0].tolist())
        if (people < 0).any():
            raise InputError(f"{file.path.name} lacks people whom the other genotype files have.")
        variants, dosages = self.window.read(file, task.region, people)
        y = np.array(np.load(self.arrays / "phenotypes.npy", mmap_mode="r")[task.index])
        has = ~np.isnan(y)
        if has.sum() < 3:
            raise InputError(f"Only {has.sum()} people have a value of this phenotype.")
        if not has.all():
            dosages, y, covariates = dosages[has], y[has], covariates[has]
        return individual_data(variants, dosages, y, covariates, Filters(self.min_maf))

    def memory(self, task: Task) -> float:
        return self.genotypes.memory(task.region)


def qtl(  # noqa: PLR0913
    genotypes: str | Path,
    phenotypes: str | Path,
    out: str | Path,
    *,
    covariates: str | Path | None = None,
    sample: str | Path | None = None,
    window: int = 1_000_000,
    min_maf: float = 0.0,
    settings: Settings | None = None,
    batch: Batch | None = None,
) -> pd.DataFrame:
    """Fine-map every phenotype of a BED file, write the tables to `out`, and return that of loci.

    Run again, it resumes. `genotypes` may hold {chrom}. A phenotype's variants are those within
    `window` bases of its start and end. `sample` is the .sample file of BGEN genotypes.
    """
    settings, batch = settings or Settings(), batch or Batch()
    if window < 0:
        raise InputError("window must not be negative.")
    Filters(min_maf)
    files = GenotypeFiles.checked(genotypes, sample)
    people = open_genotypes(files.paths()[0], files.sample).people
    features, samples, values = read_phenotype_bed(Path(phenotypes))
    files = files.meeting(features.rename(columns={"end": "position"}))
    found = rows_of(people, samples)
    columns = pd.Series(range(len(samples)), found).drop(-1, errors="ignore")
    if columns.index.has_duplicates:
        raise InputError(f"{phenotypes} has several columns for one sample.")
    adjusters, notes = pd.DataFrame(index=columns.index), list[str]()
    if covariates is not None:
        adjusters, notes = read_covariates(Path(covariates), people)
    rows = columns.index.intersection(adjusters.index).sort_values()
    if len(rows) < 3:
        raise InputError(
            f"Only {len(rows)} samples are in every file. {phenotypes} names them like "
            f"{samples[0]}, and the genotypes like {people['person'][0]}."
        )
    notes += _about_people(samples, found, len(people), len(rows))
    tasks = in_genome_order(
        [
            Task(name, Region(chromosome, max(start - window, 1), end + window), index)
            for index, (name, chromosome, start, end) in enumerate(features.to_numpy().tolist())
        ]
    )

    inputs = [
        *map(text.existing, filter(None, [phenotypes, covariates, sample])),
        *files.all_files(),
    ]
    arrays = {
        "ids": people.loc[rows].to_numpy(dtype=str),
        "covariates": adjusters.loc[rows].to_numpy(dtype=float),
        "phenotypes": np.ascontiguousarray(values[:, columns[rows]]),
    }
    with claim(Path(out), inputs, tasks, settings, batch, window=window, min_maf=min_maf) as parts:
        for name, array in arrays.items():
            _store(parts / f"{name}.npy", array)
        sys.stderr.writelines(f"{note}\n" for note in notes)
        return run_study(Job(QtlSource(files, parts, min_maf), settings, parts), tasks, batch)


def _about_people(samples: list[str], found: Ints, n_genotyped: int, n_used: int) -> list[str]:
    """Who is left out, and why. `found` has each sample's row among the genotyped people."""
    unmatched = [sample for sample, row in zip(samples, found, strict=True) if row < 0]
    n_matched = len(samples) - len(unmatched)
    examples = ", ".join(map(repr, unmatched[:3]))
    reasons = {
        f"in the phenotypes whose IDs are not in the genotypes, such as {examples}": len(unmatched),
        "in the genotypes whose IDs are not in the phenotypes": n_genotyped - n_matched,
        "whose IDs are not in the covariates, or who lack one": n_matched - n_used,
    }
    dropped = [f"Dropped {count:,} sample(s) {why}." for why, count in reasons.items() if count]
    return [*dropped, f"{n_used:,} samples are analysed."] if dropped else []


def _store(path: Path, array: np.ndarray) -> None:
    """A file that is right is left alone, since other shards may be reading it."""
    content = io.BytesIO()
    np.save(content, array)
    if not path.exists() or path.read_bytes() != content.getbuffer():
        with replacing(path) as draft:
            draft.write_bytes(content.getbuffer())
