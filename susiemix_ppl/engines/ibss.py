"""Iterative Bayesian stepwise selection: coordinate ascent on the ELBO."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines import single_effect
from susiemix_ppl.engines.single_effect import SingleEffect
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.noise import Noise, best_noise
from susiemix_ppl.whitening.problem import Problem, Whitened, impossible_fit

# The log Bayes factor that switches an effect on. Below it, an effect is a smear over the whole
# locus that says nothing about any variant and takes hundreds of sweeps to settle.
LEAST_EVIDENCE = 0.1
# A run this many nats behind, and this many sweeps at its present pace besides, will not win.
_HOPELESS = 10


@dataclass(frozen=True, eq=False)
class Model:
    """A whitened problem and a prior, with the prior's weights normalised over its variants."""

    problem: Problem
    prior: Prior
    log_weights: Floats

    def with_ratio(self, ratio: float | None) -> "Model":
        return replace(self, prior=replace(self.prior, background_ratio=ratio))


class State(NamedTuple):
    """The variational posterior. `images` has `Problem.image` of each effect's mean."""

    effects: tuple[SingleEffect, ...]
    images: Floats
    noise: Noise


class Run(NamedTuple):
    """Where the ascent ended, and the ELBO after each sweep."""

    state: State
    trace: tuple[float, ...]
    converged: bool

    @property
    def elbo(self) -> float:
        return self.trace[-1]


def init(model: Model) -> State:
    """No effects, and all of the trait's variance in the residual."""
    problem, prior = model.problem, model.prior
    residual = prior.residual_variance or problem.moments.trait_variance
    noise = Noise(residual, residual * (prior.background_ratio or 0))
    effects = (single_effect.absent(model.log_weights),) * prior.L
    state = State(effects, np.zeros((prior.L, problem.image_size)), noise)
    if problem.models_mismatch:
        # No effect may be fitted while a panel's error is still taken to be zero.
        state = state._replace(noise=noise._replace(scatter=1.0))
        state, _ = update_noise(state, model.with_ratio(None))
        state = state._replace(noise=state.noise._replace(background=noise.background))
    return state


def background_alone(model: Model) -> State:
    """No effects, and the variances that suit that best."""
    return update_noise(init(model), model)[0]


def resume(effects: tuple[SingleEffect, ...], noise: Noise, model: Model) -> State:
    """Carry effects over to another problem or prior on the same variants."""
    problem, prior = model.problem, model.prior
    effects = (effects + (single_effect.absent(model.log_weights),) * prior.L)[: prior.L]
    images = np.zeros((prior.L, problem.image_size))
    for image, effect in zip(images, effects, strict=True):
        if effect.variance:
            image[:] = problem.image(effect.mean)
    return State(effects, images, allowed_noise(noise, model))


def allowed_noise(noise: Noise, model: Model) -> Noise:
    """The nearest noise that respects what the prior fixes."""
    space = model.problem.noise_space(model.prior)
    free = np.any(space.rays, axis=0) if space.rays else False
    allowed = Noise(*np.where(free, np.maximum(noise, space.least), space.least).tolist())
    if model.prior.background_ratio is None:
        return allowed
    return allowed._replace(background=model.prior.background_ratio * allowed.residual)


def update_effects(state: State, model: Model) -> State:
    """Refit each effect in turn to what the others leave unexplained."""
    whitened = Whitened(model.problem, state.noise)
    fixed_variances = model.prior.effect_variances
    effects, images = list(state.effects), state.images.copy()
    fitted = images.sum(axis=0)
    nothing_left = False
    for index, old in enumerate(effects):
        if nothing_left and not old.variance:
            continue
        fitted -= images[index]
        evidence = (whitened.score(fitted), whitened.diagonal, model.log_weights)
        if fixed_variances is not None:
            new = single_effect.regress(*evidence, fixed_variances[index])
        else:
            new = single_effect.regress_with_best_variance(*evidence, old.variance)
            if not old.variance and new.lbf < LEAST_EVIDENCE:
                new, nothing_left = old, True
        effects[index] = new
        images[index] = model.problem.image(new.mean) if new.variance else 0
        fitted += images[index]
    return State(tuple(effects), images, state.noise)


def energies(state: State, problem: Problem) -> Floats:
    """The expected sum of squared residuals in each group of directions."""
    active = [index for index, effect in enumerate(state.effects) if effect.variance]
    shape = (len(active), problem.n_variants)
    means = np.reshape([state.effects[index].mean for index in active], shape)
    second_moments = np.reshape([state.effects[index].second_moment for index in active], shape)
    return problem.energies(means, second_moments, state.images[active])


def update_noise(state: State, model: Model) -> tuple[State, float]:
    """Maximise the ELBO over the free variance components, and return it."""
    problem = model.problem
    expected = energies(state, problem)
    if expected.sum() < 0 and model.prior.residual_variance is None:
        raise impossible_fit()
    noise = best_noise(problem.directions, expected, problem.noise_space(model.prior), state.noise)
    divergence = sum(effect.kl for effect in state.effects)
    elbo = problem.directions.log_likelihood(noise, expected) - divergence
    return state._replace(noise=noise), elbo


def sweep(state: State, model: Model) -> tuple[State, float]:
    """Update every effect, then the noise. The ELBO, which is returned, cannot fall."""
    return update_noise(update_effects(state, model), model)


def run(state: State, model: Model, tol: float, max_iter: int, rival: float = -np.inf) -> Run:
    """Sweep until the ELBO gains less than `tol` and no probability moves by more.

    The run is given up if it climbs too slowly to catch an ELBO of `rival`.
    """
    state = state._replace(noise=allowed_noise(state.noise, model))
    trace: list[float] = []
    for _ in range(max_iter):
        previous = state
        state, elbo = sweep(state, model)
        trace.append(elbo)
        gain = elbo - trace[-2] if len(trace) > 1 else np.inf
        # The ELBO of a large study is a large number, and has rounding error to match.
        if gain < tol + 1e-13 * abs(elbo) and _largest_move(previous, state) < tol:
            return Run(state, tuple(trace), converged=True)
        if rival - elbo > _HOPELESS * (1 + gain):
            break
    return Run(state, tuple(trace), converged=False)


def _largest_move(before: State, after: State) -> float:
    pairs = zip(before.effects, after.effects, strict=True)
    return max((np.abs(a.alpha - b.alpha).max() for a, b in pairs if a is not b), default=0.0)
