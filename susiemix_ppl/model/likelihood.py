"""The likelihood, with the background integrated out. See "Whitening" in docs/model.md.

    y ~ N(Xb, σ²H)        H = I + ρXWX'       G = X'H⁻¹X        c = X'H⁻¹y

H is diagonal along the directions U of a spectrum: it is 1 + ρd where XWX' has eigenvalue d, and 1
where X does not vary. W holds the background's weights, which are usually 1. Everything here is
exact. sketch.py has the short cuts for large loci.

An effect has a size in each *channel*. Cohorts are channels that share one y and one H, and each
has its own columns of X. Traits are channels that share X, and each has its own y.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.ld.products import Loadings
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.pairs import Pairs, pairs_of


class Noise(NamedTuple):
    """Everything that is not a single effect: σ², and ρ = σ₀²/σ²."""

    residual: float
    ratio: float


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Each y in groups of directions: one for each of the spectrum's, and a last for all others.

    Attributes
    ----------
    rotated
        (direction,) U'y, after any axis of traits.
    leftover, spare
        The last group's sum of squares, and its number of directions.
    """

    moments: Moments
    spectrum: Spectrum
    rotated: Floats
    leftover: Floats | float
    spare: float

    @property
    def n_traits(self) -> int:
        return len(self.moments.strengths)

    @property
    def n_cohorts(self) -> int:
        return len(self.moments.gram.parts)

    @property
    def n_channels(self) -> int:
        return self.n_traits * self.n_cohorts

    @property
    def n_variants(self) -> int:
        return len(self.moments.gram) // self.n_cohorts

    @property
    def pairs(self) -> Pairs:
        return pairs_of(self.n_channels, are_coupled=self.n_cohorts > 1)

    @property
    def dimensions(self) -> float:
        return self.n_traits * (self.spectrum.rank + self.spare)

    @cached_property
    def counts(self) -> Floats:
        """(group,) the number of directions. One trait's groups follow another's."""
        return np.tile(np.append(np.ones(self.spectrum.rank), self.spare), self.n_traits)

    @cached_property
    def eigenvalues(self) -> Floats:
        """(group,) d, times the strength of the trait's background."""
        values = np.append(self.spectrum.values, self._last_eigenvalue)
        return np.outer(self.moments.strengths, values).ravel()

    @property
    def _last_eigenvalue(self) -> float:
        return 0.0

    def precisions(self, ratio: Floats | float) -> Floats:
        """(..., group) the eigenvalues of H⁻¹, at one ρ or at several."""
        return 1 / (1 + np.multiply.outer(ratio, self.eigenvalues))

    def whitened(self, precisions: Floats) -> Whitened:
        return Whitened(self, precisions.reshape((self.n_traits, -1)))

    @cached_property
    def null_rss(self) -> Floats:
        """(group,) the residual sum of squares with no effect."""
        return self._grouped(np.atleast_2d(self.rotated) ** 2, self.leftover)

    def _grouped(self, by_direction: Floats, last: Floats | float) -> Floats:
        return np.column_stack([by_direction, np.broadcast_to(last, self.n_traits)]).ravel()

    def null_log_density(self, residual: float, ratio: float) -> float:
        """log N(y; 0, σ²H)."""
        precisions = self.precisions(ratio) / residual
        log_determinant = self.counts @ np.log(precisions / (2 * np.pi))
        return 0.5 * float(log_determinant - self.null_rss @ precisions)

    def columns(self, variants: Ints) -> Ints:
        """Those of X that hold these variants, in one cohort after the other."""
        return np.add.outer(self.n_variants * np.arange(self.n_cohorts), variants).ravel()

    @cached_property
    def paired_loadings(self) -> Loadings:
        """For each of `pairs` within a trait, and each variant, the product of two rows of X'U."""
        if self.n_cohorts == 1:
            return self.spectrum.products.squared
        each = self.spectrum.products.array.reshape(self.n_cohorts, self.n_variants, -1)
        return Loadings(np.concatenate(each[self.pairs.first] * each[self.pairs.second]))

    @property
    def projection_shape(self) -> tuple[int, int]:
        return self.n_traits, self.spectrum.rank

    def project(self, coefficients: Floats) -> Floats:
        """U'Xb for (channel, variant) b: all that the likelihood needs of it. These add up."""
        return self.spectrum.products.to_directions(coefficients.reshape(self.n_traits, -1))

    def project_draws(self, variants: Ints, coefficients: Floats) -> Floats:
        """The projections of (draw, channel, variant) b that are 0 but at these variants."""
        loadings = self.spectrum.loadings[self.columns(variants)]
        return coefficients.reshape(len(coefficients), self.n_traits, len(loadings)) @ loadings

    def expected_rss(self, means: Floats, squares: Floats, projections: Floats) -> Floats:
        """(group,) E‖y − Xb‖² for independent single effects.

        `means` are each one's E[b], with their `projections`. `squares` is their E[bb'], summed.
        """
        return self._grouped(self._rss_by_direction(squares, projections), self.leftover)

    def _rss_by_direction(self, squares: Floats, projections: Floats) -> Floats:
        return (
            (self.rotated - projections.sum(axis=0)) ** 2
            + self.paired_loadings.to_directions(squares.reshape(self.n_traits, -1))
            - (projections**2).sum(axis=0)
        )

    def blocks(self, variants: Ints, precisions: Floats) -> Iterator[Floats]:
        """G among these variants' columns, for each row of precisions of one trait's groups."""
        loadings = self.spectrum.products.array[self.columns(variants)]
        for weights in precisions[:, :-1]:
            root = loadings * np.sqrt(np.abs(weights)).astype(loadings.dtype)
            yield root @ root.T


class Whitened:
    """For each trait, G = X'U diag(weights) U'X, which is never formed, and c likewise with U'y."""

    def __init__(self, likelihood: Likelihood, precisions: Floats) -> None:
        self.likelihood, self.weights = likelihood, precisions[:, :-1]
        self.loadings = likelihood.spectrum.products

    @cached_property
    def diagonal(self) -> Floats:
        """(pair, variant) G between a variant's own columns."""
        return self._by_channel(self.likelihood.paired_loadings.to_variants(self.weights))

    def score(self, projection: Floats) -> Floats:
        """(channel, variant) c − Gb, given the projection of b, or those of several b."""
        along = self.weights * (self.likelihood.rotated - projection)
        return self._by_channel(self.loadings.to_variants(along))

    def rows(self, variants: Ints) -> Floats:
        """(trait, column, column) the rows of G for these variants."""
        loadings = self.loadings.array[self.likelihood.columns(variants)]
        return self.loadings.to_variants(loadings * self.weights[:, None])

    def _by_channel(self, by_trait: Floats) -> Floats:
        return by_trait.reshape(*by_trait.shape[:-2], -1, self.likelihood.n_variants)
