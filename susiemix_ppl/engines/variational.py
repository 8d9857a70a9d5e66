"""The variational fit: search, take as much of the spectrum as ρ needs, then polish."""

from dataclasses import replace

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines import ibss
from susiemix_ppl.engines.ibss import Model, Run, State
from susiemix_ppl.engines.search import pruned, search
from susiemix_ppl.engines.single_effect import SingleEffect
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.build import is_accurate, problem_for
from susiemix_ppl.whitening.noise import Noise
from susiemix_ppl.whitening.problem import Moments

Start = tuple[tuple[SingleEffect, ...], Noise]

# Candidates can be ranked on a spectrum with this many times the error that an answer may have.
_SEARCH_SLACK = 20


def solve(
    moments: Moments,
    prior: Prior,
    log_weights: Floats,
    *,
    refine: bool = True,
    tol: float = 1e-4,
    max_iter: int = 1000,
    start: Start | None = None,
) -> tuple[Run, Model]:
    """The final run, and the model that it belongs to."""
    model = Model(problem_for(moments, prior.background_ratio), prior, log_weights)
    if refine and prior.background_ratio is None and model.problem.spectrum.tail:
        most = ibss.background_alone(model).noise.ratio
        if not is_accurate(model.problem, most, 2 * _SEARCH_SLACK):
            _, model = rough_fit(model)
    state = None if start is None else ibss.resume(*start, model)
    while refine:
        state, winner = search(_sketch(model), state)
        if is_accurate(model.problem, state.noise.ratio, 2 * _SEARCH_SLACK):
            model = model.with_ratio(winner.prior.background_ratio)
            state = ibss.resume(pruned(state, model).effects, state.noise, model)
            break
        state, model = _sharpen(state, model, _SEARCH_SLACK)

    state = state or ibss.init(model)
    while True:
        state, model = _sharpen(state, model)
        run = ibss.run(state, model, tol, max_iter)
        state = run.state
        if is_accurate(model.problem, state.noise.ratio, slack=1.5):
            return run, model


def rough_fit(model: Model) -> tuple[State, Model]:
    """A few sweeps without a background and a few with, and enough spectrum to search at that ρ."""
    plain = _sketch(model).with_ratio(0)
    state = ibss.run(ibss.init(plain), plain, tol=0.05, max_iter=3).state
    state = ibss.run(state, _sketch(model), tol=0.05, max_iter=4).state
    return _sharpen(state, model, _SEARCH_SLACK)


def _sketch(model: Model) -> Model:
    return replace(model, problem=replace(model.problem, is_sketch=True))


def _sharpen(state: State, model: Model, slack: float = 1.0) -> tuple[State, Model]:
    """Move to a problem that is accurate at the state's ρ."""
    if is_accurate(model.problem, state.noise.ratio, slack):
        return state, model
    model = replace(model, problem=problem_for(model.problem.moments, state.noise.ratio / slack))
    return ibss.resume(state.effects, state.noise, model), model
