"""Figures of a result. They are made without pyplot, so no window opens and nothing lingers."""

import io
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from susiemix_ppl.report import appearance
from susiemix_ppl.report.appearance import GREY, SET_COLOURS
from susiemix_ppl.results.comparison import MATERIAL_PIP_GAP, Comparison
from susiemix_ppl.results.result import Result


class Picture(Figure):
    """A figure that shows in a notebook even if pyplot was never used there."""

    def png(self) -> bytes:
        content = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(content, format="png", dpi=150, metadata={"Software": None})
        return content.getvalue()

    _repr_png_ = png


def plot_locus(result: Result, title: str | None = None) -> Picture:
    """Association and PIP along the locus. Its `savefig` writes SVG, PDF or PNG.

    Above, colour shows each variant's r² with the lead that it is in strongest LD with. Below, it
    shows the members of each set, hollow if the signal is tentative. A diamond marks each lead.

    Parameters
    ----------
    title
        By default it names the variant with the strongest association.
    """
    figure = Picture(figsize=(9, 5.4), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    x, label = appearance.abscissa(result)
    z, pip = result.variants["z"], result.pip.to_numpy()
    height = appearance.association(result.variants)
    is_aside, with_leads = appearance.is_set_aside(result), appearance.r2_with_leads(result)

    r2 = np.nan_to_num([0 * x, *with_leads.values()]).max(axis=0)
    for fifth, (name, colour) in enumerate(appearance.R2_COLOURS.items()):
        own = (np.minimum(5 * r2 // 1, 4) == fifth) & ~is_aside
        above.plot(x[own], height[own], ".", color=colour, label=name if with_leads else None)
    if is_aside.any():
        above.plot(x[is_aside], height[is_aside], "kx", markersize=4, label="left out")
    above.axhline(appearance.GENOME_WIDE, color=GREY, linestyle="--", linewidth=1)
    below.plot(x, pip, ".", color=GREY, markersize=5)

    colours = appearance.signal_colours(result)
    for found in (*result.credible_sets, *result.tentative_sets):
        is_set, members, lead = found in result.credible_sets, found.indices, found.indices[0]
        style = {"color": colours[found.name], "markerfacecolor": None if is_set else "white"}
        name = f"{found.name}{'' if is_set else ' (tentative)'}: {str(found.lead)[:30]}"
        below.plot(x[members], pip[members], "o", ms=4.5, zorder=2 + is_set, label=name, **style)
        for axes, y in ((above, height), (below, pip)):
            axes.plot(x[lead], y[lead], "D", ms=7, markeredgecolor="black", zorder=4, **style)

    _key(above, "r² with lead" if with_leads else "")
    _key(below, "Signal: lead")
    default = f"Fine-mapping around {z.abs().idxmax()}"
    above.set_title(default if title is None else title, parse_math=False)
    above.set(ylabel="−log₁₀ p", ylim=(0, None))
    below.set(ylabel="PIP")
    below.set_xlabel(label, parse_math=False)
    below.ticklabel_format(axis="x", useOffset=False)
    _tidy(above, below)
    return figure


def plot_comparison(comparison: Comparison) -> Picture:
    """The fit's PIPs against the posterior's, with two Monte Carlo errors either side.

    The variants whose PIPs differ are named.
    """
    figure = Picture(figsize=(4.2, 4))
    figure.subplots_adjust(left=0.15, right=0.97, top=0.97, bottom=0.13)
    axes, pips = figure.subplots(), comparison.pips
    line = np.array([-0.1, 1.1])
    axes.fill_between(line, line - MATERIAL_PIP_GAP, line + MATERIAL_PIP_GAP, color="#eef1f4")
    axes.plot(line, line, color=GREY, linewidth=1)
    for differs, rows in pips.groupby("differs"):
        colour = SET_COLOURS[int(differs)]
        axes.errorbar(rows["posterior"], rows["fit"], xerr=2 * rows["mcse"], fmt=".", color=colour)
    level = -1.0
    for variant, row in pips[pips["differs"]].sort_values("fit").iterrows():
        # Each name is lifted until it clears the one below.
        side, level = -1 if row["posterior"] > 0.6 else 1, max(row["fit"], level + 0.04)
        axes.annotate(
            str(variant)[:30],
            (row["posterior"], row["fit"]),
            (row["posterior"] + 0.05 * side, level),
            va="center",
            ha="left" if side > 0 else "right",
            fontsize=7,
            parse_math=False,
        )
    limits = (-0.03, 1.03)
    axes.set(xlabel="PIP in the posterior", ylabel="PIP in the fit", xlim=limits, ylim=limits)
    _tidy(axes)
    return figure


def _key(axes: Axes, title: str) -> None:
    if labels := axes.get_legend_handles_labels()[1]:
        key = axes.legend(
            title=title,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=1 + len(labels) // 12,
            fontsize=8,
            frameon=False,
        )
        for text in key.get_texts():
            text.set_parse_math(False)


def _tidy(*panels: Axes) -> None:
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
