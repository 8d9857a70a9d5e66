"""Several cohorts against sushie, and against their number, from genotypes to the result."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import ancestries
from validation.peers import sushie
from validation.speed.timing import peer_seconds, seconds

_LOCI = 5


def run(seed: int, out: Path) -> pd.DataFrame:
    smx.finemap(smx.SummaryStats([9, 0], np.eye(2), 1000))
    rows = [_timed(seed, k, p, 2, has_peer=True) for p in (400, 2000) for k in range(_LOCI)]
    rows += [_timed(seed, k, 2000, count) for count in (1, 5) for k in range(_LOCI)]
    table = pd.DataFrame(rows)
    for method in ("fit", "finemap"):
        table[f"{method} ratio"] = table["sushie"] / table[method]
    grouped = table.groupby(["p", "cohorts"])
    worst = grouped[["fit ratio", "finemap ratio"]].min().add_suffix(", worst")
    return grouped.median().join(worst).reset_index()


def _timed(seed: int, number: int, p: int, count: int, has_peer: bool = False) -> dict[str, Any]:
    task = ancestries.Task(seed, "no background", _LOCI * number)
    X, y, *_ = ancestries.simulate(task, p, count)

    def data() -> smx.Cohorts:
        return smx.Cohorts({str(c): smx.IndividualData(X[c], y[c]) for c in range(count)})

    if has_peer and not number:
        # JAX compiles for each size on its first call.
        peer_seconds(sushie, {"X": X, "y": y})
    return {
        "p": p,
        "cohorts": count,
        "fit": seconds(lambda: smx.fit(data())),
        "finemap": seconds(lambda: smx.finemap(data())),
        "sushie": peer_seconds(sushie, {"X": X, "y": y}) if has_peer else np.nan,
    }
