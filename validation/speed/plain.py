"""One run of plain SuSiE against the peers that fit it."""

from pathlib import Path

import pandas as pd

import susiemix_ppl as smx
from validation.peers import pysusie, susier
from validation.speed import problems
from validation.speed.timing import fit_seconds, peer_seconds


def run(seed: int, out: Path) -> pd.DataFrame:
    rows, plain = [], smx.Prior(background_ratio=0)
    for p in (1000, 5000):
        for background in (0, 0.01):
            arrays = problems.locus(p, seed, background).sufficient
            ours = fit_seconds(smx.SufficientStats, arrays, plain, refine=False)
            theirs = peer_seconds(susier, arrays, "plain"), peer_seconds(pysusie, arrays)
            rows.append((p, background, ours, *theirs))
    return pd.DataFrame(rows, columns=["p", "background", "ours", "susieR", "pysusie"])
