"""Genotypes that may be one file or a file per chromosome."""

from dataclasses import dataclass
from pathlib import Path

from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.genotypes import files_of, locate, open_genotypes
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.region import Region

_PLACEHOLDER = "{chrom}"
_USUAL_CHROMOSOMES = (*map(str, range(1, 100)), "X", "Y", "MT")
_LARGEST_UNINDEXED_BYTES = 100_000_000


@dataclass(frozen=True)
class GenotypeFiles:
    """A path in which {chrom} stands for the chromosome."""

    pattern: str
    sample: Path | None = None

    @classmethod
    def checked(cls, pattern: str | Path, sample: str | Path | None = None) -> "GenotypeFiles":
        files = cls(str(Path(pattern).absolute()), Path(sample).absolute() if sample else None)
        if not files.paths():
            raise InputError(f"No genotype file matches {pattern}.")
        for path in files.paths():
            if (
                path.stat().st_size > _LARGEST_UNINDEXED_BYTES
                and not open_genotypes(path).is_indexed
            ):
                raise InputError(
                    f"{path} has no index, or one that was made for another version of it, so "
                    "every locus would read all of it. Index it with bcftools index --force or "
                    "bgenix -index -clobber, and remove any older index."
                )
        return files

    def path(self, chromosome: str) -> Path | None:
        if not chromosome.replace("_", "").isalnum() and _PLACEHOLDER in self.pattern:
            return None
        spellings = (
            chromosome,
            f"chr{chromosome}",
            {"X": "23"}.get(chromosome, chromosome.zfill(2)),
        )
        found = (locate(self.pattern.replace(_PLACEHOLDER, name)) for name in spellings)
        return next(filter(None, found), None)

    def paths(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, map(self.path, _USUAL_CHROMOSOMES))))

    def all_files(self) -> list[Path]:
        return [file for path in self.paths() for file in files_of(path)]

    def open(self, chromosome: str) -> GenotypeFile:
        path = self.path(chromosome)
        if path is None:
            raise NotCoveredError(f"There are no genotypes for chromosome {chromosome}.")
        return open_genotypes(path, self.sample)

    def memory(self, region: Region) -> float:
        """Roughly the peak bytes of a fit here: several copies of the genotypes, or of their LD."""
        try:
            file = self.open(region.chromosome)
            n, p = file.n_people, file.count(region)
        except InputError:
            return 0
        return 3e8 + 4 * n * p + 8 * 6 * p * min(n, p)
