"""The leading part of a spectrum, for a fraction of the cost of all of it."""

from typing import TYPE_CHECKING

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.machine import require_memory
from susiemix_ppl.whitening.spectrum import Spectrum

if TYPE_CHECKING:
    from susiemix_ppl.whitening.gram import Gram

_FIRST_RANK = 160


class LeadingSpectra:
    """Rayleigh–Ritz approximations to X'X, each with about twice the rank of the one before.

    Each is exact for a background confined to a subspace Q of the variants. Q grows by the
    columns of X'X that it explains worst, so a stage costs one product with X'X.
    """

    def __init__(self, gram: "Gram") -> None:
        self._gram = gram
        self._stages: list[Spectrum] = []
        self._basis = self._products = np.empty((0, len(gram)))
        self._next_rows = gram.rows(_spread(gram.diagonal, _FIRST_RANK))

    def __getitem__(self, stage: int) -> Spectrum:
        while len(self._stages) <= stage:
            self._stages.append(self._grow())
        return self._stages[stage]

    def _grow(self) -> Spectrum:
        gram = self._gram
        require_memory(12 * self._next_rows.size, f"the spectrum of {len(gram):,} variants")
        new = self._next_rows - (self._next_rows @ self._basis.T) @ self._basis
        new = _inverse_root(new @ new.T, 1e-9)[1].T @ new
        self._basis = np.concatenate([self._basis, new])
        self._products = np.concatenate([self._products, gram.times_many(new)])

        values, rotation = _inverse_root(self._basis @ self._products.T, 1e-6)
        loadings = self._products.T @ rotation
        missed = np.maximum(gram.diagonal - np.einsum("jk,jk->j", loadings, loadings), 0)
        worst = _spread(missed, len(self._basis))
        self._next_rows = gram.rows(worst) - loadings[worst] @ loadings.T
        # These rows were drawn in proportion to `missed`, so this estimates Σd²/Σd over the tail.
        squares = np.einsum("ij,ij->i", self._next_rows, self._next_rows)
        tail = float(np.mean(squares / np.maximum(missed[worst], 1e-6 * gram.diagonal[worst])))
        return Spectrum(values, loadings, False, dual=self._basis.T @ rotation, tail=tail)


def low_rank_factor(gram: "Gram") -> Floats | None:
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
