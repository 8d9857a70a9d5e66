"""A model in the form that the kernels take, and where its chains start."""

from collections.abc import Sequence

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs import kernels
from susiemix_ppl.engines.gibbs.compiled import kernel_for
from susiemix_ppl.engines.gibbs.kernels import (
    CENTRE,
    IS_ON,
    LOG_RATIO,
    LOG_RESIDUAL,
    SPREAD,
    Chain,
    Draw,
    LikelihoodArrays,
    PriorArrays,
    Scan,
    Work,
)
from susiemix_ppl.engines.gibbs.proposal import proposal_for
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.engines.variational.sweep import State
from susiemix_ppl.model.likelihood import Likelihood
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal

# The log probability of what cannot happen. It is finite because the kernels subtract two of them.
NEVER = -1e30


class Sampler:
    """Chains for the model of a variational search, whose fits say where to look first.

    It holds nothing that a chain changes, so threads can share it.
    """

    def __init__(self, grid: Grid, n_candidates: int | None = None) -> None:
        self.grid, self.model = grid, grid.model
        self.data, self.priors = _likelihood_arrays(self.model.likelihood), _prior_arrays(grid)
        self.proposal = proposal_for(grid, n_candidates)

    def run(
        self,
        draw: Draw,
        draws: int,
        seed: int,
        priors: PriorArrays | None = None,
        order: int = kernels.FORWARDS,
    ) -> Chain:
        """So many sweeps, with other priors if given. `draw` is updated in place."""
        priors, L = priors or self.priors, self.model.L
        chain = Chain(
            np.empty((draws, L), np.int64),
            np.empty((draws, L), np.int64),
            np.empty((draws, L)),
            np.empty((draws, len(draw.noise))),
            np.empty(draws),
            np.zeros((draws, self.model.n_channels, L)),
            np.zeros((-(-draws // kernels.BATCH), len(self.proposal.candidates))),
        )
        arguments = (
            self.data,
            priors,
            self.proposal,
            draw,
            *self._scratch(priors),
            chain,
            seed,
            order,
        )
        kernel_for(*arguments)(*arguments)
        return chain

    def _scratch(self, priors: PriorArrays) -> tuple[Work, Scan]:
        L, channels, n = self.model.L, self.model.n_channels, len(self.proposal.candidates)
        cohorts, shared = self.model.likelihood.n_cohorts, L * int(priors.is_directed.any())
        terms = L * channels + shared
        work = Work(
            weights=np.empty(self.data.values.shape),
            bases=np.empty(len(self.data.values)),
            G=np.empty((L, L, channels, cohorts)),
            scores=np.empty((L, channels)),
            null=np.empty(2),
            terms=np.empty((terms + 1, 3), np.int64),
            sds=np.empty(terms),
            factor=np.empty((terms + 1, terms)),
            active=np.empty(L, np.int64),
            saved=np.empty((2, L), np.int64),
            weighted=np.empty(self.data.values.shape[1]),
            entries=np.empty(L),
        )
        return work, Scan(
            g=np.empty((channels, cohorts, n), np.float32),
            r=np.empty((channels, n), np.float32),
            own=np.empty((L * channels, cohorts, n), np.float32),
            shared=np.empty((shared, channels, n), np.float32),
            fitted=np.empty((2, terms)),
            n_shared=np.empty(1, np.int64),
            vector=np.empty(channels),
            system=np.empty((cohorts + shared + 1, cohorts + shared + 1, n)),
            conditional=np.empty((3, n + 1)),
            by_candidate=np.empty((2 + len(priors.variant_scales), n)),
        )

    def starts(self, chains: int, rng: np.random.Generator) -> list[Draw]:
        """The best fit and that without a background, then draws from the prior."""
        best = self.grid.best.state
        fitted = [self.from_fit(state, rng) for state in (best, self.grid.runs[0].state)]
        others = [self.from_prior(rng) for _ in range(chains - 2)]
        for draw in others:
            # A large study pins σ² so tightly that a walk from a prior draw would take too long.
            draw.noise[LOG_RESIDUAL] = fitted[0].noise[LOG_RESIDUAL]
        return [*fitted, *others][:chains]

    def from_prior(self, rng: np.random.Generator) -> Draw:
        model, priors = self.model, self.priors
        activity = model.hyperprior.activity
        variants = rng.choice(model.n_variants, model.L, p=np.exp(model.log_weights))
        variants[rng.random(model.L) >= (rng.beta(*activity) if activity else 1)] = OFF
        is_on = rng.random() < priors.background_probability
        log_variances = rng.normal(
            priors.effect_variances[:, CENTRE], priors.effect_variances[:, SPREAD]
        )
        log_residual, log_ratio = rng.normal(*priors.residual), rng.normal(*priors.ratio)
        noise = np.array([log_ratio, is_on, log_residual])
        return Draw(variants, drawn_patterns(model, model.L, rng), log_variances, noise)

    def from_fit(self, state: State, rng: np.random.Generator) -> Draw:
        draw, hyperprior = self.from_prior(rng), self.model.hyperprior
        draw.variants[:] = OFF
        for index, effect in enumerate(state.effects):
            if effect and effect.presence > 0.5:
                draw.variants[index] = lead = effect.alpha.argmax()
                draw.patterns[index] = pattern = effect.sizes.patterns[:, lead].argmax()
                if hyperprior.effect_variances[index].log_sd:
                    square = effect.sizes.square[: self.model.n_channels, lead].sum()
                    per_variance = hyperprior.sharing.covariances[pattern].trace()
                    draw.log_variances[index] = np.log(square / per_variance)
        draw.noise[LOG_RESIDUAL] = np.log(state.noise.residual)
        if hyperprior.background.is_free:
            draw.noise[IS_ON] = state.noise.ratio > 0
            if state.noise.ratio:
                draw.noise[LOG_RATIO] = np.log(state.noise.ratio)
        return draw


def drawn_patterns(model: Model, size: int | tuple[int, ...], rng: np.random.Generator) -> Ints:
    """From the prior."""
    chances = model.hyperprior.sharing.probabilities
    return rng.choice(len(chances), size, p=chances) if len(chances) > 1 else np.zeros(size, int)


def log_normals(quantities: Sequence[LogNormal]) -> Floats:
    rows = np.array(quantities, dtype=float).reshape(-1, 2)
    rows[:, CENTRE] = np.log(np.maximum(rows[:, CENTRE], 1e-300))
    return rows


def _prior_arrays(grid: Grid) -> PriorArrays:
    model, hyperprior = grid.model, grid.model.hyperprior
    activity, sharing = hyperprior.log_activity_probability, hyperprior.sharing
    effects = [effect for run in grid.runs for effect in run.state.active]
    # Flattened, so that the runners-up among an effect's patterns are offered too.
    seen = [(effect.sizes.patterns @ effect.alpha) ** 0.05 * effect.presence for effect in effects]
    fitted = np.max([sharing.probabilities, *seen], axis=0)
    offers = fitted / fitted.sum()
    return PriorArrays(
        np.array(model.log_weights),
        np.where(np.isfinite(activity), activity, NEVER * np.arange(model.L, -1, -1)),
        log_normals(hyperprior.effect_variances),
        np.ones((1, model.n_variants)),
        log_normals([hyperprior.residual])[0],
        log_normals([hyperprior.background.ratio])[0],
        float(hyperprior.background.probability),
        sharing.spreads,
        np.ascontiguousarray(sharing.directions),
        np.array(sharing.directions.any(axis=1), np.int64),
        np.cumsum(offers),
        np.log(sharing.probabilities / offers),
    )


def _likelihood_arrays(likelihood: Likelihood) -> LikelihoodArrays:
    gram, traits, p = likelihood.moments.gram, likelihood.n_traits, likelihood.n_variants
    storages = [part.storage for part in gram.parts]
    widths = [s.matrix.shape[1] if s.is_factor else kernels.SQUARE_MATRIX for s in storages]
    matrices: Floats
    if likelihood.spectrum.complete:
        widths, matrices = [kernels.NO_MATRIX] * len(storages), np.empty((len(storages), p, 0))
    elif len(storages) == 1:
        matrices = storages[0].matrix[None]
    else:
        matrices = np.empty((len(storages), p, max(s.matrix.shape[1] for s in storages)))
        for matrix, storage in zip(matrices, storages, strict=True):
            matrix[:, : storage.matrix.shape[1]] = storage.matrix
    values, rss = (a.reshape(traits, -1) for a in (likelihood.eigenvalues, likelihood.null_rss))
    return LikelihoodArrays(
        read_only(likelihood.spectrum.loadings.reshape(len(storages), p, -1)),
        read_only(np.atleast_2d(likelihood.rotated)),
        read_only(values[:, :-1]),
        read_only(np.column_stack([values[:, -1], rss[:, -1]])),
        float(likelihood.spare),
        read_only(likelihood.moments.xty.reshape(-1, p)),
        read_only(matrices),
        read_only(np.array([storage.scale for storage in storages])),
        read_only(np.array(widths)),
    )


def read_only(array: np.ndarray) -> np.ndarray:
    """One layout and one flag for every input, so that the kernels are compiled only once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
