"""Finding the sample IDs in a table, and the genotyped person that each stands for."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_made_up, are_row_numbers, counts_up, names_rows, plain
from susiemix_ppl.io.table.numbers import to_numbers

_PERSON_HEADERS = ("iid", "id2", "sampleid", "sample", "eid", "id", "id1")
_FAMILY_HEADERS = ("fid", "famid", "family", "familyid")
_WHOLE_NUMBER = re.compile(r"0\d{1,14}|\d{1,15}[.,]0+|\d(\.\d+)?[eE]\+\d\d")


def rows_of(people: pd.DataFrame, ids: list[str], families: list[str] | None = None) -> np.ndarray:
    """Each ID's row among the genotyped people, or −1. PLINK names VCF samples FAMILY_PERSON."""
    own, joined = people["person"].tolist(), (people["family"] + "_" + people["person"]).tolist()
    ways = [(own, ids), (joined, ids)]
    if families:
        pairs = [f"{family}_{person}" for family, person in zip(families, ids, strict=True)]
        ways = [(joined, pairs), *ways, (own, pairs)]
    ways.append((_as_integers(own), _as_integers(ids)))
    indexes = (
        (pd.Index(known, dtype=object), pd.Index(asked, dtype=object)) for known, asked in ways
    )
    found = [known.get_indexer(asked) for known, asked in indexes if known.is_unique]
    return max(found, key=lambda rows: (rows >= 0).sum(), default=np.full(len(ids), -1))


def _as_integers(ids: list[str]) -> list[str]:
    """Undo what programs do to IDs that they take for numbers.

    >>> _as_integers(["17.0", "1e+05", "007", "1.5"])
    ['17', '100000', '7', '1.5']
    """
    return [f"{float(n.replace(',', '.')):.15g}" if _WHOLE_NUMBER.fullmatch(n) else n for n in ids]


def by_person(rows: list[list[str]], people: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, bool]:
    """Text cells, indexed by row of `people`, and whether the table had people in its rows.

    PLINK's layout has them in rows, with or without a header; tensorQTL's has them in columns.
    """
    columns = [list(column) for column in zip(*rows, strict=True)]
    at, down = _id_column(columns, people)
    across = rows_of(people, rows[0])
    is_in_rows = _count(down) >= _count(across)
    if not _count(down if is_in_rows else across):
        raise InputError(
            f"No sample ID in {path} is that of a genotyped person, such as "
            f"{', '.join(people['person'][:2])}. It starts '{' '.join(rows[0][:3])}'. Row numbers "
            "do not count as IDs, unless their column is named IID."
        )
    table = _in_rows(columns, at, down) if is_in_rows else _in_columns(columns, across)
    table = table[table.index >= 0]
    table = table[~table.reset_index(names="").duplicated().to_numpy()]
    if table.index.has_duplicates:
        person = people["person"][table.index[table.index.duplicated()][0]]
        raise InputError(f"{path} lists {person} more than once, with different values.")
    if not table.shape[1]:
        raise InputError(f"{path} has sample IDs but no values.")
    return table.sort_index(), is_in_rows


def listed_people(rows: list[list[str]], people: pd.DataFrame) -> Ints:
    """The rows of `people` that a list of IDs names, as for PLINK's --keep."""
    # The last column is never taken for the IDs, so an empty one stands in for the values.
    _, found = _id_column([*map(list, zip(*rows, strict=True)), [""] * len(rows)], people)
    return np.unique(found[found >= 0])


def _count(found: Ints) -> int:
    return len(np.unique(found[found >= 0]))


def _named_column(header: list[str]) -> list[int]:
    names = list(map(plain, header))
    return [names.index(name) for name in _PERSON_HEADERS if name in names][:1]


def _id_column(columns: list[list[str]], people: pd.DataFrame) -> tuple[int, Ints]:
    """The column that best matches the people, and its matches. Row numbers match by accident."""
    names = [plain(column[0]) for column in columns]
    named = _named_column([column[0] for column in columns])
    family = next((k for k, name in enumerate(names) if name in _FAMILY_HEADERS), None)
    merits = {}
    for at in {*range(min(3, max(1, len(columns) - 1))), *named}:
        is_integers = all(map(str.isdecimal, columns[at][1:]))
        is_index = names_rows(names[at]) and not columns[at][0].isdecimal()
        is_numbering = is_index and counts_up(columns[at][1:])
        if at not in named and is_integers and (named or is_numbering):
            continue
        families = at - 1 if family is None else family
        found = rows_of(people, columns[at], columns[families] if 0 <= families != at else None)
        trust = 2 if at in named else 0.5 if is_integers and (is_index or not at) else 1
        merits[trust * _count(found), at] = found
    _, at = best = max(merits, default=(0, 0))
    return at, merits.get(best, np.full(len(columns[0]), -1))


def _in_rows(columns: list[list[str]], at: int, found: Ints) -> pd.DataFrame:
    header = [column[0] for column in columns]
    # pandas' header "0 1 2" may instead be a row of data: family 0, person 1, a case.
    is_made_up = are_made_up(header) and (found[0] < 0 or not header[0])
    has_header = found[0] < 0 and bool(_named_column(header) or _is_words(header[at + 1 :]))
    if is_made_up or not has_header:
        labels = header if is_made_up else [f"column{k + 1}" for k in range(len(header))]
        values = list(range(at + 1, len(header)))
        found = np.r_[-1, found[1:]] if is_made_up else found
    else:
        labels = header
        values = [k for k in range(len(header)) if k != at and _is_value(columns[k], k < at)]
    cells = np.array([columns[k] for k in values], dtype=object).reshape(len(values), len(found))
    return pd.DataFrame(cells.T, found, [labels[k] for k in values], dtype=object)


def _is_value(column: list[str], is_before_ids: bool) -> bool:
    name, cells = plain(column[0]), column[1:]
    if name in {"", "sid", *_FAMILY_HEADERS, *_PERSON_HEADERS}:
        return False
    if names_rows(name) and are_row_numbers(cells):
        return False
    return not (is_before_ids and counts_up(cells))


def _in_columns(columns: list[list[str]], found: Ints) -> pd.DataFrame:
    first, names = int(np.argmax(found >= 0)), [plain(column[0]) for column in columns[:4]]
    label = int(first > 1 and are_row_numbers(columns[0][1:]) and _is_words(columns[1][1:]))
    if "start" in names and first > names.index("start") + 2:
        label = names.index("start") + 2
    return pd.DataFrame([column[1:] for column in columns], found, columns[label][1:], dtype=object)


def _is_words(cells: list[str]) -> bool:
    values = pd.Series(cells, dtype=object)
    return bool((to_numbers(values).isna() & ~values.isin(text.MISSING)).all())
