"""A locus's likelihood and prior together: what every engine takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.background import Background
from susiemix_ppl.model.hyperprior import Hyperprior, hyperprior_for
from susiemix_ppl.model.likelihood import Likelihood, Whitened
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sketch import sketched
from susiemix_ppl.model.whitening import is_accurate, likelihood_for


@dataclass(frozen=True, eq=False)
class Model:
    """One likelihood for each cohort, all over the same variants; log π; and the other priors."""

    likelihoods: tuple[Likelihood, ...]
    log_weights: Floats
    hyperprior: Hyperprior

    @classmethod
    def of(cls, cohorts: Sequence[Moments], prior: Prior, log_weights: Floats) -> Self:
        hyperprior = hyperprior_for(cohorts, prior)
        ratio = None if hyperprior.background.is_free else hyperprior.background.ratio.median
        return cls(tuple(likelihood_for(m, ratio) for m in cohorts), log_weights, hyperprior)

    @property
    def L(self) -> int:
        return self.hyperprior.L

    @property
    def n_variants(self) -> int:
        return len(self.log_weights)

    @property
    def background(self) -> Background:
        return self.hyperprior.background

    @cached_property
    def largest_eigenvalue(self) -> float:
        return max(float(likelihood.eigenvalues[0]) for likelihood in self.likelihoods)

    def whitened(self, ratio: float) -> list[Whitened]:
        """Each cohort at σ² = 1."""
        return [
            likelihood.whitened(likelihood.precisions(ratio)) for likelihood in self.likelihoods
        ]

    def accurate_to(self, ratio: float) -> Self:
        """The model with enough of each spectrum for this ρ: itself, if it has."""
        likelihoods = tuple(
            old if is_accurate(old, ratio) else likelihood_for(old.moments, ratio)
            for old in self.likelihoods
        )
        return self if likelihoods == self.likelihoods else replace(self, likelihoods=likelihoods)

    def as_sketch(self) -> Self:
        return replace(self, likelihoods=tuple(map(sketched, self.likelihoods)))

    @property
    def is_sketch(self) -> bool:
        return self.likelihoods[0].spectrum.is_rounded
