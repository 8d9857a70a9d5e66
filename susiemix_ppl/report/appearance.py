"""What the figures of matplotlib and those of the pages have in common."""

import colorsys

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.results.result import Result

# Okabe and Ito's colours, which stay apart for colour-blind readers.
SET_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#b4b9bf"
# For each fifth of r², much as in LocusZoom.
R2_COLOURS = {
    "0–0.2": GREY,
    "0.2–0.4": "#6cc4ee",
    "0.4–0.6": "#58b368",
    "0.6–0.8": "#f5a623",
    "0.8–1": "#c9252b",
}
GENOME_WIDE = -np.log10(5e-8)


def signal_colours(result: Result) -> dict[str, str]:
    """A colour of its own for each credible set and tentative signal, however many there are."""
    signals = (*result.credible_sets, *result.tentative_sets)
    return {found.name: _colour(index) for index, found in enumerate(signals)}


def _colour(index: int) -> str:
    if index < len(SET_COLOURS):
        return SET_COLOURS[index]
    # Turning by the golden angle never comes back to a hue.
    rgb = colorsys.hls_to_rgb((0.1 + 0.381966 * index) % 1, 0.3 + 0.2 * (index % 2), 0.65)
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def r2_with_leads(result: Result) -> dict[str, Floats]:
    """For each credible set and tentative signal. Without LD there are none."""
    names = () if result.diagnostics.ld.status == "no LD" else signal_colours(result)
    return {s.name: s.r_with_lead**2 for s in result.signals if s.name in names}


def minus_log10_p(z: pd.Series, p: pd.Series | None = None) -> Floats:
    """That of the data's own test, or of z where it is missing or too small for a float."""
    logs = log_ndtr(-np.abs(z.to_numpy(float, na_value=np.nan))) + np.log(2)
    if p is not None:
        given = p.to_numpy(float, na_value=np.nan)
        np.log(given, out=logs, where=given > 0)
    return -logs / np.log(10)


def association(variants: pd.DataFrame) -> Floats:
    return minus_log10_p(variants["z"], variants.get("p"))


def is_set_aside(result: Result) -> Bools:
    return result.variants.index.astype(str).isin([n for n, _ in result.diagnostics.set_aside])


def abscissa(result: Result) -> tuple[Floats, str]:
    variants = result.variants
    if "position" not in variants or variants["position"].isna().any():
        return np.arange(len(variants), dtype=float), "Variant number"
    where = f" on chromosome {variants['chromosome'].iloc[0]}" if "chromosome" in variants else ""
    return variants["position"].to_numpy(dtype=float) / 1e6, f"Position{where} (Mb)"
