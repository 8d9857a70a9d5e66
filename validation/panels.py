"""Simulated GWAS loci whose LD comes from other people."""

from typing import NamedTuple

import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation.genotypes import coalescent
from validation.scoring import Truth
from validation.session import generator

N_STUDY, N_VARIANTS = 20_000, 500
_LARGEST_PANEL, _COHORTS, _LOCI_PER_REGION = 5000, 4, 4


class Scenario(NamedTuple):
    panel_size: int = 500
    background_share: float = 0.0
    drifted: bool = False
    missing_share: float = 0.0
    flipped_share: float = 0.0


SCENARIOS = {
    "panel of 500": Scenario(),
    "panel of 5,000": Scenario(5000),
    "500, background": Scenario(background_share=0.01),
    "5,000, background": Scenario(5000, background_share=0.01),
    "drifted panel": Scenario(drifted=True),
    "meta-analysis": Scenario(missing_share=0.1),
    "1% flipped": Scenario(flipped_share=0.01),
}


class Task(NamedTuple):
    seed: int
    scenario: str
    number: int


class Locus(NamedTuple):
    """The variants that vary in the panel. X and y are the study's own."""

    z: Floats
    R: Floats
    n: Floats
    truth: Truth
    X: Floats
    y: Floats


def tasks(seed: int, count: int) -> list[Task]:
    """In an order that lets neighbours share a region."""
    return [Task(seed, name, number) for number in range(count) for name in SCENARIOS]


def simulate(task: Task) -> Locus:
    """One to three effects, each with an expected |z| drawn evenly from 6 to 30."""
    scenario, rng = SCENARIOS[task.scenario], generator("panel", *task)
    region = int(generator(task.seed, task.number // _LOCI_PER_REGION).integers(2**31))
    everyone = coalescent(N_STUDY + _LARGEST_PANEL, N_VARIANTS, region, n_drifted=500)
    others = everyone[-500:] if scenario.drifted else everyone[N_STUDY:-500]
    panel = others[rng.permutation(len(others))[: scenario.panel_size]]
    varies = np.ptp(panel, axis=0) > 0
    X = everyone[:N_STUDY, varies].astype(np.float32)

    p = X.shape[1]
    causal = np.sort(rng.choice(p, rng.integers(1, 4), replace=False))
    effects = rng.choice([-1, 1], len(causal)) * rng.uniform(6, 30, len(causal)) / np.sqrt(N_STUDY)
    rest = smx.simulate.trait(
        X, n_effects=0, background_share=scenario.background_share, random_seed=rng
    )
    y = X[:, causal] @ (effects / X[:, causal].std(axis=0)) + rest.y * np.sqrt(
        1 - effects @ effects
    )

    if scenario.missing_share:
        parts = zip(np.split(X, _COHORTS), np.split(y, _COHORTS), strict=True)
        measured = rng.random((_COHORTS, p)) > scenario.missing_share
        measured[0] |= ~measured.any(axis=0)
        z = (measured * [wald_z(*part) for part in parts]).sum(axis=0) / np.sqrt(
            measured.sum(axis=0)
        )
        n = N_STUDY * measured.mean(axis=0)
    else:
        z, n = wald_z(X, y).astype(float), np.full(p, float(N_STUDY))
    z[rng.random(p) < scenario.flipped_share] *= -1
    return Locus(z, np.atleast_2d(np.corrcoef(panel[:, varies].T)), n, Truth(causal), X, y)


def wald_z(X: Floats, y: Floats) -> Floats:
    centred, y = X - X.mean(axis=0, dtype=float), y - y.mean()
    r = y @ centred / np.sqrt(np.einsum("ij,ij->j", centred, centred) * (y @ y))
    return r * np.sqrt((len(y) - 2) / (1 - r**2))
