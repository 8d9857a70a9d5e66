"""Two short cuts to the likelihood of a large locus. See "Large loci" in docs/model.md.

Truncation keeps only the leading directions U, and gives all the others one precision, `base`:

    G = base · X'X + X'U diag(precisions − base) U'X

A sketch also multiplies in single precision, which is accurate enough for a search.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.model.likelihood import Likelihood, Whitened

# In a sketch, coefficients with a smaller z than this go through the spectrum and not X'X.
_SMALL_Z = 0.005


def sketched(likelihood: Likelihood) -> Likelihood:
    return replace(likelihood, spectrum=likelihood.spectrum.rounded)


class _Parts(NamedTuple):
    """What a truncated likelihood needs of b = small + large: U'Xb, U'X small and X'X large."""

    rotated: Floats
    small: Floats
    crossed: Floats

    def joined(self) -> Floats:
        """As one vector, so that engines can add projections without knowing what they hold."""
        return np.concatenate(self, axis=-1)

    @classmethod
    def of(cls, projection: Floats, rank: int) -> _Parts:
        return cls(
            projection[..., :rank], projection[..., rank : 2 * rank], projection[..., 2 * rank :]
        )


class Truncated(Likelihood):
    """The last group of directions holds part of X, which is reached through X'X."""

    @property
    def _last_eigenvalue(self) -> float:
        """The mean of all that the spectrum misses."""
        missed = max(self.moments.gram.background_trace - float(self.spectrum.values.sum()), 0)
        return missed / self.spare if self.spectrum.tail and self.spare else 0.0

    def whitened(self, precisions: Floats) -> TruncatedWhitened:
        return TruncatedWhitened(self, precisions.reshape((self.n_traits, -1)))

    @property
    def projection_shape(self) -> tuple[int, int]:
        return self.n_traits, 2 * self.spectrum.rank + len(self.moments.gram)

    def project(self, coefficients: Floats) -> Floats:
        loadings, least = self.spectrum.products, self._least_large_coefficient
        coefficients = coefficients.reshape(self.n_traits, -1)
        large = np.where(np.abs(coefficients) > least, coefficients, 0)
        small = loadings.to_directions(coefficients - large, negligible=1e-5 * least)
        rotated = small + loadings.to_directions(large)
        return _Parts(rotated, small, self.moments.gram.times(large)).joined()

    def project_draws(self, variants: Ints, coefficients: Floats) -> Floats:
        rotated = super().project_draws(variants, coefficients)
        rows = self.moments.gram.rows(self.columns(variants))
        crossed = coefficients.reshape(*rotated.shape[:2], len(rows)) @ rows
        return _Parts(rotated, np.zeros_like(rotated), crossed).joined()

    def expected_rss(self, means: Floats, squares: Floats, projections: Floats) -> Floats:
        """The last group has what the others leave of the total."""
        moments, own = self.moments, _Parts.of(projections, self.spectrum.rank)
        others = _Parts.of(projections.sum(axis=0) - projections, self.spectrum.rank)
        means, rss = means.reshape(own.crossed.shape), self._rss_by_direction(squares, own.rotated)
        total = moments.yty + np.einsum("etk,etk->t", own.rotated, others.small)
        total += np.einsum("etj,etj->t", means, others.crossed - 2 * moments.xty)
        total += squares[: self.n_channels].reshape(self.n_traits, -1) @ moments.gram.diagonal
        return self._grouped(rss, total - rss.sum(axis=1))

    def blocks(self, variants: Ints, precisions: Floats) -> Iterator[Floats]:
        columns, bases = self.columns(variants), precisions[:, -1]
        xtx = self.moments.gram.block(columns, columns)
        shortfalls = super().blocks(variants, bases[:, None] - precisions)
        return (base * xtx - G for base, G in zip(bases, shortfalls, strict=True))

    @cached_property
    def _least_large_coefficient(self) -> float:
        if not (self.spectrum.is_rounded and self.spectrum.rank):
            return 0.0
        return _SMALL_Z * np.sqrt(self.moments.trait_variance / self.moments.gram.diagonal.mean())


class TruncatedWhitened(Whitened):
    def __init__(self, likelihood: Truncated, precisions: Floats) -> None:
        self.base = precisions[:, -1:]
        super().__init__(likelihood, precisions - self.base)

    @cached_property
    def diagonal(self) -> Floats:
        entries = self._by_channel(self.likelihood.paired_loadings.to_variants(self.weights))
        own = self._by_channel(self.base * self.likelihood.moments.gram.diagonal)
        return np.concatenate([np.maximum(own + entries[: len(own)], 0), entries[len(own) :]])

    def score(self, projection: Floats) -> Floats:
        likelihood = self.likelihood
        rotated, small, crossed = _Parts.of(projection, likelihood.spectrum.rank)
        along = self.weights * (likelihood.rotated - rotated) - self.base * small
        everywhere = self.base * (likelihood.moments.xty - crossed)
        return self._by_channel(everywhere + self.loadings.to_variants(along))

    def rows(self, variants: Ints) -> Floats:
        xtx = self.likelihood.moments.gram.rows(self.likelihood.columns(variants))
        return super().rows(variants) + self.base[:, None] * xtx
