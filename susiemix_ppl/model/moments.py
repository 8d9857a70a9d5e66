"""All that the model needs of one cohort's data, whatever form that came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.ld.gram import FactorGram, Gram
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.ld.stacked import StackedGram


class Corrected(NamedTuple):
    """The spectrum and U'y of an ideal study that says as much as z does, given its errors."""

    spectrum: Spectrum
    rotated: Floats


class ShownBy(NamedTuple):
    """For each variant, the column of X through which an effect on it shows, and a sign or 0.

    That is its own, unless the cohort's LD lacks it. It then adds nothing to the background.
    """

    columns: Ints
    signs: Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """X'X, X'y and y'y with covariates projected out, and the dimensions that y has left.

    `corrected` is what the likelihood reads instead, if X'y has errors that X'X does not explain.
    `known_noise` is σ², if that is not left to the fit.

    Several traits with independent noise give X'y and y'y a first axis. Their backgrounds have
    variances in proportion to their `strengths`. Only a cohort among several has `shown_by`.
    """

    gram: Gram
    xty: Floats
    yty: Any
    degrees_of_freedom: float
    corrected: Corrected | None = None
    known_noise: float | None = None
    strengths: tuple[float, ...] = (1.0,)
    shown_by: ShownBy | None = None

    @property
    def trait_variance(self) -> float:
        return float(np.mean(self.yty)) / self.degrees_of_freedom

    @property
    def effective_n(self) -> float:
        """x'x of a typical variant: n − 1 if the columns are standardised."""
        return float(self.gram.diagonal[self.gram.diagonal > 0].mean())

    @property
    def held_noise(self) -> float | None:
        """Statistics with errors of their own cannot say how much of y the effects explain."""
        return self.known_noise or (None if self.corrected is None else self.trait_variance)

    def select(self, variants: Ints, scale: Floats | float = 1.0) -> Moments:
        """Those of these columns of X, each times its `scale`.

        Any `corrected` directions are then no longer orthogonal, and serve only `as_ideal`.
        """
        if np.array_equal(variants, np.arange(len(self.gram))) and np.all(scale == 1):
            return self
        corrected, xty = self.corrected, self.xty[..., variants] * scale
        if corrected is not None:
            loadings = corrected.spectrum.loadings[variants] * np.reshape(scale, (-1, 1))
            corrected = corrected._replace(spectrum=replace(corrected.spectrum, loadings=loadings))
        return replace(self, gram=self.gram.select(variants, scale), xty=xty, corrected=corrected)

    def in_units_of(self, sd: float) -> Moments:
        """With y divided by this."""
        corrected = self.corrected and self.corrected._replace(rotated=self.corrected.rotated / sd)
        noise = self.known_noise and self.known_noise / sd**2
        xty, yty = self.xty / sd, self.yty / sd**2
        return replace(self, xty=xty, yty=yty, corrected=corrected, known_noise=noise)

    def tempered(self, weight: float) -> Moments:
        """With the same estimates of all effects, as if from this share of the people."""
        weaker = self.select(np.arange(len(self.gram)), np.sqrt(weight))
        corrected = weaker.corrected
        corrected = corrected and corrected._replace(rotated=np.sqrt(weight) * corrected.rotated)
        return replace(weaker, xty=weight * self.xty, corrected=corrected)

    def as_ideal(self) -> Moments:
        """Those of the ideal study that `corrected` describes, in as many people."""
        if self.corrected is None:
            return self
        (spectrum, rotated), noise = self.corrected, self.held_noise or 1.0
        spare = max(self.degrees_of_freedom - spectrum.rank, 0)
        xty, yty = rotated @ spectrum.loadings.T, np.sum(rotated**2, axis=-1) + spare * noise
        gram, dof = FactorGram(spectrum.loadings), spectrum.rank + spare
        return Moments(gram, xty, yty, dof, None, noise, self.strengths)


def stacked(cohorts: Sequence[Moments], covariance: Floats, weights: Floats) -> Moments:
    """Cohorts with one σ² as one regression, given the covariance and weights of the background."""
    if len(cohorts) == 1 and np.all(weights == 1):
        return cohorts[0]
    correlation = covariance if len(cohorts) > 1 else np.ones((1, 1))
    ideal = [each.as_ideal() for each in cohorts]
    shown = [
        each.select(*own.shown_by) if own.shown_by else each
        for each, own in zip(ideal, cohorts, strict=True)
    ]
    return Moments(
        StackedGram([e.gram for e in shown], [e.gram for e in ideal], correlation, weights),
        np.concatenate([each.xty for each in shown]),
        sum(each.yty for each in ideal),
        sum(each.degrees_of_freedom for each in ideal),
        strengths=cohorts[0].strengths,
    )


def pooled(amounts: Sequence[float], correlation: Floats) -> float:
    """What the best meta-analysis makes of each cohort's n, or of what grows with it.

    >>> [round(pooled([100, 100], np.array([[1, r], [r, 1]]))) for r in (0, 1)]
    [100, 200]
    """
    return float(np.linalg.eigvalsh(np.sqrt(np.outer(amounts, amounts)) * correlation)[-1])


def impossible_fit() -> InconsistentDataError:
    return InconsistentDataError(
        "The variants would explain more than all of the trait's variance, so these statistics "
        "are not all from the same n people. Check n. If the LD is from a reference panel, "
        "give z-scores, and do not declare it in-sample."
    )
