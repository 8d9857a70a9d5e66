"""LD as text: square or triangular, with or without the variants' names."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_made_up
from susiemix_ppl.io.table.numbers import to_numbers
from susiemix_ppl.machine import require_memory

_PAIR_LIST_HEADERS = {"SNP_A", "ID_A"}


def read_text_matrix(path: Path) -> tuple[Floats, list[str] | None]:
    """The matrix, with zeros for a triangle that is left out, and any names."""
    rows: list[Floats] = []
    header: list[str] = []
    labels: list[str] = []
    with text.open_text(path) as stream:
        for number, line in text.content_lines(stream):
            separator = _separator(line[:2000].strip())
            label, values = _row(line, separator, number, path)
            if values is not None:
                if not rows:
                    require_memory(2 * len(values) ** 2, f"the LD matrix in {path}")
                rows.append(values)
                labels.append(label)
            elif rows:
                raise InputError(f"Line {number:,} of {path} is not all numbers, as LD must be.")
            elif not line.startswith("# "):
                header = [name for name in text.split(line, separator) if name]
                if _PAIR_LIST_HEADERS & {name.upper() for name in header}:
                    raise InputError(
                        f"{path} is a list of pairs, not an LD matrix, and omits distant pairs. "
                        "Use PLINK's --r square, or give the genotypes as --panel."
                    )
    _drop_numbering(rows)
    labels = [label for label in labels[len(labels) - len(rows) :] if label]
    matrix = _assemble(rows, path)
    is_header = len(header) - len(matrix) in {0, 1, 2} and len(header) > 1
    names = labels or (header[-len(matrix) :] if is_header else [])
    return matrix, None if are_made_up(names) else names


def _drop_numbering(rows: list[Floats]) -> None:
    """pandas and R number the rows and columns of a matrix, and keep the numbers in a subset."""

    def are_labels(values: Floats) -> bool:
        is_whole = np.array_equal(values, np.abs(values).round())
        return is_whole and len(np.unique(values)) == len(values) and values.max(initial=0) > 1

    if rows and are_labels(rows[0][~np.isnan(rows[0])]):
        del rows[0]
    while rows and min(map(len, rows)) > 1 and are_labels(np.array([row[0] for row in rows])):
        rows[:] = [row[1:] for row in rows]


def _separator(start: str) -> str:
    """Row by row, because a triangle's first has none. Commas between spaces are decimal."""
    if ";" in start or "\t" in start:
        return "\t" if "\t" in start else ";"
    first, comma, rest = start.partition(",")
    is_spaced = re.search(r"[^\s,] +[^\s,]", rest) or re.match(r"[-\d.]+ +[-\d]", first)
    return "," if comma and not is_spaced else " "


def _row(line: str, separator: str, number: int, path: Path) -> tuple[str, Floats | None]:
    """The row's name, if it has one, and its numbers, if the rest are."""
    plain = (line if separator == "," else line.replace(",", ".")).rstrip(" \t\n,;")
    with suppress(ValueError):
        return "", np.loadtxt(
            [plain], delimiter=separator.strip(" ") or None, comments=None, ndmin=1
        )
    cells = text.without_trailing_blanks(text.checked_split(line, separator, number, path))
    # A name may follow a row number.
    words = [
        k for k, cell in enumerate(cells[:2]) if not (text.is_number(cell) or cell in text.MISSING)
    ]
    start = words[-1] + 1 if words else 0
    fields = pd.Series(cells[start:], dtype=object)
    values = to_numbers(fields)
    strays = fields[values.isna() & ~fields.isin(text.MISSING)]
    if 0 < len(strays) < len(fields) / 2:
        raise InputError(
            f"Line {number:,} of {path} holds '{strays.iloc[0]}' among its numbers, so it is not "
            "an LD matrix."
        )
    if len(strays) or not len(values) or (words == [0, 1] and cells[0] != cells[1]):
        return "", None
    return cells[start - 1] if start else "", values.to_numpy()


def _assemble(rows: list[Floats], path: Path) -> Floats:
    p, lengths = len(rows), [len(row) for row in rows]
    if not p:
        raise InputError(f"{path} holds no rows of numbers, so it is not an LD matrix.")
    is_upper = lengths == list(range(p, 0, -1))
    if not is_upper and lengths not in ([p] * p, list(range(1, p + 1))):
        raise InputError(
            f"{path} is neither square nor triangular: it has {p:,} rows of {min(lengths):,} to "
            f"{max(lengths):,} numbers. Is it truncated?"
        )
    require_memory(p * p, f"the LD matrix in {path}")
    matrix = np.zeros((p, p))
    for index in reversed(range(p)):
        row, start = rows.pop(), index if is_upper else 0
        matrix[index, start : start + len(row)] = row
    return matrix
