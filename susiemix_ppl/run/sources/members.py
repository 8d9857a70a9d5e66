"""The inputs of each of several cohorts or traits, from a table or from a list."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from susiemix_ppl.data.traits import require_few_traits
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.cohort_table import read_cohort_table
from susiemix_ppl.run.sources.inputs import Inputs, keywords, refuse, with_shared

# A table, or names or files: in a list, or in one string with commas.
TraitList = str | PathLike[str] | Sequence[str | PathLike[str]]

_FLAGS = [
    *(f.name for f in fields(Inputs) if f.name not in {"columns", "no_ld"}),
    *("cases", "controls", "phenotypes"),
]


class Members(NamedTuple):
    """`kind` is "Cohort" or "Trait". `files` has the table, if there is one."""

    kind: str
    inputs: dict[str, Inputs]
    files: Sequence[Path] = ()


@contextmanager
def blaming(kind: str, name: str) -> Iterator[None]:
    """Say which cohort or trait bad input is of."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{kind} {name}: {error}") from None


def members_of(
    cohorts: str | Path | None, traits: TraitList | None, shared: Mapping[str, Any]
) -> Members | None:
    """`shared` are keywords of `Inputs`, for all that have no value of their own."""
    if cohorts and traits:
        raise InputError("Give either --cohorts or --traits. Traits must be in the same people.")
    if cohorts:
        return _from_table("Cohort", Path(cohorts), shared)
    if not traits:
        return None
    given = map(str, [traits] if isinstance(traits, str | PathLike) else traits)
    items = [
        p.strip() for each in given for p in ([each] if Path(each).is_file() else each.split(","))
    ]
    if len(items) == 1 and Path(items[0]).is_file():
        members = _from_table("Trait", Path(items[0]), shared)
    else:
        members = _from_rows(
            "Trait", _listed(list(filter(None, items)), shared), shared, "--traits"
        )
    require_few_traits(len(members.inputs))
    return members


def _from_table(kind: str, path: Path, shared: Mapping[str, Any]) -> Members:
    rows = {
        name: {"phenotype" if flag == "phenotypes" else flag: value for flag, value in row.items()}
        for name, row in read_cohort_table(path, _FLAGS).items()
    }
    return _from_rows(kind, rows, shared, path)._replace(files=[path])


def _from_rows(
    kind: str, rows: Mapping[str, Mapping[str, Any]], shared: Mapping[str, Any], where: object
) -> Members:
    members, used = {}, set()
    for name, flags in rows.items():
        with blaming(kind, name):
            own = keywords(flags)
            merged = with_shared(own, shared)
            members[name] = Inputs(**merged)
        used |= {key for key, value in merged.items() if key not in own or value != own[key]}
    idle = {name: value for name, value in shared.items() if name not in used}
    refuse(idle, f"for any {kind.lower()} in {where}")
    return Members(kind, members)


def _listed(items: list[str], shared: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Columns of the one file of traits, if that is given. Otherwise a file for each."""
    if len(set(items)) < len(items):
        repeated = next(item for item in items if items.count(item) > 1)
        raise InputError(f"Trait {repeated} is in --traits twice. Leave one out.")
    if shared.get("phenotype") or shared.get("sumstats"):
        tables = [
            Path(shared[flag]).resolve() for flag in ("phenotype", "covariates") if shared.get(flag)
        ]
        if len(set(tables)) < len(tables) and not shared.get("covariate_names"):
            raise InputError(
                "The traits and covariates are in one table, so each trait would be a covariate of "
                "the others. Give --covariate-names."
            )
        return {item: {"trait": item} for item in items}
    flag = "phenotype" if shared.get("genotypes") else "sumstats"
    return {name: {flag: Path(path)} for name, path in zip(_names_of(items), items, strict=True)}


def _names_of(paths: list[str]) -> list[str]:
    """The part of each path that tells it from the others.

    >>> _names_of(["a/liver.v8.bed", "a/skin.v8.bed.gz"]), _names_of(["ldl/x.tsv", "hdl/x.tsv"])
    (['liver', 'skin'], ['ldl', 'hdl'])
    """
    pieces = [[*Path(path).name.split("."), *Path(path).parent.parts[::-1]] for path in paths]
    distinct = (names for names in zip(*pieces, strict=False) if len(set(names)) == len(paths))
    return list(next(distinct, paths))
