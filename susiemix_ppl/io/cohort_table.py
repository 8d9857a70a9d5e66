"""A table with a row for each cohort or trait: its `name`, and a column for each input flag."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats.formats import ORDINARY
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import find_header
from susiemix_ppl.io.table.numbers import decimal_mark, numbers
from susiemix_ppl.io.table.small import ragged_rows
from susiemix_ppl.io.table.text import without_trailing_blanks

PATHS = (
    *("sumstats", "ld", "ld_variants", "panel"),
    *("genotypes", "phenotype", "phenotypes", "covariates", "kinship", "sample", "keep"),
)

# Any other column is refused, since it may be a flag that is misspelt.
_IGNORED = ("", "unnamed:_0", "note", "notes", "comment", "comments", "remarks", "description")
_COUNTS = ("n", "cases", "controls")
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_cohort_table(path: Path, flags: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each cohort's values by flag. Besides these `flags`, there may be those like z_column."""
    rows = [row for row in ragged_rows(path) if not row[0].startswith("#") or _is_header(row)]
    found = find_header(rows, _is_header)
    if found is None or found.row == len(rows) - 1:
        raise InputError(
            f"{path} needs a header, such as 'name sumstats panel n', and a row for each name."
        )
    header, rows = list(map(_flag, without_trailing_blanks(found.names))), rows[found.row + 1 :]
    for row in rows:
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(
                f"In {path}, the row that starts '{' '.join(row[:2])}' has {len(row)} field(s), "
                f"but the header has {len(header)}. Write NA where there is no value."
            )
    table = pd.DataFrame([row[: len(header)] for row in rows], columns=header, dtype=object)
    table = table.drop(columns=list(_IGNORED), errors="ignore")
    if table.columns.has_duplicates:
        raise InputError(f"{path} has two columns {table.columns[table.columns.duplicated()][0]}.")
    names = table.pop("name")
    if (names == "").any() or names.duplicated().any():
        raise InputError(f"Every row of {path} needs a name of its own.")
    for flag in table.columns.difference([*flags, *(f"{role}_column" for role in ORDINARY)]):
        raise InputError(
            f"{path} has a column '{flag}', which is no input flag. Its columns may be name, "
            f"{', '.join(flags)}, and those like z_column."
        )
    values = {flag: _values(flag, cells, path, decimal_mark(rows)) for flag, cells in table.items()}
    return {
        name: {flag: column[row] for flag, column in values.items() if row in column}
        for row, name in names.items()
    }


def _flag(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.lower().lstrip("#- "))


def _is_header(cells: list[str]) -> bool:
    return "name" in map(_flag, cells)


def _values(flag: str, cells: pd.Series, path: Path, mark: str | None) -> dict[int, Any]:
    """By row, for those that have one."""
    cells, where = text.as_text(cells), f"Column {flag} of {path}"
    cells = cells[~cells.isin(["", "-"])]
    if flag in PATHS:
        return {row: path.parent / Path(cell).expanduser() for row, cell in cells.items()}
    if flag in {*_COUNTS, "min_maf", "min_info"}:
        return numbers(cells, where, mark, is_count=flag in _COUNTS).to_dict()
    if flag in {"in_sample", "assume_aligned", "no_kinship"}:
        switches = cells.str.lower().map(_SWITCHES)
        if switches.isna().any():
            raise InputError(f"{where} holds '{cells[switches.isna()].iloc[0]}': write yes or no.")
        return switches.to_dict()
    return cells.to_dict()
