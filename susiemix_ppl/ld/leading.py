"""The leading part of a spectrum, for a fraction of the cost of all of it."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import eigh

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.machine import require_memory

if TYPE_CHECKING:
    from susiemix_ppl.ld.gram import Gram

_FIRST_RANK = 160


class LeadingSpectra:
    """Rayleigh–Ritz approximations to X'X, each with about twice the rank of the one before.

    Each is exact for a background confined to a subspace Q of the variants. Q grows by the
    columns of X'X that it explains worst, so a stage costs one product with X'X.
    """

    def __init__(self, gram: Gram) -> None:
        self._gram = gram
        self._stages: list[Spectrum] = []
        self._basis: Floats = np.empty((0, len(gram)), np.float32)
        self._products: Floats = self._basis
        self._loadings: Floats = np.empty((len(gram), 0))
        self._missed = gram.diagonal
        # Single precision has less range, so the work is done on X'X over its mean diagonal.
        self._unit = float(gram.diagonal.mean())

    def __getitem__(self, stage: int) -> Spectrum:
        while len(self._stages) <= stage:
            self._stages.append(self._grow())
        return self._stages[stage]

    @cached_property
    def whole(self) -> Spectrum:
        """All that single precision can resolve, in about half the time of double."""
        gram = self._gram
        require_memory(3 * len(gram) ** 2, f"the spectrum of {len(gram):,} variants")
        matrix = np.empty((len(gram), len(gram)), np.float32)
        for part in chunks(len(gram), 512):
            matrix[part] = gram.rows(np.arange(part.start, part.stop)) / self._unit
        values, vectors = eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
        values = self._unit * values.astype(float)
        cutoff = 1e-6 * values[-1]
        keep = np.flatnonzero(values > cutoff)[::-1]
        loadings = np.multiply(vectors[:, keep], np.sqrt(values[keep]), order="C")
        return Spectrum(values[keep], loadings, False, negative=values[values < 0], tail=cutoff)

    def _grow(self) -> Spectrum:
        gram = self._gram
        self._extend(max(len(self._basis), _FIRST_RANK))
        values, rotation = _inverse_root(self._basis @ self._products.T, 1e-6)
        self._loadings = loadings = np.empty((len(gram), len(values)))
        for part in chunks(len(gram), 2048):
            loadings[part] = self._products[:, part].T @ rotation
        loadings *= np.sqrt(self._unit)
        self._missed = np.maximum(gram.diagonal - np.einsum("jk,jk->j", loadings, loadings), 0)

        # Rows drawn in proportion to what is missed give an estimate of Σd²/Σd over the tail.
        drawn = _spread(self._missed, 96)
        unexplained = gram.rows(drawn) - loadings[drawn] @ loadings.T
        missed = np.maximum(self._missed[drawn], 1e-5 * self._unit)
        tail = float(np.mean(np.sum(unexplained**2, axis=1) / missed))
        dual = self._basis, rotation.astype(float) / np.sqrt(self._unit)
        return Spectrum(self._unit * values.astype(float), loadings, False, dual, tail=tail)

    def _extend(self, count: int) -> None:
        """Add to the basis what the last stage leaves of up to `count` rows of X'X."""
        gram = self._gram
        require_memory(8 * count * len(gram), f"the spectrum of {len(gram):,} variants")
        worst, loadings = _spread(self._missed, count), self._loadings.astype(np.float32)
        new: Floats = gram.rows(worst).astype(np.float32)
        new -= loadings[worst] @ loadings.T
        new /= self._unit
        new -= (new @ self._basis.T) @ self._basis
        new /= np.linalg.norm(new, axis=1, keepdims=True) + 1e-30
        new = _inverse_root(new @ new.T, 1e-5)[1].T @ new
        self._basis = np.concatenate([self._basis, new])
        self._products = np.concatenate([self._products, gram.times_many(new) / self._unit])


def low_rank_factor(gram: Gram) -> Floats | None:
    """F with FF' = X'X, if it has few columns, as for a small panel. Blocked pivoted Cholesky."""
    most = min(len(gram) // 2, 3000)
    if most < 300:
        return None
    unit = float(gram.diagonal.mean())
    factor, rank, missed = np.empty((most + 128, len(gram))), 0, gram.diagonal.copy()
    while missed.max() > 1e-4 * unit:
        if rank > most:
            return None
        pivots = _spread(np.maximum(missed, 0) ** 2, 128)
        rows = gram.rows(pivots) - factor[:rank, pivots].T @ factor[:rank]
        new = _inverse_root(rows[:, pivots], 1e-3)[1].T @ rows
        if not len(new):
            return None
        factor[rank : rank + len(new)] = new
        rank += len(new)
        missed -= np.einsum("kj,kj->j", new, new)
    # An indefinite matrix can match on the diagonal alone.
    probe = np.cos(np.arange(len(gram)) ** 2.0)
    error = gram.times(probe) - factor[:rank] @ probe @ factor[:rank]
    return factor[:rank].T if np.abs(error).max() < 1e-2 * unit else None


def _spread(weights: Floats, count: int) -> Ints:
    """Up to `count` indices, evenly spaced along the running total of the weights."""
    total = np.cumsum(weights)
    return np.unique(np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count))


def _inverse_root(matrix: Floats, cutoff: float) -> tuple[Floats, Floats]:
    """The eigenvalues above `cutoff` times the largest, and W with W' matrix W = I."""
    values, vectors = np.linalg.eigh(matrix)
    keep = np.flatnonzero(values > max(cutoff * values[-1], 0))[::-1]
    return values[keep], vectors[:, keep] / np.sqrt(values[keep])
