"""Relationships among people, and the share of a trait that they explain."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.special import expit, logit, ndtr

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.people.support import support
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.dosages import Dosages, as_matrix
from susiemix_ppl.machine import require_memory

# The time grows with the cube of their number.
MOST_PEOPLE = 10_000
FOR_MORE_PEOPLE = (
    "If some are related, run a mixed model such as REGENIE, and fine-map its summary statistics."
)
_MOST_SHARE = 0.99
# A direction with less than this share of the mean variance has none but rounding error.
_FLAT = 0.01
# A variant that runs in families can take much of h, but adds little to it.
_LOGIT_STEPS = 0.4 * np.arange(-8, 4)
# Matrices from pairwise-complete genotypes, or with small entries zeroed, have some negative part.
_MOST_NEGATIVE = 0.1


class Kinship:
    """A relationship matrix, decomposed once for any number of loci and traits.

    Parameters
    ----------
    K
        (person, person) relationships, from a pedigree or from other chromosomes than the locus's.
        Its scale does not matter. A DataFrame is matched to the people by label.

    Examples
    --------
    >>> Kinship([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    Kinship(3 people)
    """

    def __init__(self, K: Any) -> None:
        require_few_people(max(np.shape(K), default=0))
        matrix, self.labels = checks.symmetric_matrix("kinship", labelled_alike(K))
        require_memory(4 * matrix.size, f"the kinship of {len(matrix):,} people")
        # What all people share is the intercept's.
        centred = matrix - matrix.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        # Single precision halves the time. Its error is harmless, since X and y both get it.
        single = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
        values, self.vectors = (part.astype(float) for part in eigh(single, driver="evd"))
        if -values[values < 0].sum() >= _MOST_NEGATIVE * values.sum():
            raise InputError(
                "kinship is not a matrix of relationships, which is positive semidefinite and has "
                "each person's own on its diagonal. Does it hold distances?"
            )
        self.values = np.maximum(values, 0) / np.maximum(values, 0).mean()

    @classmethod
    def from_genotypes(cls, X: Any) -> Self:
        """XX' for centred (person, variant) genotypes `X`, from other chromosomes than the locus's.

        Ten thousand common variants are enough.
        """
        dosages, people = Dosages("X", as_matrix("X", X)), checks.labels_of(X)
        require_few_people(dosages.shape[0])
        factor = np.empty(dosages.shape, np.float32)
        for rows, chunk in dosages.by_people():
            factor[rows] = chunk - dosages.means
        matrix = factor @ factor.T
        return cls(matrix if people is None else pd.DataFrame(matrix, people, people))

    @classmethod
    def decomposed(cls, values: Floats, vectors: Floats) -> Self:
        """From the `values` and `vectors` of another."""
        kinship = cls.__new__(cls)
        kinship.values, kinship.vectors, kinship.labels = values, vectors, None
        return kinship

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Kinship({len(self):,} people)"

    @cached_property
    def has_relatives(self) -> bool:
        """Whether a tenth of the people have someone far closer to them than the rest are."""
        rows = np.arange(0, len(self), len(self) // 100 + 1)
        others = self.vectors[rows] * self.values @ self.vectors.T
        others[np.arange(len(rows)), rows] = np.median(others)
        others -= np.median(others)
        spread = max(1.48 * np.median(np.abs(others)), 0.01)
        return bool(np.mean(others.max(axis=1) > 5 * spread) >= 0.1)

    def among(self, rows: Ints) -> Kinship:
        """For the people in these `rows`. Only a subset needs a new decomposition."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        if len(rows) == len(self):
            return self.decomposed(self.values, self.vectors[rows])
        factor = self.vectors[rows] * np.sqrt(self.values)
        return Kinship(factor @ factor.T)


def labelled_alike(K: Any) -> Any:
    """A DataFrame may name only its rows, or have read its columns' numbers as text."""
    if not isinstance(K, pd.DataFrame) or K.shape[0] != K.shape[1]:
        return K
    names = K.index.astype(str)
    if K.columns.astype(str).equals(names) or K.columns.equals(pd.RangeIndex(len(K))):
        return K.set_axis(K.index, axis=1)
    return K.set_axis(K.columns) if K.index.equals(pd.RangeIndex(len(K))) else K


def require_few_people(count: int) -> None:
    if count > MOST_PEOPLE:
        raise InputError(
            f"Kinship is modelled for up to {MOST_PEOPLE:,} people, and there are {count:,}. "
            f"{FOR_MORE_PEOPLE}"
        )


def between_copies(kinship: Kinship, y: Floats) -> Ints:
    """Directions in which neither the genome nor the trait varies, as between copies of a person.

    They hold no information. That of the intercept, which is always there, is not among them.
    """
    flat = np.flatnonzero(kinship.values < _FLAT)
    squares = np.sum(((y - y.mean()) @ kinship.vectors[:, : len(flat)]) ** 2)
    return flat[1:] if squares < _FLAT * (len(flat) - 1) * y.var() else flat[:0]


def explained_share(kinship: Kinship, basis: Floats, residual: Floats, empty: Ints) -> float:
    """h in Var(y) ∝ (1 − h)I + hK, by restricted maximum likelihood outside `empty` directions.

    Among unrelated people that estimate is mostly noise, so there it counts only by its `support`.
    """
    from scipy.optimize import minimize_scalar

    rotated = np.vstack([basis.T, residual / np.linalg.norm(residual)]) @ kinship.vectors
    rotated, values = np.delete(rotated, empty, axis=1), np.delete(kinship.values, empty)
    dof, ridge = len(values) - basis.shape[1], 1e-10 * np.eye(len(rotated))

    def deviance(share: float) -> float:
        variances = 1 - share + share * values
        logs = 2 * np.log(np.diagonal(np.linalg.cholesky(rotated / variances @ rotated.T + ridge)))
        return float(np.log(variances).sum() + logs[:-1].sum() + dof * logs[-1])

    best = minimize_scalar(deviance, bounds=(0, _MOST_SHARE))
    if (gain := deviance(0) - best.fun) < 1e-3:
        return 0.0
    return float(best.x) * (1 if kinship.has_relatives else support(ndtr(-np.sqrt(gain))))


def own_wald_z(
    kinship: Kinship, share: float, basis: Floats, y: Floats, genotypes: Floats
) -> Floats:
    """For (variant, person) genotypes, each with h estimated anew beside it, as in GEMMA.

    h is sought on a grid about `share`, with parabolas between the nodes.
    """
    rotated = np.vstack([basis.T, y, genotypes]) @ kinship.vectors
    count, dof = basis.shape[1], len(y) - basis.shape[1] - 1
    deviances, z = np.empty((2, len(_LOGIT_STEPS), len(genotypes)))
    for k, near in enumerate(expit(logit(share) + _LOGIT_STEPS)):
        variances = 1 - near + near * kinship.values
        white = rotated / np.sqrt(variances)
        covariates, upper = np.linalg.qr(white[:count].T)
        trait, *columns = white[count:] - white[count:] @ covariates @ covariates.T
        squares, products = np.sum(np.square(columns), axis=1), columns @ trait
        rss = np.maximum(trait @ trait - products**2 / squares, 1e-16 * trait @ trait)
        shared = np.log(variances).sum() + np.log(np.diagonal(upper) ** 2).sum()
        deviances[k] = shared + np.log(squares) + dof * np.log(rss)
        z[k] = products / np.sqrt(squares * rss / dof)
    nodes = np.clip(deviances.argmin(axis=0), 1, len(z) - 2) + np.array([[-1], [0], [1]])
    deviances, z = np.take_along_axis(deviances, nodes, 0), np.take_along_axis(z, nodes, 0)
    bend = np.maximum(np.diff(deviances, 2, axis=0)[0], 1e-9)
    step = np.clip((deviances[0] - deviances[2]) / (2 * bend), -1, 1)
    return z[1] + step * (z[2] - z[0]) / 2 + step**2 * np.diff(z, 2, axis=0)[0] / 2


def decorrelation(kinship: Kinship, share: float) -> Floats:
    """As `Adjustment` takes it."""
    return kinship.vectors * (1 - share + share * kinship.values) ** -0.25
