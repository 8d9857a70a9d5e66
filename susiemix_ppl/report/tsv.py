"""The one writer of tables: tab-separated, with NA for gaps, and safe in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

_FORMULA = re.compile(r"^(?=\s*[=+\-@].)")
_PLAIN = re.compile(r"[\w:.]*")


def inert(text: str) -> str:
    """Text that stays in its cell, and that a spreadsheet will not run.

    >>> inert("=1+1"), inert("rs1"), inert("-")
    ("'=1+1", 'rs1', '-')
    """
    if text.isalnum():
        return text
    text = _FORMULA.sub("'", " ".join(text.replace("\t", " ").splitlines()))
    # A spreadsheet that also splits at commas or semicolons must not find a formula after one.
    needs_quotes = '"' in text or re.search(r"[,;]\s*[=+\-@]", text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def as_rows(table: pd.DataFrame) -> str:
    """Tab-separated lines without a header."""
    formats, cells = [], []
    for _, column in table.items() if len(table) else ():
        form, values = _spelled(column)
        if values.count(values[0]) == len(values):
            formats.append((form % values[0]).replace("%", "%%"))
        else:
            formats.append(form)
            cells.append(values)
    line = "\t".join(formats) + "\n"
    rows = zip(*cells, strict=True) if cells else [()] * len(table)
    return "".join([line % row for row in rows])


def _spelled(column: pd.Series) -> tuple[str, list]:
    """A format, and the values for it. Most columns need no step for each cell before that."""
    if column.dtype == np.float64:
        digits, numbers = "%.10g" if column.name == "n" else "%.6g", column.to_numpy() + 0.0
        if not np.isnan(numbers).any():
            return digits, numbers.tolist()
        return "%s", [digits % v if v == v else "NA" for v in numbers.tolist()]
    texts = list(map(str, column.to_numpy(object, na_value="").tolist()))
    if not _PLAIN.fullmatch("".join(texts)):
        texts = list(map({text: inert(text) for text in set(texts)}.__getitem__, texts))
    return "%s", [text or "NA" for text in texts]


def header_line(columns: Iterable[str]) -> str:
    return "\t".join(map(inert, columns)) + "\n"


def write(path: Path, table: pd.DataFrame) -> None:
    path.write_text(header_line(table.columns) + as_rows(table), encoding="utf-8")
