"""The simulated loci of the false discovery study, which the peers are run on too."""

from typing import NamedTuple

import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes
from validation.scoring import Truth
from validation.session import generator

N_VARIANTS = 500


class Scenario(NamedTuple):
    """`loci` is how many a full run has. Shares are of the trait's variance."""

    loci: int
    background_share: float = 0.0
    n_background: int | None = None
    small_sample: bool = False


SCENARIOS = {
    "no background": Scenario(350),
    "Gaussian, 10%": Scenario(150, 0.1),
    "Gaussian, 30%": Scenario(150, 0.3),
    "30 small effects": Scenario(150, 0.15, n_background=30),
    "n = 50 to 100": Scenario(200, small_sample=True),
}
WITH_BACKGROUND = [name for name, scenario in SCENARIOS.items() if scenario.background_share]


class Task(NamedTuple):
    seed: int
    scenario: str
    number: int


class Locus(NamedTuple):
    X: Floats
    y: Floats
    truth: Truth
    true_ratio: float


def tasks(seed: int, share: float) -> list[Task]:
    """The first `share` of each scenario's loci."""
    return [
        Task(seed, name, number)
        for name, scenario in SCENARIOS.items()
        for number in range(round(share * scenario.loci))
    ]


def simulate(task: Task) -> Locus:
    """One to four effects of about 5% of the variance each; at small n, one or two of 25%."""
    scenario, rng = SCENARIOS[task.scenario], generator(*task)
    n = int(rng.integers(50, 101)) if scenario.small_sample else None
    X = genotypes.window(N_VARIANTS, rng, n)
    n_effects = int(rng.integers(1, 3 if n else 5))
    trait = smx.simulate.trait(
        X,
        n_effects=n_effects,
        sparse_share=(0.25 if n else 0.05) * n_effects,
        background_share=scenario.background_share,
        n_background=scenario.n_background,
        random_seed=rng,
    )
    noise = trait.y - X @ (trait.sparse_effects + trait.background_effects)
    ratio = np.mean((trait.background_effects * X.std(axis=0)) ** 2) / noise.var()
    # Where only a few variants have a small effect, finding one of them is no false discovery.
    minor = np.flatnonzero(trait.background_effects) if scenario.n_background else trait.causal[:0]
    return Locus(X, trait.y, Truth(trait.causal, minor), float(ratio))
