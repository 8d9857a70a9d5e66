"""Several traits against mvsusieR, from cross-products or z-scores to the result."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import traits
from validation.peers import mvsusier
from validation.speed.timing import peer_seconds, seconds

_P, _LOCI = 2000, 3


def run(seed: int, out: Path) -> pd.DataFrame:
    smx.finemap(smx.SummaryStats([9, 0], np.eye(2), 1000))
    table = pd.DataFrame(_timed(seed, k, count) for k in range(_LOCI) for count in (6, 20))
    ratios = table.filter(like="from").rdiv(table["mvsusieR"], axis=0).add_suffix(", ratio")
    worst = ratios.groupby(table["traits"]).min().add_suffix(", worst")
    return table.join(ratios).groupby("traits").median().join(worst).reset_index()


def _timed(seed: int, number: int, count: int) -> dict[str, Any]:
    """mvsusieR is handed its cross-products, and we also check z against the LD."""
    locus = traits.simulate(traits.Task(seed, count, 0.0, 10 * number), _P)
    arrays = locus.cross_products()
    R, z = arrays["XtX"] / (traits.N - 1), arrays["XtY"].T / np.sqrt(traits.N - 1)

    def from_z() -> smx.Traits:
        ld = smx.LD(R)
        return smx.Traits({str(t): smx.SummaryStats(z[t], ld, traits.N) for t in range(count)})

    return {
        "traits": count,
        "mvsusieR": peer_seconds(mvsusier, arrays),
        "from genotypes": seconds(lambda: smx.finemap(smx.Traits(locus.apart())), 1),
        "from z": seconds(lambda: smx.finemap(from_z()), 1),
    }
