"""Files of summary statistics that hold several genes, phenotypes or populations."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from susiemix_ppl.errors import InputError

_SHOWN = 8


def ask_which(traits: Sequence[str], asked: str | None) -> InputError:
    shown = ", ".join(traits[:_SHOWN]) + (" and others" if traits[_SHOWN:] else "")
    problem = "hold several traits or populations"
    if asked and not any(asked in trait.split(",") for trait in traits):
        problem = f"have nothing for '{asked}'"
    if not traits:
        return InputError(f"The summary statistics {problem}: they name no traits. Omit --trait.")
    return InputError(f"The summary statistics {problem}. Choose one with --trait NAME: {shown}.")


def tags_of(columns: Sequence[str], statistics: Collection[str]) -> list[str]:
    """What is added to the name of a statistic where each trait has columns of its own.

    >>> tags_of(["beta_EUR", "se_EUR", "AFR.BETA"], ["beta"])
    ['EUR', 'AFR']
    """
    statistic = "|".join(statistics)
    pattern = re.compile(rf"(?i)(?:{statistic})[_.](.+)|(.+)[_.](?:{statistic})")
    found = filter(None, map(pattern.fullmatch, columns))
    return list(dict.fromkeys(match[1] or match[2] for match in found))


def without_tag(column: str, tag: str) -> str:
    """The rest of the name of one of this trait's columns, and nothing for another column."""
    found = re.fullmatch(rf"{re.escape(tag)}[_.](.+)|(.+)[_.]{re.escape(tag)}", column)
    return found[1] or found[2] if found else ""


def rows_for(trait: str, labels: pd.DataFrame) -> pd.Series:
    """`trait` is a label in one of the columns, or labels from several with commas between."""
    holds = [labels.eq(label).any(axis=1) for label in trait.split(",")]
    return pd.concat(holds, axis=1).all(axis=1) | labels.eq(trait).any(axis=1)


def names_of(labels: pd.DataFrame) -> list[str]:
    """A name for each trait, from the columns that tell them apart."""
    distinct = labels.drop_duplicates()
    telling = distinct.loc[:, distinct.nunique() > 1] if len(distinct) > 1 else distinct
    # A gene and its one probe need only the one name.
    enough = [name for name in telling if telling[name].is_unique][:1] or list(telling)
    return [",".join(row) for row in telling[enough].to_numpy()] if enough else []


def repeats_variants(columns: pd.DataFrame) -> pd.Series:
    """For a sample of the rows, whether their variant has other statistics in another row."""
    keys = list(columns.filter(regex="^(position|variant|chromosome|alternate)|allele"))
    key = "position" if "position" in keys else "variant"
    if key not in keys:
        return pd.Series(dtype=bool)
    sample = columns[key].iloc[:: max(1, len(columns) // 1000)].dropna()
    rows = columns[columns[key].isin(sample[sample != ""])]
    statistics = [role for role in ("z", "beta", "odds_ratio") if role in rows]
    return rows.drop_duplicates(keys + statistics).duplicated(keys, keep=False)
