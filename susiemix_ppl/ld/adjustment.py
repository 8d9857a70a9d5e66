"""What is done alike to a trait and to each variant, before they are multiplied."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from susiemix_ppl.arrays import Floats


def covariate_basis(covariates: Floats) -> Floats:
    """An orthonormal basis for the intercept and the covariates, which may be collinear."""
    n = len(covariates)
    centred = covariates - covariates[:1]
    centred -= centred.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > 1e-12 * np.linalg.norm(covariates, axis=0)
    vectors, values, _ = np.linalg.svd(centred[:, varies] / lengths[varies], full_matrices=False)
    return np.column_stack([np.full(n, n**-0.5), vectors[:, values > 1e-8]])


@dataclass(frozen=True, eq=False)
class Adjustment:
    """People are weighted and decorrelated, which whitens their noise, and covariates are removed.

    Values have people along their last axis.

    Attributes
    ----------
    covariates
        (person, covariate) from `covariate_basis`.
    weights
        (person,) the inverse of each one's variance. None if all are equal.
    decorrelation
        F, where FF' is the inverse square root of their correlation. None if they have none. That
        root is symmetric, so each whitened value is still mostly one person's.
    """

    covariates: Floats
    weights: Floats | None = None
    decorrelation: Floats | None = None

    @property
    def is_plain(self) -> bool:
        return self.weights is None and self.decorrelation is None

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal, for the whitened covariates. The intercept comes first."""
        if self.is_plain:
            return self.covariates
        return np.linalg.qr(self.whitened(self.covariates.T).T)[0]

    def whitened(self, values: Floats) -> Floats:
        return self._decorrelated(self._weighted(values))

    def projected(self, whitened: Floats) -> Floats:
        return whitened - whitened @ self.basis @ self.basis.T

    def __call__(self, values: Floats) -> Floats:
        return self.projected(self.whitened(values))

    def transposed(self, adjusted: Floats) -> Floats:
        """What has with raw genotypes the product that `adjusted` has with adjusted ones."""
        return self._weighted(self._decorrelated(adjusted))

    def _weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * np.sqrt(self.weights)

    def _decorrelated(self, values: Floats) -> Floats:
        if (factor := self.decorrelation) is None:
            return values
        return np.linalg.multi_dot([values, factor, factor.T])
