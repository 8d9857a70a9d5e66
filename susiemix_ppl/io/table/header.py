"""The one finder of a table's header, and of the row names that R and pandas put before it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from susiemix_ppl.io.table.text import is_number, without_trailing_blanks

# What R, pandas and their readers call a column of row names, once made `plain`.
_INDEX_NAMES = re.compile(r"|x\d?|1|unnamed\d+|index|level0|row|rownames?")


class Header(NamedTuple):
    """Its row, and a name for every field of the rows below. That of row names is empty."""

    row: int
    names: list[str]


def find_header(
    rows: list[list[str]], is_header: Callable[[list[str]], bool] | None = None
) -> Header | None:
    """The first row that `is_header`. Where no names are known, the first that is no title.

    That one may also be the first row of a table that has no header.
    """
    if is_header is None:
        at = _first_below_titles(rows)
    else:
        found = (k for k, row in enumerate(rows) if is_header(without_trailing_blanks(row)))
        at = next(found, -1)
    return (
        None
        if at < 0
        else Header(at, with_row_names(without_trailing_blanks(rows[at]), rows[at + 1 :][:100]))
    )


def with_row_names(names: list[str], rows: list[list[str]]) -> list[str]:
    """A header with an empty name for row names, which R leaves out, and for empty last columns.

    >>> with_row_names(["z"], [["rs1", "2.5"], ["rs2", "0.1"]])
    ['', 'z']
    """
    spare = min(map(len, rows), default=0) - len(names)
    if spare < 1 or not any(row[len(names)] for row in rows):
        return names + [""] * spare
    return ["", *names] if len({row[0] for row in rows}) == len(rows) else names


def _first_below_titles(rows: list[list[str]]) -> int:
    filled = [len(without_trailing_blanks(row)) for row in rows]
    usual = Counter(filled[::-1]).most_common(1)[0][0]
    first = next(index for index, count in enumerate(filled) if count >= usual)
    if not any(map(is_number, rows[first])):
        return first
    # Rows of data whose last cells are blank are as short as titles.
    while first and len(rows[first - 1]) >= usual and filled[first - 1] > 1:
        first -= 1
    is_short = first and len(rows[first - 1]) == len(rows[first]) - 1
    return (
        first - 1
        if is_short and with_row_names(rows[first - 1], rows[first:]) != rows[first - 1]
        else first
    )


def plain(name: str) -> str:
    """A column's name as names are compared.

    >>> plain("#LOG(OR)_SE"), plain("p.value")
    ('logorse', 'pvalue')
    """
    # daner's names of frequencies end in the numbers of cases and of controls.
    return re.sub(r"[\W_]", "", re.sub(r"^(frq_[au])_\d+$", r"\1", name.lower()))


def names_rows(name: str) -> bool:
    """Whether this is a name that programs give to a column of row names."""
    return bool(_INDEX_NAMES.fullmatch(plain(name)))


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Whether these could be the numbers that R and pandas give rows, perhaps after a filter."""
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def counts_up(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2, … or 1, 2, 3, …"""
    return any(cells == list(map(str, range(first, first + len(cells)))) for first in (0, 1))


def are_made_up(names: Sequence[str]) -> bool:
    """Whether these are the names that R and pandas give columns that have none.

    >>> are_made_up(["", "V1", "V2"]), are_made_up(["0", "1"]), are_made_up(["1", "2"])
    (True, True, False)
    """
    names = [name for name in names if name not in {"", "Unnamed: 0"}]
    schemes = (("", 0), ("V", 1), ("X", 1))
    counted = ([f"{stem}{k + first}" for k in range(len(names))] for stem, first in schemes)
    return names == ["x"] or names in counted
