"""Genotypes in one file, or in a file for each chromosome."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.genotypes import files_of, locate, open_genotypes
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.patterns import PLACEHOLDER, USUAL_CHROMOSOMES, spellings_of
from susiemix_ppl.io.table.text import existing
from susiemix_ppl.variants.numbering import Numbering, has_other_names
from susiemix_ppl.variants.region import Region

_LARGEST_UNINDEXED_BYTES = 100_000_000


@dataclass(frozen=True)
class GenotypeFiles:
    """A path in which {chrom} stands for the chromosome."""

    pattern: str
    sample: Path | None = None
    numbering: Numbering = field(default_factory=Numbering)

    @classmethod
    def matching(cls, pattern: str | Path, sample: str | Path | None = None) -> GenotypeFiles:
        files = cls(str(Path(pattern).absolute()), Path(sample).absolute() if sample else None)
        if not files.paths():
            if PLACEHOLDER not in files.pattern:
                existing(pattern)
            raise InputError(f"No genotype file matches {pattern}.")
        return files

    def require_indexes(self) -> None:
        for path in self.paths():
            if (
                path.stat().st_size > _LARGEST_UNINDEXED_BYTES
                and not open_genotypes(path).is_indexed
            ):
                raise InputError(
                    f"{path} has no index, or one that was made for another version of it, so "
                    "every locus would read all of it. Index it with bcftools index --force or "
                    "bgenix -index -clobber, and remove any older index."
                )

    def meeting(self, places: pd.DataFrame) -> GenotypeFiles:
        """With the numbering that both these files and the study's `places` allow."""
        numbering = Numbering.of(places)
        if PLACEHOLDER in self.pattern and any(map(has_other_names, places["chromosome"].unique())):
            paths = {name: path for name in USUAL_CHROMOSOMES if (path := self.path(name))}
            numbering &= Numbering.shown_by(
                paths, lambda name, *span: open_genotypes(paths[name]).has_variants(name, *span)
            )
        return replace(self, numbering=numbering)

    def path(self, chromosome: str) -> Path | None:
        if not chromosome.replace("_", "").isalnum() and PLACEHOLDER in self.pattern:
            return None
        spellings = spellings_of(chromosome)
        found = (locate(self.pattern.replace(PLACEHOLDER, name)) for name in spellings)
        return next(filter(None, found), None)

    def paths(self) -> list[Path]:
        names = USUAL_CHROMOSOMES if PLACEHOLDER in self.pattern else USUAL_CHROMOSOMES[:1]
        return list(dict.fromkeys(filter(None, map(self.path, names))))

    def first(self) -> GenotypeFile:
        return open_genotypes(self.paths()[0], self.sample)

    def all_files(self) -> list[Path]:
        return [file for path in self.paths() for file in files_of(path)]

    def open(self, region: Region | None) -> GenotypeFile:
        if region is None:
            if self.paths()[1:]:
                raise InputError(f"{self.pattern} is several files. Choose a locus with --region.")
            return self.first()
        names = self.numbering.names_for(region.chromosome)
        paths = dict.fromkeys(filter(None, map(self.path, names)))
        files = [open_genotypes(path, self.sample) for path in paths]
        if PLACEHOLDER not in self.pattern and has_other_names(region.chromosome):
            files = [file for file in files if any(name in file.chromosomes for name in names)]
        if not files:
            raise NotCoveredError(f"There are no genotypes for chromosome {region.chromosome}.")
        # X and its pseudo-autosomal regions may have a file each.
        return max(files, key=lambda file: len(file.variants(region))) if files[1:] else files[0]

    def memory(self, region: Region) -> float:
        """Roughly the peak bytes of a fit here: several copies of the genotypes, or of their LD."""
        try:
            file = self.open(region)
            n, p = file.n_people, file.count(region)
        except InputError:
            return 0
        return 3e8 + 4 * n * p + 8 * 6 * p * min(n, p)
