"""The default fit against the peers that fit the same model."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import susiemix_ppl as smx
from validation.genotypes import DATA
from validation.peers import susie_inf, susier
from validation.speed import problems
from validation.speed.timing import fit_seconds, peer_seconds

SIZES = (1000, 2000, 5000, 10_000)
# susieR's `inf` mode is the slower peer by far, and takes many minutes beyond this size.
_LARGEST_FOR_SUSIER = 2000


def run(seed: int, out: Path) -> pd.DataFrame:
    rows = []
    for p in SIZES:
        for background in (0.01, 0, 0.3) if p < 10_000 else (0.01,):
            locus = problems.locus(p, seed, background)
            row = {
                "p": p,
                "background": background,
                "sufficient statistics": fit_seconds(smx.SufficientStats, locus.sufficient),
                "z and LD": fit_seconds(smx.SummaryStats, locus.summary),
                "SuSiE-inf": peer_seconds(susie_inf, locus.summary, repeats=3 if p < 5000 else 1),
            }
            if p <= _LARGEST_FOR_SUSIER and background == 0.01:
                row["susieR inf"] = peer_seconds(susier, locus.sufficient, "inf")
            rows.append(row)
    table = pd.DataFrame(rows)
    _figure(table[table["background"] == 0.01]).savefig(out / "fit.png", dpi=110)
    if DATA.exists():
        arrays = dict(np.load(DATA / "regression" / "polygenic.npz"))
        arrays = {"X": arrays["X"].astype(float), "y": arrays["y"]}
        ours, theirs = fit_seconds(smx.IndividualData, arrays), peer_seconds(susier, arrays, "inf")
        table = pd.DataFrame([*rows, {"p": 5000, "genotypes": ours, "susieR inf": theirs}])
    return table


def _figure(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    table.drop(columns="background").plot(x="p", marker="o", loglog=True, ax=axes)
    axes.set(xlabel="Variants", ylabel="Seconds")
    axes.set_xticks(SIZES, [f"{p:,}" for p in SIZES])
    axes.set_xticks([], minor=True)
    return figure
