"""Genotype files behind one interface, each through its own library."""

from functools import lru_cache
from pathlib import Path

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.genotypes.bgen import Bgen
from susiemix_ppl.io.genotypes.plink import Bed, Pgen
from susiemix_ppl.io.genotypes.vcf import Vcf
from susiemix_ppl.io.table import text

_READERS: dict[str, type[GenotypeFile]] = {
    ".bed": Bed,
    ".pgen": Pgen,
    ".bgen": Bgen,
    ".vcf": Vcf,
    ".vcf.gz": Vcf,
    ".vcf.bgz": Vcf,
    ".bcf": Vcf,
}


def locate(path: str | Path) -> Path | None:
    """The genotype file that a path or a PLINK prefix stands for, if it exists."""
    candidates = (Path(f"{path}{suffix}") for suffix in ("", ".bed", ".pgen"))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def open_genotypes(path: str | Path, sample: str | Path | None = None) -> GenotypeFile:
    """A .bed, .pgen, .bgen, VCF or BCF file. The last few stay open, with their variant lists.

    `sample` lists the people of a BGEN file.
    """
    found = text.existing(locate(path) or path).absolute()
    listing = None if sample is None else text.existing(sample).absolute()
    indexes = (Path(f"{found}{suffix}") for suffix in (".tbi", ".csi", ".bgi"))
    files = (file for file in (*files_of(found), *indexes, listing) if file and file.exists())
    return _opened(found, listing, tuple(file.stat().st_mtime_ns for file in files))


def files_of(path: Path) -> list[Path]:
    """A genotype file and those beside it that describe it."""
    suffixes = (".bim", ".fam", ".pvar", ".pvar.zst", ".psam", ".sample")
    return [file for file in (path, *map(path.with_suffix, suffixes)) if file.exists()]


# Each cohort of a study has one open.
@lru_cache(maxsize=5)
def _opened(path: Path, sample: Path | None, _stamps: tuple[int, ...]) -> GenotypeFile:
    if sample:
        if path.suffix.lower() != ".bgen":
            raise InputError(f"--sample is for BGEN files. {path.name} names its own people.")
        return Bgen(path, sample)
    for suffix, reader in _READERS.items():
        if path.name.lower().endswith(suffix):
            return reader(path)
    raise InputError(f"{path} is not a genotype file. They end in {', '.join(_READERS)}.")
