"""A matrix of genotypes as it was given, read in pieces with the missing ones filled."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.checks import as_floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.machine import require_memory

_CHUNK_CELLS = 20_000_000
# Work that takes each cell once is fastest in chunks that stay in the processor's cache.
_CACHED_CELLS = 200_000


def as_matrix(name: str, X: Any) -> Any:
    """Something with a `shape` whose rows can be sliced. Large inputs are not converted whole."""
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    elif isinstance(X, pd.DataFrame) or not hasattr(X, "shape"):
        X = as_floats(name, X, 2, finite=False)
    if len(X.shape) != 2 or not all(X.shape):
        raise InputError(f"{name} must be a matrix of people by variants, not of shape {X.shape}.")
    return X


class Dosages:
    """What `as_matrix` gave, with each variant's mean and the number of missing genotypes."""

    def __init__(self, name: str, X: Any) -> None:
        self.name, self._X, self.shape = name, X, X.shape
        n, p = self.shape
        require_memory(2 * p * min(n, p), f"{name}, of {n:,} people and {p:,} variants,")
        self.means, self.n_missing = self._column_means()

    def by_people(self, cells: int = _CHUNK_CELLS) -> Iterator[tuple[slice, Floats]]:
        """(person, variant) chunks, each with its rows."""
        for rows, chunk in self._chunks(cells):
            yield rows, np.where(np.isnan(chunk), self.means, chunk) if self.n_missing else chunk

    def centred(self, variants: Ints | None = None) -> Floats:
        """(variant, person) for these variants, by default all."""
        if variants is None:
            matrix = np.empty(self.shape[::-1])
            for rows, chunk in self.by_people():
                np.subtract(chunk.T, self.means[:, None], out=matrix[:, rows])
            return matrix
        chosen = as_floats(self.name, self._X[:, variants], 2, finite=False).T
        matrix = np.subtract(chosen, self.means[variants, None], order="C")
        return np.nan_to_num(matrix, copy=False) if self.n_missing else matrix

    def by_variants(self, variants: Ints) -> Iterator[tuple[slice, Floats]]:
        """`centred` in chunks, each with its part of `variants`."""
        for part in chunks(len(variants), _CHUNK_CELLS // (4 * self.shape[0])):
            yield part, self.centred(variants[part])

    def cross(self, y: Floats) -> Floats:
        """X'y, for centred X."""
        products = np.zeros(len(self.means))
        for rows, chunk in self.by_people(_CACHED_CELLS):
            products += y[rows] @ (chunk - self.means)
        return products

    @cached_property
    def squares(self) -> Floats:
        """The diagonal of X'X, for centred X."""
        squares = np.zeros(len(self.means))
        for _, chunk in self.by_people():
            centred = chunk - self.means
            squares += np.einsum("ij,ij->j", centred, centred)
        return squares

    def _chunks(self, cells: int = _CHUNK_CELLS) -> Iterator[tuple[slice, Floats]]:
        n, p = self.shape
        for rows in chunks(n, cells // p):
            yield rows, as_floats(self.name, self._X[rows], 2, finite=False)

    def _column_means(self) -> tuple[Floats, int]:
        n, p = self.shape
        totals, missing = np.zeros(p), np.zeros(p)
        for _, chunk in self._chunks():
            with np.errstate(invalid="ignore"):
                total = chunk.sum(axis=0)
            if not np.isfinite(total).all():
                if np.isinf(chunk).any():
                    raise InputError(f"{self.name} has infinite values. Mark missing ones NaN.")
                total = np.nansum(chunk, axis=0)
                missing += np.isnan(chunk).sum(axis=0)
            totals += total
            _refuse_missing_codes(self.name, chunk)
        return totals / np.maximum(n - missing, 1), int(missing.sum())


def _refuse_missing_codes(name: str, genotypes: Floats) -> None:
    """Among dosages of 0 to 2, one whole number such as −9 or −127 is a library's "missing"."""
    lows, highs = np.fmin.reduce(genotypes), np.fmax.reduce(genotypes)
    code = np.fmin.reduce(lows) if (lows < 0).any() else np.fmax.reduce(highs)
    # A variant may also be coded −1, 0, 1, or as minus the count of its other allele.
    is_code = ((lows == -1) & (highs > 1)).any() or (abs(code) >= 9 and code % 1 == 0)
    if is_code and not (((genotypes < 0) | (genotypes > 2)) & (genotypes != code)).any():
        raise InputError(f"{name} holds {code:g} among genotypes of 0 to 2. Mark missing ones NaN.")
