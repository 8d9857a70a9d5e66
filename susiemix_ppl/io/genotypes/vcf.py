"""VCF and BCF files."""

import warnings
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
from susiemix_ppl.io.indexes import has_tabix_index
from susiemix_ppl.variants.region import Region

# How htslib marks an allele that is not called, and one that a lower ploidy does not have.
_UNCALLED, _ABSENT = -1, -2


class Vcf(StreamedFile):
    """Dosages (DS) are used where there are any, and otherwise the calls."""

    @cached_property
    def _indexed_contigs(self) -> list[str] | None:
        if not has_tabix_index(self.path):
            return None
        with self._damage_as_input_error(), self._open() as file:
            return file.seqnames

    def _open(self, with_genotypes: bool = True) -> Any:
        cyvcf2 = optional("cyvcf2")
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        _require_whole(self.path)
        return cyvcf2.VCF(str(self.path), lazy=not with_genotypes)

    @cached_property
    def people(self) -> pd.DataFrame:
        with self._damage_as_input_error(), self._open() as file:
            if not file.samples:
                raise InputError(f"{self.path} has no genotypes.")
            return people_table([["0", name] for name in file.samples])

    def _records(self, reader: Any, region: Region | None) -> Iterator[VariantLine]:
        lines = reader
        if region and self.is_indexed:
            contigs = self._contigs_of(region)
            spans = (f"{contig}:{max(region.start, 1)}-{region.end}" for contig in contigs)
            lines = (line for span in spans for line in _query(reader, span))
        for line in lines:
            for allele, alt in enumerate(line.ALT, 1):
                place = line.CHROM, line.POS, alt.upper(), line.REF.upper()
                yield VariantLine(line.ID, *place, partial(_dosage, line, allele))


def _query(file: Any, span: str) -> Iterator[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no intervals found")
        yield from file(span)


def _dosage(record: Any, allele: int) -> Floats:
    """Copies of the allele. A haploid genotype counts twice, as in PLINK."""
    stated = _stated_dosage(record, allele)
    if "GT" not in record.FORMAT:
        if stated is None:
            raise InputError(
                f"The record at {record.CHROM}:{record.POS} has neither GT nor a DS for each ALT "
                "allele. Export the genotypes with GT, or with DS and one ALT allele a record."
            )
        return stated
    calls = record.genotype.array()[:, :-1].T.copy()
    is_single, is_uncalled = (calls != _ABSENT).sum(axis=0) == 1, (calls == _UNCALLED).any(axis=0)
    counts = np.where(is_uncalled, np.nan, (calls == allele).sum(axis=0) * (1 + is_single))
    if stated is None:
        return counts
    # A lone "." is an uncertain haploid, or is any missing genotype. The record shows which:
    # by having haploid calls, or by spelling the diploid ones "./.".
    has_haploids = (is_single != is_uncalled).any()
    # Haploid dosages run to 1 in the standard, but to 2 in some files.
    if has_haploids and not (stated[is_single] > 1).any():
        stated = stated * (1 + is_single)
    elif not (stated[is_single & ~is_uncalled] > 1).any():
        stated = stated * (1 + (is_single & ~is_uncalled))
    return np.where(np.isnan(stated), counts, stated)


def _stated_dosage(record: Any, allele: int) -> Floats | None:
    """None if there is no DS, or one DS for several ALT alleles together."""
    if "DS" not in record.FORMAT:
        return None
    values = record.format("DS")
    if values.dtype.kind not in "fi":
        raise InputError(
            "The VCF's header does not declare DS as a number. Give it the line "
            '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">'
        )
    # Number=R has the reference allele first.
    skipped = values.shape[1] - len(record.ALT)
    if skipped not in {0, 1}:
        return None
    stated = values[:, skipped + allele - 1]
    return np.where(stated >= 0, stated, np.nan)


def _require_whole(path: Path) -> None:
    """htslib only warns when a file ends early, and an index can hide it."""
    with path.open("rb") as stream:
        is_blocked = stream.read(16)[12:14] == b"BC"
        stream.seek(max(path.stat().st_size - 28, 0))
        if is_blocked and stream.read()[16:] != b"\x1b\0\3" + bytes(9):
            raise InputError(f"{path} is truncated: it lacks its end-of-file marker.")
