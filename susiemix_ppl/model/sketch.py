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
    def of(cls, projection: Floats, rank: int) -> "_Parts":
        return cls(
            projection[..., :rank], projection[..., rank : 2 * rank], projection[..., 2 * rank :]
        )


class Truncated(Likelihood):
    """The last group of directions holds part of X, which is reached through X'X."""

    @cached_property
    def eigenvalues(self) -> Floats:
        """The last group has the mean of all that the spectrum misses."""
        values = self.spectrum.values
        missed = max(self.moments.gram.diagonal.sum() - values.sum(), 0)
        return np.append(values, missed / self.spare if self.spectrum.tail else 0.0)

    def whitened(self, precisions: Floats) -> "TruncatedWhitened":
        return TruncatedWhitened(self, precisions)

    @property
    def projection_size(self) -> int:
        return 2 * self.spectrum.rank + self.n_variants

    def project(self, coefficients: Floats) -> Floats:
        loadings, least = self.spectrum.products, self._least_large_coefficient
        large = np.where(np.abs(coefficients) > least, coefficients, 0)
        small = loadings.to_directions(coefficients - large, negligible=1e-5 * least)
        rotated = small + loadings.to_directions(large)
        return _Parts(rotated, small, self.moments.gram.times(large)).joined()

    def project_draws(self, variants: Ints, coefficients: Floats) -> Floats:
        rotated = super().project_draws(variants, coefficients)
        crossed = coefficients @ self.moments.gram.rows(variants)
        return _Parts(rotated, np.zeros_like(rotated), crossed).joined()

    def expected_rss(self, means: Floats, squares: Floats, projections: Floats) -> Floats:
        """The last group has what the others leave of the total."""
        moments, own = self.moments, _Parts.of(projections, self.spectrum.rank)
        others = _Parts.of(projections.sum(axis=0) - projections, self.spectrum.rank)
        rss = super().expected_rss(means, squares, own.rotated)
        between = np.vdot(own.rotated, others.small) + np.vdot(means, others.crossed)
        total = moments.yty - 2 * means.sum(axis=0) @ moments.xty + between
        rss[-1] = total + squares.sum(axis=0) @ moments.gram.diagonal - rss[:-1].sum()
        return rss

    def blocks(self, variants: Ints, precisions: Floats) -> Iterator[tuple[Floats, Floats]]:
        xtx, xty = self.moments.gram.block(variants, variants), self.moments.xty[variants]
        bases = precisions[:, -1]
        shortfalls = super().blocks(variants, bases[:, None] - precisions)
        for base, (G, c) in zip(bases, shortfalls, strict=True):
            yield base * xtx - G, base * xty - c

    @cached_property
    def _least_large_coefficient(self) -> float:
        if not (self.spectrum.is_rounded and self.spectrum.rank):
            return 0.0
        return _SMALL_Z * np.sqrt(self.moments.trait_variance / self.moments.gram.diagonal.mean())


class TruncatedWhitened(Whitened):
    def __init__(self, likelihood: Truncated, precisions: Floats) -> None:
        self.base = precisions[-1]
        super().__init__(likelihood, precisions - self.base)

    @cached_property
    def diagonal(self) -> Floats:
        leading = self.loadings.squared.to_variants(self.weights)
        return np.maximum(self.base * self.likelihood.moments.gram.diagonal + leading, 0)

    def score(self, projection: Floats) -> Floats:
        likelihood = self.likelihood
        rotated, small, crossed = _Parts.of(projection, likelihood.spectrum.rank)
        along = self.weights * (likelihood.rotated - rotated) - self.base * small
        return self.base * (likelihood.moments.xty - crossed) + self.loadings.to_variants(along)

    def rows(self, variants: Ints) -> Floats:
        return super().rows(variants) + self.base * self.likelihood.moments.gram.rows(variants)
