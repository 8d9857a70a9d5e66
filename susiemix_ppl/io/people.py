"""Phenotypes and covariates, matched to the genotyped people by ID."""

from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io import text
from susiemix_ppl.io.formats import plain

_PERSON_HEADERS = ("iid", "id2", "sampleid", "sample", "eid", "id", "id1")
_NOT_VALUES = {"", "fid", "famid", "family", "familyid", "sid", *_PERSON_HEADERS}
_PLINK_MISSING = -9


def rows_of(people: pd.DataFrame, ids: list[str], families: list[str] | None = None) -> np.ndarray:
    """Each ID's row among the genotyped people, or −1. PLINK names VCF samples FAMILY_PERSON."""
    own, joined = people["person"].tolist(), (people["family"] + "_" + people["person"]).tolist()
    ways = [(own, ids), (joined, ids)]
    if families:
        pairs = [f"{family}_{person}" for family, person in zip(families, ids, strict=True)]
        ways = [(joined, pairs), *ways, (own, pairs)]
    found = [
        pd.Index(known).get_indexer(asked) for known, asked in ways if len(set(known)) == len(known)
    ]
    return max(found, key=lambda rows: (rows >= 0).sum(), default=np.full(len(ids), -1))


def read_by_person(path: Path, people: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Text cells, indexed by row of `people`, and whether the file had people in its rows.

    PLINK's layout has them in rows, with or without a header; tensorQTL's has them in columns.
    """
    rows = text.small_table(path)
    header, names = rows[0], [plain(name) for name in rows[0]]
    columns = [list(column) for column in zip(*rows, strict=True)]
    named = next((names.index(name) for name in _PERSON_HEADERS if name in names), None)
    down = {
        at: rows_of(people, columns[at], columns[0] if at == 1 else None)
        for at in ([1, 0] if len(header) > 2 else [0]) + ([] if named is None else [named])
    }
    at = max(down, key=lambda at: (down[at] >= 0).sum() * (2 if at == named else 1))
    across = rows_of(people, header)
    in_rows = (down[at] >= 0).sum() >= (across >= 0).sum()
    found = down[at] if in_rows else across
    if not (found >= 0).any():
        raise InputError(
            f"No sample ID in {path} is that of a genotyped person, such as "
            f"{', '.join(people['person'][:2])}. It starts '{' '.join(header[:3])}'."
        )

    if in_rows:
        has_header = found[0] < 0 and (named is not None or _is_words(header[at + 1 :]))
        labels = header if has_header else [f"column{k + 1}" for k in range(len(header))]
        is_value = [k > at for k in range(len(header))]
        if has_header:
            is_value = [k != at and name not in _NOT_VALUES for k, name in enumerate(names)]
        table = pd.DataFrame(rows, found, labels, dtype=object).loc[:, is_value]
    else:
        first = int(np.argmax(found >= 0))
        label = 3 if first >= 4 and names[1] == "start" else 0
        table = pd.DataFrame(rows[1:], columns[label][1:], found, dtype=object).T
    table = table[table.index >= 0]
    table = table[~table.reset_index(names="").duplicated().to_numpy()]
    if table.index.has_duplicates:
        person = people["person"][table.index[table.index.duplicated()][0]]
        raise InputError(f"{path} lists {person} more than once, with different values.")
    if not table.shape[1]:
        raise InputError(f"{path} has sample IDs but no values.")
    return table.sort_index(), bool(in_rows)


def _is_words(cells: list[str]) -> bool:
    values = pd.Series(cells, dtype=object)
    return bool((text.to_numbers(values).isna() & ~values.isin(text.MISSING)).all())


def read_phenotype(
    path: Path, people: pd.DataFrame, trait: str | None
) -> tuple[pd.Series, list[str]]:
    """One trait for the people who have it, and notes on how it was read."""
    table, is_plink = read_by_person(path, people)
    if trait is None and table.shape[1] == 1:
        trait = table.columns[0]
    if list(table.columns).count(trait) != 1:
        raise InputError(
            f"Choose one of the {table.shape[1]:,} traits in {path} with --trait NAME. "
            f"They begin: {', '.join(table.columns[:8])}."
        )
    values = text.numbers(table[trait], f"{trait} in {path}")
    notes: list[str] = []
    if is_plink:
        values = _without_plink_missing(values, path, notes)
    levels = set(values.dropna())
    if is_plink and levels == {0, 1, 2}:
        raise InputError(
            f"{trait} in {path} holds 0, 1 and 2. To PLINK that means missing, control and case, "
            "but it could be a count. Write NA for missing, or add 1 to every count."
        )
    if levels == {1, 2}:
        notes.append(f"The trait was read as {(values == 2).sum():,} cases (2) and controls (1).")
        values -= 1
    return values.dropna(), notes


def read_covariates(path: Path, people: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Numbers, with indicators for text, for the people who have them all; and notes."""
    table, is_plink = read_by_person(path, people)
    columns: list[pd.Series | pd.DataFrame] = []
    notes: list[str] = []
    for name, cells in table.items():
        labels, values = text.as_text(cells), text.to_numbers(cells)
        is_number = values[labels != ""].notna()
        if is_number.all() or labels[values.notna()].nunique() > labels[values.isna()].nunique():
            values = text.numbers(cells, f"{name} in {path}")
            columns.append(_without_plink_missing(values, path, notes) if is_plink else values)
        else:
            notes.append(
                f"Covariate {name} was read as {labels[labels != ''].nunique()} categories."
            )
            columns.append(pd.get_dummies(labels, dtype=float).mask(labels == ""))
    numeric = pd.concat(columns, axis=1)
    return numeric.set_axis(range(numeric.shape[1]), axis=1).dropna(), notes


def _without_plink_missing(values: pd.Series, path: Path, notes: list[str]) -> pd.Series:
    is_code = values == _PLINK_MISSING
    if not is_code.any():
        return values
    if values[~is_code].between(_PLINK_MISSING - 1, _PLINK_MISSING + 1).any():
        raise InputError(
            f"{values.name} in {path} holds -9, which PLINK uses for missing, among values like "
            "it. Write NA where a value is missing, and -9.00001 where it is real."
        )
    notes.append(f"{is_code.sum():,} value(s) of -9 in {values.name} were read as missing.")
    return values.mask(is_code)
