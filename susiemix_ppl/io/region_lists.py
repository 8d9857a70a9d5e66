"""Regions in a BED file: chromosome, 0-based start, end, and perhaps a name."""

from pathlib import Path

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_made_up, are_row_numbers, plain, with_row_names
from susiemix_ppl.io.table.numbers import positions
from susiemix_ppl.io.table.small import ragged_rows
from susiemix_ppl.variants.region import Region, chromosome_name

_HEADERS = (
    "chr chrom chromosome seqnames contig xchr xchrom",
    "start chromstart begin from startbp bpstart startpos",
    "end chromend stop to endbp bpend endpos",
    "name locus region id locusid regionid gene",
)


def read_region_list(path: Path, least_length: int = 1) -> list[tuple[str, Region]]:
    """Each region with its name. One that has none is named after its place.

    BED allows a length of 0, for the point between two bases.
    """
    # A row that was typed in by hand may have spaces where the others have tabs.
    rows = [row if row[1:] else row[0].split() for row in ragged_rows(path)]
    first = next((k for k, row in enumerate(rows) if _is_region(row)), len(rows))
    header, rows = rows[first - 1] if first else [], rows[first:]
    width = max(map(len, rows), default=0)
    table = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)
    if width < 3:
        raise InputError(f"{path} must be a BED file: chromosome, start, end and perhaps a name.")
    table = table[~table[0].str.startswith("#")]
    columns = _by_name(header, table) or _by_order(table)
    chromosomes, starts, ends, names = (table.get(k, pd.Series("", table.index)) for k in columns)
    starts, ends = (positions(cells, f"A start or end in {path}") for cells in (starts, ends))
    chromosomes = text.as_text(chromosomes)
    if not ((starts >= 0) & (ends - starts >= least_length) & (chromosomes != "")).all():
        raise InputError(
            f"Every region in {path} needs a chromosome, a start and an end beyond it."
        )
    regions = map(
        Region,
        map(chromosome_name, chromosomes),
        map(int, starts + 1),
        map(int, ends),
        strict=True,
    )
    return [
        (name or str(region), region)
        for name, region in zip(text.as_text(names), regions, strict=True)
    ]


def _is_region(row: list[str]) -> bool:
    """A faulty row must count too, or it would pass for a header."""
    is_remark = row[0].startswith(("#", "track", "browser")) or are_made_up(row)
    is_placed = len(row) > 2 or text.is_number(chromosome_name(row[0]))
    return not is_remark and is_placed and any(map(text.is_number, row[1:]))


def _by_name(header: list[str], table: pd.DataFrame) -> list[int] | None:
    names, width = list(map(plain, header)), table.shape[1]
    if _first_column(table):
        names = with_row_names(names, table.to_numpy().tolist())
    found = [next((names.index(n) for n in known.split() if n in names), -1) for known in _HEADERS]
    if min(found[:3]) < 0:
        return None
    if found[3] < 0 and found[2] + 1 not in found:
        found[3] = found[2] + 1 if found[2] + 1 < width else _row_names(table, found[0])
    return found


def _by_order(table: pd.DataFrame) -> list[int]:
    at = _first_column(table)
    return [at, at + 1, at + 2, at + 3 if at + 3 in table else _row_names(table, at)]


def _row_names(table: pd.DataFrame, before: int) -> int:
    return 0 if before and not are_row_numbers(table[0].tolist()) else -1


def _first_column(table: pd.DataFrame) -> int:
    """That of the chromosome: 1 if it follows row names, and 0 if not."""
    if table.shape[1] < 4 or not table[0].is_unique:
        return 0
    second, third, fourth = (pd.to_numeric(table[k], errors="coerce") for k in (1, 2, 3))
    return int((second.isna() | second.between(1, 99)).all() and (third < fourth).all())
