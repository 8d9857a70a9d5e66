"""Few calls of a shared variant are wrong, with or without a background."""

import sys
from collections.abc import Sequence
from itertools import product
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
    background_correlation: float = 0.0


_SCENARIOS = {
    "without a background": Scenario(1000, 4),
    "with a background": Scenario(1000, 4, 0.005),
    "with a shared background": Scenario(1000, 4, 0.005, 0.8),
    # coloc's own p12 is 15 times too hopeful here.
    "crowded": Scenario(300, 10),
}
_N, _FIRST, _SECOND = 20_000, (0, 1, 2), (3, 4, 5)
_CALL = 0.9
# A lead in weaker LD than this with every causal variant stands for none.
_LEAST_R2 = 0.5
_OURS, _FIXED = "default", "coloc's priors"


class Window(NamedTuple):
    """Each trait's result and causal variants, their r² with all, and any calls of the peer."""

    results: list[smx.Result]
    causal: Sequence[Ints]
    r2: dict[int, Floats]
    peer: pd.DataFrame | None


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
    verdicts, tables = [], {}
    for scenario in ["without a background"] if session.quick else _SCENARIOS:
        numbers = range(session.size(full=80, quick=10))
        tasks = [Task(session.seed, scenario, number, number < with_peer) for number in numbers]
        scores = _scores(session.map(_window, tasks))
        tables[scenario] = scores.groupby("method").apply(_rates, include_groups=False)
        wrong, calls = tables[scenario].loc[_OURS, ["wrong", "calls"]]
        claim, is_crowded = f"wrong calls with H4 over {_CALL}, {scenario}", scenario == "crowded"
        verdicts.append(
            share(claim, np.arange(calls) < wrong, at_most=0.07 if is_crowded else 0.05)
        )
    session.save("rates", pd.concat(tables))
    return verdicts


def _scores(windows: list[Window]) -> pd.DataFrame:
    """The first half of each window's traits make one study, and the rest another."""
    first, second = (
        {f"{k} {t}": window.results[t] for k, window in enumerate(windows) for t in traits}
        for traits in (_FIRST, _SECOND)
    )
    rows = []
    for method, prior in {_OURS: {}, _FIXED: {"p12": 5e-6}}.items():
        table = smx.coloc(first, second, **prior).dropna(subset="H4")  # type: ignore[arg-type]
        table[["window", "first"]] = table["locus_1"].str.split(expand=True).astype(int)
        table["second"] = table["locus_2"].str.split().str[1].astype(int)
        for k, window in enumerate(windows):
            about = {"method": method, "p12": table["p12"].iloc[0]}
            rows.append(about | _score(table[table["window"] == k], window))
    peers = ((window.peer, window) for window in windows if window.peer is not None)
    return pd.DataFrame(rows + [{"method": "coloc.susie"} | _score(*each) for each in peers])


def _rates(windows: pd.DataFrame) -> pd.Series:
    """Calls in one window are not independent, so the error is that of a ratio over windows."""
    totals = windows[["shared", "found", "calls", "wrong"]].sum()
    wrong = totals["wrong"] / totals["calls"]
    spread = (windows["wrong"] - wrong * windows["calls"]).sem() / windows["calls"].mean()
    power = totals["found"] / totals["shared"]
    return pd.Series(
        {
            **totals,
            "wrong share": wrong,
            "error": spread,
            "power": power,
            "p12": windows["p12"].mean(),
        }
    )


def _window(task: Task) -> Window:
    rng, scenario = generator("coloc", *task[:3]), _SCENARIOS[task.scenario]
    X = genotypes.window(scenario.variants, rng)
    factor = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    R, candidates = factor.T @ factor, rng.choice(X.shape[1], scenario.candidates, replace=False)
    causal = [rng.choice(candidates, rng.integers(1, 4), replace=False) for _ in _FIRST + _SECOND]
    shared, alike = rng.normal(size=X.shape[1]), scenario.background_correlation
    backgrounds = np.sqrt(alike) * shared + np.sqrt(1 - alike) * rng.normal(
        size=(len(causal), len(R))
    )
    backgrounds *= np.sqrt(_N * scenario.background_share / len(R))
    z = np.array([_z(factor, *each, rng) for each in zip(causal, backgrounds, strict=True)])
    places = pd.DataFrame(
        {"chromosome": "1", "position": 10**6 * (task.number + 1) + np.arange(len(R))}
    )
    ld = smx.LD(R)
    data = (smx.SummaryStats(own, ld, _N, in_sample=True, variants=places) for own in z)
    results = [smx.finemap(each, cores=1, progressbar=False) for each in data]
    peer = coloc.on_susier_fits(z, R, _N) if task.with_peer else None
    return Window(results, causal, {j: R[j] ** 2 for j in candidates}, peer)


def _z(factor: Floats, causal: Ints, background: Floats, rng: np.random.Generator) -> Floats:
    """Effects have an expected |z| of 4 to 10."""
    effects = background.copy()
    effects[causal] += rng.choice([-1, 1], len(causal)) * rng.uniform(4, 10, len(causal))
    along = factor @ effects + rng.normal(size=len(factor))
    r = along @ factor / np.sqrt(along @ along + rng.chisquare(_N - 1 - len(factor)))
    return r * np.sqrt((_N - 2) / (1 - r**2))


def _score(table: pd.DataFrame, window: Window) -> dict[str, Any]:
    """A call is right if both leads stand for the same causal variant."""

    def meant(trait: float, lead: str) -> int | None:
        closest = max(window.causal[int(trait)], key=lambda j: window.r2[j][int(lead)])
        return closest if window.r2[closest][int(lead)] >= _LEAST_R2 else None

    calls = table[
        (table["H4"].astype(float) > _CALL)
        & table["first"].isin(_FIRST)
        & table["second"].isin(_SECOND)
    ]
    right = [
        (call.first, call.second, variant)
        for call in calls.itertuples()
        if (variant := meant(call.first, call.lead_1)) is not None
        and variant == meant(call.second, call.lead_2)
    ]
    return {
        "shared": sum(
            len(np.intersect1d(window.causal[i], window.causal[j]))
            for i, j in product(_FIRST, _SECOND)
        ),
        "found": len(set(right)),
        "calls": len(calls),
        "wrong": len(calls) - len(right),
    }
