"""Statistics with errors of a known covariance, as an ideal study of weaker genotypes.

The engines see only that study, so they need know nothing of where the errors came from.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.ld import spectrum
from susiemix_ppl.machine import require_memory
from susiemix_ppl.model.likelihood import Corrected, Moments

# Shared errors are taken to be independent between runs of so many variants.
_BLOCK = 1000


class VariantErrors(NamedTuple):
    """Errors in z: each variant's own variance, and the covariance among some of `sharing`."""

    own: Floats
    sharing: Ints
    shared: Callable[[Ints], Floats]


def weakened(
    moments: Moments, loadings: Floats, by_direction: Floats, by_variant: VariantErrors
) -> Moments:
    """X'y is loadings · t plus errors by variant, and t is U'Xb plus errors by direction.

    The variances `by_direction` are multiples of σ², and include the usual noise.
    """
    require_memory(4 * loadings.size, f"allowing for the errors of {len(loadings):,} variants")
    own, sharing, shared = by_variant
    white = np.column_stack([loadings, moments.xty]) / np.sqrt(moments.gram.diagonal)[:, None]
    alone = np.setdiff1d(np.arange(len(own)), sharing)
    white[alone] /= np.sqrt(own[alone])[:, None]
    for block in (sharing[part] for part in chunks(len(sharing), _BLOCK)):
        factor = cholesky(shared(block) + np.diag(own[block]), lower=True)
        white[block] = solve_triangular(factor, white[block], lower=True)

    # With Q the precision that X'y has about t, and P that of t: P(P + Q)⁻¹Q, and its score.
    products = white.T @ white
    both = cho_factor(products[:-1, :-1] + np.diag(1 / by_direction))
    solved = cho_solve(both, products[:-1]) / by_direction[:, None]
    information = (solved[:, :-1] + solved[:, :-1].T) / 2 + 1e-9 * np.eye(len(solved))
    weaker = spectrum.of_factor(loadings @ cholesky(information, lower=True))
    return replace(moments, corrected=Corrected(weaker, weaker.rotate(loadings @ solved[:, -1])))
