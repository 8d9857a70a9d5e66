"""The full Bayesian model of one locus, as the sampler and enumeration both take it."""

from dataclasses import dataclass

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines import variational
from susiemix_ppl.engines.hyperprior import Hyperprior, hyperprior_for
from susiemix_ppl.engines.ibss import State
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.build import problem_for
from susiemix_ppl.whitening.problem import Moments, Problem


@dataclass(frozen=True, eq=False)
class FullModel:
    """A likelihood and priors on everything. `rough` is a variational fit, to start from."""

    problem: Problem
    log_weights: Floats
    hyperprior: Hyperprior
    rough: State

    @property
    def L(self) -> int:
        return len(self.hyperprior.effect_variances)


def full_model(moments: Moments, prior: Prior, log_weights: Floats) -> FullModel:
    run, model = variational.solve(moments, prior, log_weights, tol=0.01, max_iter=50)
    problem, noise = model.problem, run.state.noise
    if prior.background_ratio is None and problem.spectrum.tail:
        # Where the fit found no background, the posterior still reaches a barely visible one.
        problem = problem_for(moments, max(noise.ratio, 5 / problem.spectrum.values[0]))
    return FullModel(problem, log_weights, hyperprior_for(problem, prior, noise), run.state)
