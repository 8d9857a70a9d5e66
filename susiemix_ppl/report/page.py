"""Self-contained HTML pages: one for a locus, one for a whole study."""

import base64
from functools import cache
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from susiemix_ppl.results.comparison import Comparison
from susiemix_ppl.results.result import Result
from susiemix_ppl.version import __version__

if TYPE_CHECKING:
    from susiemix_ppl.report.plots import Picture


def report_html(
    result: Result,
    name: str = "locus",
    *,
    without_background: Result | None = None,
    comparison: Comparison | None = None,
) -> str:
    """The report of one locus. `without_background` is a fit with `background_ratio=0`."""
    from susiemix_ppl.report import plots

    plain_sets = [
        (found, min(result.pip.iloc[found.indices].sum(), 1))
        for found in (without_background.credible_sets if without_background else [])
    ]
    return (
        _templates()
        .get_template("locus.html")
        .render(
            name=name,
            result=result,
            summary=result.summary(),
            colours=plots.set_colours(result),
            locus_plot=_embedded(plots.plot_locus(result)),
            plain=without_background,
            plain_sets=plain_sets,
            comparison=comparison,
            comparison_plot=comparison and _embedded(plots.plot_comparison(comparison)),
        )
    )


def overview_html(loci: pd.DataFrame, members: pd.DataFrame) -> str:
    """The page of a study, from its loci.tsv and credible_sets.tsv."""
    sets: dict[str, list] = {}
    for row in members.drop_duplicates(["locus", "set"]).itertuples():
        sets.setdefault(row.locus, []).append(row)
    return _templates().get_template("overview.html").render(loci=loci, sets=sets)


def _embedded(picture: "Picture") -> str:
    return "data:image/png;base64," + base64.b64encode(picture.png()).decode()


def _number(value: float, spec: str = ".3g") -> str:
    return "–" if pd.isna(value) else format(value, spec)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("susiemix_ppl.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["number"] = _number
    environment.globals["version"] = __version__
    return environment
