"""Variational fits as a posterior."""

from collections.abc import Sequence

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.estimates import EffectMoments, Estimates, Placements, background_moments
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.engines.variational.sweep import Run, State
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model

# Terms between two variants are summed only among so many with the largest effects.
_MOST_ROWS = 128


def of_grid(grid: Grid, last: Run) -> Estimates:
    """Each run counts with the probability of the values of ρ that it bounds best."""
    states, weights, posterior = [], [], grid.posterior
    for run, masses in zip(grid.runs, posterior, strict=True):
        if masses.sum() > 1e-3:
            shares = masses / masses.sum()
            noise = Noise(float(shares @ grid.profile(run.rss)[1]), float(shares @ grid.ratios))
            states.append(run.state._replace(noise=noise))
            weights.append(masses.sum())
    return _averaged(
        grid.model, states, np.array(weights) / sum(weights), grid.background_probability, last
    )


def of_run(run: Run, model: Model) -> Estimates:
    return _averaged(model, [run.state], np.ones(1), float(run.state.noise.ratio > 0), run)


def _averaged(
    model: Model, states: Sequence[State], weights: Floats, chance: float, last: Run
) -> Estimates:
    alphas = np.zeros((len(states), model.L, model.n_variants))
    for rows, state in zip(alphas, states, strict=True):
        for row, effect in zip(rows, state.effects, strict=True):
            row[:] = effect.alpha if effect else 0
    flat = alphas.reshape(-1, model.n_variants)
    slots, variants = np.nonzero(flat > 1e-9)
    ratios = np.array([state.noise.ratio for state in states])
    residuals = np.array([state.noise.residual for state in states])
    moments = np.tensordot(weights, [_effect_moments(state, model) for state in states], 1)
    moments[3] += _inherited_variance(states[int(weights.argmax())], model)
    failure = f"The fit did not converge in {len(last.trace)} sweeps. Raise max_iter."
    return Estimates(
        model=model,
        pip=np.minimum(weights @ (1 - (1 - np.minimum(alphas, 1)).prod(axis=1)), 1),
        placements=Placements(weights, ratios, slots, variants, flat[slots, variants]),
        effects=EffectMoments(*moments),
        noise=Noise(float(weights @ residuals), float(weights @ ratios)),
        background_variance=float((weights * ratios) @ residuals),
        explained=_explained(states, weights, EffectMoments(*moments), model),
        background_probability=chance,
        failure=None if last.converged else failure,
        convergence={"sweeps": len(last.trace)},
    )


def _effect_moments(state: State, model: Model) -> EffectMoments:
    mean, variance = np.zeros((2, model.n_channels, model.n_variants))
    for effect in state.active:
        mean += effect.mean
        variance += effect.square[: len(mean)] - effect.mean**2
    projection = state.projections.sum(axis=0, keepdims=True)
    return EffectMoments(
        mean, variance + mean**2, *background_moments(model, state.noise, projection)
    )


def _inherited_variance(state: State, model: Model) -> Floats | float:
    """The background's mean moves with the sparse effects, so it inherits their uncertainty."""
    likelihood, ratio, width = model.likelihood, state.noise.ratio, model.n_channels
    # Several traits' results have no standard deviations by variant.
    if not (ratio and state.active) or likelihood.n_traits > 1:
        return 0.0
    squares = np.sum([effect.square for effect in state.active], axis=0)
    top = np.argsort(-squares[:width].sum(axis=0))[: _MOST_ROWS // width]
    rows = model.whitened(ratio).rows(top).reshape(width, len(top), width, -1)
    pulls = model.background.mean(ratio, rows)
    products = likelihood.pairs.products(np.moveaxis(pulls, 0, -1))
    moved = np.tensordot([effect.mean[:, top] for effect in state.active], pulls, 2)
    return np.einsum("ev,vcje->cj", squares[:, top], products) - (moved**2).sum(axis=0)


def _explained(
    states: Sequence[State], weights: Floats, moments: EffectMoments, model: Model
) -> float:
    """E[b'X'Xb]."""
    top = np.argsort(-np.abs(moments.sparse_mean).sum(axis=0))[: 2 * _MOST_ROWS]
    blocks = np.array([cohort.gram.block(top, top) for cohort in model.cohorts])
    diagonals, explained = np.array([gram.diagonal for gram in model.grams]), 0.0
    for weight, state in zip(weights, states, strict=True):
        if state.active:
            means = np.stack([effect.mean[:, top] for effect in state.active], axis=1)
            products = (means @ blocks @ means.swapaxes(1, 2)).sum(axis=0)
            own = sum(np.vdot(e.square[: len(diagonals)], diagonals) for e in state.active)
            explained += weight * (own + products.sum() - products.trace())
    return float(explained)
