"""The likelihood of z where the LD is a panel's, or some people are missing at some variants.

Both add noise of a known covariance. What is left is what an ideal study of other, weaker
genotypes would give, and the engines see only that study.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.agreement.errors import Noise
from susiemix_ppl.data.agreement.panel import Panel
from susiemix_ppl.ld import spectrum
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.likelihood import Corrected, Moments

# The errors of missing people are taken to be independent between runs of so many variants.
_BLOCK = 1000


def corrected(panel: Panel, noise: Noise) -> Moments:
    """The moments, with a likelihood that allows for a panel's terms of `noise`."""
    errors = noise._replace(residual=1.0, background=0.0)
    study = _with_missing_people if panel.missing.any() else _with_everyone
    return replace(panel.problem.moments, corrected=study(panel, errors))


def _with_everyone(panel: Panel, errors: Noise) -> Corrected:
    own, kept = panel.problem.spectrum, 1 / panel.directions.variances(errors)[:-1]
    weaker = spectrum.Spectrum(own.values * kept, own.loadings * np.sqrt(kept), complete=True)
    return Corrected(weaker, panel.problem.rotated * np.sqrt(kept))


def _with_missing_people(panel: Panel, errors: Noise) -> Corrected:
    """X'y is loadings · t plus errors by variant, and t is U'Xb plus errors by direction."""
    moments, loadings = panel.problem.moments, panel.problem.spectrum.loadings
    dof, partial = moments.degrees_of_freedom, np.flatnonzero(panel.missing)
    white = np.column_stack([loadings, moments.xty]) / np.sqrt(dof)
    white[panel.missing == 0] /= np.sqrt(errors.scatter)
    for block in np.array_split(partial, -(-len(partial) // _BLOCK)):
        covariance = missing_covariance(moments.gram, block, panel.missing[block])
        factor = cholesky(covariance + errors.scatter * np.eye(len(block)), lower=True)
        white[block] = solve_triangular(factor, white[block], lower=True)

    products = white.T @ white
    precisions = 1 / panel.directions.variances(errors._replace(scatter=0.0))[:-1]
    # With Q the precision that X'y has about t and P that of t: P(P + Q)⁻¹Q, and its score.
    both = cho_factor(products[:-1, :-1] + np.diag(precisions))
    solved = precisions[:, None] * cho_solve(both, products[:-1])
    information = (solved[:, :-1] + solved[:, :-1].T) / 2 + 1e-12 * np.eye(len(solved))
    weaker = spectrum.of_factor(loadings @ cholesky(information, lower=True))
    return Corrected(weaker, weaker.rotate(loadings @ solved[:, -1]))


def missing_covariance(gram: Gram, variants: Ints, missing: Floats) -> Floats:
    """The covariance that z/√f gains at variants measured in a share f, for `missing` = 1/f − 1.

    Variants that lack the same people share their errors as they share LD, and those that lack
    different people do not. Files do not say which, so each direction gets the larger variance.
    """
    scale = np.sqrt(np.outer(missing, missing))
    same_people = gram.correlation(variants, variants) * np.minimum.outer(missing, missing) / scale
    values, vectors = np.linalg.eigh(same_people)
    return scale * ((vectors * np.maximum(values, 1)) @ vectors.T)
