"""A table with a row for each cohort: its `name`, and a column for each input flag."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.data.cohorts import Cohorts
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.genotypes import locate, open_genotypes
from susiemix_ppl.io.sumstats.formats import ORDINARY
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.numbers import decimal_mark, numbers
from susiemix_ppl.run.sources.inputs import PATHS, Inputs, keywords, refuse, with_shared
from susiemix_ppl.variants.region import Region

_FLAGS = [field.name for field in fields(Inputs) if field.name not in {"columns", "no_ld"}]
_COLUMNS = ["name", *_FLAGS, "cases", "controls"]
# Any other column is refused, since it may be a flag that is misspelt.
_IGNORED = ("", "unnamed:_0", "note", "notes", "comment", "comments", "remarks", "description")
_COUNTS = ("n", "cases", "controls")
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_cohorts(
    table: str | Path, *, region: str | Region | None = None, **shared: Any
) -> Cohorts:
    """One locus from several cohorts or ancestries, which must not share people.

    `table` has a `name` column, and one for each input flag, such as `sumstats`, `panel` and `n`.
    Its paths are relative to itself. `shared` are keywords of `read_summary_stats` and
    `read_individual_data`, for every cohort that can use them and has no value of its own.
    `region` is as in `read_summary_stats`.
    """
    cohorts = {}
    for name, inputs in cohort_inputs(Path(table), shared).items():
        with blaming(name):
            cohorts[name] = inputs.read(region)
    return Cohorts(cohorts)


@contextmanager
def blaming(cohort: str) -> Iterator[None]:
    """Say which cohort bad input is of, if it has a name."""
    try:
        yield
    except InputError as error:
        raise (type(error)(f"Cohort {cohort}: {error}") if cohort else error) from None


def cohort_inputs(path: Path, shared: Mapping[str, Any]) -> dict[str, Inputs]:
    cohorts, used = {}, set()
    for name, flags in _rows(path).items():
        with blaming(name):
            own = keywords(flags)
            merged = with_shared(own, shared)
            cohorts[name] = Inputs(**merged)
        used |= {key for key, value in merged.items() if key not in own or value != own[key]}
    idle = {name: value for name, value in shared.items() if name not in used}
    refuse(idle, f"for any cohort in {path}")
    for (first, one), (second, other) in combinations(cohorts.items(), 2):
        if _share_people(one, other):
            raise InputError(
                f"Cohorts {first} and {second} are read from the same people. Cohorts must not "
                "share people: give each its own files, trait or keep."
            )
    return cohorts


def _rows(path: Path) -> dict[str, dict[str, Any]]:
    rows = text.ragged_rows(path)
    headers = ([re.sub(r"[\s-]+", "_", cell.lower().lstrip("#- ")) for cell in row] for row in rows)
    at, header = next(((k, names) for k, names in enumerate(headers) if "name" in names), (0, []))
    rows = [row for row in rows[at + 1 :] if not row[0].startswith("#")]
    if not header or not rows:
        raise InputError(
            f"{path} needs a header, such as 'name sumstats panel n', and a row for each cohort."
        )
    # R leaves the first cell out of a header when it writes row names.
    if all(len(row) == len(header) + 1 and row[-1] for row in rows):
        header = ["", *header]
    width = len(text.without_trailing_blanks(header))
    for row in rows:
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"In {path}, the row that starts '{' '.join(row[:2])}' has {len(row)} field(s), "
                f"but the header has {width}. Write NA where a cohort has no value."
            )
    table = pd.DataFrame([row[:width] for row in rows], columns=header[:width], dtype=object)
    table = table.drop(columns=list(_IGNORED), errors="ignore")
    if table.columns.has_duplicates:
        raise InputError(f"{path} has two columns {table.columns[table.columns.duplicated()][0]}.")
    names = table.pop("name")
    if (names == "").any() or names.duplicated().any():
        raise InputError(f"Every cohort in {path} needs a name of its own.")
    values = {flag: _values(flag, cells, path, decimal_mark(rows)) for flag, cells in table.items()}
    return {
        name: {flag: column[row] for flag, column in values.items() if row in column}
        for row, name in names.items()
    }


def _values(flag: str, cells: pd.Series, path: Path, mark: str | None) -> dict[int, Any]:
    """By row, for those that have one."""
    if flag not in _COLUMNS and flag not in {f"{role}_column" for role in ORDINARY}:
        raise InputError(
            f"{path} has a column '{flag}', which is no input flag. Its columns may be "
            f"{', '.join(_COLUMNS)}, and those like z_column."
        )
    cells, where = text.as_text(cells), f"Column {flag} of {path}"
    cells = cells[~cells.isin(["", "-"])]
    if flag in PATHS:
        return {row: path.parent / Path(cell).expanduser() for row, cell in cells.items()}
    if flag in {*_COUNTS, "min_maf", "min_info"}:
        return numbers(cells, where, mark, is_count=flag in _COUNTS).to_dict()
    if flag in {"in_sample", "assume_aligned"}:
        switches = cells.str.lower().map(_SWITCHES)
        if switches.isna().any():
            raise InputError(f"{where} holds '{cells[switches.isna()].iloc[0]}': write yes or no.")
        return switches.to_dict()
    return cells.to_dict()


def _share_people(one: Inputs, other: Inputs) -> bool:
    """As far as files can show it: IDs such as 1, 2, 3 in two files may be different people."""
    if not (one.genotypes and other.genotypes):
        origins = ((each.sumstats, each.trait, each.columns) for each in (one, other))
        return next(origins) == next(origins)
    paths = locate(one.genotypes), locate(other.genotypes)
    if not (paths[0] and paths[1] and paths[0].samefile(paths[1])):
        return False
    file = open_genotypes(one.genotypes, one.sample)
    people = (cohort.measured(file) for cohort in (one, other))
    return bool(np.isin(next(people).rows, next(people).rows).any())
