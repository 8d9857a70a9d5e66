"""BGEN files."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.genotypes.base import people_table
from susiemix_ppl.io.genotypes.streamed import StreamedFile, VariantLine
from susiemix_ppl.io.indexes import bgen_contigs
from susiemix_ppl.io.table.small import small_table
from susiemix_ppl.variants.region import Region


class Bgen(StreamedFile):
    """A variant with more than two alleles is listed with all but the first, comma-separated."""

    def __init__(self, path: Path, sample: Path | None = None) -> None:
        super().__init__(path)
        self._listing = sample or path.with_suffix(".sample")

    @cached_property
    def _indexed_contigs(self) -> list[str] | None:
        return bgen_contigs(self.path)

    def _open(self, with_genotypes: bool = True) -> Any:
        return optional("bgen").BgenReader(str(self.path), delay_parsing=True)

    @cached_property
    def n_people(self) -> int:
        with self._damage_as_input_error(), self._open() as reader:
            return reader.header.nsamples

    @cached_property
    def people(self) -> pd.DataFrame:
        with self._damage_as_input_error(), self._open() as reader:
            # Where the file has no IDs, the library invents 0, 1, 2 and so on.
            names = reader.samples if reader.header.has_sample_ids else []
        if self._listing.exists():
            return self._listed_people(names)
        if not names or names[0].startswith("(anonymous_sample_"):
            raise InputError(
                f"{self.path} does not say who its people are. Give its .sample file with "
                f"--sample FILE, or put it beside it as {self._listing.name}."
            )
        return people_table([["0", name] for name in names])

    def _listed_people(self, own_names: list[str]) -> pd.DataFrame:
        header, *rows = small_table(self._listing)
        if len(rows) != 1 + self.n_people or rows[0][0] != "0":
            raise InputError(
                f"{self._listing} does not list the {self.n_people:,} people of {self.path}. It "
                "needs a header (ID_1 ID_2), a row of types (0 0), and then a row for each."
            )
        has_family = header[1:2] and rows[0][1] == "0" and header[1].lower() != "missing"
        people = people_table([row[:2] if has_family else ["0", row[0]] for row in rows[1:]])
        names = people["person"].tolist()
        if names != own_names and sorted(names) == sorted(own_names):
            raise InputError(
                f"{self._listing} has the people of {self.path} in another order. Do without it: "
                "the BGEN file has their IDs."
            )
        return people

    def _records(self, reader: Any, region: Region | None) -> Iterator[VariantLine]:
        variants = reader
        if region and self.is_indexed:
            contigs, span = self._contigs_of(region), (region.start, region.end)
            variants = (v for contig in contigs for v in reader.fetch(contig, *span))
        for v in variants:
            other, *counted = (allele.upper() for allele in v.alleles)
            place = v.chrom, v.pos, ",".join(counted), other
            yield VariantLine(v.rsid or v.varid, *place, partial(_dosage, v))


def _dosage(variant: Any) -> Floats:
    """A haploid genotype counts twice, as in PLINK."""
    ploidy = variant.ploidy
    dosage = variant.alt_dosage if ploidy.max() <= 2 else _polyploid_dosage(variant)
    return dosage * np.where(ploidy == 1, 2, 1)


def _polyploid_dosage(variant: Any) -> Floats:
    """The columns are 0, 1, 2, ... copies or, if phased, the two alleles of each haplotype."""
    probabilities = variant.probabilities
    copies = np.arange(probabilities.shape[1])
    dosage = np.nan_to_num(probabilities) @ (copies % 2 if variant.is_phased else copies)
    return np.where(np.isnan(probabilities[:, 0]), np.nan, dosage)
