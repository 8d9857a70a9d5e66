"""The simulated loci of the false discovery study, which the peers are run on too."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes
from validation.scoring import Truth
from validation.session import generator

N_VARIANTS = 500


class Task(NamedTuple):
    seed: int
    scenario: str
    number: int


class Locus(NamedTuple):
    """`arrays` are X and y, or z, in-sample R and n."""

    arrays: dict[str, Any]
    truth: Truth

    def data(self) -> smx.IndividualData | smx.SummaryStats:
        if "X" in self.arrays:
            return smx.IndividualData(**self.arrays)
        return smx.SummaryStats(**self.arrays, in_sample=True)


def cohort(
    rng: np.random.Generator,
    background_share: float = 0.0,
    n_background: int | None = None,
    small_sample: bool = False,
) -> Locus:
    """One to four effects of about 5% of the variance each; at small n, one or two of 25%."""
    n = int(rng.integers(50, 101)) if small_sample else None
    X = genotypes.window(N_VARIANTS, rng, n)
    n_effects = int(rng.integers(1, 3 if n else 5))
    trait = smx.simulate.trait(
        X,
        n_effects=n_effects,
        sparse_share=(0.25 if n else 0.05) * n_effects,
        background_share=background_share,
        n_background=n_background,
        random_seed=rng,
    )
    # Where only a few variants have a small effect, finding one of them is no false discovery.
    minor = np.flatnonzero(trait.background_effects) if n_background else trait.causal[:0]
    return Locus({"X": X, "y": trait.y}, Truth(trait.causal, minor))


def large_study(
    X: Floats, n: int, sizes: Floats, background_share: float, rng: np.random.Generator
) -> Locus:
    """The statistics of n people whose LD is that of X, with effects of these expected |z|."""
    p = X.shape[1]
    factor = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    causal = rng.choice(p, len(sizes), replace=False)
    effects = rng.normal(size=p) * np.sqrt(n * background_share / p)
    effects[causal] += rng.choice([-1, 1], len(sizes)) * sizes
    # y along the directions that X spans, and its sum of squares in all the others.
    along = factor @ effects + rng.normal(size=len(X))
    r = along @ factor / np.sqrt(along @ along + rng.chisquare(n - 1 - len(X)))
    arrays = {"z": r * np.sqrt((n - 2) / (1 - r**2)), "R": factor.T @ factor, "n": n}
    return Locus(arrays, Truth(np.sort(causal)))


def narrow(rng: np.random.Generator) -> Locus:
    X = genotypes.window(int(rng.integers(15, 101)), rng)
    return large_study(X, 50_000, rng.uniform(6, 40, 1), 0, rng)


def biobank(rng: np.random.Generator, background_share: float = 0.0) -> Locus:
    sizes = rng.uniform(5, 10, rng.integers(1, 4))
    return large_study(genotypes.window(N_VARIANTS, rng), 20_000, sizes, background_share, rng)


def crowded(rng: np.random.Generator) -> Locus:
    sizes = rng.uniform(5, 10, rng.integers(3, 7))
    return large_study(genotypes.strong_ld(rng), 400_000, sizes, 0, rng)


class Scenario(NamedTuple):
    """One that gives few sets needs more loci in a quick run."""

    simulate: Callable[[np.random.Generator], Locus]
    loci: int = 300
    quick_loci: int = 22


SCENARIOS = {
    "no background": Scenario(cohort),
    "Gaussian, 10%": Scenario(partial(cohort, background_share=0.1), quick_loci=45),
    "Gaussian, 30%": Scenario(partial(cohort, background_share=0.3), quick_loci=45),
    "30 small effects": Scenario(partial(cohort, background_share=0.15, n_background=30)),
    "n = 50 to 100": Scenario(partial(cohort, small_sample=True)),
    "narrow": Scenario(narrow),
    "n = 20,000": Scenario(biobank),
    "n = 20,000, 0.2%": Scenario(partial(biobank, background_share=0.002)),
    "3 to 6 effects": Scenario(crowded, 100, 15),
}


def tasks(seed: int, share: float) -> list[Task]:
    """The first `share` of each scenario's loci."""
    return [
        Task(seed, name, number)
        for name, scenario in SCENARIOS.items()
        for number in range(round(share * scenario.loci))
    ]


def simulate(task: Task) -> Locus:
    return SCENARIOS[task.scenario].simulate(generator(*task))
