"""One cohort's files and options, as a command's flags or a row of a table of cohorts give them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from susiemix_ppl import checks
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.data.statistic import NAMES
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.cohort_table import PATHS
from susiemix_ppl.run.sources.filters import Filters

_ALWAYS = ("trait", "min_maf", "min_info")
_SUMMARY = (*_ALWAYS, "sumstats", "n", "columns", "statistic")
# Each way to give a cohort, by the flag that tells it from the others, and all that it takes.
_KINDS = {
    "genotypes": (
        *_ALWAYS,
        "genotypes",
        "phenotype",
        "covariates",
        "covariate_names",
        "kinship",
        "no_kinship",
        "sample",
        "keep",
    ),
    "ld": (*_SUMMARY, "ld", "ld_variants", "in_sample", "assume_aligned"),
    "panel": (*_SUMMARY, "panel", "keep", "in_sample", "assume_aligned"),
    "no_ld": (*_SUMMARY, "no_ld"),
}
_SIZES = ("n", "cases", "controls")


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The keywords of `read_summary_stats` or of `read_individual_data`. None may be idle."""

    sumstats: Any = None
    ld: Any = None
    ld_variants: Any = None
    panel: Any = None
    no_ld: bool = False
    n: float | CaseControl | None = None
    columns: Mapping[str, str] | None = None
    in_sample: bool | None = None
    statistic: Any = None
    assume_aligned: bool = False
    genotypes: Any = None
    phenotype: Any = None
    covariates: Any = None
    covariate_names: Any = None
    kinship: Any = None
    no_kinship: bool = False
    sample: Any = None
    trait: str | None = None
    min_maf: float = 0.0
    min_info: float = 0.0
    keep: Any = None

    def __post_init__(self) -> None:
        given = self.given()
        kind = _kind_of(given)
        if self.statistic is not None and self.statistic not in list(NAMES):
            raise InputError(f"statistic must be {' or '.join(NAMES)}, not {self.statistic!r}.")
        context = "--genotypes" if kind == "genotypes" else f"--sumstats and {_flag(kind)}"
        refuse({k: v for k, v in given.items() if k not in _KINDS[kind]}, f"with {context}")
        if self.kinship is not None and not isinstance(self.kinship, str | Path):
            raise InputError("kinship must be a file here. For none, give no_kinship=True.")
        if self.kinship and self.no_kinship:
            raise InputError("Give either --kinship or --no-kinship.")
        if self.n is not None:
            checks.sample_size(
                self.n.sizes(None, 1)[0] if isinstance(self.n, CaseControl) else self.n
            )

    @cached_property
    def filters(self) -> Filters:
        return Filters(self.min_maf, self.min_info, self.keep)

    def given(self) -> dict[str, Any]:
        values = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        return {
            name: value
            for name, value, default in values
            if np.ndim(value) or value not in (default, {})
        }

    def options(self) -> dict[str, Any]:
        """What a study records. It knows files by their content, so they may move."""
        return {name: name in PATHS or value for name, value in self.given().items()}

    def paths(self, *names: str) -> list[Path]:
        return [Path(path) for name, path in self.given().items() if name in names]


def _kind_of(given: Mapping[str, Any]) -> str:
    if "genotypes" in given and "phenotype" in given:
        return "genotypes"
    sources = [name for name in ("ld", "panel", "no_ld") if name in given]
    if "sumstats" not in given or len(sources) != 1:
        raise InputError(
            "Give --sumstats with one of --ld, --panel and --no-ld, or else --genotypes with "
            "--phenotype."
        )
    return sources[0]


def with_shared(own: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `shared` keywords that a cohort can use, where it has none of its `own`."""
    has_kind = own.keys() & _KINDS.keys()
    kind = _kind_of({k: v for k, v in shared.items() if not (has_kind and k in _KINDS)} | {**own})
    merged = {name: value for name, value in shared.items() if name in _KINDS[kind]} | {**own}
    if own.keys() & (either := {"kinship", "no_kinship"}):
        merged = {
            name: value for name, value in merged.items() if name in own or name not in either
        }
    if "columns" in merged:
        merged["columns"] = {**shared.get("columns", {}), **own.get("columns", {})}
    return merged


def keywords(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags as keywords: `cases` and `controls` become `n`, and each `ROLE_column` `columns`."""
    size = {name: flags[name] for name in _SIZES if name in flags}
    if set(size) not in (set(), {"n"}, {"cases", "controls"}):
        raise InputError("Give either --n, or both --cases and --controls.")
    named = {name: value for name, value in flags.items() if name.endswith("_column")}
    options = {name: value for name, value in flags.items() if name not in size | named}
    if size:
        replaced = {k: v for k, v in named.items() if k.removesuffix("_column") in _SIZES}
        refuse(replaced, f"with --{next(iter(size))}, which replaces it")
        options["n"] = CaseControl(**size) if "cases" in size else size["n"]
    if named:
        options["columns"] = {flag.removesuffix("_column"): name for flag, name in named.items()}
    return options


def refuse(options: Mapping[str, Any], when: str) -> None:
    """Refuse any options, under the names of their flags."""
    names = []
    for name, value in options.items():
        if name == "columns":
            names += [f"{role}_column" for role in value]
        else:
            names += ["cases", "controls"] if isinstance(value, CaseControl) else [name]
    if names:
        verb, pronoun = ("has", "it") if len(names) == 1 else ("have", "them")
        flags = ", ".join(map(_flag, names))
        raise InputError(f"{flags} {verb} no effect {when}. Leave {pronoun} out.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
