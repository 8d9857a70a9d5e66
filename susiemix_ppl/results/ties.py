"""Variants that the data can hardly tell apart, which chance and rounding must not part or rank."""

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.estimates import Estimates
from susiemix_ppl.model.single_effect import relative_odds

# An effect can tell two variants apart once its z² times their 1 − r² is about this large.
_DISTINCT = 6.0
# The shares by which rounding, and Monte Carlo error, can make two probabilities differ.
_ROUNDING, _CHANCE = 0.005, 0.03


def pooled_share(
    estimates: Estimates, locus: Locus, variants: Ints, claimed: Floats, visits: Floats
) -> Floats:
    """The share of these variants' draws that a signal claimed, pooled over near-ties.

    Among hundreds of them, each has only a few draws of its own, or none.
    """
    diagonals = np.array([gram.diagonal for gram in estimates.model.grams])
    squares = (estimates.effects.sparse_square * diagonals).sum(axis=0) / estimates.noise.residual
    visited, pooled = variants[visits[variants] > 0], np.empty(len(variants))
    # The z² of all effects here together, so that a faint signal takes nothing from a strong one.
    chi_square = squares[visited].sum() / min(visits[visited].sum(), 1)
    for part in chunks(len(variants), 512):
        r = locus.closeness(variants[part], visited)
        nearness = -((chi_square * (1 - r**2) / _DISTINCT) ** 2)
        weights = relative_odds(nearness, nearness.max(axis=1, keepdims=True))
        pooled[part] = weights @ claimed[visited] / (weights @ visits[visited])
    return pooled


def with_ties_settled(place: Floats, r: Floats, fitted: Floats | None) -> Floats:
    """Identical variants get one probability. `r` is each variant's LD with the lead.

    Where draws cannot say which variant is first, the `fitted` PIPs do, so that no seed decides.

    >>> with_ties_settled(np.array([0.3001, 0.2999, 0.3001]), np.array([1, -1, 0.9]), None)
    array([0.3   , 0.3   , 0.3001])
    """
    place, tied = place.copy(), np.zeros(len(place))
    if fitted is not None:
        first = place > (1 - _CHANCE) * place.max()
        tilts = fitted[first] / (fitted[first].max() + 1e-300)
        place[first] = place[first].mean() * (1 + _ROUNDING / 2 * tilts)
    members = np.flatnonzero(place)
    ld = np.abs(r[members]).round(6)
    order = np.lexsort((place[members], ld))
    ranked, ld = place[members[order]], ld[order]
    is_new = (ld != np.roll(ld, 1)) | (np.abs(ranked - np.roll(ranked, 1)) > _ROUNDING * ranked)
    ties = np.cumsum(is_new)
    tied[members[order]] = np.bincount(ties, ranked)[ties] / np.bincount(ties)[ties]
    return tied
