"""Telling r² from a valid LD matrix that happens to have no negative entry."""

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.panel.evidence import CLEAR_EVIDENCE, mismatch_evidence
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.moments import Moments

SQUARED = (
    "The LD matrix looks like r² (squared correlations): it has no negative entry, and z "
    "contradicts it. Give signed r (PLINK: --r)."
)


def looks_squared(z: Floats, ld: Gram, dof: float) -> bool:
    """Whether no entry is negative, and yet z shows that some variants are opposed."""
    matrix = ld.storage.matrix
    if matrix[0].min() < 0 or matrix.min() < 0:
        return False
    strongest = np.argsort(-np.abs(z))[:1000]
    top, R = z[strongest], ld.correlation(strongest, strongest)
    surprise_as_given = (top[:, None] - R * top) ** 2 / (1.02 - R**2)
    surprise_if_opposed = (top[:, None] + np.sqrt(R) * top) ** 2 / (1.02 - R)
    opposed = (R > 0.3) & (surprise_as_given > 16) & (surprise_if_opposed < surprise_as_given / 4)
    opposed |= opposed.T
    # One flipped allele would account for all the clashes that involve one variant.
    if opposed.sum() <= 2 * opposed.sum(axis=0).max():
        return False
    moments = Moments(ld.scaled(dof, is_sharing=False), np.sqrt(dof) * z, dof, dof)
    return mismatch_evidence(moments) > CLEAR_EVIDENCE
