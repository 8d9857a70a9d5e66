"""The noise of several cohorts or traits, seen apart from their effects."""

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.thresholds import SIGNIFICANT_Z

_MOST_LEADS = 10
_BLOCK, _MOST_BLOCKS = 200, 8


def clear_effects(gram: Gram, xty: Floats, yty: Floats, dof: float) -> tuple[Floats, Floats]:
    """What forward selection leaves of (trait, variant) X'y, and (trait, lead) the y that it takes.

    Each lead is genome-wide significant for some trait, given those before it.
    """
    steps: list[Floats] = []
    left, squares, taken = xty.copy(), gram.diagonal.copy(), np.empty((len(xty), 0))
    for _ in range(min(_MOST_LEADS, int(dof) // 10)):
        variances = np.maximum(yty - (taken**2).sum(axis=1), 1e-6 * yty) / dof
        is_new = squares > 0.1 * gram.diagonal
        chi_squares = (
            (left**2 / variances[:, None]).max(axis=0) * is_new / (np.abs(squares) + 1e-300)
        )
        lead = int(chi_squares.argmax())
        if chi_squares[lead] < SIGNIFICANT_Z**2:
            break
        step = gram.rows(np.array([lead]))[0] - sum(old * old[lead] for old in steps)
        steps.append(step / np.sqrt(squares[lead]))
        taken = np.column_stack([taken, left[:, lead] / np.sqrt(squares[lead])])
        left -= np.outer(taken[:, -1], steps[-1])
        squares -= steps[-1] ** 2
    return left, taken


def noise_variance(moments: Moments) -> float:
    """σ², from the cohort or trait alone."""
    if moments.held_noise:
        return moments.held_noise
    dof, yty = moments.degrees_of_freedom, moments.yty
    _, taken = clear_effects(moments.gram, moments.xty[None], np.array([yty]), dof)
    return max(yty - np.sum(taken**2), 1e-3 * yty) / (dof - taken.size)


def along_weak_directions(
    gram: Gram, z: Floats, variants: Ints, eigenvalues: tuple[float, float]
) -> Floats:
    """(trait, direction) z along the LD's directions between these eigenvalues, whitened.

    Blocks of neighbours need no large decomposition, and share little but their strong directions.
    """
    blocks, parts = np.array_split(variants, len(variants) // _BLOCK + 1), []
    for block in blocks[:: (len(blocks) - 1) // _MOST_BLOCKS + 1]:
        values, vectors = np.linalg.eigh(gram.correlation(block, block))
        is_weak = (values > eigenvalues[0]) & (values < eigenvalues[1] + 1e-9)
        parts.append(z[:, block] @ vectors[:, is_weak] / np.sqrt(values[is_weak]))
    return np.hstack(parts)


def has_noise(weak: Floats) -> bool:
    """Whether each row from `along_weak_directions` has any to speak of. Made-up z may not."""
    return bool(np.all(np.sum(weak**2, axis=1) > 0.2 * weak.shape[1]))
