"""A symmetric matrix as text: square or triangular, with or without names."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, chunks
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_made_up
from susiemix_ppl.io.table.numbers import to_numbers
from susiemix_ppl.machine import require_memory

_PAIR_LIST_HEADERS = {"SNP_A", "ID_A"}


class TextMatrix(NamedTuple):
    """A triangle that was left out is zeros. `numbers` are labels that may only count the rows."""

    matrix: Floats
    names: list[str] | None
    numbers: list[str] | None


def read_text_matrix(path: Path, kind: str) -> TextMatrix:
    """`kind` is what the file should be, such as "an LD matrix"."""
    rows: list[Floats] = []
    header: list[str] = []
    labels: list[str] = []
    with text.open_text(path) as stream:
        for number, line in text.content_lines(stream):
            separator = _separator(line[:2000].strip())
            label, values = _row(line, separator, number, path, kind)
            if values is not None:
                if not rows:
                    require_memory(2 * len(values) ** 2, f"the matrix in {path}")
                rows.append(values)
                labels.append(label)
            elif rows:
                raise InputError(
                    f"Line {number:,} of {path} is not all numbers, as {kind} must be."
                )
            elif not line.startswith("# "):
                header = [name for name in text.split(line, separator) if name]
                if _PAIR_LIST_HEADERS & {name.upper() for name in header}:
                    raise InputError(
                        f"{path} is a list of pairs, not an LD matrix, and omits distant pairs. "
                        "Use PLINK's --r square, or give the genotypes as --panel."
                    )
    numbers = _drop_numbering(rows)
    labels = [label for label in labels[len(labels) - len(rows) :] if label]
    matrix = _assemble(rows, path, kind)
    is_header = len(header) - len(matrix) in {0, 1, 2} and len(header) > 1
    names = labels or (header[-len(matrix) :] if is_header else [])
    return TextMatrix(matrix, None if are_made_up(names) else names, numbers)


def _drop_numbering(rows: list[Floats]) -> list[str] | None:
    """pandas and R number the rows and columns of a matrix, and keep the numbers in a subset."""

    def are_labels(values: Floats) -> bool:
        is_whole = np.array_equal(values, np.abs(values).round())
        return (
            is_whole and len(np.unique(values)) == len(values) and bool(values.max(initial=0) > 1)
        )

    header, firsts = [], []
    if rows and are_labels(rows[0][~np.isnan(rows[0])]):
        header = rows.pop(0).tolist()
    while rows and min(map(len, rows)) > 1 and are_labels(np.array([row[0] for row in rows])):
        firsts, rows[:] = [row[0] for row in rows], [row[1:] for row in rows]
    return [f"{number:.0f}" for number in header[-len(rows) :] or firsts] or None


def _separator(start: str) -> str:
    """Row by row, because a triangle's first has none. Commas between spaces are decimal."""
    if ";" in start or "\t" in start:
        return "\t" if "\t" in start else ";"
    first, comma, rest = start.partition(",")
    is_spaced = re.search(r"[^\s,] +[^\s,]", rest) or re.match(r"[-\d.]+ +[-\d]", first)
    return "," if comma and not is_spaced else " "


def _row(
    line: str, separator: str, number: int, path: Path, kind: str
) -> tuple[str, Floats | None]:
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
            f"{kind}."
        )
    if len(strays) or not len(values) or (words == [0, 1] and cells[0] != cells[1]):
        return "", None
    return cells[start - 1] if start else "", values.to_numpy()


def _assemble(rows: list[Floats], path: Path, kind: str) -> Floats:
    p, lengths = len(rows), [len(row) for row in rows]
    if not p:
        raise InputError(f"{path} holds no rows of numbers, so it is not {kind}.")
    is_upper = lengths == list(range(p, 0, -1))
    if not is_upper and lengths not in ([p] * p, list(range(1, p + 1))):
        raise InputError(
            f"{path} is neither square nor triangular: it has {p:,} rows of {min(lengths):,} to "
            f"{max(lengths):,} numbers. Is it truncated?"
        )
    require_memory(p * p, f"the matrix in {path}")
    matrix = np.zeros((p, p))
    for index in reversed(range(p)):
        row, start = rows.pop(), index if is_upper else 0
        matrix[index, start : start + len(row)] = row
    return matrix


def mirrored(matrix: Floats) -> Floats:
    """In place, if it is triangular."""
    for half in (matrix, matrix.T):
        if not any(np.nan_to_num(row[index + 1 :]).any() for index, row in enumerate(half)):
            for part in chunks(len(half), 256):
                half[: part.start, part] = half[part, : part.start].T
                corner = half[part, part]
                corner[:] = np.tril(corner) + np.tril(corner, -1).T
            break
    return matrix
