"""One locus from data to an output folder: what `susiemix fit`, `sample` and `check` do."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from susiemix_ppl import api
from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import FitWarning, InputError
from susiemix_ppl.files import locked
from susiemix_ppl.io import tables
from susiemix_ppl.io.folder import locus_files, publishing, require_free
from susiemix_ppl.io.region import Region
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.results.comparison import Comparison
from susiemix_ppl.results.result import Fit, Result


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to analyse a locus.

    Parameters
    ----------
    method
        "fit" is variational, "sample" is MCMC, and "check" is both, compared.
    fit_options, sample_options
        The keywords of `fit` and of `sample`.
    variances
        Which comparison "check" makes; see `check`.
    """

    method: Literal["fit", "sample", "check"] = "fit"
    prior: Prior = field(default_factory=Prior)
    fit_options: Mapping[str, Any] = field(default_factory=dict)
    sample_options: Mapping[str, Any] = field(default_factory=dict)
    variances: Literal["free", "fixed"] = "free"

    def __post_init__(self) -> None:
        if self.method not in {"fit", "sample", "check"}:
            raise InputError(f"method must be 'fit', 'sample' or 'check', not {self.method!r}.")


class Analysis(NamedTuple):
    """`result` is the posterior for the method "sample", and otherwise the fit."""

    result: Result
    fit: Fit
    comparison: Comparison | None

    def tables(self, name: str) -> dict[str, pd.DataFrame]:
        rows = tables.locus_tables(name, *self)
        rows["loci"]["region"] = _region_of(self.fit.variants)
        return rows


def run(data: Data, settings: Settings, check_only_sets: bool = False) -> Analysis:
    """Warnings are left to the result's diagnostics, where the tables and the page find them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        fit = api.fit(data, settings.prior, **settings.fit_options)
        sets = {name: fit.provenance[name] for name in ("coverage", "min_purity")}
        options = {**sets, **settings.sample_options}
        if settings.method == "sample":
            return Analysis(api.sample(data, settings.prior, **options), fit, None)
        if settings.method == "fit" or (check_only_sets and not fit.credible_sets):
            return Analysis(fit, fit, None)
        comparison = api.check(
            data, settings.prior, result=fit, variances=settings.variances, **options
        )
        return Analysis(fit, fit, comparison)


def analyse(
    data: Data,
    out: str | Path,
    settings: Settings | None = None,
    *,
    name: str | None = None,
    overwrite: bool = False,
) -> Analysis:
    """Fine-map one locus, and write its tables, saved result and report to the folder `out`.

    `name` fills the tables' locus column. By default it is the region that the variants span.
    """
    out, settings = Path(out), settings or Settings()
    require_free(out, locus_files(settings.method), overwrite)
    with locked(out):
        return _analyse(data, out, settings, name, overwrite)


def _analyse(
    data: Data, out: Path, settings: Settings, name: str | None, overwrite: bool
) -> Analysis:
    from susiemix_ppl.report.page import report_html
    from susiemix_ppl.results.storage import save

    analysis = run(data, settings)
    result, fit, comparison = analysis
    name = name or _region_of(fit.variants) or "locus"
    plain = fit
    if fit.background_ratio:
        # One run from zero, which is what susieR would report.
        without = replace(settings.prior, background_ratio=0)
        options = {**settings.fit_options, "refine": False, "tol": 1e-3}
        plain = run(data, Settings(prior=without, fit_options=options)).fit

    with publishing(out, overwrite) as draft:
        for key, table in analysis.tables(name).items():
            tables.write(draft / f"{key}.tsv", table, tables.columns_of(key, len(fit.lbf)))
        save(result, draft / "result.nc")
        if comparison:
            pips = comparison.pips.reset_index().assign(locus=name)
            tables.write(draft / "comparison.tsv", pips, ["locus", "variant", *comparison.pips])
            save(comparison.posterior, draft / "posterior.nc")
        page = report_html(result, name, without_background=plain, comparison=comparison)
        (draft / "report.html").write_text(page, encoding="utf-8")
    return analysis


def _region_of(variants: pd.DataFrame) -> str:
    located = variants.filter(["chromosome", "position"]).dropna()
    return str(Region.spanning(located)) if located.shape[1] == 2 and len(located) else ""
