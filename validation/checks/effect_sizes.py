"""A set's 95% interval covers the true effect, per allele or as a log odds ratio."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import susiemix_ppl as smx
from validation import genotypes, people, scoring
from validation.session import Session, Verdict, generator

_TRAITS_IN_A_TASK = 50


class Regime(NamedTuple):
    """`sizes` are the range of |z|, or of the log odds ratio if the trait is binary."""

    n: int
    p: int
    sizes: tuple[float, float]
    is_binary: bool = False
    background: float = 0.0


REGIMES = {
    "quantitative": Regime(2000, 200, (6, 15)),
    "quantitative, with a background": Regime(2000, 200, (6, 15), background=0.02),
    "log odds ratio 0.1 to 0.3": Regime(40_000, 30, (0.1, 0.3), is_binary=True),
    "log odds ratio 0.3 to 1": Regime(6000, 60, (0.3, 1), is_binary=True),
}


def run(session: Session) -> list[Verdict]:
    names = [name for name, regime in REGIMES.items() if regime.n < 10_000 or not session.quick]
    tasks = [(name, session.seed, k) for name in names for k in range(session.size(16, 2))]
    table = pd.concat(session.map(_intervals, tasks))
    table["covers"] = table["truth"].between(table["lower"], table["upper"])
    table["ratio"] = table["effect"] / table["truth"]
    session.save("sets", table)
    by_regime = table.groupby("regime", sort=False)
    session.save("coverage", by_regime[["covers", "ratio"]].agg(["count", "mean"]))
    # One locus often cannot show that it has a background, and the interval then omits it.
    least = {name: 0.8 if regime.background else 0.93 for name, regime in REGIMES.items()}
    return [
        scoring.share(f"intervals that cover, {name}", rows["covers"], **limit)
        for name, rows in by_regime
        for limit in ({"at_least": least[name]}, {"at_most": 0.97})
    ]


def _intervals(task: tuple[str, int, int]) -> pd.DataFrame:
    """A row for each set that holds the one causal variant."""
    rng, regime, rows = generator("effect sizes", *task), REGIMES[task[0]], []
    X = genotypes.coalescent(regime.n, regime.p, int(rng.integers(2**31))).astype(float)
    for _ in range(_TRAITS_IN_A_TASK):
        (causal,), age = people.common_variant(X, rng)[0], rng.normal(size=regime.n)
        x, size = (
            X[:, causal] - X[:, causal].mean(),
            rng.choice([-1, 1]) * rng.uniform(*regime.sizes),
        )
        if regime.is_binary:
            risk = expit(logit(rng.uniform(0.05, 0.5)) + 0.5 * age + size * x)
            y = 1.0 * (rng.random(regime.n) < risk)
        else:
            size /= np.linalg.norm(x)
            background = np.sqrt(regime.background) * people.polygenic(X / X.std(axis=0), rng)
            y = 0.5 * age + size * x + background + rng.normal(size=regime.n)
        result = smx.finemap(smx.IndividualData(X, y, age), cores=1)
        for found, (_, row) in zip(result.credible_sets, result.effects().iterrows(), strict=True):
            if causal in found.indices:
                truth = size * np.sign(x @ X[:, found.indices[0]])
                rows.append(
                    {"regime": task[0], "truth": truth, **row[["effect", "lower", "upper"]]}
                )
    return pd.DataFrame(rows)
