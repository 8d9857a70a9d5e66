"""Real genotypes with real traits: a yeast cross, gene expression in GEUVADIS, and mice."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri
from scipy.stats import rankdata

from susiemix_ppl.arrays import Floats, Ints
from validation.genotypes import DATA

FOLDER = DATA / "real"
MISSING = "The real traits are skipped: set SUSIEMIX_DATA to a folder that has real/."
_LEAST_MAF = 0.01


class Study(NamedTuple):
    """`X` is (person, variant) and `Y` (person, trait), with NaN where it was not measured."""

    X: Ints
    chromosome: np.ndarray
    position: Ints
    Y: Floats
    covariates: Floats

    def around(self, chromosome: str, position: int, reach: int) -> Ints:
        """The variants within `reach` bases."""
        is_near = np.abs(self.position - position) <= reach
        return np.flatnonzero(is_near & (self.chromosome == chromosome))

    def elsewhere(self, chromosome: str) -> Ints:
        """The variants on the other autosomes."""
        return np.flatnonzero(~np.isin(self.chromosome, [chromosome, "X"]))


def available() -> bool:
    return FOLDER.exists()


@cache
def yeast() -> Study:
    """4,390 haploid segregants and 20 growth traits (Bloom and others, 2015)."""
    with np.load(FOLDER / "yeast.npz") as saved:
        position, Y = saved["position"], saved["Y"].astype(float)
        X = np.unpackbits(saved["packed"], axis=1, count=len(position))
        return Study(X, saved["chromosome"], position, Y, np.empty((len(X), 0)))


@cache
def geuvadis() -> tuple[Study, Ints]:
    """358 people's chromosome 22 (Lappalainen and others, 2013), and where each gene starts.

    Expression is replaced by its normal scores, as eQTL studies do.
    """
    with np.load(FOLDER / "geuvadis_chr22.npz") as saved:
        X, Y = saved["X"], saved["Y"]
        frequency = X.mean(axis=0) / 2
        is_common = np.minimum(frequency, 1 - frequency) >= _LEAST_MAF
        position = saved["position"][is_common]
        scores = ndtri((rankdata(Y, axis=0) - 0.5) / len(Y))
        covariates = saved["covariates"].astype(float)
        study = Study(X[:, is_common], np.full(len(position), "22"), position, scores, covariates)
        return study, saved["gene_start"]


@cache
def mice() -> tuple[Study, Ints]:
    """1,814 outbred mice and 19 traits (Valdar and others, 2006), and each one's family.

    A unit of their map counts as a megabase. The covariates are sex and season.
    """
    with np.load(FOLDER / "mice.npz") as saved:
        seasons = saved["season"][:, None] == np.unique(saved["season"])[1:]
        covariates = np.column_stack([saved["male"], seasons]).astype(float)
        position = (1e6 * saved["map_position"]).astype(int)
        study = Study(
            saved["X"], saved["chromosome"], position, saved["Y"].astype(float), covariates
        )
        return study, connected_components(saved["pedigree"] > 0)[1]


def residuals(values: Floats, covariates: Floats) -> Floats:
    """What an intercept and the covariates leave of each column."""
    basis = np.linalg.qr(np.column_stack([np.ones(len(values)), covariates]))[0]
    return values - basis @ (basis.T @ values)


def marginal_z(X: Ints, y: Floats, covariates: Floats) -> Floats:
    """0 for a variant that does not vary."""
    G, y = residuals(X.astype(float), covariates), residuals(y, covariates)
    r = y @ G / np.sqrt((y @ y) * np.maximum(np.einsum("ij,ij->j", G, G), 1e-6))
    return r * np.sqrt((len(y) - covariates.shape[1] - 2) / (1 - r**2))
