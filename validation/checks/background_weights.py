"""A background whose variance goes as heterozygosity to a power is recovered."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes
from validation.session import Session, Verdict, generator

_POWERS, _TRUE_POWER, _SHARE = (-1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0), 1.0, 0.2


def run(session: Session) -> list[Verdict]:
    tasks = [(session.seed, k) for k in range(session.size(100, 40))]
    table = pd.DataFrame(session.map(_fitted, tasks))
    session.save("loci", table.describe())
    best = max(_POWERS, key=lambda power: table[f"ELBO at {power}"].sum())
    errors = table["error with weights"].sum() / table["error without"].sum()
    verdicts = [
        Verdict("gap of the likeliest power to the true one", abs(best - _TRUE_POWER), at_most=0),
        Verdict("squared error of b₀ with the true weights over that with none", errors, at_most=1),
    ]
    if session.quick:
        return verdicts
    drawn = pd.DataFrame(session.map(_sampled, tasks[:6]))
    session.save("powers", drawn)
    gap = abs(np.average(drawn["mean"], weights=drawn["sd"] ** -2) - _TRUE_POWER)
    in_errors = gap * np.sum(drawn["sd"] ** -2) ** 0.5
    return [
        *verdicts,
        Verdict("gap of the sampled power, in standard errors", in_errors, at_most=3),
    ]


def _locus(task: tuple[int, int], p: int) -> tuple[Floats, Floats, Floats, Floats]:
    """X, y, heterozygosity and b₀ per standard deviation."""
    rng = generator("background weights", *task)
    X = genotypes.coalescent(2000, p, int(rng.integers(2**31)), recombination=1e-7).astype(float)
    heterozygosity = X.mean(axis=0) * (1 - X.mean(axis=0) / 2)
    weights = heterozygosity**_TRUE_POWER
    b = rng.normal(0, np.sqrt(_SHARE * weights / weights.sum()))
    return X, X @ (b / X.std(axis=0)) + rng.normal(size=len(X)), heterozygosity, b


def _fitted(task: tuple[int, int]) -> dict[str, Any]:
    X, y, heterozygosity, b = _locus(task, 200)
    data = smx.IndividualData(X, y)
    fits = {
        power: smx.fit(data, smx.Prior(L=0, background_weights=heterozygosity**power), refine=False)
        for power in _POWERS
    }

    def error(fit: smx.Fit) -> float:
        return float(np.sum((fit.variants["background_mean"] * X.std(axis=0) - b) ** 2))

    errors = {"error with weights": error(fits[_TRUE_POWER]), "error without": error(fits[0.0])}
    return errors | {f"ELBO at {power}": fit.elbo[-1] for power, fit in fits.items()}


def _sampled(task: tuple[int, int]) -> dict[str, float]:
    X, y, heterozygosity, _ = _locus(task, 100)
    with pm.Model() as model:
        prior = smx.Prior(L=2, background_weights=heterozygosity ** pm.Normal("power", 0, 2))
        mean = pm.Normal("intercept", 0, 10) + smx.genetic_value(X, prior)
        pm.Normal("y", mean, pm.HalfNormal("sd"), observed=y)
    posterior = smx.sample(
        model, draws=2000, chains=2, cores=1, random_seed=task[1], progressbar=False
    )
    power = posterior.idata["posterior"]["power"]
    return {
        "mean": float(power.mean()),
        "sd": float(power.std()),
        **posterior.diagnostics.convergence,
    }
