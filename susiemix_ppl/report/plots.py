"""Figures of a result. They are made without pyplot, so no window opens and nothing lingers."""

import io
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from susiemix_ppl.arrays import Floats
from susiemix_ppl.results.comparison import MATERIAL_PIP_GAP, Comparison
from susiemix_ppl.results.result import Result

# Okabe and Ito's colours, which stay apart for colour-blind readers.
SET_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#b4b9bf"


class Picture(Figure):
    """A figure that shows in a notebook even if pyplot was never used there."""

    def png(self) -> bytes:
        content = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(content, format="png", dpi=150, metadata={"Software": None})
        return content.getvalue()

    _repr_png_ = png


def set_colours(result: Result) -> dict[str, str]:
    names = (found.name for found in result.credible_sets)
    return {name: SET_COLOURS[index % len(SET_COLOURS)] for index, name in enumerate(names)}


def plot_locus(result: Result) -> Picture:
    """Association and PIP along the locus.

    Above, each variant has the colour of the set whose lead it is most correlated with, deeper
    for a higher r². Below, the members of each set are coloured.
    """
    figure = Picture(figsize=(9, 5))
    figure.subplots_adjust(left=0.075, right=0.985, top=0.97, bottom=0.1, hspace=0.1)
    above, below = figure.subplots(2, sharex=True)
    x, label = _abscissa(result)
    size, pip = result.variants["z"].abs().to_numpy(), result.pip.to_numpy()
    is_aside = result.variants.index.astype(str).isin([n for n, _ in result.diagnostics.set_aside])
    above.plot(x[~is_aside], size[~is_aside], ".", color=_GREY, markersize=5)
    above.plot(x[is_aside], size[is_aside], "x", color="black", markersize=5)
    below.plot(x, pip, ".", color=_GREY, markersize=5)

    colours = set_colours(result)
    r2 = {s.name: np.nan_to_num(s.r_with_lead**2) for s in result.signals if s.name in colours}
    for found in result.credible_sets:
        colour, members, own = colours[found.name], found.indices, r2[found.name]
        near = (own >= 0.2) & (own >= np.max(list(r2.values()), axis=0))
        if near.any():
            above.scatter(x[near], size[near], 22, colour, alpha=own[near], linewidths=0, zorder=3)
        name = f"{found.name}: {str(found.lead)[:30]}"
        below.plot(x[members], pip[members], "o", color=colour, markersize=5.5, label=name)
    if colours:
        for text in below.legend(fontsize=8, loc="best", framealpha=0.7).get_texts():
            text.set_parse_math(False)
    above.set(ylabel="|z|", ylim=(0, None))
    below.set(ylabel="PIP", ylim=(-0.04, 1.05))
    below.set_xlabel(label, parse_math=False)
    below.ticklabel_format(axis="x", useOffset=False)
    _tidy(above, below)
    return figure


def plot_comparison(comparison: Comparison) -> Picture:
    """The fit's PIPs against the posterior's, with two Monte Carlo errors either side."""
    figure = Picture(figsize=(4.2, 4))
    figure.subplots_adjust(left=0.15, right=0.97, top=0.97, bottom=0.13)
    axes, pips = figure.subplots(), comparison.pips
    line = np.array([-0.1, 1.1])
    axes.fill_between(line, line - MATERIAL_PIP_GAP, line + MATERIAL_PIP_GAP, color="#eef1f4")
    axes.plot(line, line, color=_GREY, linewidth=1)
    for differs, rows in pips.groupby("differs"):
        colour = SET_COLOURS[int(differs)]
        axes.errorbar(rows["posterior"], rows["fit"], xerr=2 * rows["mcse"], fmt=".", color=colour)
    limits = (-0.03, 1.03)
    axes.set(xlabel="PIP in the posterior", ylabel="PIP in the fit", xlim=limits, ylim=limits)
    _tidy(axes)
    return figure


def _abscissa(result: Result) -> tuple[Floats, str]:
    variants = result.variants
    if "position" not in variants or variants["position"].isna().any():
        return np.arange(len(variants), dtype=float), "Variant number"
    where = f" on chromosome {variants['chromosome'].iloc[0]}" if "chromosome" in variants else ""
    return variants["position"].to_numpy(dtype=float) / 1e6, f"Position{where} (Mb)"


def _tidy(*panels: Axes) -> None:
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
