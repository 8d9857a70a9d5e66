"""Loci to time, with the statistics of 20,000 people."""

from functools import lru_cache
from typing import Any, NamedTuple

import msprime
import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes, loci
from validation.genotypes import coalescent
from validation.session import generator

N = 20_000
# Where the LD is from, and the background's share of the variance.
KINDS = {"constant size": 0.01, "growth": 0.01, "bottleneck": 0.0, "admixed": 0.003, "real": 0.01}
# LD from more people is no different, and takes longer to simulate.
_PEOPLE = 6000


class Locus(NamedTuple):
    """With X and y standardised, X'X is (n − 1) R and X'y is (n − 1) r."""

    R: Floats
    r: Floats

    @property
    def summary(self) -> dict[str, Any]:
        return {"z": self.r * np.sqrt((N - 2) / (1 - self.r**2)), "R": self.R, "n": N}

    @property
    def sufficient(self) -> dict[str, Any]:
        return {"XtX": (N - 1) * self.R, "Xty": (N - 1) * self.r, "yty": N - 1, "n": N}


@lru_cache(maxsize=1)
def region(p: int, seed: int) -> tuple[smx.IndividualData, Any, Floats]:
    """The study with a placeholder trait, the genotypes with 500 more people, and the LD."""
    everyone = coalescent(N + 500, p, seed)
    study = smx.IndividualData(everyone[:N], np.arange(N))
    variants = np.arange(p)
    return study, everyone, study.locus.correlation(variants, variants)


def trait(p: int, seed: int, background_share: float, number: int) -> Floats:
    """Three effects with |z| of about 10, on a background."""
    return smx.simulate.trait(
        region(p, seed)[1][:N],
        sparse_share=0.015,
        background_share=background_share,
        random_seed=generator(p, seed, background_share, number),
    ).y


def locus(p: int, seed: int, background_share: float = 0.01, number: int = 0) -> Locus:
    study, _, R = region(p, seed)
    moments = study.with_trait(trait(p, seed, background_share, number)).locus.cohorts[0].moments
    return Locus(R, moments.xty / np.sqrt(moments.gram.diagonal * moments.yty))


def unlike_locus(p: int, kind: str, seed: int) -> dict[str, Any]:
    """z, in-sample R and n, with four effects of |z| 8 to 14."""
    rng = generator("unlike", p, kind, seed)
    if kind == "real" and genotypes.real_regions():
        X: Any = _real(p, rng)
    else:
        X = genotypes.common_variants(
            _demography(kind), {"study": _PEOPLE}, p, int(rng.integers(2**31))
        )
    return loci.large_study(X.astype(float), N, rng.uniform(8, 14, 4), KINDS[kind], rng).arrays


def _real(p: int, rng: np.random.Generator) -> Floats:
    """Real regions end to end, each with people drawn from its own."""
    regions = genotypes.real_regions()
    order = rng.permutation(len(regions))
    parts = [regions[k][rng.integers(len(regions[k]), size=_PEOPLE)] for k in order]
    return np.hstack(parts)[:, :p]


def _demography(kind: str) -> msprime.Demography:
    demography = msprime.Demography()
    size, rate = (500_000, 0.01) if kind == "growth" else (10_000, 0)
    demography.add_population(name="study", initial_size=size, growth_rate=rate)
    if kind == "growth":
        demography.add_population_parameters_change(400, initial_size=10_000, growth_rate=0)
    if kind == "bottleneck":
        demography.add_population_parameters_change(1000, initial_size=1500)
        demography.add_population_parameters_change(2000, initial_size=12_000)
    if kind == "admixed":
        for name in ("first", "second", "ancestors"):
            demography.add_population(name=name, initial_size=10_000)
        demography.add_admixture(
            10, derived="study", ancestral=["first", "second"], proportions=[0.8, 0.2]
        )
        demography.add_population_split(2000, derived=["first", "second"], ancestral="ancestors")
    return demography
