"""One cohort's likelihood, with its background integrated out. See "Whitening" in docs/model.md.

    y ~ N(Xb, σ²H)        H = I + ρXX'        G = X'H⁻¹X        c = X'H⁻¹y

H is diagonal along the directions U of a spectrum: it is 1 + ρd where X'X has eigenvalue d, and 1
where X does not vary. Everything here is exact. sketch.py has the short cuts for large loci.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.model.moments import Moments


class Noise(NamedTuple):
    """Everything that is not a single effect: each cohort's σ², and ρ = σ₀²/σ²."""

    residuals: Floats
    ratio: float


@dataclass(frozen=True, eq=False)
class Likelihood:
    """y in groups of directions: one for each of the spectrum's, and a last one for all others.

    Attributes
    ----------
    rotated
        (direction,) U'y.
    leftover, spare
        The last group's sum of squares, and its number of directions.
    """

    moments: Moments
    spectrum: Spectrum
    rotated: Floats
    leftover: float
    spare: float

    @property
    def n_variants(self) -> int:
        return len(self.moments.xty)

    @property
    def dimensions(self) -> float:
        return self.spectrum.rank + self.spare

    @cached_property
    def counts(self) -> Floats:
        """(group,) the number of directions."""
        return np.append(np.ones(self.spectrum.rank), self.spare)

    @cached_property
    def eigenvalues(self) -> Floats:
        """(group,) d."""
        return np.append(self.spectrum.values, 0.0)

    def precisions(self, ratio: Floats | float) -> Floats:
        """(..., group) the eigenvalues of H⁻¹, at one ρ or at several."""
        return 1 / (1 + np.multiply.outer(ratio, self.eigenvalues))

    def whitened(self, precisions: Floats) -> "Whitened":
        return Whitened(self, precisions)

    @cached_property
    def null_rss(self) -> Floats:
        """(group,) the residual sum of squares with no effect."""
        return np.append(self.rotated**2, self.leftover)

    def null_log_density(self, residual: float, ratio: float) -> float:
        """log N(y; 0, σ²H)."""
        precisions = self.precisions(ratio) / residual
        log_determinant = self.counts @ np.log(precisions / (2 * np.pi))
        return 0.5 * float(log_determinant - self.null_rss @ precisions)

    @property
    def projection_size(self) -> int:
        return self.spectrum.rank

    def project(self, coefficients: Floats) -> Floats:
        """U'Xb: all that the likelihood needs of b, at any ρ. Projections of effects add up."""
        return self.spectrum.products.to_directions(coefficients)

    def project_draws(self, variants: Ints, coefficients: Floats) -> Floats:
        """The projections of (draw, variant) coefficients that are 0 but at these variants."""
        return coefficients @ self.spectrum.loadings[variants]

    def expected_rss(self, means: Floats, squares: Floats, projections: Floats) -> Floats:
        """(group,) E‖y − Xb‖² for independent single effects.

        `means` and `squares` are (effect, variant) E[b] and E[b²]; `projections` are the means'.
        """
        rss = (
            (self.rotated - projections.sum(axis=0)) ** 2
            + self.spectrum.products.squared.to_directions(squares.sum(axis=0))
            - (projections**2).sum(axis=0)
        )
        return np.append(rss, self.leftover)

    def blocks(self, variants: Ints, precisions: Floats) -> Iterator[tuple[Floats, Floats]]:
        """G and c among these variants, for each row of (·, group) precisions."""
        loadings = self.spectrum.products.array[variants]
        for weights in precisions[:, :-1]:
            root = loadings * np.sqrt(np.abs(weights)).astype(loadings.dtype)
            yield root @ root.T, loadings @ (weights * self.rotated)


class Whitened:
    """G = X'U diag(weights) U'X, which is never formed, and c = X'U diag(weights) U'y."""

    def __init__(self, likelihood: Likelihood, precisions: Floats) -> None:
        self.likelihood, self.weights = likelihood, precisions[:-1]
        self.loadings = likelihood.spectrum.products

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of G."""
        return self.loadings.squared.to_variants(self.weights)

    def score(self, projection: Floats) -> Floats:
        """c − Gb, given the projection of b, or of several along a first axis."""
        return self.loadings.to_variants(self.weights * (self.likelihood.rotated - projection))

    def rows(self, variants: Ints) -> Floats:
        """These rows of G."""
        return self.loadings.to_variants(self.loadings.array[variants] * self.weights)
