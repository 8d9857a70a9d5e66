"""Paths in which {chrom} stands for the chromosome."""

from pathlib import Path

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import text

PLACEHOLDER = "{chrom}"
USUAL_CHROMOSOMES = (*map(str, range(1, 100)), "X", "Y", "XY", "MT")


def per_chromosome(pattern: str | Path) -> list[Path]:
    """The files of a path in which {chrom} may stand for the chromosome."""
    if PLACEHOLDER not in str(pattern):
        return [text.existing(pattern)]
    names = (spelling for name in USUAL_CHROMOSOMES for spelling in spellings_of(name))
    paths = dict.fromkeys(Path(str(pattern).replace(PLACEHOLDER, name)) for name in names)
    if not any(map(Path.is_file, paths)):
        raise InputError(f"No file matches {pattern}.")
    return list(filter(Path.is_file, paths))


def spellings_of(chromosome: str) -> tuple[str, ...]:
    return chromosome, f"chr{chromosome}", chromosome.zfill(2)
