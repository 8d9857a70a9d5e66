"""One cohort's likelihood, with its background integrated out.

Along a direction in which X'X has eigenvalue d, what the sparse effects leave of y has variance
σ²(1 + ρd), and the directions are independent.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.ld.gram import Gram, combine_rows
from susiemix_ppl.ld.spectrum import Spectrum

# In a sketch, coefficients with a smaller z than this go through the spectrum and not X'X.
_SMALL_Z = 0.005


class Noise(NamedTuple):
    """Everything that is not a single effect: each cohort's σ², and ρ = σ₀²/σ²."""

    residuals: Floats
    ratio: float


class Corrected(NamedTuple):
    """The spectrum and U'y of an ideal study that says as much as z does, given its errors."""

    spectrum: Spectrum
    rotated: Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """X'X, X'y and y'y with covariates projected out, and the dimensions that y has left.

    `corrected` is what the likelihood reads instead, if X'y has errors that X'X does not explain.
    """

    gram: Gram
    xty: Floats
    yty: float
    degrees_of_freedom: float
    corrected: Corrected | None = None

    @property
    def trait_variance(self) -> float:
        return self.yty / self.degrees_of_freedom

    def select(self, variants: Ints) -> "Moments":
        return replace(self, gram=self.gram.select(variants), xty=self.xty[variants])


@dataclass(frozen=True, eq=False)
class Problem:
    """y along the directions of a spectrum, plus one last group for all other directions.

    With an incomplete spectrum, that last group holds part of X, and products go through X'X.

    Attributes
    ----------
    rotated
        (direction,) U'y.
    leftover, spare
        The last group's sum of squares before any effect is fitted, and its dimensions.
    is_sketch
        Whether products are in single precision, with an effect's many small coefficients going
        through the spectrum alone. That is accurate enough for a search, and far quicker.
    """

    moments: Moments
    spectrum: Spectrum
    rotated: Floats
    leftover: float
    spare: float
    is_sketch: bool = False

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
    def values(self) -> Floats:
        """(group,) the mean eigenvalue."""
        values = self.spectrum.values
        missed = max(self.moments.gram.diagonal.sum() - values.sum(), 0)
        return np.append(values, missed / self.spare if self.spectrum.tail else 0.0)

    @cached_property
    def energies_without_effects(self) -> Floats:
        return np.append(self.rotated**2, self.leftover)

    @cached_property
    def loadings(self) -> Floats:
        return self.spectrum.single_loadings if self.is_sketch else self.spectrum.loadings

    @property
    def squared_loadings(self) -> Floats:
        spectrum = self.spectrum
        return spectrum.single_squared_loadings if self.is_sketch else spectrum.squared_loadings

    def shrinkage(self, ratio: Floats | float) -> Floats:
        """(..., group) each group's precision at σ² = 1."""
        return 1 / (1 + np.multiply.outer(ratio, self.values))

    def background_share(self, variance: Floats | float) -> Floats | float:
        """The share of y'y that a background of this σ₀² is expected to explain."""
        return variance * float(self.moments.gram.diagonal.sum()) / self.moments.yty

    @property
    def image_size(self) -> int:
        rank = self.spectrum.rank
        return rank if self.spectrum.complete else 2 * rank + self.n_variants

    def image(self, coefficients: Floats) -> Floats:
        """What the likelihood needs of Xb at every noise, which is linear in b.

        That is U'Xb. If U is incomplete, U'Xs and X'X(b − s) follow, for the small part s of b.
        """
        if self.spectrum.complete:
            return combine_rows(coefficients, self.loadings)
        large = np.where(np.abs(coefficients) > self._small, coefficients, 0)
        small = combine_rows(coefficients - large, self.loadings, 1e-5 * self._small)
        rotated = small + combine_rows(large, self.loadings)
        return np.concatenate([rotated, small, self.moments.gram.times(large)])

    def images_of_draws(self, variants: Ints, sizes: Floats) -> Floats:
        """The image of each draw's effects, from (draw, effect) variants and sizes."""
        rows, at = np.unique(variants[sizes != 0], return_inverse=True)
        coefficients = np.zeros((len(sizes), len(rows)))
        np.add.at(coefficients, (np.nonzero(sizes)[0], at), sizes[sizes != 0])
        rotated = coefficients @ self.spectrum.loadings[rows]
        if self.spectrum.complete:
            return rotated
        return np.hstack([rotated, 0 * rotated, coefficients @ self.moments.gram.rows(rows)])

    @cached_property
    def _small(self) -> float:
        if not (self.is_sketch and self.spectrum.rank):
            return 0.0
        return _SMALL_Z * np.sqrt(self.moments.trait_variance / self.moments.gram.diagonal.mean())

    def energies(self, means: Floats, squares: Floats, images: Floats) -> Floats:
        """Each group's expected sum of squared residuals under independent single effects.

        `means` and `squares` are (effect, variant); `images` has the image of each mean.
        """
        rank, moments = self.spectrum.rank, self.moments
        square, image = squares.sum(axis=0), images.sum(axis=0)
        energies = np.full(rank + 1, self.leftover)
        energies[:rank] = (
            (self.rotated - image[:rank]) ** 2
            + combine_rows(square, self.squared_loadings)
            - (images[:, :rank] ** 2).sum(axis=0)
        )
        if not self.spectrum.complete:
            of_others = (image - images)[:, rank:]
            between = np.vdot(np.hstack([images[:, :rank], means]), of_others)
            total = moments.yty - 2 * means.sum(axis=0) @ moments.xty + between
            energies[rank] = total + square @ moments.gram.diagonal - energies[:rank].sum()
        return energies


class Whitened:
    """G = X'Σ⁻¹X and X'Σ⁻¹y, where the covariance Σ of y has these precisions by group.

    G = base · X'X + loadings · diag(weights) · loadings', and is never formed.
    """

    def __init__(self, problem: Problem, precisions: Floats) -> None:
        self.problem = problem
        self.base = 0.0 if problem.spectrum.complete else float(precisions[-1])
        self.weights = precisions[:-1] - self.base

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of G."""
        problem = self.problem
        rotated = _times(self.weights, problem.squared_loadings.T)
        return np.maximum(self.base * problem.moments.gram.diagonal + rotated, 0)

    def score(self, image: Floats) -> Floats:
        """X'Σ⁻¹(y − Xb), given the image of b, or of several along a first axis."""
        problem, rank = self.problem, self.problem.spectrum.rank
        along = self.weights * (problem.rotated - image[..., :rank])
        if not self.base:
            return _times(along, problem.loadings.T)
        along -= self.base * image[..., rank : 2 * rank]
        direct = problem.moments.xty - image[..., 2 * rank :]
        return self.base * direct + _times(along, problem.loadings.T)

    def rows(self, variants: Ints) -> Floats:
        """These rows of G."""
        problem = self.problem
        rows = _times(problem.loadings[variants] * self.weights, problem.loadings.T)
        return rows + self.base * problem.moments.gram.rows(variants) if self.base else rows


def _times(vectors: Floats, matrix: Floats) -> Floats:
    """In the precision of the matrix, which would otherwise be copied."""
    if not vectors.any():
        return np.zeros((*vectors.shape[:-1], matrix.shape[1]))
    # Single precision has little range, and traits come in any units.
    unit = np.abs(vectors).max()
    return unit * ((vectors / unit).astype(matrix.dtype, copy=False) @ matrix)


def impossible_fit() -> InconsistentDataError:
    return InconsistentDataError(
        "The variants would explain more than all of the trait's variance, so these statistics "
        "are not all from the same n people. Check n. If the LD is from a reference panel, "
        "give z-scores, and do not declare it in-sample."
    )
