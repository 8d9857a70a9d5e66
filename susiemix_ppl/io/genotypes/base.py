"""What every kind of genotype file offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.machine import require_memory
from susiemix_ppl.variants.numbering import Numbering, has_other_names
from susiemix_ppl.variants.region import Region

# Pieces of (variant, person) dosages, each with its chromosome.
Thinned = Iterator[tuple[str, Floats]]


class GenotypeFile(ABC):
    """People and biallelic variants. A variant with several ALT alleles is one row for each."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    @abstractmethod
    def people(self) -> pd.DataFrame:
        """`family` and `person` IDs."""

    @property
    def n_people(self) -> int:
        """Known even where their IDs are not, which is all that a panel needs."""
        return len(self.people)

    @property
    @abstractmethod
    def chromosomes(self) -> Collection[str]: ...

    @abstractmethod
    def _variants(self, region: Region | None) -> pd.DataFrame:
        """Taking the name of the region's chromosome literally."""

    def variants(self, region: Region | None = None) -> pd.DataFrame:
        """Their `COLUMNS`. The effect allele is the one that `dosages` counts."""
        if region is None:
            return self._variants(None)
        return region.relabel(pd.concat(map(self._variants, self._in_own_names(region))))

    def has_variants(self, chromosome: str, start: int, end: int) -> bool:
        return not self._variants(Region(chromosome, start, end)).empty

    @cached_property
    def numbering(self) -> Numbering:
        return Numbering.shown_by(self.chromosomes, self.has_variants)

    def _in_own_names(self, region: Region) -> list[Region]:
        if not has_other_names(region.chromosome):
            return [region]
        names = self.numbering.names_for(region.chromosome)
        found = [region._replace(chromosome=name) for name in names if name in self.chromosomes]
        return found or [region]

    def count(self, region: Region) -> int:
        """The number of variants in a region, or a generous guess if finding out is slow."""
        return (region.end - region.start) // 100

    @property
    def is_indexed(self) -> bool:
        """Whether a region can be read without going through all that comes before it."""
        return True

    @abstractmethod
    def _read(self, variants: pd.DataFrame, people: Ints) -> Any: ...

    def dosages(self, variants: pd.DataFrame, people: Ints | None = None) -> Any:
        """(person, variant) for rows of `variants()`, with NaN where a genotype is missing."""
        people = np.arange(self.n_people) if people is None else people
        with self._damage_as_input_error():
            return self._read(variants, people)

    def extents(self) -> dict[str, Region]:
        """For each chromosome, from its first variant to its last."""
        placed = self.variants().dropna(subset="position")
        return {name: Region.spanning(own) for name, own in placed.groupby("chromosome")}

    @abstractmethod
    def thinned(self, extents: Sequence[Region], step: int, count: int, people: Ints) -> Thinned:
        """The first `count` variants in every `step` bases of these chromosomes."""

    def _empty(self, variants: pd.DataFrame, people: Ints) -> Floats:
        require_memory(len(variants) * len(people) / 2, f"the genotypes in {self.path}")
        return np.full((len(variants), len(people)), np.nan, dtype=np.float32)

    @contextmanager
    def _damage_as_input_error(self) -> Iterator[None]:
        try:
            yield
        except InputError, MemoryError:
            raise
        except Exception as error:  # htslib's wrapper raises a bare Exception.
            raise InputError(f"{self.path} is truncated or damaged: {error}") from error


def people_table(pairs: list[list[str]]) -> pd.DataFrame:
    return pd.DataFrame(pairs, columns=["family", "person"], dtype=object)
