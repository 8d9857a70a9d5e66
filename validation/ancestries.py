"""Simulated loci in several populations that share their causal variants."""

from functools import lru_cache
from typing import NamedTuple

import msprime
import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from validation.genotypes import common_variants
from validation.panels import wald_z
from validation.scoring import Truth
from validation.session import generator

N, PANEL, _LOCI_PER_REGION = 4000, 500, 5


class Scenario(NamedTuple):
    """The flags that start with `is` say what the second cohort has of the first causal variant."""

    background_share: float = 0.0
    has_panels: bool = False
    is_unmeasured: bool = False
    is_monomorphic: bool = False
    is_idle: bool = False
    background_correlation: float = 0.8
    most_cohorts: int = 3


SCENARIOS = {
    "no background": Scenario(),
    "1% background": Scenario(0.01),
    "panels of 500": Scenario(has_panels=True),
    "panels, background": Scenario(0.01, has_panels=True),
    "not measured in one": Scenario(is_unmeasured=True),
    "monomorphic in one": Scenario(is_monomorphic=True),
    "no effect in one": Scenario(is_idle=True),
    **{
        f"2 to 5 cohorts, backgrounds correlated {r}": Scenario(
            0.01, background_correlation=r, most_cohorts=5
        )
        for r in (0, 0.9, 1)
    },
}


class Task(NamedTuple):
    seed: int
    scenario: str
    number: int


class Locus(NamedTuple):
    """Each cohort's genotypes, trait and data."""

    genotypes: list[Floats]
    traits: list[Floats]
    data: dict[str, smx.IndividualData | smx.SummaryStats]
    truth: Truth


@lru_cache(maxsize=2)
def populations(count: int, n: int, p: int, seed: int) -> list[Ints]:
    """p variants of frequency over 1% in populations that split 2,000 generations ago."""
    demography, names = msprime.Demography(), [f"P{k}" for k in range(count)]
    for name in (*names, "ancestors"):
        demography.add_population(name=name, initial_size=10_000)
    demography.add_population_split(2000, derived=names, ancestral="ancestors")
    return np.split(common_variants(demography, dict.fromkeys(names, n), p, seed, count), count)


def simulate(task: Task, p: int = 400, count: int | None = None) -> Locus:
    """Cohorts of 4,000, with one to three effects of |z| 4 to 8 in each."""
    scenario, rng = SCENARIOS[task.scenario], generator("ancestries", *task)
    region = task.number // _LOCI_PER_REGION
    seed = int(generator("region", task.seed, region).integers(2**31))
    everyone = populations(count or 2 + region % (scenario.most_cohorts - 1), N + PANEL, p, seed)
    causal = rng.choice(p, rng.integers(1, 4), replace=False)
    signs, shared = rng.choice([-1, 1], len(causal)), rng.normal(size=p)

    alike = scenario.background_correlation
    locus = Locus([], [], {}, Truth(np.sort(causal)))
    for c, people in enumerate(everyone):
        X, is_second = people[:N].astype(float), c == 1
        effects = np.sqrt(alike) * shared + np.sqrt(1 - alike) * rng.normal(size=p)
        effects *= np.sqrt(scenario.background_share / p)
        sizes = signs * rng.uniform(4, 8, len(causal)) / np.sqrt(N)
        sizes[0] *= not (is_second and scenario.is_idle)
        effects[causal] += sizes
        effects /= X.std(axis=0)
        X[:, causal[0]] *= not (is_second and scenario.is_monomorphic)
        y = X @ effects + rng.normal(size=N)
        has = np.arange(p) != (causal[0] if is_second and scenario.is_unmeasured else -1)
        variants = pd.DataFrame({"position": np.flatnonzero(has)}, np.flatnonzero(has))
        if scenario.has_panels:
            locus.data[f"P{c}"] = smx.SummaryStats(
                wald_z(X, y), n=N, panel=people[N:], variants=variants
            )
        else:
            locus.data[f"P{c}"] = smx.IndividualData(X[:, has], y, variants=variants)
        locus.genotypes.append(X)
        locus.traits.append(y)
    return locus


def standardised(X: Floats | Ints) -> Floats:
    """With columns of length 1, so that its cross-products are the LD. 0 if one does not vary."""
    centred = X - X.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-300)


def large_study_z(X: Floats | Ints, expected: Floats, rng: np.random.Generator) -> Floats:
    """z in a large study with the LD of these people, for effects with these `expected` z."""
    factor = standardised(X)
    return (factor @ expected + rng.normal(size=len(X))) @ factor


def one_population(task: Task, locus: Locus) -> smx.IndividualData:
    """The first cohort's LD in as many people as all have, with effects of the same sizes."""
    rng, causal = generator("alone", *task), locus.truth.causal
    X = np.concatenate([locus.genotypes[0]] * len(locus.data))
    sizes = rng.choice([-1, 1], len(causal)) * rng.uniform(4, 8, len(causal)) / np.sqrt(N)
    y = X[:, causal] @ (sizes / X[:, causal].std(axis=0)) + rng.normal(size=len(X))
    return smx.IndividualData(X, y)
