"""Variants that were measured in only some of the people give no false sets."""

import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Bools, Floats
from validation import genotypes, scoring
from validation.scoring import Answer, Outcome, Truth
from validation.session import Session, Verdict, generator

_N, _P, _PARTS, _PANEL = 100_000, 200, 10, 500
PATTERNS = ("one proxy in 40%", "one proxy in 10%", "two arrays", "at random", "none missing")


def run(session: Session) -> list[Verdict]:
    results = session.map(_locus, [(session.seed, k) for k in range(session.size(120, 10))])
    outcomes = [outcome for result in results for outcome in result]
    session.save("rates", scoring.summarise(outcomes))
    return [
        scoring.false_sets(
            f"false sets, {pattern}, {ld}", [o for o in outcomes if o.scenario == pattern], ld, 0.05
        )
        for pattern in PATTERNS[:-1]
        for ld in ("in-sample", "panel")
    ]


def _locus(task: tuple[int, int]) -> list[Outcome]:
    """A meta-analysis of ten equal parts, with one or two effects of |z| 6 to 15."""
    rng = generator("uneven", *task)
    people = _population(task[1] % 2 == 0, rng)
    factor = (people - people.mean(axis=0)) / people.std(axis=0) / np.sqrt(len(people))
    R, panel = factor.T @ factor, people[rng.integers(len(people), size=_PANEL)]
    causal = np.sort(rng.choice(_P, rng.integers(1, 3), replace=False))
    signal = R[:, causal] @ (rng.choice([-1, 1], len(causal)) * rng.uniform(6, 15, len(causal)))
    parts = signal / np.sqrt(_PARTS) + rng.normal(size=(_PARTS, len(people))) @ factor

    outcomes = []
    for pattern in PATTERNS:
        measured = _measured(pattern, R[causal[0]], rng)
        z, n = (parts * measured).sum(axis=0) / np.sqrt(measured.sum(axis=0)), _N * measured.mean(0)
        inputs = {
            "in-sample": smx.SummaryStats(z, R, n, statistic="score"),
            "panel": smx.SummaryStats(z, n=n, panel=panel, statistic="score"),
        }
        answers = {ld: Answer.of(smx.finemap(data, cores=1)) for ld, data in inputs.items()}
        outcomes.append(Outcome(pattern, Truth(causal), answers))
    return outcomes


def _population(is_autoregressive: bool, rng: np.random.Generator) -> Floats:
    if not is_autoregressive:
        return genotypes.coalescent(4000, _P, int(rng.integers(2**31))).astype(float)
    X = rng.normal(size=(_P, 4000))
    for j in range(1, _P):
        X[j] = 0.9 * X[j - 1] + np.sqrt(1 - 0.9**2) * X[j]
    return X.T


def _measured(pattern: str, r_with_causal: Floats, rng: np.random.Generator) -> Bools:
    """(part, variant). With two arrays, half of the variants are in the same three parts only."""
    measured = np.ones((_PARTS, _P), dtype=bool)
    if pattern.startswith("one proxy"):
        measured[4 if "40%" in pattern else 1 :, np.abs(np.abs(r_with_causal) - 0.9).argmin()] = (
            False
        )
    elif pattern == "two arrays":
        measured[3:, rng.random(_P) < 0.5] = False
    elif pattern == "at random":
        measured[1:] = rng.random((_PARTS - 1, _P)) > rng.choice([0, 0.2, 0.6], _P)
    return measured
