"""A locus's likelihood and prior together: what every engine takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.background import Background
from susiemix_ppl.model.hyperprior import Hyperprior, hyperprior_for
from susiemix_ppl.model.likelihood import Likelihood, Whitened
from susiemix_ppl.model.moments import Moments, stacked
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sharing import Turning
from susiemix_ppl.model.sketch import sketched
from susiemix_ppl.model.whitening import is_accurate, likelihood_for


@dataclass(frozen=True, eq=False)
class Model:
    """The likelihood, log π, the other priors, and each cohort's moments, which have its LD."""

    likelihood: Likelihood
    log_weights: Floats
    hyperprior: Hyperprior
    cohorts: Sequence[Moments]

    @classmethod
    def of(
        cls,
        cohorts: Sequence[Moments],
        prior: Prior,
        log_weights: Floats,
        turning: Turning | None = None,
        background_weights: Floats | float = 1.0,
    ) -> Self:
        hyperprior = hyperprior_for(cohorts, prior, turning, background_weights)
        background = hyperprior.background
        ratio = None if background.is_free else background.ratio.median
        weights = np.asarray(background_weights if background.probability else 1.0)
        likelihood = likelihood_for(stacked(cohorts, background.covariance, weights), ratio)
        return cls(likelihood, log_weights, hyperprior, cohorts)

    @classmethod
    def uniform(cls, likelihood: Likelihood, prior: Prior, turning: Turning | None = None) -> Self:
        """For one cohort's likelihood, with the same weight for every variant."""
        cohorts, p = [likelihood.moments], likelihood.n_variants
        hyperprior = hyperprior_for(cohorts, prior, turning)
        return cls(likelihood, np.full(p, -np.log(p)), hyperprior, cohorts)

    @property
    def L(self) -> int:
        return self.hyperprior.L

    @property
    def n_variants(self) -> int:
        return len(self.log_weights)

    @property
    def n_channels(self) -> int:
        return self.likelihood.n_channels

    @property
    def background(self) -> Background:
        return self.hyperprior.background

    @property
    def grams(self) -> list[Gram]:
        """X'X for each channel."""
        return [cohort.gram for cohort in self.cohorts] * self.likelihood.n_traits

    @cached_property
    def largest_eigenvalue(self) -> float:
        return float(self.likelihood.eigenvalues.max())

    def whitened(self, ratio: float) -> Whitened:
        """At σ² = 1."""
        return self.likelihood.whitened(self.likelihood.precisions(ratio))

    def accurate_to(self, ratio: float) -> Self:
        """The model with enough of the spectrum for this ρ: itself, if it has."""
        if is_accurate(self.likelihood, ratio):
            return self
        return replace(self, likelihood=likelihood_for(self.likelihood.moments, ratio))

    def as_sketch(self) -> Self:
        return replace(self, likelihood=sketched(self.likelihood))

    @property
    def is_sketch(self) -> bool:
        return self.likelihood.spectrum.is_rounded
