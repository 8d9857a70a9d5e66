"""`fit` and `finemap` against SuSiE-inf, on unlike loci, from z and LD to the result."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import susiemix_ppl as smx
from validation.peers import susie_inf
from validation.speed import problems
from validation.speed.timing import fit_seconds, peer_seconds, seconds

SIZES = (1000, 5000, 10_000)


def run(seed: int, out: Path) -> pd.DataFrame:
    smx.finemap(smx.SummaryStats([9, 0], np.eye(2), 1000))
    rows = [_timed(p, kind, seed) for p in SIZES for kind in problems.KINDS]
    table = pd.DataFrame(rows)
    table.to_csv(out / "fit_by_locus.tsv", sep="\t", index=False, float_format="%.4g")
    _figure(table).savefig(out / "fit.png", dpi=110)
    for method in ("fit", "finemap"):
        table[f"{method} ratio"] = table["SuSiE-inf"] / table[method]
    times = dict.fromkeys(["fit", "finemap", "SuSiE-inf"], "median")
    ratios = {name: ["median", "min"] for name in ("fit ratio", "finemap ratio")}
    summary = table.groupby("p").agg(times | ratios | {"PIP error": "max"})
    return summary.set_axis(summary.columns.map(" ".join), axis=1).reset_index()


def _timed(p: int, kind: str, seed: int) -> dict[str, object]:
    arrays, results = problems.unlike_locus(p, kind, seed), []
    repeats = 3 if p < 10_000 else 1
    return {
        "p": p,
        "locus": kind,
        "fit": fit_seconds(smx.SummaryStats, arrays),
        "finemap": seconds(
            lambda: results.append(smx.finemap(smx.SummaryStats(**arrays))), repeats
        ),
        "PIP error": results[0].variants.get("pip_mcse", pd.Series([0])).max(),
        "SuSiE-inf": peer_seconds(susie_inf, arrays, repeats=3 if p < 5000 else 1),
    }


def _figure(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    medians = table.groupby("p")[["SuSiE-inf", "finemap", "fit"]].median()
    medians.plot(marker="o", loglog=True, ax=axes, xlabel="Variants", ylabel="Seconds")
    axes.set_xticks(SIZES, [f"{p:,}" for p in SIZES])
    axes.set_xticks([], minor=True)
    return figure
