"""A model in the form that the kernels take, and where its chains start."""

from collections.abc import Sequence

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs import kernels
from susiemix_ppl.engines.gibbs.compiled import kernel_for
from susiemix_ppl.engines.gibbs.kernels import (
    CENTRE,
    LOG_RATIO,
    SPREAD,
    Chain,
    Draw,
    LikelihoodArrays,
    PriorArrays,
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
        self.data, self.priors = (
            _likelihood_arrays(self.model.likelihoods),
            _prior_arrays(self.model),
        )
        self.proposal = proposal_for(grid, n_candidates)

    def run(self, draw: Draw, draws: int, seed: int, priors: PriorArrays | None = None) -> Chain:
        """So many sweeps, under other priors if they are given. `draw` is updated in place."""
        priors = priors or self.priors
        L, cohorts, size = self.model.L, len(self.model.likelihoods), len(self.proposal.candidates)
        chain = Chain(
            np.empty((draws, L), np.int64),
            np.empty((draws, L)),
            np.empty((draws, cohorts)),
            np.empty((draws, 2)),
            np.empty(draws),
            np.zeros((draws, cohorts, L)),
            np.zeros((-(-draws // kernels.BATCH), size)),
        )
        work = Work(
            weights=np.empty(len(self.data.values)),
            G=np.empty((cohorts, L, L + 1)),
            null=np.empty((cohorts, 3)),
            factor=np.empty((L * cohorts + 1, L * cohorts)),
            active=np.empty(L, np.int64),
            saved=np.empty(L, np.int64),
            held=np.zeros((cohorts, 2)),
            weighted=np.empty(len(self.data.values)),
            scan=np.empty((cohorts, 2 + L, size)),
            terms=np.empty((4, size + 1)),
            by_candidate=np.empty((1 + len(priors.variant_scales), size)),
        )
        arguments = self.data, priors, self.proposal, draw, work, chain, seed
        kernel_for(*arguments)(*arguments)
        return chain

    def starts(self, chains: int, rng: np.random.Generator) -> list[Draw]:
        """The best fit and that without a background, then draws from the prior."""
        best = self.grid.best.state
        fitted = [self.from_fit(state, rng) for state in (best, self.grid.runs[0].state)]
        others = [self.from_prior(rng) for _ in range(chains - 2)]
        for draw in others:
            # A large study pins σ² so tightly that a walk from a prior draw would take too long.
            draw.log_residuals[:] = fitted[0].log_residuals
        return [*fitted, *others][:chains]

    def from_prior(self, rng: np.random.Generator) -> Draw:
        model, priors = self.model, self.priors
        activity = model.hyperprior.activity
        variants = rng.choice(model.n_variants, model.L, p=np.exp(model.log_weights))
        variants[rng.random(model.L) >= (rng.beta(*activity) if activity else 1)] = OFF
        is_on = rng.random() < priors.background_probability
        return Draw(
            variants,
            rng.normal(priors.effect_variances[:, CENTRE], priors.effect_variances[:, SPREAD]),
            rng.normal(priors.residuals[:, CENTRE], priors.residuals[:, SPREAD]),
            np.array([rng.normal(*priors.ratio), is_on]),
        )

    def from_fit(self, state: State, rng: np.random.Generator) -> Draw:
        draw, hyperprior = self.from_prior(rng), self.model.hyperprior
        for index, effect in enumerate(state.effects):
            is_on = effect is not None and effect.presence > 0.5
            draw.variants[index] = lead = effect.alpha.argmax() if effect and is_on else OFF
            if effect and is_on and hyperprior.effect_variances[index].log_sd:
                draw.log_variances[index] = np.log(effect.sizes.square[:, lead].mean())
        draw.log_residuals[:] = np.log(state.noise.residuals)
        if hyperprior.background.is_free:
            ratio = state.noise.ratio
            draw.background[:] = (np.log(ratio), 1) if ratio else (draw.background[LOG_RATIO], 0)
        return draw


def log_normals(quantities: Sequence[LogNormal]) -> Floats:
    rows = np.array(quantities, dtype=float).reshape(-1, 2)
    rows[:, CENTRE] = np.log(np.maximum(rows[:, CENTRE], 1e-300))
    return rows


def _prior_arrays(model: Model) -> PriorArrays:
    hyperprior, pattern = model.hyperprior, model.hyperprior.log_pattern_probability
    return PriorArrays(
        np.array(model.log_weights),
        np.where(np.isfinite(pattern), pattern, NEVER * np.arange(model.L, -1, -1)),
        log_normals(hyperprior.effect_variances),
        np.ones((1, model.n_variants)),
        log_normals(hyperprior.residuals),
        log_normals([hyperprior.background.ratio])[0],
        float(hyperprior.background.probability),
        float(hyperprior.correlation),
    )


def _likelihood_arrays(likelihoods: Sequence[Likelihood]) -> LikelihoodArrays:
    storages = [likelihood.moments.gram.storage for likelihood in likelihoods]
    widths = [
        kernels.NO_MATRIX
        if likelihood.spectrum.complete
        else storage.matrix.shape[1]
        if storage.is_factor
        else kernels.SQUARE_MATRIX
        for likelihood, storage in zip(likelihoods, storages, strict=True)
    ]
    needed = [
        s.matrix[:, : None if width else 0] for s, width in zip(storages, widths, strict=True)
    ]
    matrices, loadings = needed[0][None], likelihoods[0].spectrum.loadings
    if len(likelihoods) > 1:
        most = max(matrix.shape[1] for matrix in needed)
        matrices = np.stack([np.pad(m, ((0, 0), (0, most - m.shape[1]))) for m in needed])
        loadings = np.hstack([likelihood.spectrum.loadings for likelihood in likelihoods])
    arrays = (
        loadings,
        np.concatenate([likelihood.rotated for likelihood in likelihoods]),
        np.concatenate([likelihood.spectrum.values for likelihood in likelihoods]),
        np.cumsum([0, *(likelihood.spectrum.rank for likelihood in likelihoods)]),
        np.array([(p.eigenvalues[-1], p.spare, p.leftover) for p in likelihoods], dtype=float),
        np.array([likelihood.moments.xty for likelihood in likelihoods]),
        matrices,
        np.array([storage.scale for storage in storages]),
        np.array(widths),
    )
    return LikelihoodArrays(*map(_read_only, arrays))


def _read_only(array: np.ndarray) -> np.ndarray:
    """One layout and one flag for every input, so that the kernels are compiled only once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
