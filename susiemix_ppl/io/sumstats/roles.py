"""Giving each column of a header its role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats import traits
from susiemix_ppl.io.sumstats.formats import (
    EXTRA_ROLES,
    FORMATS,
    LABELS,
    LOG_P,
    ORDINARY,
    OUTPUTS,
    TRAITS,
    Format,
    gives_z,
)
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_row_numbers, plain
from susiemix_ppl.io.table.layout import Layout
from susiemix_ppl.io.table.numbers import to_numbers

# What some programs write for the p of a test that failed.
MISSING_P = (-1, -9)
# The role of the column of traits that the user names.
NAMED_TRAIT = "trait named"
_BUILD_POSITION = r"(pos|position|bp)(hg|b|grch)?(18|19|36|37|38)"
_PARTNERS = {"alt": "ref", "ref": "alt", "a2": "a1", "allele1": "allele2", "allele2": "allele1"}
_SIGNED = " ".join(ORDINARY[role] for role in ("z", "beta", "odds_ratio")).split()
_STATISTICS = {"z", "beta", "odds_ratio", "se", "variance", "p", *LOG_P, "lower", "upper", "limits"}


@dataclass(frozen=True)
class Reading:
    """How a table is read: its format, and the position of the column in each role.

    If only the build in their names tells position columns apart, each has the role
    "position NAME", and the reference later decides between them. `tag` marks the columns of
    the chosen trait, where each has its own.
    """

    layout: Layout
    format: Format
    roles: Mapping[str, int]
    tag: str | None = None

    @property
    def names(self) -> dict[str, str]:
        return {role: self.layout.columns[at] for role, at in self.roles.items()}


def reading_of(layout: Layout, named: Mapping[str, str]) -> Reading:
    """`named` is the user's own choice of columns."""
    return _recognised(layout, list(map(plain, layout.columns)), named, None)


def reading_for(trait: str | None, layout: Layout, named: Mapping[str, str]) -> Reading:
    """The same, where each trait may have columns of its own, such as beta_EUR and se_EUR."""
    untagged = reading_of(layout, named)
    tags = traits.tags_of(layout.columns, _SIGNED)
    if gives_z(untagged.roles) and trait not in tags:
        return untagged
    shared = {at for role, at in untagged.roles.items() if role in _STATISTICS}
    readings = {}
    for tag in tags:
        own = [plain(traits.without_tag(column, tag)) for column in layout.columns]
        rest = ["" if at in shared else plain(name) for at, name in enumerate(layout.columns)]
        names = [
            mine or ("" if name in own else name) for mine, name in zip(own, rest, strict=True)
        ]
        if gives_z((reading := _recognised(layout, names, named, tag)).roles):
            readings[tag] = reading
    if trait in readings or (trait is None and len(readings) == 1):
        return readings[trait or next(iter(readings))]
    if readings:
        raise traits.ask_which(list(readings), trait)
    return untagged


def _recognised(
    layout: Layout, names: list[str], named: Mapping[str, str], tag: str | None
) -> Reading:
    columns = layout.columns
    for marker, content in OUTPUTS.items():
        if marker in names:
            raise InputError(
                f"This is a table of fine-mapping output ({content}), not summary statistics. "
                "Give the association results for every variant in the region."
            )
    # PLINK's NMISS counts the people who are present, and everyone else's n_miss the absent.
    names = ["" if c.lower() == "n_miss" else name for name, c in zip(names, columns, strict=True)]
    chosen = next(f for f in FORMATS if set(f.signature.split()) <= set(names))
    roles = {}
    for role, candidates in {**ORDINARY, **EXTRA_ROLES, **chosen.roles}.items():
        name = next((name for name in candidates.split() if name in names), None)
        if name and role not in named and columns.count(columns[names.index(name)]) > 1:
            raise InputError(f"Several columns are named {columns[names.index(name)]}.")
        if name:
            roles[role] = names.index(name)
    for kind, candidates in (("trait", TRAITS), ("label", LABELS)):
        roles |= {f"{kind} {n}": names.index(n) for n in candidates.split() if n in names}
    _find_other_allele(roles, names)

    roles = _with_named(roles, named, columns)
    if "effect_allele" in named and "other_allele" not in named:
        _find_other_allele(roles, names)
    if "position" not in roles:
        builds = [i for i, name in enumerate(names) if re.fullmatch(_BUILD_POSITION, name)]
        roles |= {f"position {columns[i]}" if builds[1:] else "position": i for i in builds}
    if "effect_allele" in roles:
        roles.pop("allele1", None)
        roles.pop("allele2", None)
    if "p" in roles and _holds_logarithms(layout.cells(roles["p"])):
        logarithm = roles.pop("p")
        roles |= {} if roles.keys() & set(LOG_P) else {"log_p": logarithm}
    _use_row_names(roles, layout)
    return Reading(layout, chosen, roles, tag)


def _with_named(
    roles: dict[str, int], named: Mapping[str, str], columns: list[str]
) -> dict[str, int]:
    names, chosen = list(map(plain, columns)), set()
    for role, column in named.items():
        if role not in ORDINARY:
            raise InputError(f"'{role}' is not a kind of column. They are: {', '.join(ORDINARY)}.")
        if plain(column) not in names:
            raise InputError(f"There is no column '{column}' among {', '.join(columns)}.")
        index = columns.index(column) if column in columns else names.index(plain(column))
        chosen.add(index)
        roles = {other: at for other, at in roles.items() if at != index or other in EXTRA_ROLES}
        is_variance = role == "se" and names[index] in ORDINARY["variance"].split()
        roles["variance" if is_variance else {"trait": NAMED_TRAIT}.get(role, role)] = index
    # A column that the user names displaces its rivals.
    rivals = [{"p", *LOG_P}, {"beta", "odds_ratio"}, {"se", "variance"}]
    displaced = {role for group in rivals if group & named.keys() for role in group}
    displaced |= {"z"} if {"beta", "se"} <= named.keys() else set()
    return {role: at for role, at in roles.items() if at in chosen or role not in displaced}


def _holds_logarithms(cells: list[str]) -> bool:
    """Whether a column named p has too many values outside 0 to 1 for them to be mistakes."""
    values = to_numbers(pd.Series(cells, dtype=object)).dropna()
    values = values[~values.isin(MISSING_P)]
    return len(values) >= 5 and (~values.between(0, 1)).mean() > 0.05


def _find_other_allele(roles: dict[str, int], names: list[str]) -> None:
    """Beside REF and ALT, an effect allele can be either, row by row."""
    if "effect_allele" not in roles:
        return
    partner = _PARTNERS.get(names[roles["effect_allele"]])
    if partner in names:
        roles["other_allele"] = names.index(partner)
    elif "alternate" in roles and roles.get("other_allele") == roles.get("reference_allele"):
        roles.pop("other_allele", None)


def _use_row_names(roles: dict[str, int], layout: Layout) -> None:
    """Row names that are not mere numbers are the IDs, if no column is."""
    at = layout.columns.index("") if "" in layout.columns else None
    if at is None or not any(layout.cells(at)) or are_row_numbers(layout.cells(at)):
        return
    ids = layout.cells(roles.setdefault("variant", at))
    if all(text.is_number(name) and not name.isdecimal() for name in ids):
        raise InputError(
            f"The rows of {layout.path} have one more field than its header. Is a name missing?"
        )
