"""Allowing for the uncertainty in ρ, by averaging fits at the values that the data leave open."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, softmax

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines import ibss
from susiemix_ppl.engines.hyperprior import LogNormal, ratio_prior
from susiemix_ppl.engines.ibss import Model, Run, State
from susiemix_ppl.engines.search import LOOSE_TOL, pruned
from susiemix_ppl.engines.single_effect import CONVINCING, SingleEffect

# Values of ρ are this many standard errors apart, and end once the ELBO has fallen this far.
_STEP = 2.0
_LAST_FALL = 1.5
_MOST_STEPS = 10
_SWEEPS = 4
# With fewer directions a background is itself a few effects, and the data cannot tell which.
_LEAST_RANK = 10
# Two posteriors are of the same signal if their Bhattacharyya coefficient exceeds this.
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True, eq=False)
class Average:
    """Variational posteriors, and the probability of each."""

    states: tuple[State, ...]
    weights: Floats

    @classmethod
    def of_one(cls, state: State) -> "Average":
        return cls((state,), np.ones(1))

    def pip(self, n_variants: int) -> Floats:
        absent = np.ones((len(self.states), n_variants))
        for row, state in zip(absent, self.states, strict=True):
            for effect in state.effects:
                if effect.variance:
                    row *= 1 - effect.alpha
        return self.weights @ (1 - absent)

    def place(self, effect: SingleEffect) -> Floats:
        """Where an effect of the best fit sits, given that it is there."""
        total = np.zeros_like(effect.alpha)
        for weight, state in zip(self.weights, self.states, strict=True):
            overlaps = [
                np.sqrt(effect.alpha * e.alpha).sum() * (e.variance > 0) for e in state.effects
            ]
            if max(overlaps) > _LEAST_OVERLAP:
                same = state.effects[np.argmax(overlaps)]
                total += weight * expit(max(same.lbf, 0) - CONVINCING) * same.alpha
        return total / total.sum()


def over_ratios(best: Run, model: Model) -> Average:
    """Weigh each fit by its ELBO, and by the prior that the sampler gives its stretch of ρ."""
    if model.problem.spectrum.rank < _LEAST_RANK:
        return Average.of_one(best.state)
    runs = [*reversed(_walk(best, model, -_STEP)), best, *_walk(best, model, _STEP)]
    masses = _prior_masses(
        np.array([run.state.noise.ratio for run in runs]), ratio_prior(model.problem)
    )
    weights = softmax([run.elbo for run in runs] + np.log(masses + 1e-300))
    return Average(tuple(run.state for run in runs), weights + 1e-300)


def _walk(best: Run, model: Model, step: float) -> list[Run]:
    """Fits at values of ρ ever further to one side of the best, each started from the last."""
    runs = [best]
    while len(runs) <= _MOST_STEPS and runs[-1].elbo > best.elbo - _LAST_FALL:
        state = runs[-1].state
        error = model.problem.directions.ratio_error(state.noise)
        ratio = max(state.noise.ratio + step * error, 0)
        if ratio == state.noise.ratio:
            break
        fixed = model.with_ratio(ratio)
        runs.append(ibss.run(pruned(state, fixed), fixed, LOOSE_TOL, _SWEEPS))
    return runs[1:]


def _prior_masses(ratios: Floats, prior: LogNormal) -> Floats:
    """The odds, against ρ = 0, of the stretch around each of two or more rising values."""
    inner = (ratios[1:] + ratios[:-1]) / 2
    edges = np.r_[max(2 * ratios[0] - inner[0], 1e-300), inner, 2 * ratios[-1] - inner[-1]]
    return np.diff(ndtr(np.log(edges / prior.median) / prior.log_sd)) + (ratios == 0)
