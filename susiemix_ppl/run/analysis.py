"""One locus from data to an output folder: what each command for one locus does."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from susiemix_ppl import api
from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import FitWarning, InputError
from susiemix_ppl.files import locked
from susiemix_ppl.learning.weights import EnrichedWeights
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.options import FitOptions, SampleOptions
from susiemix_ppl.report import tsv
from susiemix_ppl.report.tables import locus_tables
from susiemix_ppl.results.comparison import Comparison
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.sets import SetRules
from susiemix_ppl.run.folder import locus_files, publishing, require_free
from susiemix_ppl.variants.region import Region


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to analyse a locus.

    Parameters
    ----------
    method
        "auto" is `finemap`, "fit" is variational, "sample" is MCMC, and "check" is both, compared.
    prior
        What is assumed before seeing the data.
    fit_options, sample_options
        The keywords of `fit` and of `sample`. `finemap` takes both. With `refine=False`, which asks
        for SuSiE-mixture as published, "auto" is "fit".
    variances
        Which comparison "check" makes; see `check`.
    """

    method: Literal["auto", "fit", "sample", "check"] = "auto"
    prior: Prior = field(default_factory=Prior)
    fit_options: Mapping[str, Any] = field(default_factory=dict)
    sample_options: Mapping[str, Any] = field(default_factory=dict)
    variances: Literal["free", "fixed"] = "free"

    def __post_init__(self) -> None:
        if self.method not in {"auto", "fit", "sample", "check"}:
            raise InputError(
                f"method must be 'auto', 'fit', 'sample' or 'check', not {self.method!r}."
            )
        _check_keywords("fit_options", self.fit_options, FitOptions)
        _check_keywords("sample_options", self.sample_options, SampleOptions)
        if self.method == "auto" and not self.refines:
            object.__setattr__(self, "method", "fit")

    @property
    def refines(self) -> bool:
        return self.fit_options.get("refine", FitOptions.refine)


def _check_keywords(name: str, keywords: Mapping[str, Any], kind: Any) -> None:
    """So that a bad value is refused once, and not at every locus of a study."""
    rules, own = _keywords_of(SetRules, keywords), _keywords_of(kind, keywords)
    if unknown := sorted(keywords.keys() - rules.keys() - own.keys()):
        raise InputError(f"{name} has no option '{unknown[0]}'.")
    SetRules(**rules)
    kind(**own)


def _keywords_of(kind: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: keywords[each.name] for each in fields(kind) if each.name in keywords}


class Analysis(NamedTuple):
    """For the method "check", `result` is the fit."""

    result: Result
    comparison: Comparison | None = None


def analysed(data: Data, settings: Settings, check_only_signals: bool = False) -> Analysis:
    """Warnings are left to the result's diagnostics, where the tables and the page find them."""
    prior, fit_options = settings.prior, dict(settings.fit_options)
    if isinstance(prior.weights, EnrichedWeights):
        data = data.with_history(notes=prior.weights.notes(data.locus.variants))
    options = {**_keywords_of(SetRules, fit_options), **settings.sample_options}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        if settings.method == "auto":
            fit_options.pop("refine", None)
            return Analysis(api.finemap(data, prior, **(fit_options | options)))
        if settings.method == "sample":
            return Analysis(api.sample(data, prior, **options))
        fit = api.fit(data, prior, **fit_options)
        is_empty = not (fit.signals or data.locus.is_significant)
        if settings.method == "fit" or (check_only_signals and is_empty):
            return Analysis(fit)
        return Analysis(
            fit, api.check(data, prior, result=fit, variances=settings.variances, **options)
        )


def analyse(
    data: Data,
    out: str | Path,
    settings: Settings | None = None,
    *,
    name: str | None = None,
    overwrite: bool = False,
    inputs: Sequence[str | Path] = (),
) -> Analysis:
    """Fine-map one locus, and write its tables, saved result and report to the folder `out`.

    `settings` choose the method and the prior.
    `name` fills the tables' locus column. By default it is the region that the variants span.
    `inputs` are the files that the report names, without their folders.
    `overwrite` replaces an earlier result in `out`.
    """
    out, settings = Path(out), settings or Settings()
    require_free(out, locus_files(settings.method), overwrite)
    with locked(out):
        return publish(analysed(data, settings), data, out, settings, name, overwrite, inputs)


def publish(
    analysis: Analysis,
    data: Data,
    out: Path,
    settings: Settings,
    name: str | None,
    overwrite: bool,
    inputs: Sequence[str | Path],
) -> Analysis:
    """Write what was found in the data to the folder `out`, which the caller has locked."""
    from susiemix_ppl.report.locus import report_html
    from susiemix_ppl.results.storage.netcdf import save

    result, comparison = analysis
    name = name or _region_of(result.variants) or "locus"
    plain = None
    if result.background_ratio:
        # For one cohort, one run from zero, as in susieR.
        without = replace(settings.prior, background_ratio=0)
        options = {**settings.fit_options, "refine": len(data.locus.cohorts) > 1, "tol": 1e-3}
        plain = analysed(data, Settings(prior=without, fit_options=options)).result

    with publishing(out, overwrite) as draft:
        tables = locus_tables(name, result, comparison)
        tables["loci"]["region"] = _region_of(result.variants)
        for key, table in tables.items():
            tsv.write(draft / f"{key}.tsv", table)
        save(result, draft / "result.nc")
        if comparison:
            pips = comparison.pips.reset_index().assign(locus=name)
            tsv.write(draft / "comparison.tsv", pips[["locus", "variant", *comparison.pips]])
            save(comparison.posterior, draft / "posterior.nc")
        page = report_html(
            result, name, without_background=plain, comparison=comparison, inputs=inputs
        )
        (draft / "report.html").write_text(page, encoding="utf-8")
    return analysis


def _region_of(variants: pd.DataFrame) -> str:
    located = variants.filter(["chromosome", "position"]).dropna()
    return str(Region.spanning(located)) if located.shape[1] == 2 and len(located) else ""
