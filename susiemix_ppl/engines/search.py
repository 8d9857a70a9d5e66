"""Escaping local optima: several starts, then refinement."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.engines import ibss, single_effect
from susiemix_ppl.engines.ibss import Model, Run, State
from susiemix_ppl.engines.single_effect import most_probable

# The prior on ρ has a point mass at zero: a background must raise the ELBO by this many nats.
BACKGROUND_COST = 2.0

# Candidates only need ranking, so they are fitted loosely. The caller polishes the winner.
LOOSE_TOL = 0.02
_LOOSE_SWEEPS = 30
_WORTHWHILE_GAIN = 0.1
_MOST_ROUNDS = 5


def search(model: Model, warm_start: State | None = None) -> tuple[State, Model]:
    """The best state found, and its model: that has ρ fixed at 0 if no background was needed."""
    warm = [] if warm_start is None else [warm_start]
    if model.prior.background_ratio is not None:
        return refine(_best(model, *warm, ibss.init(model)), model).state, model

    plain_model = model.with_ratio(0)
    background_first = _best(model, ibss.background_alone(model))
    plain = _best(plain_model, ibss.init(plain_model), rival=background_first.elbo)
    mixture = refine(_highest(_best(model, *warm, plain.state), background_first), model)
    if mixture.state.noise.background == 0:
        return mixture.state, plain_model
    stripped = _best(plain_model, mixture.state, rival=mixture.elbo)
    if plain.elbo > stripped.elbo + _WORTHWHILE_GAIN:
        stripped = plain
    if mixture.elbo > stripped.elbo + BACKGROUND_COST:
        return mixture.state, model
    if stripped is plain:
        stripped = refine(plain, plain_model)
    return stripped.state, plain_model


def refine(best: Run, model: Model) -> Run:
    """Bar one effect's variants, refit, lift the bar, and keep what raises the ELBO."""
    if model.prior.L < 2:
        return best
    for _ in range(_MOST_ROUNDS):
        incumbent = best
        for effect in incumbent.state.effects:
            if effect.lbf < 1:
                continue
            barred, log_weights = most_probable(effect.alpha, 0.95), model.log_weights.copy()
            log_weights[barred] = -np.inf
            if np.isinf(log_weights).all():
                continue
            detour = replace(model, log_weights=log_weights - np.logaddexp.reduce(log_weights))
            on_barred = [i for i, e in enumerate(best.state.effects) if e.alpha[barred].sum() > 0.5]
            start = _without(best.state, on_barred, model)
            challenger = _best(model, _best(detour, start).state)
            if challenger.elbo > best.elbo + _WORTHWHILE_GAIN:
                best = challenger
        if best is incumbent:
            break
    return best


def evidence_for(run: Run, model: Model, effect: int) -> float:
    """The ELBO that is lost without an effect, once the variances have adapted to that."""
    return run.elbo - ibss.update_noise(_without(run.state, [effect], model), model)[1]


def _best(model: Model, *starts: State, rival: float = -np.inf) -> Run:
    runs = (ibss.run(pruned(s, model), model, LOOSE_TOL, _LOOSE_SWEEPS, rival) for s in starts)
    return _highest(*runs)


def _highest(*runs: Run) -> Run:
    """Near-ties go to the earlier run, so that rounding decides nothing."""
    highest = max(run.elbo for run in runs)
    return next(run for run in runs if run.elbo >= highest - LOOSE_TOL)


def pruned(state: State, model: Model) -> State:
    """Switch off effects that have faded below what it takes to switch one on."""
    faded = [index for index, e in enumerate(state.effects) if e.lbf < ibss.LEAST_EVIDENCE]
    return _without(state, faded, model) if model.prior.effect_variance is None else state


def _without(state: State, switched_off: list[int], model: Model) -> State:
    effects, images = list(state.effects), state.images.copy()
    for index in switched_off:
        effects[index], images[index] = single_effect.absent(model.log_weights), 0
    return State(tuple(effects), images, state.noise)
