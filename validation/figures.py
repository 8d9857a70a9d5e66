"""The figures that several checks share."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from susiemix_ppl.report.appearance import SET_COLOURS
from validation.scoring import Outcome, pooled

_TITLES = {
    "false_sets": "False 95% sets",
    "power": "Effects found",
    "average_precision": "Average precision",
}


def rates(summary: pd.DataFrame) -> Figure:
    """A `scoring.summarise` table, with bars of one standard error."""
    scenarios, methods = (summary.index.unique(level) for level in (0, 1))
    figure = Figure(figsize=(10, 1.4 + 0.11 * len(summary)), layout="constrained")
    panels = figure.subplots(1, len(_TITLES), sharey=True)
    for axes, (column, title) in zip(panels, _TITLES.items(), strict=True):
        for index, method in enumerate(methods):
            rows = summary.xs(method, level=1).reindex(scenarios)
            y = np.arange(len(scenarios)) + 0.7 * (index + 0.5) / len(methods) - 0.35
            style = {"fmt": "o", "markersize": 4, "color": SET_COLOURS[index], "label": method}
            axes.errorbar(rows[column], y, xerr=rows[f"{column}_se"], **style)
        for boundary in np.arange(len(scenarios) - 1) + 0.5:
            axes.axhline(boundary, color="0.9")
        axes.set(title=title, xlim=(-0.02, 1))
    panels[0].axvline(0.05, color="0.5", linestyle=":")
    panels[0].set_yticks(range(len(scenarios)), scenarios)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def calibration(groups: dict[str, list[Outcome]]) -> Figure:
    """The share of variants that are causal, against their PIP, for each group of loci."""
    figure = Figure(figsize=(3.4 * len(groups), 3.8), layout="constrained")
    panels = figure.subplots(1, len(groups), sharey=True)
    for axes, (title, outcomes) in zip(panels, groups.items(), strict=True):
        axes.plot([0, 1], [0, 1], color="0.8")
        for method, colour in zip(outcomes[0].answers, SET_COLOURS, strict=False):
            pips, causal = pooled(outcomes, method)
            table = pd.DataFrame({"pip": pips, "causal": causal.astype(float)})
            bins = table.groupby(np.digitize(pips, [0.1, 0.3, 0.5, 0.7, 0.9]))
            means, errors = bins.mean(), bins["causal"].sem()
            axes.errorbar(means["pip"], means["causal"], errors, color=colour, label=method)
        axes.set(title=title, xlabel="PIP")
    panels[0].set_ylabel("Share that are causal")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure
