"""PLINK's .bed and .pgen, whose variants are listed in a file of their own."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bed_reader import open_bed

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.genotypes.base import GenotypeFile, Thinned, people_table
from susiemix_ppl.io.table.small import small_table
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.machine import require_memory
from susiemix_ppl.variants.region import Region

# Past this many genotypes, a .bed file's are kept as bytes until a few rows are needed.
_MOST_FLOATS = 100_000_000


class _ListedFile(GenotypeFile):
    """A file whose variants can all be listed cheaply, with the `row` of each."""

    @abstractmethod
    def _list(self) -> pd.DataFrame: ...

    @cached_property
    def _listed(self) -> pd.DataFrame:
        with self._damage_as_input_error():
            return self._list()

    @cached_property
    def _by_chromosome(self) -> dict[str, pd.DataFrame]:
        return dict(list(self._listed.groupby("chromosome")))

    def count(self, region: Region) -> int:
        return len(self.variants(region))

    @property
    def chromosomes(self) -> Collection[str]:
        return self._by_chromosome.keys()

    def _variants(self, region: Region | None) -> pd.DataFrame:
        if region is None:
            return self._listed
        table = self._by_chromosome.get(region.chromosome, self._listed[:0])
        return table[table["position"].between(region.start, region.end)]

    def thinned(self, extents: Sequence[Region], step: int, count: int, people: Ints) -> Thinned:
        for extent in extents:
            variants = self._variants(extent)
            chosen = variants.groupby(variants["position"] // step).head(count)
            yield extent.chromosome, self.dosages(chosen, people)[:].T


class HardCalls:
    """Genotypes at one byte each, which become floats a few rows at a time."""

    def __init__(self, calls: Ints) -> None:
        self._calls, self.shape = calls, calls.shape

    def __getitem__(self, index: Any) -> Floats:
        calls = self._calls[index]
        return np.where(calls < 0, np.float32(np.nan), calls)


class Bed(_ListedFile):
    @cached_property
    def people(self) -> pd.DataFrame:
        return people_table([row[:2] for row in small_table(self.path.with_suffix(".fam"))])

    def _list(self) -> pd.DataFrame:
        table = read_variant_list(self.path.with_suffix(".bim"))
        if self.path.stat().st_size != 3 + len(table) * -(-len(self.people) // 4):
            raise InputError(f"{self.path} is truncated, or its .bim or .fam is not its own.")
        return table.assign(row=range(len(table)))

    def _read(self, variants: pd.DataFrame, people: Ints) -> Any:
        size = len(variants) * len(people)
        require_memory(size / 8, f"the genotypes in {self.path}")
        with open_bed(self.path, len(self.people), len(self._listed), num_threads=1) as bed:
            index = people, variants["row"].to_numpy()
            if size > _MOST_FLOATS:
                return HardCalls(bed.read(index, dtype="int8", order="C"))
            return bed.read(index, dtype="float32")


class Pgen(_ListedFile):
    @cached_property
    def people(self) -> pd.DataFrame:
        first, *rest = small_table(self.path.with_suffix(".psam"))
        rows = rest if first[0].startswith("#") else [first, *rest]
        return people_table([["0", row[0]] if first[0] == "#IID" else row[:2] for row in rows])

    @property
    def _pvar(self) -> Path:
        compressed = self.path.with_suffix(".pvar.zst")
        return compressed if compressed.exists() else self.path.with_suffix(".pvar")

    def _list(self) -> pd.DataFrame:
        table = read_variant_list(self._pvar)
        alleles = table["effect_allele"].str.split(",")
        table = table.assign(row=range(len(table)), effect_allele=alleles, alts=alleles.str.len())
        table = table.explode("effect_allele", ignore_index=True)
        return table.assign(allele=table.groupby("row").cumcount() + 1)

    @cached_property
    def _allele_offsets(self) -> Ints:
        counts = self._listed.drop_duplicates("row")["alts"] + 1
        return np.concatenate([[0], np.cumsum(counts)]).astype(np.uintp)

    def _read(self, variants: pd.DataFrame, people: Ints) -> Floats:
        # Without the offsets, pgenlib silently adds up all ALT alleles.
        offsets = self._allele_offsets
        options = {"allele_idx_offsets": offsets} if offsets[-1] > 2 * (len(offsets) - 1) else {}
        values, everyone = self._empty(variants, people), np.empty(len(self.people), np.float32)
        counts = len(self.people), len(offsets) - 1
        with optional("pgenlib").PgenReader(bytes(self.path), *counts, **options) as reader:
            for target, (row, allele) in zip(
                values, variants[["row", "allele"]].values, strict=True
            ):
                reader.read_dosages(row, everyone, allele_idx=allele)
                target[:] = everyone[people]
        values[values < 0] = np.nan
        return values.T
