"""The sampler against PyMC's stock steps, with the stock prior and with Student-t effects."""

import time
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import susiemix_ppl as smx
from validation.genotypes import DATA
from validation.speed import problems


def run(seed: int, out: Path) -> pd.DataFrame:
    data = smx.SufficientStats(**problems.locus(100, seed, 0).sufficient)
    rows = [_against_stock(data, is_heavy) for is_heavy in (False, True)]
    return pd.DataFrame(rows + ([_on_real_ld()] if DATA.exists() else []))


def _model(data: Any, L: int, scale: float | None, collapsed: bool) -> pm.Model:
    """With Student-t effects if they are given a scale."""
    with pm.Model() as model:
        variance = scale and pm.InverseGamma("variance", 2, scale, shape=L)
        smx.build_model(data, smx.Prior(L=L, effect_variance=variance), collapsed=collapsed)
    return model


def _against_stock(data: smx.SufficientStats, is_heavy: bool) -> dict[str, Any]:
    """Effective draws a second of the slowest PIP, each on one core and once compiled."""
    scale, options = 0.005 if is_heavy else None, {"chains": 4, "cores": 1, "progressbar": False}
    smx.finemap(data)
    started = time.perf_counter()
    subject = (_model(data, 3, scale, True),) if is_heavy else (data, smx.Prior(L=3))
    ours = smx.sample(*subject, draws=3000, random_seed=1, **options)  # type: ignore[arg-type]
    elapsed = ours.draws["posterior"].attrs.get("sampling_time", time.perf_counter() - started)
    with _model(data, 3, scale, False):
        stock = pm.sample(500, tune=300, random_seed=1, compute_convergence_checks=False, **options)
    likely, theirs = np.flatnonzero(ours.pip.between(0.02, 0.98)), stock["posterior"]
    return {
        "model": "Student t" if is_heavy else "stock",
        "ESS/s": least_ess(ours.draws["posterior"], likely) / elapsed,
        "stock ESS/s": least_ess(theirs, likely) / theirs.attrs["sampling_time"],
    }


def _on_real_ld() -> dict[str, Any]:
    arrays = np.load(DATA / "regression" / "three_effects.npz")
    data, posteriors = smx.IndividualData(arrays["X"], arrays["y"]), []
    for seed in (1, 2):
        started = time.perf_counter()
        model = _model(data, 10, 0.05 * float(arrays["y"].var()), collapsed=True)
        posteriors.append(smx.sample(model, random_seed=seed))
    return {
        "model": "Student t, 1,001 real variants",
        "seconds": time.perf_counter() - started,
        "converged": all(posterior.converged for posterior in posteriors),
        "gap between seeds": (posteriors[0].pip - posteriors[1].pip).abs().max(),
    }


def least_ess(draws: Any, variants: np.ndarray) -> float:
    gamma, active = draws["gamma"].to_numpy(), draws["active"].to_numpy() == 1
    included = [((gamma == j) & active).any(axis=2).astype(float) for j in variants]
    # A chain that never moves has a full ESS by the formula, and one draw's worth in truth.
    return min(float(az.ess(x)) if np.ptp(x) else len(x) for x in included)
