"""Eigendecompositions of X'X, whole or in part."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.ld.products import Loadings
from susiemix_ppl.machine import require_memory

# An eigenvalue this far below the largest is floating-point noise.
_NUMERICAL_ZERO = 1e-11


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Orthogonal directions U in sample space, along which the background is independent.

    Attributes
    ----------
    values
        (direction,) eigenvalues d of X'X, largest first.
    loadings
        (variant, direction) X'U: the genotypes, rotated.
    complete
        Whether the directions span X, so that `loadings @ loadings.T` is X'X.
    dual
        Q and W with U = XQ'W. None for exact eigenvectors, where U is X · loadings / d.
    negative
        Eigenvalues below zero, which were left out.
    tail
        The typical eigenvalue of what the directions miss. The background's variance is wrong
        by about ρ times this share there.
    """

    values: Floats
    loadings: Floats
    complete: bool
    dual: tuple[Floats, Floats] | None = None
    negative: Floats | None = None
    tail: float = 0.0
    is_rounded: bool = False

    @classmethod
    def empty(cls, n_variants: int) -> Spectrum:
        """No directions: all that a model without a background needs."""
        return cls(np.empty(0), np.empty((n_variants, 0)), complete=False, tail=np.inf)

    @property
    def rank(self) -> int:
        return len(self.values)

    @cached_property
    def products(self) -> Loadings:
        # Single precision saves time only on a large matrix.
        is_single = self.is_rounded and self.loadings.size > 50_000
        return Loadings(self.loadings.astype(np.float32) if is_single else self.loadings)

    @cached_property
    def rounded(self) -> Spectrum:
        """The same, with `products` in single precision. Every trait shares the one copy."""
        return replace(self, is_rounded=True)

    @property
    def negative_share(self) -> float:
        """The size of the negative eigenvalues, as a share of the positive ones."""
        return 0.0 if self.negative is None else float(-self.negative.sum() / self.values.sum())

    def scaled(self, factor: float) -> Spectrum:
        """The spectrum of a multiple of X'X."""
        return Spectrum(
            factor * self.values,
            np.sqrt(factor) * self.loadings,
            self.complete,
            self.dual and (self.dual[0], self.dual[1] / np.sqrt(factor)),
            None if self.negative is None else factor * self.negative,
            factor * self.tail,
        )

    def rotate(self, xty: Floats) -> Floats:
        """U'y from X'y."""
        if self.dual is None:
            return xty @ self.loadings / self.values
        return np.einsum("kj,...j->...k", self.dual[0], xty) @ self.dual[1]

    def head(self, rank: int) -> Spectrum:
        """A complete spectrum, with what lies past `rank` taken to be zero."""
        if rank >= self.rank:
            return self
        return replace(
            self,
            values=self.values[:rank],
            loadings=np.ascontiguousarray(self.loadings[:, :rank]),
            dual=self.dual and (self.dual[0], self.dual[1][:, :rank]),
        )


def of_matrix(matrix: Floats, resolution: float = 0.0) -> Spectrum:
    """Decompose X'X, leaving out eigenvalues that are rounding error or below `resolution`."""
    require_memory(4 * matrix.size, f"the eigendecomposition of {len(matrix):,} variants")
    values, vectors = np.linalg.eigh(matrix)
    # Rounding scatters zero eigenvalues to both sides, so the negative ones show its size.
    rounding = min(-2 * values[0], 1e-3 * values.mean())
    keep = np.flatnonzero(values > max(resolution, rounding, _NUMERICAL_ZERO * values[-1]))[::-1]
    loadings = np.take(vectors, keep, axis=1)
    loadings *= np.sqrt(values[keep])
    return Spectrum(values[keep], loadings, complete=True, negative=values[values < 0])


def of_factor(factor: Floats, resolution: float = 0.0) -> Spectrum:
    """Decompose `factor @ factor.T`, for a (variant, sample) factor, without forming it."""
    require_memory(2 * factor.size, f"the eigendecomposition of {len(factor):,} variants")
    values, vectors = np.linalg.eigh(factor.T @ factor)
    keep = np.flatnonzero(values > max(resolution, _NUMERICAL_ZERO * values[-1]))[::-1]
    return Spectrum(values[keep], factor @ np.take(vectors, keep, axis=1), complete=True)
