"""Simulated loci with several traits in the same people."""

from typing import NamedTuple

import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from validation.genotypes import coalescent
from validation.peers import Arrays
from validation.scoring import Truth
from validation.session import generator

N, _LOCI_PER_REGION = 4000, 10
_NOISE_CORRELATION, _BACKGROUND_CORRELATION = 0.3, 0.6


class Task(NamedTuple):
    seed: int
    traits: int
    background_share: float
    number: int


class Locus(NamedTuple):
    """`effects` are (causal variant, trait), and 0 where an effect leaves a trait alone."""

    X: Ints
    Y: Floats
    truth: Truth
    effects: Floats

    def apart(self) -> dict[str, smx.IndividualData]:
        first = smx.IndividualData(self.X, self.Y[:, 0])
        return {f"T{t:02}": first.with_trait(y) if t else first for t, y in enumerate(self.Y.T)}

    def cross_products(self) -> Arrays:
        X, Y = ((each - each.mean(axis=0)) / each.std(axis=0, ddof=1) for each in (self.X, self.Y))
        return {"XtX": X.T @ X, "XtY": X.T @ Y, "YtY": Y.T @ Y, "n": len(X)}


def simulate(task: Task, p: int = 400) -> Locus:
    """One to three effects, each on one, three or all traits, with |z| 3.5 to 7 and one sign."""
    rng, T = generator("traits", *task), task.traits
    region = generator("region", task.seed, task.number // _LOCI_PER_REGION)
    X = coalescent(N, p, int(region.integers(2**31)))
    causal = np.sort(rng.choice(p, rng.integers(1, 4), replace=False))
    effects = rng.uniform(3.5, 7, (len(causal), T)) * rng.choice([-1, 1], (len(causal), 1))
    for row in effects:
        row[rng.permutation(T)[rng.choice([1, 3, T]) :]] = 0
    b = _correlated(rng, p, T, _BACKGROUND_CORRELATION) * np.sqrt(task.background_share / p)
    b[causal] += effects / np.sqrt(N)
    Y = X @ (b / X.std(axis=0)[:, None]) + _correlated(rng, N, T, _NOISE_CORRELATION)
    return Locus(X, Y, Truth(causal), effects)


def _correlated(rng: np.random.Generator, rows: int, columns: int, correlation: float) -> Floats:
    shared, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, columns))
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
