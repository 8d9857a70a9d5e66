"""Where the sampler's moves look, going by the variational fits."""

import numpy as np

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import Proposal
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.machine import require_memory
from susiemix_ppl.model.model import Model

CANDIDATES, _FEWEST_CANDIDATES = 512, 128
# A signal in a long block of LD gets more, up to so many. Memory grows as their square.
_MOST_CANDIDATES = 4096
# Candidates with at least this r² are one clump.
_ALIKE = 0.95
# Proposals are made at levels of ρ that are this far apart in log(1 + ρd₁).
_LEVEL = 0.7


def proposal_for(grid: Grid, n_candidates: int | None) -> Proposal:
    model = grid.model
    # Each candidate costs time in every channel, and memory for every pair of cohorts.
    usual = max(round(CANDIDATES / model.n_channels), _FEWEST_CANDIDATES)
    most = _MOST_CANDIDATES // model.likelihood.n_cohorts
    plausibility, is_in_a_signal = _plausibility(grid), _in_signals(grid, usual)
    if n_candidates is None:
        n_candidates = int(np.clip(is_in_a_signal.sum() + usual // 2, usual, most))
    candidates = np.sort(np.lexsort((-plausibility, ~is_in_a_signal))[:n_candidates])
    candidates = candidates[plausibility[candidates] > 0]
    places = np.full(model.n_variants, OFF)
    places[candidates] = np.arange(len(candidates))
    # Moves to any variant favour those that are not candidates, which have no other way in.
    chances = np.minimum(plausibility, plausibility[candidates].min())
    ratios, edges = levels_of(grid)
    kinds, rows, scores = _regressions(model, candidates, ratios)
    diagonals = np.ascontiguousarray(np.einsum("lkcjdj->lkcdj", rows))
    clumps = _clumps(np.einsum("cicj->ij", rows[0, 0]))
    cumulative = np.cumsum(chances / chances.sum())
    return Proposal(candidates, places, clumps, kinds, rows, diagonals, scores, edges, cumulative)


def _regressions(model: Model, candidates: Ints, ratios: Floats) -> tuple[Ints, Floats, Floats]:
    """The `kinds`, `rows` and `scores` of a `Proposal`."""
    likelihood, n = model.likelihood, len(candidates)
    _, firsts, kinds = np.unique(likelihood.moments.strengths, True, True)
    shape = len(ratios), len(firsts), likelihood.n_cohorts, n, likelihood.n_cohorts, n
    require_memory(np.prod(shape) / 2, f"sampling among {n:,} likely variants")
    rows, nothing = np.empty(shape, "f4"), np.zeros(likelihood.projection_shape)
    precisions = likelihood.precisions(ratios).reshape(len(ratios), len(kinds), -1)[:, firsts]
    blocks = likelihood.blocks(candidates, np.concatenate(precisions))
    for row, G in zip(rows.reshape(-1, *shape[2:]), blocks, strict=True):
        row[:] = G.reshape(row.shape)
    scores = [model.whitened(ratio).score(nothing)[:, candidates] for ratio in ratios]
    return kinds.astype(np.int64), rows, np.array(scores, "f4", order="C")


def _in_signals(grid: Grid, usual: int) -> Bools:
    """The variants that a credible set could hold. Counts of draws would be too noisy for them."""
    everyone = np.arange(grid.model.n_variants)
    is_needed = np.zeros(len(everyone), dtype=bool)
    if len(everyone) <= usual:
        return is_needed
    effects = [e for run in grid.runs for e in run.state.active if e.presence > 0.5]
    leads, rows = np.unique([e.alpha.argmax() for e in effects], return_inverse=True)
    for cohort in grid.model.cohorts if effects else ():
        r2 = cohort.gram.correlation(leads, everyone) ** 2
        for effect, row in zip(effects, rows, strict=True):
            is_likely = effect.alpha > 1e-4 * effect.alpha.max()
            is_needed |= r2[row] > np.where(is_likely, 0.25, _ALIKE)
    return is_needed & np.isfinite(grid.model.log_weights)


def _clumps(products: Floats) -> Ints:
    """For each candidate, the first one that is much like it."""
    lengths = np.sqrt(np.maximum(np.diagonal(products), 0))
    is_alike = np.abs(products) > np.outer(_ALIKE**0.5 * lengths, lengths)
    np.fill_diagonal(is_alike, True)
    return is_alike.argmax(axis=1)


def _plausibility(grid: Grid) -> Floats:
    """How much each variant may matter: its probability in any fit, and its LD with their leads."""
    model = grid.model
    effects = [effect for run in grid.runs for effect in run.state.active]
    leads = np.unique([e.alpha.argmax() for e in effects if e.presence > 0.9]).astype(int)
    plausibility = np.max(
        [np.exp(model.log_weights), *(effect.alpha for effect in effects)], axis=0
    )
    for gram in (cohort.gram for cohort in model.cohorts):
        r2 = gram.rows(leads) ** 2 / (np.outer(gram.diagonal[leads], gram.diagonal) + 1e-300)
        plausibility += 0.01 * r2.max(axis=0, initial=0)
    return np.where(np.isfinite(model.log_weights), plausibility + 1e-300, 0)


def levels_of(grid: Grid) -> tuple[Floats, Floats]:
    """Values of ρ over all that the fits leave open, and the bounds between them."""
    if len(grid.ratios) == 1:
        return grid.ratios, np.empty(0)
    largest = grid.model.largest_eigenvalue
    plausible = grid.ratios[grid.posterior.sum(axis=0) > 1e-7]
    low, high = np.log1p(plausible[[0, -1]] * largest) / _LEVEL
    levels = np.arange(max(round(low) - 1, 0), round(high) + 1)
    return np.expm1(levels * _LEVEL) / largest, np.expm1((levels[:-1] + 0.5) * _LEVEL) / largest
