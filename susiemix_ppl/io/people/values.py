"""Phenotypes and covariates, matched to the genotyped people by ID."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.people.sample_ids import by_person
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.numbers import decimal_mark, numbers, to_numbers
from susiemix_ppl.io.table.small import small_table

_PLINK_MISSING = -9

# A list, or one text with commas between the names.
Names = str | Sequence[str] | None


def _read(path: Path, people: pd.DataFrame) -> tuple[pd.DataFrame, bool, str | None]:
    """The cells by person, whether the file has PLINK's layout, and its decimal mark."""
    table, is_plink = by_person(small_table(path), people, path)
    return table, is_plink, decimal_mark(table.iloc[:1000, :100].to_numpy())


def read_phenotype(
    path: Path, people: pd.DataFrame, trait: str | None
) -> tuple[pd.Series, list[str]]:
    """One trait for the people who have it, and notes on how it was read."""
    table, is_plink, mark = _read(path, people)
    if trait is None and table.shape[1] == 1:
        trait = table.columns[0]
    if list(table.columns).count(trait) != 1:
        raise InputError(
            f"Choose one of the {table.shape[1]:,} traits in {path} with --trait NAME. "
            f"They begin: {', '.join(table.columns[:8])}."
        )
    values = numbers(table[trait], f"{trait} in {path}", mark)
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
        values = values - 1
    return values.dropna().rename(trait), notes


def read_covariates(
    path: Path, people: pd.DataFrame, names: Names = None, trait: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Numbers, with indicators for text, for the people who have them all; and notes.

    `names` are the columns to use. By default that is all of them but the `trait`.
    """
    table, is_plink, mark = _read(path, people)
    table, notes = _chosen(table, path, names, trait)
    columns: list[pd.Series | pd.DataFrame] = [table[[]]]
    for name, cells in table.items():
        labels, values = text.as_text(cells), to_numbers(cells)
        if is_plink and values[labels != ""].isna().any():
            labels = labels.mask((values == _PLINK_MISSING) | (labels == "NONE"), "")
            cells, values = cells.mask(labels == ""), values.mask(labels == "")
        if (labels == "").all():
            raise InputError(f"Covariate {name} in {path} has no values. Remove that column.")
        is_number = values[labels != ""].notna()
        if labels.nunique() == 1 and not is_number.any():
            continue
        if is_number.all() or labels[values.notna()].nunique() > labels[values.isna()].nunique():
            values = numbers(cells, f"{name} in {path}", mark)
            columns.append(_without_plink_missing(values, path, notes) if is_plink else values)
            checks.refuse_missing_codes(f"{name} in {path}", columns[-1].dropna(), is_trait=False)
        else:
            checks.refuse_identifiers(f"Covariate {name} in {path}", labels[labels != ""])
            text.refuse_lookalikes(labels, f"Covariate {name} in {path}")
            notes.append(
                f"Covariate {name} was read as {labels[labels != ''].nunique()} categories."
            )
            columns.append(pd.get_dummies(labels, dtype=float).mask(labels == ""))
    numeric = pd.concat(columns, axis=1)
    return numeric.set_axis(range(numeric.shape[1]), axis=1).dropna(), notes


def _chosen(
    table: pd.DataFrame, path: Path, names: Names, trait: str | None
) -> tuple[pd.DataFrame, list[str]]:
    if names is not None:
        wanted = [name.strip() for name in names.split(",")] if isinstance(names, str) else names
        if lacking := [name for name in wanted if name not in table]:
            raise InputError(
                f"{path} has no covariate '{lacking[0]}'. Its own begin: "
                f"{', '.join(table.columns[:8])}."
            )
        return table[list(dict.fromkeys(wanted))], []
    if trait not in table:
        return table, []
    others = table.drop(columns=trait)
    listed = ", ".join(others.columns) or "none"
    return others, [f"The covariates are all but the trait: {listed}. --covariate-names chooses."]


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
