"""Variational Bayes for the full model: fits at several values of ρ, weighed by their evidence.

Effects fitted at one ρ bound the evidence at every other for next to nothing. So each value on a
fine grid takes the best bound of all the fits so far, and the next fit goes where the posterior
rests on fits that were made elsewhere.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines.variational.noise import Profile
from susiemix_ppl.engines.variational.placement import placement_for
from susiemix_ppl.engines.variational.sweep import Run, State, ascend, expected_rss
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.single_effect import most_probable, relative_odds

# A search stops once a sweep gains less ELBO than this.
_SEARCH_TOL = 0.02
# Only effects in at least this much LD can stand in for each other.
_ENTANGLED = 0.2
# Past this spread of a PIP over ρ, the spectrum must be more accurate, by up to so many times.
_HARMLESS_SPREAD, _STRICTEST = 0.04, 5


class Fineness(NamedTuple):
    """The stretch of ρ that one fit serves, in log(1 + ρd₁) for the largest eigenvalue d₁, and the
    probability that may rest on a fit from another stretch."""

    stretch: float
    neglected: float


# Enough for the sampler's proposals, and enough for an answer.
ROUGH, FINE = Fineness(1.0, 0.02), Fineness(0.4, 0.005)


class Grid:
    """The fits so far, and the posterior of ρ that they give.

    Attributes
    ----------
    ratios, log_prior
        (value,) the fine grid of ρ, and its prior.
    runs, bounds
        Each fit, and its (value,) ELBO.
    """

    def __init__(self, model: Model, max_iter: int) -> None:
        self.exact_model, self.model, self.max_iter = model, model.as_sketch(), max_iter
        self.ratios, self.log_prior = model.background.grid(step=0.08)
        self.profile = Profile(self.model, self.ratios)
        self.runs: list[Run] = []
        self.bounds: list[Floats] = []

    def fit(self, start: State) -> Run:
        model = self.model
        return _ascend_at(_pruned(start), model, model.log_weights, _SEARCH_TOL, self.max_iter)

    def add(self, run: Run) -> None:
        self.runs.append(run)
        self.bounds.append(self.profile(run.rss)[0] - run.divergence)

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(np.max(self.bounds, axis=0) + self.log_prior))

    @property
    def posterior(self) -> Floats:
        """(run, value) the probability of each value of ρ, given to the run that bounds it best."""
        best = np.arange(len(self.runs))[:, None] == np.argmax(self.bounds, axis=0)
        return best * self._masses()

    @property
    def mean_ratio(self) -> float:
        return float(self.posterior.sum(axis=0) @ self.ratios)

    @property
    def background_probability(self) -> float:
        return min(float(self.posterior.sum(axis=0) @ (self.ratios > 0)), 1)

    @property
    def pip_spread(self) -> float:
        """The largest standard deviation that a variant's PIP has over the posterior of ρ."""
        weights = self.posterior.sum(axis=1)
        pips = np.array(np.broadcast_arrays(*(run.state.rough_pip for run in self.runs)))
        return float(np.sqrt(weights @ (pips - weights @ pips) ** 2).max())

    @property
    def best(self) -> Run:
        return self.runs[self.posterior.sum(axis=1).argmax()]

    def explore(self, fineness: Fineness) -> None:
        """Refit wherever a fit from another stretch of ρ does better than that stretch's own."""
        stretches = self._stretch(self.ratios, fineness)
        members = stretches[:, None] == np.unique(stretches)
        tried: set[tuple[int, int]] = set()
        while True:
            masses = self._masses()
            by_stretch = masses @ members
            homes = self._stretch(np.array([run.state.noise.ratio for run in self.runs]), fineness)
            own = (by_stretch * (homes[:, None] == np.unique(stretches))).max(axis=0)
            gains = by_stretch - own
            for pair in tried:
                gains[pair] = 0
            run, stretch = map(int, np.unravel_index(gains.argmax(), gains.shape))
            if gains[run, stretch] < fineness.neglected:
                return
            tried.add((run, stretch))
            ratio = np.average(self.ratios, weights=masses[run] * members[:, stretch])
            self.add(self.fit(self.runs[run].state.at(float(ratio))))

    def refine(self) -> None:
        """Bar an effect's variants, refit and lift the bar: one variant may stand in for two."""
        while True:
            best, before = self.best, self.log_evidence
            for index, barred in _entangled(best.state, self.model):
                log_weights = self.model.log_weights.copy()
                log_weights[barred] = -np.inf
                if np.isinf(log_weights).all():
                    continue
                detour = _ascend_at(best.state.without([index]), self.model, log_weights, 1, 4)
                # If no effect went anywhere new, lifting the bar would only put this one back.
                if _leads(detour.state) - _leads(best.state):
                    self.add(self.fit(detour.state))
            if self.log_evidence < before + 1:
                return

    def _masses(self) -> Floats:
        return relative_odds(np.array(self.bounds) + self.log_prior, self.log_evidence)

    def _stretch(self, ratios: Floats, fineness: Fineness) -> Ints:
        return np.rint(np.log1p(ratios * self.model.largest_eigenvalue) / fineness.stretch).astype(
            int
        )


def search(model: Model, start: State | None, max_iter: int) -> Grid:
    """Come at the posterior from no background and from the background alone.

    The first of the grid's runs is that at the least ρ.
    """
    grid = Grid(model, max_iter)
    grid.add(grid.fit(State.empty(model, float(grid.ratios[0]))))
    while True:
        for state in _other_starts(grid, start):
            grid.add(grid.fit(state))
        if (finer := model.accurate_to(grid.mean_ratio)) is model:
            grid.explore(ROUGH)
            grid.refine()
            grid.explore(ROUGH)
            # A small error in the evidence for ρ matters where a PIP hinges on ρ.
            strictness = np.clip(grid.pip_spread / _HARMLESS_SPREAD, 1, _STRICTEST)
            if (finer := model.accurate_to(strictness * grid.mean_ratio)) is model:
                return grid
        # The search starts again on more of the spectrum. A fit at ρ = 0 does not depend on that.
        model, first, grid = finer, grid.runs[0], Grid(finer, max_iter)
        first = _carried_over(first, grid.model)
        grid.add(grid.fit(first.state) if grid.ratios[0] else first)


def _other_starts(grid: Grid, start: State | None) -> Iterator[State]:
    """The background alone, and the user's own."""
    model, ratios = grid.model, grid.ratios
    if len(ratios) > 1:
        heights, residuals = grid.profile(model.likelihood.null_rss)
        if alone := np.argmax(heights + grid.log_prior):
            yield State.empty(model, 0)._replace(noise=Noise(residuals[alone], ratios[alone]))
    if start:
        nearest = ratios[np.abs(ratios - start.noise.ratio).argmin()]
        yield State.of(start.effects, start.noise, model).at(nearest)


def polish(grid: Grid, tol: float, is_exact: bool) -> Run:
    """Take the best fit to `tol`, perhaps with exact products, and add it to the grid."""
    start, model = grid.best.state, grid.model
    if is_exact:
        model = grid.exact_model
        start = State.of(start.effects, start.noise, model)
    run = _ascend_at(start, model, model.log_weights, tol, grid.max_iter)
    grid.add(run)
    return run


def _ascend_at(start: State, model: Model, log_weights: Floats, tol: float, max_iter: int) -> Run:
    """At the start's own ρ."""
    update_noise = Profile(model, np.array([start.noise.ratio])).best_noise
    placement = placement_for(model.hyperprior, log_weights)
    return ascend(start, model, placement, update_noise, tol, max_iter)


def _carried_over(run: Run, model: Model) -> Run:
    state = State.of(run.state.effects, run.state.noise, model)
    return run._replace(state=state, rss=expected_rss(state, model))


def _pruned(state: State) -> State:
    """Without the effects that are more likely off than on, which one of them can replace."""
    faint = [index for index, e in enumerate(state.effects) if e and e.presence <= 0.5]
    return state.without(faint[1:])


def _leads(state: State) -> set[int]:
    return {int(effect.alpha.argmax()) for effect in state.active if effect.presence > 0.9}


def _entangled(state: State, model: Model) -> Iterator[tuple[int, Ints]]:
    """Each convincing effect that is in LD with another, and its 95% set."""
    convincing = {i: e for i, e in enumerate(state.effects) if e and e.presence > 0.9}
    leads = np.array([effect.alpha.argmax() for effect in convincing.values()], dtype=int)
    r = np.fmax.reduce([np.abs(each.gram.correlation(leads, leads)) for each in model.cohorts])
    for (index, effect), row in zip(convincing.items(), r, strict=True):
        if (row > _ENTANGLED).sum() > 1:
            yield index, most_probable(effect.alpha, 0.95 * effect.presence)
