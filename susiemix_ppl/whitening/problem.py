"""The whitened problem: a locus with its background integrated out, at any noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.gram import Gram, combine_rows
from susiemix_ppl.whitening.noise import Directions, Noise, NoiseSpace
from susiemix_ppl.whitening.spectrum import Spectrum

# σ² is kept above this share of var(y). The second floor applies when X spans nearly every
# sample: the background can then pass for the noise, and the likelihood could send σ² to zero.
_LEAST_RESIDUAL = 1e-8
_LEAST_RESIDUAL_WHEN_SATURATED = 0.05

_SKETCH_ROWS = 100

# The variance, on the z scale, that rounding z and the LD in a text file can cause.
ROUNDING_SCATTER = 2e-5


@dataclass(frozen=True, eq=False)
class Moments:
    """X'X, X'y and y'y with covariates projected out, and the dimensions that y has left.

    `mismatch` is None if X'X is from the same people as X'y. Otherwise it holds each variant's
    relative error variance, which is 1 for a variant that was measured in everyone, and
    `least_error` holds the least that the panel's three terms of the noise may be.
    """

    gram: Gram
    xty: Floats
    yty: float
    degrees_of_freedom: float
    mismatch: Floats | None = None
    least_error: tuple[float, ...] = (0.0, ROUNDING_SCATTER, 0.0)

    @property
    def trait_variance(self) -> float:
        return self.yty / self.degrees_of_freedom

    def select(self, variants: Ints) -> "Moments":
        mismatch = None if self.mismatch is None else self.mismatch[variants]
        return replace(
            self, gram=self.gram.select(variants), xty=self.xty[variants], mismatch=mismatch
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """y along the directions of a spectrum, plus one last group for all other directions.

    With an incomplete spectrum, that last group holds part of X, and products go through X'X.

    Attributes
    ----------
    rotated
        (direction,) U'y.
    leftover
        The sum of squares of the last group before any effect is fitted.
    is_sketch
        Whether only an effect's largest coefficients go through X'X, and its many small ones
        through the spectrum. That is accurate enough to rank candidates, and far quicker.
    """

    moments: Moments
    spectrum: Spectrum
    rotated: Floats
    leftover: float
    directions: Directions
    is_sketch: bool = False

    @property
    def models_mismatch(self) -> bool:
        """Whether the noise includes the error of a reference panel."""
        return self.moments.mismatch is not None

    @property
    def background_weights(self) -> Floats:
        """The share of σ₀² that each variant gets."""
        mismatch = self.moments.mismatch
        return np.ones(self.n_variants) if mismatch is None else 1 / mismatch

    @property
    def n_variants(self) -> int:
        return len(self.moments.xty)

    def background_share(self, variance: float) -> float:
        """The share of y'y that a background of this σ₀² is expected to explain."""
        moments = self.moments
        return variance * float(self.background_weights @ moments.gram.diagonal) / moments.yty

    @property
    def image_size(self) -> int:
        return self.spectrum.rank + (0 if self.spectrum.complete else self.n_variants)

    def image(self, coefficients: Floats) -> Floats:
        """What the likelihood needs of Xb at every noise: U'Xb, then X'Xb if U is incomplete."""
        rotated = combine_rows(coefficients, self.spectrum.loadings)
        if self.spectrum.complete:
            return rotated
        gram, loadings = self.moments.gram, self.spectrum.loadings
        if not (self.is_sketch and self.spectrum.rank and self.n_variants > 5 * _SKETCH_ROWS):
            return np.concatenate([rotated, gram.times(coefficients)])
        small = coefficients.copy()
        small[np.argpartition(np.abs(coefficients), -_SKETCH_ROWS)[-_SKETCH_ROWS:]] = 0
        large = coefficients - small
        product = gram.times(large) + loadings @ (rotated - combine_rows(large, loadings))
        return np.concatenate([rotated, product])

    @cached_property
    def energies_without_effects(self) -> Floats:
        nothing = np.empty((0, self.n_variants))
        return self.energies(nothing, nothing, np.empty((0, self.image_size)))

    def energies(self, means: Floats, second_moments: Floats, images: Floats) -> Floats:
        """Each group's expected sum of squared residuals under independent single effects.

        `means` and `second_moments` are (effect, variant); `images` has the image of each mean.
        """
        spectrum, rank = self.spectrum, self.spectrum.rank
        second_moment, image = second_moments.sum(axis=0), images.sum(axis=0)
        energies = np.full(rank + 1, self.leftover)
        energies[:rank] = (
            (self.rotated - image[:rank]) ** 2
            + combine_rows(second_moment, spectrum.squared_loadings)
            - (images[:, :rank] ** 2).sum(axis=0)
        )
        if not spectrum.complete:
            moments = self.moments
            total = (
                moments.yty
                + means.sum(axis=0) @ (image[rank:] - 2 * moments.xty)
                + second_moment @ moments.gram.diagonal
                - np.vdot(means, images[:, rank:])
            )
            energies[rank] = total - energies[:rank].sum()
        return energies

    def noise_space(self, prior: Prior) -> NoiseSpace:
        """The noise that this prior leaves open."""
        ratio = prior.background_ratio or 0.0
        learns_ratio = prior.background_ratio is None
        rays = [Noise(0, background=1)] if learns_ratio else []
        residual = prior.residual_variance
        if self.models_mismatch:
            # A panel cannot say how much of y the effects explain, so σ² stays at var(y).
            residual = residual or self.moments.trait_variance
            rays += [Noise(0, inflation=1), Noise(0, scatter=1), Noise(0, drift=1)]
            least = Noise(residual, ratio * residual, *self.moments.least_error)
            return NoiseSpace(least, tuple(rays))
        if residual is None:
            saturated = (
                learns_ratio and self.directions.counts[-1] < 0.05 * self.directions.counts.sum()
            )
            share = _LEAST_RESIDUAL_WHEN_SATURATED if saturated else _LEAST_RESIDUAL
            residual = share * self.moments.trait_variance
            rays.append(Noise(1, ratio))
        return NoiseSpace(Noise(residual, ratio * residual), tuple(rays))


def impossible_fit() -> InconsistentDataError:
    return InconsistentDataError(
        "The variants would explain more than all of the trait's variance, so these statistics "
        "are not all from the same n people. Check n. If the LD is from a reference panel, "
        "give z-scores, and do not declare it in-sample."
    )


class Whitened:
    """G = X'Σ⁻¹X and X'Σ⁻¹y at one noise, where Σ = σ²I + σ₀²XX' is the covariance of y.

    G = base · X'X + loadings · diag(weights) · loadings', and is never formed.
    """

    def __init__(self, problem: Problem, noise: Noise) -> None:
        self.problem, self.noise = problem, noise
        precisions = 1 / problem.directions.variances(noise)
        self.base = 0.0 if problem.spectrum.complete else float(precisions[-1])
        self.weights = precisions[:-1] - self.base
        self._rotates = bool(self.weights.any())

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of G."""
        diagonal = self.base * self.problem.moments.gram.diagonal
        if self._rotates:
            diagonal = diagonal + self.problem.spectrum.squared_loadings @ self.weights
        return diagonal

    def score(self, image: Floats | None = None) -> Floats:
        """X'Σ⁻¹(y − Xb), given the image of b. Without one, b is zero."""
        problem, rank = self.problem, self.problem.spectrum.rank
        if image is None:
            image = np.zeros(problem.image_size)
        score = np.zeros(problem.n_variants)
        if self.base:
            score += self.base * (problem.moments.xty - image[rank:])
        if self._rotates:
            score += problem.spectrum.loadings @ (self.weights * (problem.rotated - image[:rank]))
        return score

    def rows(self, variants: Ints) -> Floats:
        """These rows of G."""
        problem = self.problem
        rows = np.zeros((len(variants), problem.n_variants))
        if self.base:
            rows += self.base * problem.moments.gram.rows(variants)
        if self._rotates:
            loadings = problem.spectrum.loadings
            rows += (loadings[variants] * self.weights) @ loadings.T
        return rows

    def background(self, image: Floats | None = None) -> tuple[Floats, Floats]:
        """The posterior mean and variance of b₀, given the image of the sparse effects."""
        prior_variance = self.noise.background * self.problem.background_weights
        variance = prior_variance * (1 - prior_variance * self.diagonal)
        return prior_variance * self.score(image), np.maximum(variance, 0)
