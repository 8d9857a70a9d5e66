"""Iterative Bayesian stepwise selection: coordinate ascent on the ELBO."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.likelihood import Noise, Whitened
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.single_effect import Sizes


class Effect(NamedTuple):
    """One effect's posterior.

    Attributes
    ----------
    alpha
        (variant,) the probability that it sits there. What is left of 1 is that it is off.
    sizes
        Its size, if it does.
    divergence
        The expected KL divergence of that size from its prior.
    variance
        σₗ², where that is a single number.
    """

    alpha: Floats
    sizes: Sizes
    divergence: float
    variance: float = np.nan

    @classmethod
    def of(cls, alpha: Floats, sizes: Sizes, score: Floats, precision: Floats) -> Effect:
        fit = (sizes.mean * score).sum(axis=0) - 0.5 * (precision * sizes.square).sum(axis=0)
        return cls(alpha, sizes, float(alpha @ (fit - sizes.lbf)))

    @property
    def presence(self) -> float:
        return min(float(self.alpha.sum()), 1.0)

    @property
    def mean(self) -> Floats:
        return self.alpha * self.sizes.mean

    @property
    def square(self) -> Floats:
        return self.alpha * self.sizes.square


Effects = Sequence[Effect | None]


class Placement(Protocol):
    """How a prior places one effect given the others: all that differs between the fits."""

    def has_room(self, effects: Effects) -> bool:
        """Whether to try an effect that is off."""

    def updater(self, precision: Floats) -> Callable[[int, Floats, Effects], Effect | None]:
        """The best posterior of an effect, given its index, its scores and all effects."""

    def divergence(self, effects: Effects) -> float:
        """The KL divergence of where the effects are from its prior, or a bound on it."""


class State(NamedTuple):
    """The effects, None for one that is off, and the projections of their means."""

    effects: tuple[Effect | None, ...]
    projections: Floats
    noise: Noise

    @classmethod
    def of(cls, effects: Effects, noise: Noise, model: Model) -> State:
        """Also carries effects over to another spectrum, or another L."""
        effects = (*effects, *[None] * model.L)[: model.L]
        projections = [_projection(effect, model) for effect in effects]
        shape = model.L, *model.likelihood.projection_shape
        return cls(effects, np.reshape(projections, shape), noise)

    @classmethod
    def empty(cls, model: Model, ratio: float = 0.0) -> State:
        return cls.of((), Noise(model.hyperprior.residual.median, ratio), model)

    @property
    def active(self) -> list[Effect]:
        return [effect for effect in self.effects if effect]

    @property
    def rough_pip(self) -> Floats:
        """The expected number of effects at each variant, or one 0 if there are no effects."""
        return sum((effect.alpha for effect in self.active), np.zeros(1))

    def without(self, dropped: Sequence[int]) -> State:
        kept = [index not in dropped for index in range(len(self.effects))]
        effects = tuple(e if keep else None for e, keep in zip(self.effects, kept, strict=True))
        return State(effects, self.projections * np.reshape(kept, (-1, 1, 1)), self.noise)

    def at(self, ratio: float) -> State:
        return self._replace(noise=self.noise._replace(ratio=ratio))


class Run(NamedTuple):
    """Where an ascent ended, with its RSS, its KL divergence, and the ELBO by sweep."""

    state: State
    rss: Floats
    divergence: float
    trace: tuple[float, ...]
    converged: bool

    @property
    def elbo(self) -> float:
        return self.trace[-1]


# From the RSS and the present noise: the best noise, and the ELBO but for the KL.
NoiseUpdate = Callable[[Floats, Noise], tuple[Noise, float]]


def update_effects(state: State, model: Model, placement: Placement, whitened: Whitened) -> State:
    """Refit each effect in turn to what the others leave unexplained."""
    update = placement.updater(whitened.diagonal / state.noise.residual)
    effects, projections, nothing_left = list(state.effects), state.projections.copy(), False
    for index, old in enumerate(state.effects):
        if old is None and (nothing_left or not placement.has_room(effects)):
            continue
        score = whitened.score(projections.sum(axis=0) - projections[index])
        effects[index] = update(index, score / state.noise.residual, effects)
        projections[index] = _projection(effects[index], model)
        nothing_left |= effects[index] is None
    return State(tuple(effects), projections, state.noise)


def expected_rss(state: State, model: Model) -> Floats:
    """The expected sum of squared residuals in each group of directions."""
    active = [index for index, effect in enumerate(state.effects) if effect]
    nothing: Floats = np.zeros((len(model.likelihood.pairs.counts), model.n_variants))
    squares = sum((effect.square for effect in state.active), nothing)
    means = np.array([effect.mean for effect in state.active])
    return model.likelihood.expected_rss(means, squares, state.projections[active])


def ascend(
    state: State,
    model: Model,
    placement: Placement,
    update_noise: NoiseUpdate,
    tol: float,
    max_iter: int,
) -> Run:
    """Sweep until the ELBO gains less than `tol` and no probability moves by more."""
    trace: list[float] = []
    whitened = model.whitened(state.noise.ratio)
    run: Run | None = None
    for _ in range(max_iter):
        previous, state = state, update_effects(state, model, placement, whitened)
        expected = expected_rss(state, model)
        noise, fit = update_noise(expected, state.noise)
        if noise.ratio != state.noise.ratio:
            whitened = model.whitened(noise.ratio)
        state = state._replace(noise=noise)
        divergence = placement.divergence(state.effects) + sum(e.divergence for e in state.active)
        gain = fit - divergence - run.elbo if run else np.inf
        if run and gain < 0 and model.is_sketch:
            # What is left to gain is less than the sketch's own error.
            return run._replace(converged=True)
        trace.append(fit - divergence)
        run = Run(state, expected, divergence, tuple(trace), converged=False)
        # The ELBO of a large study is a large number, and has rounding error to match.
        if (
            gain < tol + 1e-13 * abs(fit)
            and np.abs(state.rough_pip - previous.rough_pip).max() < tol
        ):
            return run._replace(converged=True)
    assert run is not None
    return run


def _projection(effect: Effect | None, model: Model) -> Floats:
    likelihood = model.likelihood
    return likelihood.project(effect.mean) if effect else np.zeros(likelihood.projection_shape)
