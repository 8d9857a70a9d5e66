"""10,000 variants with LD from 500 other people."""

from pathlib import Path

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation.peers import susie_inf
from validation.speed import problems
from validation.speed.timing import fit_seconds, peer_seconds


def run(seed: int, out: Path) -> pd.DataFrame:
    panel = problems.region(10_000, seed)[1][problems.N :]
    varies = np.ptp(panel, axis=0) > 0
    study = {"z": problems.locus(10_000, seed).summary["z"][varies], "n": problems.N}
    with_matrix = study | {"R": np.corrcoef(panel[:, varies].T)}
    row = {
        "p": varies.sum(),
        "from genotypes": fit_seconds(smx.SummaryStats, study | {"panel": panel[:, varies]}),
        "from R": fit_seconds(smx.SummaryStats, with_matrix),
        "SuSiE-inf": peer_seconds(susie_inf, with_matrix),
    }
    return pd.DataFrame([row])
