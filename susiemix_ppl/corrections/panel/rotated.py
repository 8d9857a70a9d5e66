"""z along the eigenvectors of LD that may not be the study's own, and a rough fit to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.missing_people import MissingPeople
from susiemix_ppl.corrections.panel.error_model import (
    PANEL_TERMS,
    Directions,
    ErrorModel,
    best_errors,
)
from susiemix_ppl.engines.variational.placement import placement_for
from susiemix_ppl.engines.variational.sweep import State, expected_rss, update_effects
from susiemix_ppl.model.likelihood import Likelihood
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior

# A typical panel's scatter, against which the error from missing people is weighed.
TYPICAL_SCATTER = 0.02


class Probe(NamedTuple):
    """A rough fit: its noise, what it leaves of each group of directions, and U'Xb."""

    errors: ErrorModel
    rss: Floats
    projection: Floats


@dataclass(frozen=True, eq=False)
class RotatedZ:
    """The likelihood's last group is where the LD has no variance, and z is scatter alone.

    `scale` evens out the errors from `missing` people before the decomposition, so that the scatter
    is about the same in every direction.
    """

    likelihood: Likelihood
    missing: MissingPeople
    scale: Floats

    @classmethod
    def of(cls, moments: Moments, missing: MissingPeople) -> Self:
        gram, scale = moments.gram, (1 + missing.variances / TYPICAL_SCATTER) ** -0.5
        if missing:
            spectrum = gram.select(np.arange(len(gram)), scale).spectrum
            spectrum = replace(spectrum, loadings=spectrum.loadings / scale[:, None])
        else:
            spectrum = gram.spectrum
        empty = Likelihood(moments, spectrum, np.empty(0), 0.0, len(gram) - spectrum.rank)
        rotated_z = cls(empty, missing, scale)
        return rotated_z.with_z(rotated_z.z)

    @property
    def z(self) -> Floats:
        return self.likelihood.moments.xty / np.sqrt(self.likelihood.moments.degrees_of_freedom)

    @cached_property
    def vectors(self) -> Floats:
        spectrum = self.likelihood.spectrum
        return spectrum.loadings * self.scale[:, None] / np.sqrt(spectrum.values)

    @cached_property
    def directions(self) -> Directions:
        values = self.likelihood.spectrum.values
        ld, ones = values / self.likelihood.moments.degrees_of_freedom, np.ones(len(values))
        basis = np.column_stack([ones, values, ones, 1 / ld, ld**-0.5])
        return Directions(np.vstack([basis, ErrorModel(0, scatter=1)]), self.likelihood.counts)

    def with_z(self, z: Floats) -> Self:
        likelihood, spectrum = self.likelihood, self.likelihood.spectrum
        xty = z * np.sqrt(likelihood.moments.degrees_of_freedom)
        rotated = spectrum.rotate(self.scale**2 * xty)
        outside = self.scale * (xty - spectrum.loadings @ rotated)
        leftover = (
            outside @ outside / likelihood.moments.degrees_of_freedom if likelihood.spare else 0.0
        )
        return replace(
            self, likelihood=replace(likelihood, rotated=rotated, leftover=float(leftover))
        )

    def probe(self, least_scatter: float) -> Probe:
        """Take the strong signals out of z, learning the errors as it goes."""
        model = Model.uniform(self.likelihood, Prior(residual_variance=1.0)).as_sketch()
        placement, state = placement_for(model.hyperprior, model.log_weights), State.empty(model)
        least, free = ErrorModel(1.0, scatter=least_scatter), ("background", *PANEL_TERMS)
        # The errors are estimated first, since otherwise they would be fitted as effects.
        expected = self.likelihood.null_rss
        errors = best_errors(self.directions, expected, least, free, ErrorModel(1.0, scatter=1.0))
        errors = errors._replace(background=0.0)
        for _ in range(6):
            whitened = model.likelihood.whitened(1 / self.directions.variances(errors))
            state = update_effects(state, model, placement, whitened)
            expected = expected_rss(state, model)
            errors = best_errors(self.directions, expected, least, free, errors)
        return Probe(errors, expected, state.projections.sum(axis=0)[0])
