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
    def of(cls, alpha: Floats, sizes: Sizes, score: Floats, precision: Floats) -> "Effect":
        fit = (sizes.mean * score - 0.5 * precision * sizes.square).sum(axis=0)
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
    """The effects, None for one that is off, and for each cohort the projections of their means."""

    effects: tuple[Effect | None, ...]
    projections: tuple[Floats, ...]
    noise: Noise

    @classmethod
    def of(cls, effects: Effects, noise: Noise, model: Model) -> "State":
        """Also carries effects over to another spectrum, or another L."""
        effects = (*effects, *[None] * model.L)[: model.L]
        projections = tuple(
            np.zeros((model.L, likelihood.projection_size)) for likelihood in model.likelihoods
        )
        for index, effect in enumerate(effects):
            _set_projection(projections, index, effect, model)
        return cls(effects, projections, noise)

    @classmethod
    def empty(cls, model: Model, ratio: float = 0.0) -> "State":
        residuals = np.array([residual.median for residual in model.hyperprior.residuals])
        return cls.of((), Noise(residuals, ratio), model)

    @property
    def active(self) -> list[Effect]:
        return [effect for effect in self.effects if effect]

    @property
    def rough_pip(self) -> Floats:
        """The expected number of effects at each variant, or one 0 if there are no effects."""
        return sum((effect.alpha for effect in self.active), np.zeros(1))

    def without(self, dropped: Sequence[int]) -> "State":
        kept = [index not in dropped for index in range(len(self.effects))]
        effects = tuple(e if keep else None for e, keep in zip(self.effects, kept, strict=True))
        projections = tuple(
            projection * np.reshape(kept, (-1, 1)) for projection in self.projections
        )
        return State(effects, projections, self.noise)

    def at(self, ratio: float) -> "State":
        return self._replace(noise=self.noise._replace(ratio=ratio))


class Run(NamedTuple):
    """Where an ascent ended, with each cohort's RSS, its KL divergence, and the ELBO by sweep."""

    state: State
    rss: list[Floats]
    divergence: float
    trace: tuple[float, ...]
    converged: bool

    @property
    def elbo(self) -> float:
        return self.trace[-1]


# From each cohort's RSS and the present noise: the best noise, and the ELBO but for the KL.
NoiseUpdate = Callable[[list[Floats], Noise], tuple[Noise, float]]


def update_effects(
    state: State, model: Model, placement: Placement, whitened: Sequence[Whitened]
) -> State:
    """Refit each effect in turn to what the others leave unexplained."""
    residuals = state.noise.residuals[:, None]
    update = placement.updater(np.array([cohort.diagonal for cohort in whitened]) / residuals)
    effects, projections = (
        list(state.effects),
        tuple(projection.copy() for projection in state.projections),
    )
    nothing_left = False
    for index, old in enumerate(state.effects):
        if old is None and (nothing_left or not placement.has_room(effects)):
            continue
        others = (projection.sum(axis=0) - projection[index] for projection in projections)
        score = np.array(
            [c.score(projection) for c, projection in zip(whitened, others, strict=True)]
        )
        effects[index] = update(index, score / residuals, effects)
        _set_projection(projections, index, effects[index], model)
        nothing_left |= effects[index] is None
    return State(tuple(effects), projections, state.noise)


def expected_rss(state: State, model: Model) -> list[Floats]:
    """For each cohort, the expected sum of squared residuals in each group of directions."""
    active = [index for index, effect in enumerate(state.effects) if effect]
    shape = (len(active), len(model.likelihoods), model.n_variants)
    means = np.reshape([effect.mean for effect in state.active], shape)
    squares = np.reshape([effect.square for effect in state.active], shape)
    return [
        likelihood.expected_rss(means[:, c], squares[:, c], state.projections[c][active])
        for c, likelihood in enumerate(model.likelihoods)
    ]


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


def _set_projection(
    projections: Sequence[Floats], index: int, effect: Effect | None, model: Model
) -> None:
    for c, (projection, likelihood) in enumerate(zip(projections, model.likelihoods, strict=True)):
        projection[index] = likelihood.project(effect.alpha * effect.sizes.mean[c]) if effect else 0
