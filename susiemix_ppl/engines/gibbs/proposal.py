"""Where the sampler's moves look, going by the variational fits."""

import numpy as np

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import DIAGONAL, SCORE, Proposal
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.machine import require_memory

CANDIDATES = 512
# A signal in a long block of LD gets more, up to so many. Memory grows as their square.
_MOST_CANDIDATES = 4096
# Candidates with at least this r² are one clump.
_ALIKE = 0.95
# Proposals are made at levels of ρ that are this far apart in log(1 + ρd₁).
_LEVEL = 0.7


def proposal_for(grid: Grid, n_candidates: int | None) -> Proposal:
    model = grid.model
    plausibility, is_in_a_signal = _plausibility(grid), _in_signals(grid)
    if n_candidates is None:
        n_candidates = np.clip(is_in_a_signal.sum() + CANDIDATES // 2, CANDIDATES, _MOST_CANDIDATES)
    candidates = np.sort(np.lexsort((-plausibility, ~is_in_a_signal))[:n_candidates])
    candidates = candidates[plausibility[candidates] > 0]
    places = np.full(model.n_variants, OFF)
    places[candidates] = np.arange(len(candidates))
    # Moves to any variant favour those that are not candidates, which have no other way in.
    chances = np.minimum(plausibility, plausibility[candidates].min())
    ratios, edges = _levels(grid)
    shape = len(ratios), len(model.likelihoods), len(candidates) + 2, len(candidates)
    require_memory(np.prod(shape) / 2, f"sampling among {len(candidates):,} likely variants")
    rows = np.empty(shape, "f4")
    for c, likelihood in enumerate(model.likelihoods):
        blocks = likelihood.blocks(candidates, likelihood.precisions(ratios))
        for level, (G, score) in zip(rows[:, c], blocks, strict=True):
            level[:DIAGONAL], level[DIAGONAL], level[SCORE] = G, np.diagonal(G), score
    cumulative = np.cumsum(chances / chances.sum())
    return Proposal(candidates, places, _clumps(rows[0, :, :DIAGONAL]), rows, edges, cumulative)


def _in_signals(grid: Grid) -> Bools:
    """The variants that a credible set could hold. Counts of draws would be too noisy for them."""
    everyone = np.arange(grid.model.n_variants)
    is_needed = np.zeros(len(everyone), dtype=bool)
    if len(everyone) <= CANDIDATES:
        return is_needed
    effects = [e for run in grid.runs for e in run.state.active if e.presence > 0.5]
    leads, rows = np.unique([e.alpha.argmax() for e in effects], return_inverse=True)
    for likelihood in grid.model.likelihoods if effects else ():
        r2 = likelihood.moments.gram.correlation(leads, everyone) ** 2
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


def _plausibility(grid: Grid) -> Floats:
    """How much each variant may matter: its probability in any fit, and its LD with their leads."""
    model = grid.model
    effects = [effect for run in grid.runs for effect in run.state.active]
    leads = np.unique([e.alpha.argmax() for e in effects if e.presence > 0.9]).astype(int)
    plausibility = np.max(
        [np.exp(model.log_weights), *(effect.alpha for effect in effects)], axis=0
    )
    for likelihood in model.likelihoods:
        gram = likelihood.moments.gram
        r2 = gram.rows(leads) ** 2 / (np.outer(gram.diagonal[leads], gram.diagonal) + 1e-300)
        plausibility += 0.01 * r2.max(axis=0, initial=0)
    return np.where(np.isfinite(model.log_weights), plausibility + 1e-300, 0)


def _levels(grid: Grid) -> tuple[Floats, Floats]:
    """Values of ρ over all that the fits leave open, and the bounds between them."""
    if len(grid.ratios) == 1:
        return grid.ratios, np.empty(0)
    largest = grid.model.largest_eigenvalue
    plausible = grid.ratios[grid.posterior.sum(axis=0) > 1e-7]
    low, high = np.log1p(plausible[[0, -1]] * largest) / _LEVEL
    levels = np.arange(max(round(low) - 1, 0), round(high) + 1)
    return np.expm1(levels * _LEVEL) / largest, np.expm1((levels[:-1] + 0.5) * _LEVEL) / largest
