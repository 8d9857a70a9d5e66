"""Few calls of a shared variant are wrong, with or without a background."""

import sys
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from validation import genotypes
from validation.peers import coloc, susier
from validation.scoring import share
from validation.session import Session, Verdict, generator


class Scenario(NamedTuple):
    """The traits of a window take their effects from a few candidates, so some pairs share one."""

    variants: int
    candidates: int
    background_share: float = 0.0

    @property
    def p12(self) -> float:
        """The value that is true of this scenario, beside p1 = p2 = 1e-4. The default is 5e-6."""
        return 1e-8 * (self.variants - 1) / (self.candidates - 1)


_CLAIMED = {
    "without a background": Scenario(1000, 4),
    "with a background": Scenario(1000, 4, 0.005),
}
# This shows what a prior costs when it is 15 times too hopeful. No claim is made for it.
_SCENARIOS = _CLAIMED | {"crowded": Scenario(300, 10)}
_N, _TRAITS = 20_000, 6
_CALL = 0.9
# A lead in weaker LD than this with every causal variant stands for none.
_LEAST_R2 = 0.5
_OURS = "finemap"


class Task(NamedTuple):
    seed: int
    scenario: str
    number: int
    with_peer: bool


def run(session: Session) -> list[Verdict]:
    if not susier.available():
        sys.stderr.write(f"{susier.MISSING}\n")
    # susieR takes most of the time, so it gets only the first windows.
    with_peer = session.size(full=10, quick=0) * susier.available()
    tasks = [
        Task(session.seed, scenario, number, number < with_peer)
        for scenario in _SCENARIOS
        for number in range(session.size(full=50, quick=4))
    ]
    windows = pd.concat(session.map(_window, tasks))
    rates = windows.groupby(["scenario", "method"], sort=False).apply(_rates, include_groups=False)
    session.save("rates", rates)
    verdicts = []
    for scenario in _CLAIMED:
        wrong, calls = rates.loc[(scenario, _OURS), ["wrong", "calls"]]
        claim = f"wrong calls with H4 over {_CALL}, {scenario}"
        verdicts.append(share(claim, np.arange(calls) < wrong, at_most=0.05))
    return verdicts


def _rates(windows: pd.DataFrame) -> pd.Series:
    """Calls in one window are not independent, so the error is that of a ratio over windows."""
    totals = windows[["shared", "found", "calls", "wrong"]].sum()
    wrong = totals["wrong"] / totals["calls"]
    spread = (windows["wrong"] - wrong * windows["calls"]).sem() / windows["calls"].mean()
    power = totals["found"] / totals["shared"]
    return pd.Series({**totals, "wrong share": wrong, "error": spread, "power": power})


def _window(task: Task) -> pd.DataFrame:
    rng, scenario = generator("coloc", *task[:3]), _SCENARIOS[task.scenario]
    X = genotypes.window(scenario.variants, rng)
    factor = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    R, candidates = factor.T @ factor, rng.choice(X.shape[1], scenario.candidates, replace=False)
    causal = [rng.choice(candidates, rng.integers(1, 4), replace=False) for _ in range(_TRAITS)]
    z = np.array([_z(factor, own, scenario.background_share, rng) for own in causal])

    results = [
        smx.finemap(smx.SummaryStats(own, R, _N, in_sample=True), cores=1, progressbar=False)
        for own in z
    ]

    def all_pairs(**prior: Any) -> pd.DataFrame:
        return pd.concat(
            smx.coloc(results[i], results[j], **prior).assign(first=i, second=j)
            for i, j in combinations(range(_TRAITS), 2)
        )

    ours = all_pairs()
    tables = {
        _OURS: ours,
        f"{_OURS}, not tentative": ours[~ours["tentative"]],
        f"{_OURS}, true p12": all_pairs(p12=scenario.p12),
    }
    if task.with_peer:
        tables[f"{_OURS}, where susieR ran"] = ours
        tables["coloc.susie"] = coloc.on_susier_fits(z, R, _N)
    return pd.DataFrame(
        {"scenario": task.scenario, "method": method, **_score(table, causal, R**2)}
        for method, table in tables.items()
    )


def _z(factor: Floats, causal: Ints, background: float, rng: np.random.Generator) -> Floats:
    """Effects have an expected |z| of 4 to 10, and each trait has a background of its own."""
    effects = rng.normal(size=factor.shape[1]) * np.sqrt(_N * background / factor.shape[1])
    effects[causal] += rng.choice([-1, 1], len(causal)) * rng.uniform(4, 10, len(causal))
    along = factor @ effects + rng.normal(size=len(factor))
    r = along @ factor / np.sqrt(along @ along + rng.chisquare(_N - 1 - len(factor)))
    return r * np.sqrt((_N - 2) / (1 - r**2))


def _score(table: pd.DataFrame, causal: list[Ints], r2: Floats) -> dict[str, int]:
    """A call is right if both leads stand for the same causal variant."""

    def meant(trait: float, lead: str) -> int | None:
        own = causal[int(trait)]
        closest = own[r2[int(lead), own].argmax()]
        return closest if r2[int(lead), closest] >= _LEAST_R2 else None

    calls = table[table["H4"].astype(float) > _CALL]
    right = [
        (call.first, call.second, variant)
        for call in calls.itertuples()
        if (variant := meant(call.first, call.lead_1)) is not None
        and variant == meant(call.second, call.lead_2)
    ]
    return {
        "shared": sum(len(np.intersect1d(*pair)) for pair in combinations(causal, 2)),
        "found": len(set(right)),
        "calls": len(calls),
        "wrong": len(calls) - len(right),
    }
