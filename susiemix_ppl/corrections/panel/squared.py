"""Telling r² from a valid LD matrix that happens to have no negative entry."""

import numpy as np

from susiemix_ppl.corrections.panel.evidence import CLEAR_EVIDENCE, mismatch_evidence
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.moments import Moments


def refuse_squared_correlations(moments: Moments) -> None:
    """Raise if no entry is negative, and yet z shows that some variants are opposed."""
    z = moments.xty / np.sqrt(moments.degrees_of_freedom)
    matrix = moments.gram.storage.matrix
    if matrix[0].min() < 0 or matrix.min() < 0:
        return
    strongest = np.argsort(-np.abs(z))[:1000]
    z, R = z[strongest], moments.gram.correlation(strongest, strongest)
    surprise_as_given = (z[:, None] - R * z) ** 2 / (1.02 - R**2)
    surprise_if_opposed = (z[:, None] + np.sqrt(R) * z) ** 2 / (1.02 - R)
    opposed = (R > 0.3) & (surprise_as_given > 16) & (surprise_if_opposed < surprise_as_given / 4)
    opposed |= opposed.T
    # One flipped allele would account for all the clashes that involve one variant.
    several = opposed.sum() > 2 * opposed.sum(axis=0).max()
    if several and mismatch_evidence(moments) > CLEAR_EVIDENCE:
        raise InputError(
            "The LD matrix looks like r² (squared correlations): it has no negative entry, but "
            "variants in strong LD have z-scores of opposite sign. Give signed r (PLINK: --r)."
        )
