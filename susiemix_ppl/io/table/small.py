"""Tables that are read whole, such as those of people, regions and cohorts."""

from collections import Counter
from pathlib import Path

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table.header import find_header
from susiemix_ppl.io.table.text import (
    checked_split,
    content_lines,
    open_text,
    separator_of,
    without_trailing_blanks,
)


def ragged_rows(path: Path) -> list[list[str]]:
    """The cells of every line that has any."""
    with open_text(path) as stream:
        lines = list(content_lines(stream))
    if not lines:
        raise InputError(f"{path} is empty.")
    separator = separator_of([line for _, line in lines])
    return [checked_split(line, separator, number, path) for number, line in lines]


def small_table(path: Path) -> list[list[str]]:
    """Every row of a table that may have no header. Titles above it and blank rows are dropped."""
    rows = ragged_rows(path)
    header = find_header(rows)
    assert header is not None
    first = header.names if len(header.names) > len(rows[header.row]) else rows[header.row]
    rows = [first, *rows[header.row + 1 :]]
    width = max(len(without_trailing_blanks(row)) for row in rows)
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    for row in rows:
        if len(row) < min(width, usual) or any(row[usual:]):
            raise InputError(
                f"In {path}, the row that starts '{' '.join(row[:3])}' has {len(row)} field(s) "
                f"where others have {usual}. Is the file truncated? Write NA for a missing value."
            )
    return [row[:width] for row in rows]
