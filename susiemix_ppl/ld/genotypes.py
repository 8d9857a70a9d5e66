"""Genotypes reduced to X'X: mean-filled, with covariates projected out, and scaled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.checks import as_floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.gram import DenseGram, FactorGram, Gram
from susiemix_ppl.machine import require_memory
from susiemix_ppl.variants.reasons import Cause, Reason

_CHUNK_CELLS = 20_000_000


def as_matrix(name: str, X: Any) -> Any:
    """Something with a `shape` whose rows can be sliced. Large inputs are not converted whole."""
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    elif isinstance(X, pd.DataFrame) or not hasattr(X, "shape"):
        X = as_floats(name, X, 2, finite=False)
    if len(X.shape) != 2 or not all(X.shape):
        raise InputError(f"{name} must be a matrix of people by variants, not of shape {X.shape}.")
    return X


def covariate_basis(covariates: Floats) -> Floats:
    """An orthonormal basis for the intercept and the covariates, which may be collinear."""
    n = len(covariates)
    centred = covariates - covariates[:1]
    centred -= centred.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > 1e-12 * np.linalg.norm(covariates, axis=0)
    vectors, values, _ = np.linalg.svd(centred[:, varies] / lengths[varies], full_matrices=False)
    return np.column_stack([np.full(n, n**-0.5), vectors[:, values > 1e-8]])


class Genotypes:
    """The usable columns of X, reduced once for any number of traits.

    Attributes
    ----------
    gram
        X'X of the kept columns. It is held as X itself when there are more variants than people.
    kept, set_aside
        The columns that vary, and the reason for each of the others.
    means, sds
        Of every column; `sds` is taken after the covariates are projected out.
    scale
        What each kept column was multiplied by.
    """

    gram: Gram

    def __init__(self, name: str, X: Any, basis: Floats, standardize: bool = True) -> None:
        self._name, self._X, self._basis = name, X, basis
        n, p = X.shape
        require_memory(2 * p * min(n, p), f"{name}, of {n:,} people and {p:,} variants,")
        self.means, self.n_missing = self._column_means()
        if n < p:
            matrix = np.empty((p, n))
            for rows, chunk in self._filled_chunks():
                np.subtract(chunk.T, self.means[:, None], out=matrix[:, rows])
            centred = np.einsum("ji,ji->j", matrix, matrix)
            if basis.shape[1] > 1:
                matrix -= (matrix @ basis) @ basis.T
            squares = np.einsum("ji,ji->j", matrix, matrix)
        else:
            matrix, centred = self._cross_products(basis)
            squares = np.diagonal(matrix)

        constant = centred <= 1e-24 * n * self.means**2
        unusable = constant | (squares <= 1e-10 * centred)
        self.kept = np.flatnonzero(~unusable)
        if not len(self.kept):
            raise InputError(f"No column of {name} varies, once covariates are accounted for.")
        self.set_aside = {
            j: Reason(Cause.CONSTANT if constant[j] else Cause.EXPLAINED)
            for j in np.flatnonzero(unusable).tolist()
        }
        self.sds = np.sqrt(np.maximum(squares, 0) / (n - 1))
        self.scale = 1 / self.sds[self.kept] if standardize else np.ones(len(self.kept))
        self.gram = (FactorGram if n < p else DenseGram)(matrix).select(self.kept, self.scale)

    def residual(self, y: Floats) -> Floats:
        """A trait with the intercept and the covariates projected out."""
        return y - self._basis @ (y @ self._basis)

    def cross(self, residual: Floats) -> Floats:
        """X'y for a y from which the covariates are already projected out."""
        if isinstance(self.gram, FactorGram):
            return self.gram.factor @ residual
        xty = np.zeros(len(self.means))
        for rows, chunk in self._filled_chunks():
            xty += residual[rows] @ (chunk - self.means)
        return xty[self.kept] * self.scale

    def columns(self, variants: Ints) -> Floats:
        """(variant, person) these of the kept columns, as `gram` has them."""
        if isinstance(self.gram, FactorGram):
            return self.gram.factor[variants]
        if not len(variants):
            return np.empty((0, len(self._basis)))
        chosen = self.kept[variants]
        rows = as_floats(self._name, self._X[:, chosen], 2, finite=False).T
        rows = np.nan_to_num(rows - self.means[chosen, None])
        return (rows - rows @ self._basis @ self._basis.T) * self.scale[variants, None]

    def _chunks(self) -> Iterator[tuple[slice, Floats]]:
        n, p = self._X.shape
        for rows in chunks(n, _CHUNK_CELLS // p):
            yield rows, as_floats(self._name, self._X[rows], 2, finite=False)

    def _filled_chunks(self) -> Iterator[tuple[slice, Floats]]:
        for rows, chunk in self._chunks():
            yield rows, np.where(np.isnan(chunk), self.means, chunk) if self.n_missing else chunk

    def _column_means(self) -> tuple[Floats, int]:
        n, p = self._X.shape
        totals, missing = np.zeros(p), np.zeros(p)
        for _, chunk in self._chunks():
            with np.errstate(invalid="ignore"):
                total = chunk.sum(axis=0)
            if not np.isfinite(total).all():
                if np.isinf(chunk).any():
                    raise InputError(f"{self._name} has infinite values. Mark missing ones NaN.")
                total = np.nansum(chunk, axis=0)
                missing += np.isnan(chunk).sum(axis=0)
            totals += total
            _refuse_missing_codes(self._name, chunk)
        return totals / np.maximum(n - missing, 1), int(missing.sum())

    def _cross_products(self, basis: Floats) -> tuple[Floats, Floats]:
        """X'X after projection, and each column's sum of squares after centring alone."""
        p = len(self.means)
        products, along = np.zeros((p, p)), np.zeros((basis.shape[1], p))
        origin = None
        for rows, chunk in self._filled_chunks():
            # Shifting by the first person avoids cancellation and keeps whole numbers whole.
            origin = chunk[0].copy() if origin is None else origin
            shifted = chunk - origin
            along += basis[rows].T @ shifted
            shifted = _single_if_exact(shifted)
            products += shifted.T @ shifted
        centred = np.diagonal(products) - along[0] ** 2
        for part in chunks(p, 1024):
            products[part] -= along[:, part].T @ along
        return products, centred


def _refuse_missing_codes(name: str, genotypes: Floats) -> None:
    """Among dosages of 0 to 2, one whole number such as −9 or −127 is a library's "missing"."""
    lows, highs = np.fmin.reduce(genotypes), np.fmax.reduce(genotypes)
    code = np.fmin.reduce(lows) if (lows < 0).any() else np.fmax.reduce(highs)
    # A variant may also be coded −1, 0, 1, or as minus the count of its other allele.
    is_code = ((lows == -1) & (highs > 1)).any() or (abs(code) >= 9 and code % 1 == 0)
    if is_code and not (((genotypes < 0) | (genotypes > 2)) & (genotypes != code)).any():
        raise InputError(f"{name} holds {code:g} among genotypes of 0 to 2. Mark missing ones NaN.")


def _single_if_exact(values: Floats) -> Floats:
    """Hard calls multiply without error in single precision, at over twice the speed."""
    single = values.astype(np.float32)
    largest = max(single.max(), -single.min())
    exact = len(values) * float(largest) ** 2 < 2**24 and np.array_equal(np.rint(single), values)
    return single if exact else values
