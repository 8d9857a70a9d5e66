"""The kinship for each chromosome's loci: from a file, or from the other chromosomes."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.people.kinship import FOR_MORE_PEOPLE, MOST_PEOPLE, Kinship
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import Arrays, cached_arrays
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.patterns import PLACEHOLDER, USUAL_CHROMOSOMES, spellings_of
from susiemix_ppl.io.people.kinship import ids_beside, locate, read_kinship
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.variants.numbering import Numbering, has_other_names

# The genome is cut into so many stretches, and so many variants are taken from each.
_STRETCHES, _FROM_EACH = 10_000, 2
_NOT_MODELLED = "Relatedness was not modelled"
_NO_OTHERS = (
    f"{_NOT_MODELLED}, since the genotypes have no other autosome. If some people are related, "
    "give --kinship."
)

# The analysed people's rows in a genotype file.
RowsIn = Callable[[GenotypeFile], Ints]


@dataclass(frozen=True)
class Relatedness:
    """None is modelled, and `note` says why. Workers share what they put in the folder `cache`."""

    note: str = ""
    cache: Path | None = field(default=None, kw_only=True)

    def kinship(self, chromosome: str, rows_in: RowsIn) -> tuple[Kinship | None, str]:
        """With a note on where it is from."""
        return None, self.note

    def files(self) -> list[Path]:
        return []

    def memory(self, n_people: int) -> float:
        return 0

    def cached_in(self, folder: Path) -> Self:
        return replace(self, cache=folder)


@dataclass(frozen=True)
class _Modelled(Relatedness):
    genotypes: GenotypeFiles = field(kw_only=True)

    def memory(self, n_people: int) -> float:
        return 8 * 4 * n_people**2

    def _decomposed(self, key: str, make: Callable[[], Kinship]) -> Kinship:
        def arrays() -> tuple[Floats, Floats]:
            kinship = make()
            return kinship.values, kinship.vectors

        return Kinship.decomposed(*self._cached(key, arrays))

    def _cached(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        if self.cache is None:
            return make()
        return cached_arrays(self.cache / hashlib.sha256(key.encode()).hexdigest()[:16], make)


@dataclass(frozen=True)
class FromFiles(_Modelled):
    pattern: str = field(kw_only=True)

    def kinship(self, chromosome: str, rows_in: RowsIn) -> tuple[Kinship, str]:
        path = next(_matrices(self.pattern, Numbering().names_for(chromosome)), None)
        if path is None:
            raise InputError(f"{self.pattern} has no matrix for chromosome {chromosome}.")

        def read() -> Kinship:
            first = self.genotypes.first()
            file = read_kinship(path, first.people)
            if ((rows := file.rows[rows_in(first)]) < 0).any():
                raise InputError(f"{path.name} lacks people whom the other matrices have.")
            return Kinship(file.among(rows))

        return self._decomposed(path.as_posix(), read), f"Kinship is from {path.name}."

    def files(self) -> list[Path]:
        paths = dict.fromkeys(_matrices(self.pattern, _chromosomes(self.genotypes.first())))
        return [file for path in paths for file in (path, ids_beside(path)) if file.exists()]


@dataclass(frozen=True)
class FromOtherChromosomes(_Modelled):
    def kinship(self, chromosome: str, rows_in: RowsIn) -> tuple[Kinship | None, str]:
        chromosomes, dosages, lost = self._cached("thinned", lambda: self._thinned(rows_in))
        losses = "".join(f" {why}" for why in lost)
        if not len(others := np.flatnonzero(chromosomes != chromosome)):
            return None, _NO_OTHERS + losses
        key = f"without {chromosome if len(others) < len(chromosomes) else 'none'}"
        kinship = self._decomposed(key, lambda: Kinship.from_genotypes(dosages[others].T))
        note = f"Kinship was estimated from {len(others):,} variants on other chromosomes."
        return kinship, note + losses

    def _thinned(self, rows_in: RowsIn) -> tuple[np.ndarray, Floats, np.ndarray]:
        """Variants from all over the autosomes: their chromosomes and dosages, and any problems."""
        extents, lost, pieces = {}, [], []

        @contextmanager
        def unless_damaged(path: Path) -> Iterator[None]:
            """A bad file must cost only its own chromosome's loci."""
            try:
                yield
            except InputError as error:
                lost.append(f"{path.name} could not be used for it: {error}")

        for path in self.genotypes.paths():
            with unless_damaged(path):
                found = open_genotypes(path, self.genotypes.sample).extents().values()
                extents[path] = [extent for extent in found if _is_autosome(extent.chromosome)]
        length = sum(end - start for own in extents.values() for _, start, end in own)
        for path, own in extents.items():
            with unless_damaged(path):
                file = open_genotypes(path, self.genotypes.sample)
                pieces += [*file.thinned(own, length // _STRETCHES + 1, _FROM_EACH, rows_in(file))]
        varying = [
            (name, row.astype(np.float16))
            for name, dosages in pieces
            for row in dosages
            if np.fmin.reduce(row) < np.fmax.reduce(row)
        ]
        chromosomes = np.array([name for name, _ in varying], str)
        return chromosomes, np.array([row for _, row in varying]), np.array(lost, str)


def relatedness_of(
    genotypes: GenotypeFiles, kinship: str | Path | None, is_wanted: bool, n_people: int
) -> Relatedness:
    if kinship:
        return FromFiles(genotypes=genotypes, pattern=str(Path(kinship).absolute()))
    if not is_wanted:
        return Relatedness()
    if n_people > MOST_PEOPLE:
        return Relatedness(
            f"{_NOT_MODELLED}, since there are over {MOST_PEOPLE:,} people. {FOR_MORE_PEOPLE}"
        )
    if not genotypes.paths()[1:] and len(genotypes.first().chromosomes) < 2:
        return Relatedness(_NO_OTHERS)
    return FromOtherChromosomes(genotypes=genotypes)


def people_with_kinship(pattern: str | Path, file: GenotypeFile) -> pd.Index:
    """Their rows in the genotype file."""
    path = next(_matrices(str(pattern), _chromosomes(file)), None)
    if path is None:
        raise InputError(f"No kinship matrix is at {pattern}.")
    return pd.Index(np.flatnonzero(read_kinship(path, file.people).rows >= 0))


def _matrices(pattern: str, chromosomes: Sequence[str]) -> Iterator[Path]:
    spellings = (spelling for name in chromosomes for spelling in spellings_of(name))
    names = dict.fromkeys(pattern.replace(PLACEHOLDER, spelling) for spelling in spellings)
    return filter(None, map(locate, names))


def _chromosomes(file: GenotypeFile) -> list[str]:
    return [*USUAL_CHROMOSOMES, *sorted(file.chromosomes)]


def _is_autosome(chromosome: str) -> bool:
    """Sex chromosomes would make relatives of all men. PLINK calls unplaced variants 0."""
    return chromosome != "0" and not has_other_names(chromosome)
