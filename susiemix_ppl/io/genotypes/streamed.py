"""Files in which each variant's description comes with its genotypes."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.table import text
from susiemix_ppl.io.variant_lists import COLUMNS
from susiemix_ppl.variants.region import Region, chromosome_name, chromosome_names


class VariantLine(NamedTuple):
    name: str
    chromosome: str
    position: int
    effect_allele: str
    other_allele: str
    dosage: Callable[[], Floats]


class StreamedFile(GenotypeFile):
    @abstractmethod
    def _records(self, region: Region | None, with_genotypes: bool) -> Iterator[VariantLine]:
        """At least those of the region."""

    def _within(self, region: Region | None, with_genotypes: bool) -> Iterator[VariantLine]:
        for record in self._records(region, with_genotypes):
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
        with self._damage_as_input_error():
            rows = [record[:-1] for record in self._within(region, with_genotypes=False)]
        table = pd.DataFrame(rows, columns=COLUMNS).astype({"position": float})
        table["variant"] = text.as_text(table["variant"])
        table["chromosome"] = chromosome_names(table["chromosome"])
        return table

    def _read(self, variants: pd.DataFrame, people: Ints) -> Floats:
        values, waiting = self._empty(variants, people), defaultdict(list)
        for index, key in enumerate(variants[COLUMNS[2:]].itertuples(index=False, name=None)):
            waiting[key].append(index)
        for region in self._in_own_names(Region.spanning(variants)):
            for record in self._within(region, with_genotypes=True):
                if targets := waiting.get(record[2:5]):
                    values[targets.pop(0)] = record.dosage()[people]
        return values.T
