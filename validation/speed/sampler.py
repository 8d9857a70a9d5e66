"""The sampler against PyMC's stock steps, and against the time of a SuSiE-inf fit."""

import time
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import susiemix_ppl as smx
from validation.peers import susie_inf
from validation.speed import problems
from validation.speed.timing import peer_seconds


def run(seed: int, out: Path) -> pd.DataFrame:
    rows = [_against_stock(seed)]
    for p in (1000, 5000):
        locus, pips, times = problems.locus(p, seed), [], []
        for chain_seed in (1, 2):
            started = time.perf_counter()
            pips.append(
                smx.sample(smx.SufficientStats(**locus.sufficient), random_seed=chain_seed).pip
            )
            times.append(time.perf_counter() - started)
        theirs = peer_seconds(susie_inf, locus.summary, repeats=3 if p < 5000 else 1)
        gap = (pips[0] - pips[1]).abs().max()
        rows.append(
            {"p": p, "seconds": np.mean(times), "SuSiE-inf": theirs, "gap between seeds": gap}
        )
    return pd.DataFrame(rows)


def _against_stock(seed: int) -> dict[str, Any]:
    """Effective draws a second of the slowest PIP, each on one core and once compiled."""
    data, prior = smx.SufficientStats(**problems.locus(100, seed, 0).sufficient), smx.Prior(L=3)
    smx.sample(data, prior, cores=1, random_seed=0)
    ours = smx.sample(data, prior, draws=10_000, cores=1, random_seed=1)
    assert ours.idata is not None
    with smx.build_model(data, prior):
        stock = pm.sample(
            1000,
            tune=500,
            chains=4,
            cores=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    likely = np.flatnonzero(ours.pip.between(0.02, 0.98))
    rates = [_slowest_rate(trace["posterior"], likely) for trace in (ours.idata, stock)]
    return {"p": 100, "ESS/s": rates[0], "stock ESS/s": rates[1]}


def _slowest_rate(draws: Any, variants: np.ndarray) -> float:
    gamma, active = draws["gamma"].to_numpy(), draws["active"].to_numpy() == 1
    included = [((gamma == j) & active).any(axis=2).astype(float) for j in variants]
    # A chain that never moves has a full ESS by the formula, and one draw's worth in truth.
    sizes = [float(az.ess(x)) if np.ptp(x) else len(x) for x in included]
    return min(sizes) / draws.attrs["sampling_time"]
