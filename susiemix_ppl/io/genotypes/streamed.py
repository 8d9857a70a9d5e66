"""Files in which each variant's description comes with its genotypes."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.io import text
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.region import Region, chromosome_name, chromosome_names
from susiemix_ppl.io.variant_lists import COLUMNS


class Record(NamedTuple):
    name: str
    chromosome: str
    position: int
    effect_allele: str
    other_allele: str
    dosage: Callable[[], Floats]


class StreamedFile(GenotypeFile):
    @abstractmethod
    def _records(self, region: Region | None, with_genotypes: bool) -> Iterator[Record]:
        """At least those of the region."""

    def _within(self, region: Region | None, with_genotypes: bool) -> Iterator[Record]:
        for record in self._records(region, with_genotypes):
            if region is None or (
                region.start <= record.position <= region.end
                and chromosome_name(record.chromosome) == region.chromosome
            ):
                yield record

    def variants(self, region: Region | None = None) -> pd.DataFrame:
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
        for record in self._within(Region.spanning(variants), with_genotypes=True):
            if targets := waiting.get(record[2:5]):
                values[targets.pop(0)] = record.dosage()[people]
        return values.T
