"""VCF, BCF and BGEN, in which each variant's description comes with its genotypes."""

import warnings
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io import text
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.genotypes.base import GenotypeFile, people_table
from susiemix_ppl.io.region import Region, chromosome_name, chromosome_names
from susiemix_ppl.io.variant_lists import COLUMNS


class _Record(NamedTuple):
    name: str
    chromosome: str
    position: int
    effect_allele: str
    other_allele: str
    dosage: Callable[[], Floats]


class _StreamedFile(GenotypeFile):
    @abstractmethod
    def _records(self, region: Region | None, with_genotypes: bool) -> Iterator[_Record]:
        """At least those of the region."""

    def _within(self, region: Region | None, with_genotypes: bool) -> Iterator[_Record]:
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


class Bgen(_StreamedFile):
    """A variant with more than two alleles is listed with all but the first, comma-separated."""

    @property
    def is_indexed(self) -> bool:
        return Path(f"{self.path}.bgi").exists()

    def _open(self) -> Any:
        return optional("bgen").BgenReader(str(self.path), delay_parsing=True)

    @cached_property
    def people(self) -> pd.DataFrame:
        listing = self.path.with_suffix(".sample")
        with self._damage_as_input_error(), self._open() as reader:
            names = reader.samples
        if not listing.exists():
            return people_table([["0", name] for name in names])
        header, _, *rows = text.small_table(listing)
        if len(rows) != len(names):
            raise InputError(f"{listing} does not list the people of {self.path}.")
        return people_table([row[:2] if header[1:2] == ["ID_2"] else ["0", row[0]] for row in rows])

    def _records(self, region: Region | None, with_genotypes: bool) -> Iterator[_Record]:
        with self._open() as reader:
            variants = reader
            if region and self.is_indexed:
                name, start, end = region
                spellings = {name, f"chr{name}", name.zfill(2), "23" if name == "X" else name}
                variants = (v for chrom in spellings for v in reader.fetch(chrom, start, end))
            for v in variants:
                other, *counted = (allele.upper() for allele in v.alleles)
                place = v.chrom, v.pos, ",".join(counted), other
                yield _Record(v.rsid or v.varid, *place, partial(_bgen_dosage, v))


def _bgen_dosage(variant: Any) -> Floats:
    return variant.alt_dosage * 2 / np.maximum(variant.ploidy, 1)


class Vcf(_StreamedFile):
    """VCF or BCF. Dosages (DS) are used where there are any, and otherwise the calls."""

    @property
    def is_indexed(self) -> bool:
        return any(Path(f"{self.path}{suffix}").exists() for suffix in (".tbi", ".csi"))

    def _open(self, **options: Any) -> Any:
        cyvcf2 = optional("cyvcf2")
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        _require_whole(self.path)
        return cyvcf2.VCF(str(self.path), **options)

    @cached_property
    def people(self) -> pd.DataFrame:
        with self._damage_as_input_error(), self._open() as file:
            if not file.samples:
                raise InputError(f"{self.path} has no genotypes.")
            return people_table([["0", name] for name in file.samples])

    def _records(self, region: Region | None, with_genotypes: bool) -> Iterator[_Record]:
        with self._open(lazy=not with_genotypes) as file:
            lines = file
            if region and self.is_indexed:
                contigs = [c for c in file.seqnames if chromosome_name(c) == region.chromosome]
                spans = (f"{contig}:{max(region.start, 1)}-{region.end}" for contig in contigs)
                lines = (line for span in spans for line in _query(file, span))
            for line in lines:
                for allele, alt in enumerate(line.ALT, 1):
                    place = line.CHROM, line.POS, alt.upper(), line.REF.upper()
                    yield _Record(line.ID, *place, partial(_vcf_dosage, line, allele))


def _query(file: Any, span: str) -> Iterator[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no intervals found")
        yield from file(span)


def _vcf_dosage(record: Any, allele: int) -> Floats:
    """A haploid genotype counts twice, as in PLINK."""
    stated = record.format("DS")[:, allele - 1] if "DS" in record.FORMAT else None
    if "GT" not in record.FORMAT:
        if stated is None:
            raise InputError(f"The record at {record.CHROM}:{record.POS} has neither GT nor DS.")
        return stated
    calls = record.genotype.array()
    first, second = calls[:, 0], calls[:, 1 if calls.shape[1] > 2 else 0]
    is_haploid = (second == -2) | (calls.shape[1] == 2)
    second = np.where(is_haploid, first, second)
    counts = np.where(
        (first < 0) | (second < 0), np.nan, 1 * (first == allele) + (second == allele)
    )
    if stated is None:
        return counts
    stated = np.where(is_haploid & (first >= 0) & (stated <= 1), 2 * stated, stated)
    return np.where(stated >= 0, stated, counts)


def _require_whole(path: Path) -> None:
    """htslib only warns when a file ends early, and an index can hide it."""
    with path.open("rb") as stream:
        is_blocked = stream.read(16)[12:14] == b"BC"
        stream.seek(max(path.stat().st_size - 28, 0))
        if is_blocked and stream.read()[16:] != b"\x1b\0\3" + bytes(9):
            raise InputError(f"{path} is truncated: it lacks its end-of-file marker.")
