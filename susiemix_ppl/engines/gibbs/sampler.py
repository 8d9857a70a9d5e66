"""A model in the form that the kernels take, and where its chains start."""

from collections.abc import Sequence

import numpy as np

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.engines.gibbs import kernels
from susiemix_ppl.engines.gibbs.compiled import kernel_for
from susiemix_ppl.engines.gibbs.kernels import OFF, Chain, Draw, Likelihood, Priors, Proposal, Work
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.engines.variational.sweep import State
from susiemix_ppl.machine import require_memory
from susiemix_ppl.model.likelihood import Problem
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal

CANDIDATES = 512
# A signal in a long block of LD gets more, up to so many. Memory grows as their square.
_MOST_CANDIDATES = 4096
# Candidates with at least this r² are one clump.
_ALIKE = 0.95
# Proposals are made at levels of ρ that are this far apart in log(1 + ρd₁).
_LEVEL = 0.7
# The log probability of an idle effect where all must be active. The kernels subtract two such.
NEVER = -1e30


class Sampler:
    """Chains for the model of a variational search, whose fits say where to look first.

    It holds nothing that a chain changes, so threads can share it.
    """

    def __init__(self, grid: Grid, n_candidates: int | None = None) -> None:
        self.grid, self.model = grid, grid.model
        self.data, self.priors = _likelihood(self.model.problems), _priors(self.model)
        self.proposal = _proposal(grid, n_candidates)

    def run(self, draw: Draw, draws: int, seed: int, priors: Priors | None = None) -> Chain:
        """So many sweeps, under other priors if they are given. `draw` is updated in place."""
        priors = priors or self.priors
        L, cohorts, size = self.model.L, len(self.model.problems), len(self.proposal.candidates)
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
            rng.normal(priors.effect_variances[:, 0], priors.effect_variances[:, 1]),
            rng.normal(priors.residuals[:, 0], priors.residuals[:, 1]),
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
        if hyperprior.ratio.log_sd:
            ratio = state.noise.ratio
            draw.background[:] = (np.log(ratio), 1) if ratio else (draw.background[0], 0)
        return draw


def log_normals(quantities: Sequence[LogNormal]) -> Floats:
    rows = np.array(quantities, dtype=float).reshape(-1, 2)
    rows[:, 0] = np.log(np.maximum(rows[:, 0], 1e-300))
    return rows


def _priors(model: Model) -> Priors:
    hyperprior, pattern = model.hyperprior, model.hyperprior.log_pattern_probability
    return Priors(
        np.array(model.log_weights),
        np.where(np.isfinite(pattern), pattern, NEVER * np.arange(model.L, -1, -1)),
        log_normals(hyperprior.effect_variances),
        np.ones((1, model.n_variants)),
        log_normals(hyperprior.residuals),
        log_normals([hyperprior.ratio])[0],
        float(hyperprior.background_probability),
        float(hyperprior.correlation),
    )


def _likelihood(problems: Sequence[Problem]) -> Likelihood:
    storages = [problem.moments.gram.storage for problem in problems]
    widths = [
        kernels.NO_MATRIX
        if problem.spectrum.complete
        else storage.matrix.shape[1]
        if storage.is_factor
        else kernels.SQUARE_MATRIX
        for problem, storage in zip(problems, storages, strict=True)
    ]
    needed = [
        s.matrix[:, : None if width else 0] for s, width in zip(storages, widths, strict=True)
    ]
    matrices, loadings = needed[0][None], problems[0].spectrum.loadings
    if len(problems) > 1:
        most = max(matrix.shape[1] for matrix in needed)
        matrices = np.stack([np.pad(m, ((0, 0), (0, most - m.shape[1]))) for m in needed])
        loadings = np.hstack([problem.spectrum.loadings for problem in problems])
    arrays = (
        loadings,
        np.concatenate([problem.rotated for problem in problems]),
        np.concatenate([problem.spectrum.values for problem in problems]),
        np.cumsum([0, *(problem.spectrum.rank for problem in problems)]),
        np.array([(p.values[-1], p.spare, p.leftover) for p in problems], dtype=float),
        np.array([problem.moments.xty for problem in problems]),
        matrices,
        np.array([storage.scale for storage in storages]),
        np.array(widths),
    )
    return Likelihood(*map(_read_only, arrays))


def _read_only(array: np.ndarray) -> np.ndarray:
    """One layout and one flag for every input, so that the kernels are compiled only once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _proposal(grid: Grid, n_candidates: int | None) -> Proposal:
    model = grid.model
    promise, is_in_a_signal = _promise(grid), _in_signals(grid)
    if n_candidates is None:
        n_candidates = np.clip(is_in_a_signal.sum() + CANDIDATES // 2, CANDIDATES, _MOST_CANDIDATES)
    candidates = np.sort(np.lexsort((-promise, ~is_in_a_signal))[:n_candidates])
    candidates = candidates[promise[candidates] > 0]
    places = np.full(model.n_variants, OFF)
    places[candidates] = np.arange(len(candidates))
    # Moves to any variant favour those that are not candidates, which have no other way in.
    chances = np.minimum(promise, promise[candidates].min())
    ratios, edges = _levels(grid)
    shape = len(ratios), len(model.problems), len(candidates) + 2, len(candidates)
    require_memory(np.prod(shape) / 2, f"sampling among {len(candidates):,} likely variants")
    rows = np.empty(shape, "f4")
    for c, problem in enumerate(model.problems):
        _fill_rows(rows[:, c], problem, candidates, ratios)
    cumulative = np.cumsum(chances / chances.sum())
    return Proposal(candidates, places, _clumps(rows[0, :, :-2]), rows, edges, cumulative)


def _in_signals(grid: Grid) -> Bools:
    """The variants that a credible set could hold. Counts of draws would be too noisy for them."""
    everyone = np.arange(grid.model.n_variants)
    is_needed = np.zeros(len(everyone), dtype=bool)
    if len(everyone) <= CANDIDATES:
        return is_needed
    effects = [e for run in grid.runs for e in run.state.active if e.presence > 0.5]
    leads, rows = np.unique([e.alpha.argmax() for e in effects], return_inverse=True)
    for problem in grid.model.problems if effects else ():
        r2 = problem.moments.gram.correlation(leads, everyone) ** 2
        for effect, row in zip(effects, rows, strict=True):
            is_likely = effect.alpha > 1e-4 * effect.alpha.max()
            is_needed |= r2[row] > np.where(is_likely, 0.25, _ALIKE)
    return is_needed & np.isfinite(grid.model.log_weights)


def _clumps(G: Floats) -> Ints:
    """For each candidate, the first one that is much like it, from each cohort's G."""
    products = G.sum(axis=0)
    lengths = np.sqrt(np.maximum(np.diagonal(products), 0))
    is_alike = np.abs(products) > np.outer(_ALIKE**0.5 * lengths, lengths)
    np.fill_diagonal(is_alike, True)
    return is_alike.argmax(axis=1)


def _promise(grid: Grid) -> Floats:
    """How much each variant may matter: its probability in any fit, and its LD with their leads."""
    model = grid.model
    effects = [effect for run in grid.runs for effect in run.state.active]
    leads = np.unique([e.alpha.argmax() for e in effects if e.presence > 0.9]).astype(int)
    promise = np.max([np.exp(model.log_weights), *(effect.alpha for effect in effects)], axis=0)
    for problem in model.problems:
        gram = problem.moments.gram
        r2 = gram.rows(leads) ** 2 / (np.outer(gram.diagonal[leads], gram.diagonal) + 1e-300)
        promise += 0.01 * r2.max(axis=0, initial=0)
    return np.where(np.isfinite(model.log_weights), promise + 1e-300, 0)


def _levels(grid: Grid) -> tuple[Floats, Floats]:
    """Values of ρ over all that the fits leave open, and the bounds between them."""
    if len(grid.ratios) == 1:
        return grid.ratios, np.empty(0)
    largest = grid.model.largest_eigenvalue
    plausible = grid.ratios[grid.posterior.sum(axis=0) > 1e-7]
    low, high = np.log1p(plausible[[0, -1]] * largest) / _LEVEL
    levels = np.arange(max(round(low) - 1, 0), round(high) + 1)
    return np.expm1(levels * _LEVEL) / largest, np.expm1((levels[:-1] + 0.5) * _LEVEL) / largest


def _fill_rows(rows: Floats, problem: Problem, candidates: Ints, ratios: Floats) -> None:
    loadings, is_complete = problem.loadings[candidates], problem.spectrum.complete
    direct = None if is_complete else problem.moments.gram.block(candidates, candidates)
    for level, precisions in zip(rows, problem.shrinkage(ratios), strict=True):
        base = 0.0 if is_complete else precisions[-1]
        weights = precisions[:-1] - base
        # Past an incomplete spectrum's base, every weight is negative.
        halves = loadings * np.sqrt(np.abs(weights)).astype(loadings.dtype)
        G = halves @ halves.T
        level[:-2] = G if direct is None else base * direct - G
        level[-2] = np.diagonal(level)
        level[-1] = base * problem.moments.xty[candidates] + loadings @ (weights * problem.rotated)
