"""Genotypes to simulate traits on: coalescent, and real where the public data are present."""

import os
from functools import cache, lru_cache
from pathlib import Path

import msprime
import numpy as np
from bed_reader import open_bed

from susiemix_ppl.arrays import Floats, Ints

DATA = Path(os.environ.get("SUSIEMIX_DATA", Path(__file__).parents[2] / "shared" / "data"))

_POPULATION_SIZE = 10_000
_LEAST_MAF = 0.01


@lru_cache(maxsize=2)
def coalescent(n: int, p: int, seed: int, n_drifted: int = 0, recombination: float = 1e-8) -> Ints:
    """p consecutive variants of frequency over 1%.

    The last `n_drifted` people are from a population that split off 400 generations ago, which
    gives an Fst of about 0.02.
    """
    demography = msprime.Demography()
    for name in ("study", "drifted", "ancestors"):
        demography.add_population(name=name, initial_size=_POPULATION_SIZE)
    demography.add_population_split(400, derived=["study", "drifted"], ancestral="ancestors")
    samples = {"study": n, "drifted": n_drifted}
    return common_variants(demography, samples, p, seed, recombination=recombination)


def common_variants(
    demography: msprime.Demography,
    samples: dict[str, int],
    p: int,
    seed: int,
    groups: int = 1,
    recombination: float = 1e-8,
) -> Ints:
    """p consecutive variants of frequency over 1% in each of the first `groups` populations."""
    seed, n = seed % 2**31 + 1, next(iter(samples.values()))
    length = 500 * p + 100_000
    while True:
        ancestry = msprime.sim_ancestry(
            samples,
            demography=demography,
            sequence_length=length,
            recombination_rate=recombination,
            random_seed=seed,
        )
        mutated = msprime.sim_mutations(ancestry, rate=1.5e-8, model="binary", random_seed=seed)
        columns = []
        for variant in mutated.variants(copy=False):
            alleles = variant.genotypes
            frequencies = alleles[: 2 * n * groups].reshape(groups, -1).mean(axis=1)
            if frequencies.min() > _LEAST_MAF and frequencies.max() < 1 - _LEAST_MAF:
                columns.append((alleles[::2] + alleles[1::2]).astype(np.int8))
                if len(columns) == p:
                    return np.array(columns).T
        length *= 2


@cache
def real_regions() -> list[Floats]:
    """Six regions of 489 to 1,000 people, mean-filled. Empty without the public data."""
    if not DATA.exists():
        return []
    names = ("three_effects", "polygenic")
    matrices = [np.load(DATA / "regression" / f"{name}.npz")["X"].astype(float) for name in names]
    matrices += [open_bed(path).read(dtype=float) for path in sorted(DATA.glob("gwas_*/*.bed"))]
    return list(map(_usable, matrices))


def window(p: int, rng: np.random.Generator, n: int | None = None) -> Floats:
    """p variants that all vary: real LD half of the time, and otherwise coalescent.

    By default a real region has all of its people, and a coalescent one 1,000.
    """
    regions = [X for X in real_regions() if len(X) >= (n or 0) and X.shape[1] >= 1.5 * p]
    if rng.random() < 0.5 and regions:
        X = regions[rng.integers(len(regions))]
        X = X[rng.permutation(len(X))[:n]]
        X = X[:, np.ptp(X, axis=0) > 0]
        start = rng.integers(X.shape[1] - p + 1)
        return X[:, start : start + p]
    return coalescent(n or 1000, p, int(rng.integers(2**31))).astype(float)


def strong_ld(rng: np.random.Generator) -> Floats:
    """A whole megabase of chromosome 18 in 1000 Genomes, or else coalescent LD of its size."""
    if not DATA.exists():
        return coalescent(500, 1500, int(rng.integers(2**31))).astype(float)
    return _usable(open_bed(DATA / "gwas_bolt" / "panel.18.bed").read(dtype=float))


def _usable(X: Floats) -> Floats:
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    return filled[:, filled.std(axis=0) > 0.14]
