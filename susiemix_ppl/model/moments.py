"""All that the model needs of one cohort's data, whatever form that came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.ld.spectrum import Spectrum


class Corrected(NamedTuple):
    """The spectrum and U'y of an ideal study that says as much as z does, given its errors."""

    spectrum: Spectrum
    rotated: Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """X'X, X'y and y'y with covariates projected out, and the dimensions that y has left.

    `corrected` is what the likelihood reads instead, if X'y has errors that X'X does not explain.
    `known_noise` is σ², if that is not left to the fit.
    """

    gram: Gram
    xty: Floats
    yty: float
    degrees_of_freedom: float
    corrected: Corrected | None = None
    known_noise: float | None = None

    @property
    def trait_variance(self) -> float:
        return self.yty / self.degrees_of_freedom

    def select(self, variants: Ints) -> "Moments":
        return replace(self, gram=self.gram.select(variants), xty=self.xty[variants])


def effective_n(cohorts: Sequence[Moments]) -> float:
    """x'x of a typical variant in a typical cohort: n − 1 if the columns are standardised."""
    return float(np.mean([m.gram.diagonal[m.gram.diagonal > 0].mean() for m in cohorts]))


def impossible_fit() -> InconsistentDataError:
    return InconsistentDataError(
        "The variants would explain more than all of the trait's variance, so these statistics "
        "are not all from the same n people. Check n. If the LD is from a reference panel, "
        "give z-scores, and do not declare it in-sample."
    )
