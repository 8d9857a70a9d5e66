"""Delimited text as users save it: any separator, compressed or not, with stray lines."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

import pandas as pd
from charset_normalizer import from_bytes
from xopen import xopen

from susiemix_ppl.errors import InputError

MISSING = ("", ".", "NA", "na", "#NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "None")

_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_SAMPLE_BYTES = 1_000_000


def existing(path: str | Path) -> Path:
    if not Path(path).is_file():
        raise InputError(f"{path} {'is a folder' if Path(path).is_dir() else 'does not exist'}.")
    return Path(path)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with xopen(existing(path), "rt", encoding=_encoding(path), threads=0) as stream:
            yield stream
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 text or CSV.") from None
    except InputError:
        raise
    except Exception as error:
        # Each decompressor has an exception of its own.
        is_damage = isinstance(error, EOFError | OSError | zlib.error)
        if not is_damage and type(error).__name__ not in {"IsalError", "ZstdError", "LZMAError"}:
            raise
        raise InputError(f"{path} is truncated, damaged or unreadable: {error}.") from None


def _encoding(path: Path) -> str:
    with xopen(path, "rb", threads=0) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    whole_lines = sample if len(sample) < _SAMPLE_BYTES else sample.rpartition(b"\n")[0]
    # The library ranks encodings by how much the text looks like prose, which a table does not.
    possible = from_bytes(whole_lines, cp_isolation=list(_ENCODINGS), threshold=100)
    names = {name for match in possible for name in match.could_be_from_charset}
    return next((codec for name, codec in _ENCODINGS.items() if name in names), "utf-8")


def content_lines(stream: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Lines and their numbers, from 1, without blank ones and `##` remarks."""
    for number, line in enumerate(stream, 1):
        if line.strip(' \t\n,;"') and not line.startswith("##"):
            yield number, line


def split(line: str, separator: str) -> list[str]:
    """A space stands for any run of spaces and tabs. A quote left open leaves a final newline."""
    if separator == " " and '"' not in line:
        return line.split()
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    try:
        fields = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A field of over 100 kB: this is not the line's separator.
        return [line]
    return [field.strip(" \t\xa0") for field in fields]


def checked_split(line: str, separator: str, number: int, path: Path) -> list[str]:
    fields = split(line, separator)
    if fields and fields[-1].endswith("\n"):
        raise InputError(
            f"Line {number:,} of {path} opens a quote that it does not close. Remove the stray "
            "quote, or the line break inside the cell."
        )
    return fields


def separator_of(lines: Sequence[str]) -> str:
    r"""The mark that cuts the most lines into the same number of fields.

    >>> separator_of(["Sample ID,Body mass index", "a,1"]), separator_of(["a 1,5", "b 2,5"])
    (',', ' ')
    """
    sample = [*lines[:25], *lines[25:][-25:]]

    def merit(mark: str) -> tuple[int, ...]:
        widths = Counter(len(split(line, mark)) for line in sample)
        votes, width = max((votes, width) for width, votes in widths.items())
        is_deliberate = mark == ";" or (mark != " " and f"{mark} " in sample[-1])
        if width == 1:
            return 0, mark == " "
        return votes, mark == "\t", is_deliberate, width, mark == " "

    return max("\t;,| ", key=merit)


def without_trailing_blanks(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields = fields[:-1]
    return fields


def is_number(cell: str) -> bool:
    """Whatever its marks for decimals and thousands."""
    try:
        float(re.sub("[.,\xa0\u202f]", "", cell).replace("−", "-"))
    except ValueError:
        return False
    return True


def printable(text: str) -> str:
    """Control characters in users' names must not reach the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def as_text(values: pd.Series) -> pd.Series:
    """Strings without padding. What is missing becomes the empty string."""
    cleaned = values.astype("string[pyarrow]").str.strip().fillna("")
    return cleaned.mask(cleaned.isin(MISSING), "").astype(object)


def refuse_lookalikes(labels: pd.Series, where: str) -> None:
    """Categories that differ only in case, accents' encoding or a final stop may be one."""
    seen: dict[str, str] = {}
    for label in labels.unique():
        first = seen.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            raise InputError(
                f"{where} has both '{first}' and '{label}'. If they are the same, spell them "
                "alike; if not, rename one."
            )
