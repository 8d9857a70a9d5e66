"""A locus's likelihood and prior together: what every engine takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.hyperprior import Hyperprior, hyperprior_for
from susiemix_ppl.model.likelihood import Moments, Problem, Whitened
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.whitening import is_accurate, problem_for


@dataclass(frozen=True, eq=False)
class Model:
    """One problem for each cohort, all over the same variants; log π; and the other priors."""

    problems: tuple[Problem, ...]
    log_weights: Floats
    hyperprior: Hyperprior

    @classmethod
    def of(cls, cohorts: Sequence[Moments], prior: Prior, log_weights: Floats) -> Self:
        hyperprior = hyperprior_for(cohorts, prior)
        ratio = None if hyperprior.ratio.log_sd else hyperprior.ratio.median
        return cls(tuple(problem_for(m, ratio) for m in cohorts), log_weights, hyperprior)

    @property
    def L(self) -> int:
        return self.hyperprior.L

    @property
    def n_variants(self) -> int:
        return len(self.log_weights)

    @cached_property
    def largest_eigenvalue(self) -> float:
        return max(float(problem.values[0]) for problem in self.problems)

    def whitened(self, ratio: float) -> list[Whitened]:
        """Each cohort at σ² = 1."""
        return [Whitened(problem, problem.shrinkage(ratio)) for problem in self.problems]

    def accurate_to(self, ratio: float) -> Self:
        """The model with enough of each spectrum for this ρ: itself, if it has."""
        problems = tuple(
            old if is_accurate(old, ratio) else problem_for(old.moments, ratio)
            for old in self.problems
        )
        return self if problems == self.problems else replace(self, problems=problems)

    def as_sketch(self, is_sketch: bool = True) -> Self:
        return replace(self, problems=tuple(replace(p, is_sketch=is_sketch) for p in self.problems))
