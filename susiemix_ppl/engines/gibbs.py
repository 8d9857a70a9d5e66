"""The collapsed Gibbs sampler, which runs with or without PyMC."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines import kernels
from susiemix_ppl.engines.bayes import FullModel
from susiemix_ppl.engines.hyperprior import LogNormal
from susiemix_ppl.engines.kernels import OFF, Draw, Ladder, Likelihood, Priors
from susiemix_ppl.whitening.problem import Problem, Whitened

_CACHED_FLOATS = 40_000_000
_WORTH_FILLING = range(200, 2500)


class Readings(NamedTuple):
    """What one chain's draws say.

    Attributes
    ----------
    pips
        (batch, variant) Rao-Blackwellised PIPs from consecutive batches of draws.
    sizes
        (draw, effect) effect sizes, 0 for an idle effect.
    explained
        (draw,) b'X'Xb.
    """

    pips: Floats
    sizes: Floats
    explained: Floats


class Sampler:
    """A `FullModel` in the form that the kernels take. Not to be shared between threads."""

    def __init__(self, model: FullModel) -> None:
        self.model = model
        hyperprior = model.hyperprior
        self.data = _likelihood(model.problem)
        self.priors = Priors(
            model.log_weights,
            np.cumsum(np.exp(model.log_weights)),
            hyperprior.log_pattern_probability,
            _log_normals(hyperprior.effect_variances),
            _log_normals(hyperprior.noise),
            hyperprior.background_probability,
        )
        p = model.problem.n_variants
        slots = min(_CACHED_FLOATS // p, 20 * (p + 2))
        with np.errstate(divide="ignore"):
            reference = np.log(model.rough.noise)
        self.ladder = Ladder(reference, np.full(slots, -1), np.empty((slots, p)))
        if p in _WORTH_FILLING:
            self._fill_ladder()

    def _fill_ladder(self) -> None:
        """One matrix product a rung is far quicker than each chain finding its own rows."""
        problem, noise = self.model.problem, self.model.rough.noise
        variants = np.arange(problem.n_variants)
        steps = np.exp([0, -kernels.RUNG, kernels.RUNG]) if self.priors.noise[1, 1] else [1.0]
        for rung, ratio in {
            kernels.rung_at(self.data, self.priors, noise.ratio * s) for s in steps
        }:
            keys = rung * (len(variants) + 2) + variants
            slots = keys % len(self.ladder.keys)
            whitened = Whitened(problem, noise._replace(background=ratio * noise.residual))
            self.ladder.keys[slots], self.ladder.rows[slots] = keys, whitened.rows(variants)

    def sweep(self, draw: Draw, rng: np.random.Generator) -> float:
        """Update a draw in place, and return its log likelihood."""
        return kernels.sweep(self.data, self.priors, self.ladder, draw, _seed(rng))

    def starts(self, chains: int, rng: np.random.Generator) -> list[Draw]:
        """The variational fit, so that its mode is not missed, then draws from the prior."""
        fitted, others = self._fitted_start(rng), [self.from_prior(rng) for _ in range(chains - 1)]
        if self.model.hyperprior.residual.log_sd:
            # A large study pins σ² so tightly that a walk from a prior draw would take too long.
            spread = 3 * np.sqrt(2 / self.model.problem.moments.degrees_of_freedom)
            for draw in others:
                draw.log_noise[0] = rng.normal(fitted.log_noise[0], spread)
        return [fitted, *others]

    def from_prior(self, rng: np.random.Generator) -> Draw:
        model, priors = self.model, self.priors
        sparsity = model.hyperprior.sparsity
        variants = rng.choice(len(priors.log_weights), model.L, p=np.exp(priors.log_weights))
        variants[rng.random(model.L) >= (rng.beta(1, sparsity) if sparsity else 1)] = OFF
        return Draw(
            variants,
            rng.normal(priors.effect_variances[:, 0], priors.effect_variances[:, 1]),
            rng.normal(priors.noise[:, 0], priors.noise[:, 1]),
            np.array([rng.random() < priors.background_probability], dtype=np.int64),
        )

    def _fitted_start(self, rng: np.random.Generator) -> Draw:
        draw, rough = self.from_prior(rng), self.model.rough
        draw.variants[:] = [e.alpha.argmax() if e.variance else OFF for e in rough.effects]
        for index, effect in enumerate(rough.effects):
            if effect.variance:
                draw.log_variances[index] = np.log(effect.variance)
        for index, value in enumerate(rough.noise._replace(background=rough.noise.ratio)):
            if value and self.priors.noise[index, 1]:
                draw.log_noise[index] = np.log(value)
        draw.background[0] = rough.noise.background > 0
        return draw

    def read(self, chain: Draw, batches: int, rng: np.random.Generator) -> Readings:
        """`chain` holds a leading axis of draws in each field."""
        parts = [
            kernels.read_draws(self.data, self.priors, self.ladder, Draw(*batch), _seed(rng))
            for batch in zip(*(np.array_split(field, batches) for field in chain), strict=True)
        ]
        pips, sizes, explained = zip(*parts, strict=True)
        counts = np.array([len(batch) for batch in explained])
        return Readings(pips / counts[:, None], np.concatenate(sizes), np.concatenate(explained))


def _seed(rng: np.random.Generator) -> int:
    """Compiled code is seeded per call, which is far quicker than handing it the generator."""
    return int(rng.random() * 2**32)


def _log_normals(quantities: tuple[LogNormal, ...]) -> Floats:
    rows = np.array(quantities, dtype=float).reshape(-1, 2)
    with np.errstate(divide="ignore"):
        rows[:, 0] = np.log(rows[:, 0])
    return rows


def _likelihood(problem: Problem) -> Likelihood:
    moments, directions = problem.moments, problem.directions
    matrix, scale, is_factor = moments.gram.storage
    arrays = (
        problem.spectrum.loadings,
        problem.rotated,
        directions.basis.T,
        directions.counts,
        problem.energies_without_effects,
        moments.xty,
        moments.gram.diagonal,
        np.empty((0, 0)) if problem.spectrum.complete else matrix,
        scale,
    )
    return Likelihood(*map(_read_only, arrays), is_factor)  # type: ignore[call-arg, arg-type]


def _read_only(array: Floats) -> Floats:
    """One layout and one flag for every input, so that the kernels are compiled only once."""
    view = np.ascontiguousarray(array, dtype=float).view()
    view.flags.writeable = False
    return view
