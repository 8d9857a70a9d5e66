"""Statistics with errors of a known covariance, as an ideal study of weaker genotypes.

The engines see only that study, so they need know nothing of where the errors came from.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.ld import spectrum
from susiemix_ppl.machine import require_memory
from susiemix_ppl.model.moments import Corrected, Moments

# Shared errors are taken to be independent between runs of so many variants.
_BLOCK = 1000


class VariantErrors(NamedTuple):
    """Errors in z: each variant's own variance, and the covariance among some of `sharing`."""

    own: Floats
    sharing: Ints = np.empty(0, dtype=int)
    shared: Callable[[Ints], Floats] = np.zeros_like


def weakened(
    moments: Moments, loadings: Floats, by_direction: Floats, by_variant: VariantErrors
) -> Moments:
    """X'y is loadings · t plus errors by variant, and t is U'Xb plus errors by direction.

    The covariance `by_direction` is a multiple of σ², and includes the usual noise.
    """
    require_memory(4 * loadings.size, f"allowing for the errors of {len(loadings):,} variants")
    own, sharing, shared = by_variant
    white = np.column_stack([loadings, moments.xty]) / np.sqrt(moments.gram.diagonal)[:, None]
    alone = np.setdiff1d(np.arange(len(own)), sharing)
    white[alone] /= np.sqrt(own[alone])[:, None]
    for block in (sharing[part] for part in chunks(len(sharing), _BLOCK)):
        factor = cholesky(shared(block) + np.diag(own[block]), lower=True)
        white[block] = solve_triangular(factor, white[block], lower=True)

    # With Q the precision that X'y has about t, and C the covariance: (I + QC)⁻¹Q, and its score.
    products = white.T @ white
    solved = np.linalg.solve(
        np.eye(len(by_direction)) + products[:-1, :-1] @ by_direction, products[:-1]
    )
    information = (solved[:, :-1] + solved[:, :-1].T) / 2 + 1e-9 * np.eye(len(solved))
    weaker = spectrum.of_factor(loadings @ cholesky(information, lower=True))
    return replace(moments, corrected=Corrected(weaker, weaker.rotate(loadings @ solved[:, -1])))
