"""Delimited text as users save it: any separator, compressed or not, with stray lines."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
from xopen import xopen

from susiemix_ppl.errors import InputError

MISSING = ("", ".", "NA", "na", "#NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "None")

_BLOCK_CHARACTERS = 8_000_000
_MOST_LINES_ABOVE_HEADER = 5000


def existing(path: str | Path) -> Path:
    if not Path(path).is_file():
        raise InputError(f"{path} {'is a folder' if Path(path).is_dir() else 'does not exist'}.")
    return Path(path)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with xopen(existing(path), "rt", encoding="utf-8-sig", threads=0) as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 text or CSV.") from None
    except InputError:
        raise
    except Exception as error:
        # Each decompressor has an exception of its own.
        is_damage = isinstance(error, EOFError | OSError | zlib.error | csv.Error)
        if not is_damage and type(error).__name__ not in {"IsalError", "ZstdError", "LZMAError"}:
            raise
        raise InputError(f"{path} is truncated, damaged or unreadable: {error}.") from None


def separator_of(line: str) -> str | None:
    """None stands for any run of spaces."""
    if "\t" in line.strip() or ("\t" in line and " " not in line.strip()):
        return "\t"
    for mark in ";,|":
        # With decimal commas between spaces, there are no more commas than words.
        if mark in line and (
            f"{mark} " in line or mark == ";" or line.count(mark) >= len(line.split())
        ):
            return mark
    return None


def split(line: str, separator: str | None) -> list[str]:
    if separator is None and '"' not in line:
        return line.split()
    text = line.strip() if separator is None else line.rstrip("\n")
    if separator and '"' not in line:
        return [field.strip() for field in text.split(separator)]
    fields = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True), [])
    return [field.strip() for field in fields]


def without_trailing_blanks(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields = fields[:-1]
    return fields


@dataclass(frozen=True)
class Layout:
    """Where a table's header is, and what it says. `line` counts from 1."""

    path: Path
    separator: str | None
    columns: list[str]
    line: int


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> Layout | None:
    with open_text(path) as stream:
        for number, line in zip(range(1, _MOST_LINES_ABOVE_HEADER), stream, strict=False):
            separator = separator_of(line)
            columns = without_trailing_blanks(split(line, separator))
            if not line.startswith("##") and is_header(columns):
                return Layout(path, separator, columns, number)
    return None


def blocks(layout: Layout) -> Iterator[bytes]:
    """The rows below the header, a few megabytes at a time, each with all of its fields."""
    with open_text(layout.path) as stream:
        *_, header = "\n", *(stream.readline() for _ in range(layout.line))
        number = layout.line + 1
        while text := stream.read(_BLOCK_CHARACTERS) + stream.readline():
            text += "" if text.endswith("\n") else "\n"
            # Files that were joined end to end repeat their header.
            block = text.replace("\n" + header, "\n\n").encode()
            codes = np.frombuffer(block, np.uint8)
            lines = int(np.count_nonzero(codes == ord("\n")))
            if layout.separator:
                fields = np.count_nonzero(codes == ord(layout.separator)) + lines
            else:
                fields = np.count_nonzero((codes[:-1] > ord(" ")) & (codes[1:] <= ord(" ")))
            is_regular = fields == lines * len(layout.columns)
            yield block if is_regular else _regularise(block.decode(), layout, number)
            number += lines


def _regularise(text: str, layout: Layout, first_line: int) -> bytes:
    """Drop blank rows and trailing separators, and refuse a row of the wrong length."""
    width, kept = len(layout.columns), io.StringIO()
    writer = csv.writer(kept, delimiter=layout.separator or " ", lineterminator="\n")
    for number, line in enumerate(text.split("\n"), first_line):
        fields = split(line, layout.separator)
        if any(fields) and (len(fields) < width or any(fields[width:])):
            too_long = "Is a name missing, as when R writes row names? Use row.names = FALSE."
            cause = "Is the file truncated?" if len(fields) < width else too_long
            raise InputError(
                f"Line {number:,} of {layout.path} has {len(fields)} field(s), but its header "
                f"has {width}. {cause}"
            )
        if any(fields):
            writer.writerow(fields[:width])
    return kept.getvalue().encode()


def shared_first_field(block: bytes) -> str | None:
    r"""The word that every line starts with, if there is one.

    >>> shared_first_field(b"1 a\n1 b\n"), shared_first_field(b"1 a\n12 b\n")
    ('1', None)
    """
    first = re.match(rb"(\w+)[\t ,;]", block)
    if first is None:
        return None
    codes = np.frombuffer(block, np.uint8)
    starts = np.flatnonzero(codes[:-1] == ord("\n")) + 1
    agree = (codes.take(starts + k, mode="clip") == code for k, code in enumerate(first[0]))
    return first[1].decode() if all(map(np.all, agree)) else None


def parse(
    block: bytes, layout: Layout, columns: Sequence[int], text: Sequence[int]
) -> pd.DataFrame:
    """These columns of a block, named by position. Those not in `text` are numbers if they can."""
    try:
        return pd.read_csv(
            io.BytesIO(block),
            sep=layout.separator or r"\s+",
            header=None,
            names=range(len(layout.columns)),
            usecols=list(columns),
            index_col=False,
            dtype=dict.fromkeys(text, object),
            na_values=MISSING,
            keep_default_na=False,
            skipinitialspace=layout.separator not in {None, "\t"},
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{layout.path} cannot be read as a table: {error}") from None


def small_table(path: Path) -> list[list[str]]:
    """Every row of a table that may have no header. Titles above it and blank rows are dropped."""
    with open_text(path) as stream:
        lines = [line for line in stream if line.strip(" \t\n,;") and not line.startswith("##")]
    if not lines:
        raise InputError(f"{path} is empty.")
    sample = lines[:: max(1, len(lines) // 25)][::-1]
    separator = Counter(map(separator_of, sample)).most_common(1)[0][0]
    rows = [split(line, separator) for line in lines]
    filled = [len(without_trailing_blanks(row)) for row in rows]
    usual = Counter(filled[::-1]).most_common(1)[0][0]
    first = next(index for index, count in enumerate(filled) if count >= usual)
    # R leaves the first cell out of a header when it writes row names.
    if first and filled[first - 1] == usual - 1 > 1:
        first -= 1
        rows[first] = ["", *rows[first]]
    width = max(filled[first:])
    for row in rows[first:]:
        if len(row) < width:
            raise InputError(
                f"In {path}, the row that starts '{' '.join(row[:3])}' has {len(row)} field(s) "
                f"where others have {width}. Is the file truncated? Write NA for a missing value."
            )
    return [row[:width] for row in rows[first:]]


def as_text(values: pd.Series) -> pd.Series:
    """Strings without padding. What is missing becomes the empty string."""
    cleaned = [text.strip() if isinstance(text, str) else "" for text in values.tolist()]
    return pd.Series(["" if t in MISSING else t for t in cleaned], values.index, dtype=object)


def to_numbers(values: pd.Series) -> pd.Series:
    """Floats, with a decimal point or comma. NaN for what is missing or is no number."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float)
    try:
        return values.astype(float)
    except ValueError:
        plain = as_text(values).str.replace(",", ".").str.replace("−", "-")
        return pd.to_numeric(plain, errors="coerce").astype(float)


def numbers(values: pd.Series, where: str, *, is_count: bool = False) -> pd.Series:
    """`to_numbers`, refusing anything else. In a count, 12,345 could be read in two ways."""
    converted = to_numbers(values)
    if is_count and ((converted < 1000) & ((converted.round(2) - converted).abs() > 1e-9)).any():
        raise InputError(f"{where} seems to have thousands separators. Write plain whole numbers.")
    if pd.api.types.is_numeric_dtype(values):
        return converted
    doubtful = as_text(values if is_count else values[converted.isna()])
    bad = converted[doubtful.index].isna() & (doubtful != "")
    if is_count:
        bad |= doubtful.str.fullmatch(r"[1-9]\d{0,2},\d{3}").astype(bool)
    if bad.any():
        raise InputError(
            f"{where} holds '{doubtful[bad].iloc[0]}', which is not a plain number. Write numbers "
            "without units or thousands separators, and NA for a missing one."
        )
    return converted
