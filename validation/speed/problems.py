"""Loci to time, on coalescent LD from 20,000 people."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation.genotypes import coalescent
from validation.session import generator

N = 20_000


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
