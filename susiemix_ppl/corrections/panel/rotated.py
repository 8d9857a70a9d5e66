"""z along the eigenvectors of LD that may not be the study's own, and a rough fit to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.panel.error_model import PANEL_TERMS, Directions, Noise, best_noise
from susiemix_ppl.engines.variational.placement import placement_for
from susiemix_ppl.engines.variational.sweep import State, energies, update_effects
from susiemix_ppl.model.hyperprior import hyperprior_for
from susiemix_ppl.model.likelihood import Moments, Problem, Whitened
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import Prior

# A typical panel's scatter, against which the error from missing people is weighed.
TYPICAL_SCATTER = 0.02


class Probe(NamedTuple):
    """A rough fit: its noise, what it leaves of each group of directions, and U'Xb."""

    noise: Noise
    energies: Floats
    image: Floats


@dataclass(frozen=True, eq=False)
class Panel:
    """The problem's last group is where the LD has no variance, and z is scatter alone.

    `missing` is the variance that each z has for want of some people, and `scale` evens that out
    before the decomposition, so that the scatter is about the same in every direction.
    """

    problem: Problem
    missing: Floats
    scale: Floats

    @classmethod
    def of(cls, moments: Moments, missing: Floats) -> Self:
        gram, scale = moments.gram, (1 + missing / TYPICAL_SCATTER) ** -0.5
        if missing.any():
            spectrum = gram.select(np.arange(len(gram)), scale).spectrum
            spectrum = replace(spectrum, loadings=spectrum.loadings / scale[:, None])
        else:
            spectrum = gram.spectrum
        empty = Problem(moments, spectrum, np.empty(0), 0.0, len(gram) - spectrum.rank)
        panel = cls(empty, missing, scale)
        return panel.with_z(panel.z)

    @property
    def z(self) -> Floats:
        return self.problem.moments.xty / np.sqrt(self.problem.moments.degrees_of_freedom)

    @cached_property
    def vectors(self) -> Floats:
        spectrum = self.problem.spectrum
        return spectrum.loadings * self.scale[:, None] / np.sqrt(spectrum.values)

    @cached_property
    def directions(self) -> Directions:
        values = self.problem.spectrum.values
        ld, ones = values / self.problem.moments.degrees_of_freedom, np.ones(len(values))
        basis = np.column_stack([ones, values, ones, 1 / ld, ld**-0.5])
        return Directions(np.vstack([basis, Noise(0, scatter=1)]), self.problem.counts)

    def with_z(self, z: Floats) -> Self:
        problem, spectrum = self.problem, self.problem.spectrum
        xty = z * np.sqrt(problem.moments.degrees_of_freedom)
        rotated = spectrum.rotate(self.scale**2 * xty)
        outside = self.scale * (xty - spectrum.loadings @ rotated)
        leftover = outside @ outside / problem.moments.degrees_of_freedom if problem.spare else 0.0
        return replace(self, problem=replace(problem, rotated=rotated, leftover=float(leftover)))

    def probe(self, least_scatter: float) -> Probe:
        """Take the strong signals out of z, learning the errors as it goes."""
        model = uniform_model(self.problem, Prior(residual_variance=1.0)).as_sketch()
        placement, state = placement_for(model.hyperprior, model.log_weights), State.empty(model)
        least, free = Noise(1.0, scatter=least_scatter), ("background", *PANEL_TERMS)
        # No effect may be fitted while the errors are still taken to be zero.
        expected = self.problem.energies_without_effects
        noise = best_noise(self.directions, expected, least, free, Noise(1.0, scatter=1.0))
        noise = noise._replace(background=0.0)
        for _ in range(6):
            whitened = Whitened(model.problems[0], 1 / self.directions.variances(noise))
            state = update_effects(state, model, placement, [whitened])
            (expected,) = energies(state, model)
            noise = best_noise(self.directions, expected, least, free, noise)
        return Probe(noise, expected, state.images[0].sum(axis=0))


def uniform_model(problem: Problem, prior: Prior) -> Model:
    log_weights = np.full(problem.n_variants, -np.log(problem.n_variants))
    return Model((problem,), log_weights, hyperprior_for([problem.moments], prior))
