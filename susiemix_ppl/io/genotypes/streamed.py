"""Files in which each variant's description comes with its genotypes."""

from abc import abstractmethod
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.io.genotypes.base import GenotypeFile, Thinned
from susiemix_ppl.io.table import text
from susiemix_ppl.io.variant_lists import COLUMNS
from susiemix_ppl.variants.region import Region, chromosome_name, chromosome_names

_LAST_POSITION = 2**31 - 2


class VariantLine(NamedTuple):
    name: str
    chromosome: str
    position: int
    effect_allele: str
    other_allele: str
    dosage: Callable[[], Floats]


class StreamedFile(GenotypeFile):
    @abstractmethod
    def _open(self, with_genotypes: bool = True) -> Any:
        """The library's reader, as a context manager."""

    @abstractmethod
    def _records(self, reader: Any, region: Region | None) -> Iterator[VariantLine]:
        """At least those of the region."""

    def _within(self, reader: Any, region: Region | None) -> Iterator[VariantLine]:
        for record in self._records(reader, region):
            if region is None or (
                region.start <= record.position <= region.end
                and chromosome_name(record.chromosome) == region.chromosome
            ):
                yield record

    @property
    @abstractmethod
    def _indexed_contigs(self) -> Sequence[str] | None:
        """The file's own spellings of its chromosomes, if it has an index that can be trusted."""

    @property
    def is_indexed(self) -> bool:
        return self._indexed_contigs is not None

    def _contigs_of(self, region: Region) -> list[str]:
        contigs = self._indexed_contigs or ()
        return [contig for contig in contigs if chromosome_name(contig) == region.chromosome]

    @cached_property
    def chromosomes(self) -> Collection[str]:
        return set(map(chromosome_name, self._indexed_contigs or self.variants()["chromosome"]))

    def _variants(self, region: Region | None) -> pd.DataFrame:
        with self._damage_as_input_error(), self._open(with_genotypes=False) as reader:
            rows = [record[:-1] for record in self._within(reader, region)]
        table = pd.DataFrame(rows, columns=COLUMNS).astype({"position": float})
        table["variant"] = text.as_text(table["variant"])
        table["chromosome"] = chromosome_names(table["chromosome"])
        return table

    def _read(self, variants: pd.DataFrame, people: Ints) -> Floats:
        values, waiting = self._empty(variants, people), defaultdict(list)
        for index, key in enumerate(variants[COLUMNS[2:]].itertuples(index=False, name=None)):
            waiting[key].append(index)
        for region in self._in_own_names(Region.spanning(variants)):
            with self._open() as reader:
                for record in self._within(reader, region):
                    if targets := waiting.get(record[2:5]):
                        values[targets.pop(0)] = record.dosage()[people]
        return values.T

    def extents(self) -> dict[str, Region]:
        if not self.is_indexed:
            return super().extents()
        with self._damage_as_input_error(), self._open(with_genotypes=False) as reader:
            found = (self._extent(reader, name) for name in sorted(self.chromosomes))
            return {extent.chromosome: extent for extent in found if extent}

    def _extent(self, reader: Any, chromosome: str) -> Region | None:
        """By bisection in the index, since a whole chromosome takes minutes to read."""

        def is_past_the_end(position: int) -> bool:
            return not any(self._within(reader, Region(chromosome, position, _LAST_POSITION)))

        first = next(self._within(reader, Region(chromosome, 0, _LAST_POSITION)), None)
        if first is None:
            return None
        past = bisect_left(range(_LAST_POSITION), True, first.position, key=is_past_the_end)
        return Region(chromosome, first.position, past - 1)

    def thinned(self, extents: Sequence[Region], step: int, count: int, people: Ints) -> Thinned:
        wanted, taken = {extent.chromosome for extent in extents}, Counter[tuple[str, int]]()
        stretches = (
            Region(chromosome, start, start + step - 1)
            for chromosome, first, last in extents
            for start in range(first - first % step, last + 1, step)
        )
        with self._damage_as_input_error(), self._open() as reader:
            seeking = (islice(self._within(reader, stretch), count) for stretch in stretches)
            everything = self._within(reader, None)
            for record in chain.from_iterable(seeking) if self.is_indexed else everything:
                chromosome = chromosome_name(record.chromosome)
                taken[stretch := (chromosome, record.position // step)] += 1
                is_chosen = chromosome in wanted and taken[stretch] <= count
                if is_chosen and "," not in record.effect_allele:
                    yield chromosome, record.dosage()[None, people]
