"""The likelihood of z where the LD is a panel's, or some people are missing at some variants."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.panel.error_model import ErrorModel
from susiemix_ppl.corrections.panel.rotated import RotatedZ
from susiemix_ppl.corrections.weakening import VariantErrors, weakened
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.model.moments import Corrected, Moments


def corrected(panel: RotatedZ, noise: ErrorModel) -> Moments:
    """The moments, with a likelihood that allows for a panel's terms of `noise`."""
    likelihood, errors = panel.likelihood, noise._replace(residual=1.0, background=0.0)
    moments, own = likelihood.moments, likelihood.spectrum
    if panel.missing.any():
        by_variant = VariantErrors(
            np.full(likelihood.n_variants, errors.scatter),
            np.flatnonzero(panel.missing),
            lambda block: missing_covariance(moments.gram, block, panel.missing[block]),
        )
        by_direction = panel.directions.variances(errors._replace(scatter=0.0))[:-1]
        return weakened(moments, own.loadings, np.diag(by_direction), by_variant)
    # Every error is then independent by direction, and the directions stay what they were.
    kept = 1 / panel.directions.variances(errors)[:-1]
    weaker = Spectrum(own.values * kept, own.loadings * np.sqrt(kept), complete=True)
    return replace(moments, corrected=Corrected(weaker, likelihood.rotated * np.sqrt(kept)))


def missing_covariance(gram: Gram, variants: Ints, missing: Floats) -> Floats:
    """The covariance that z/√f gains at variants measured in a share f, for `missing` = 1/f − 1.

    Variants that lack the same people share their errors as they share LD, and those that lack
    different people do not. Files do not say which, so each direction gets the larger variance.
    """
    scale = np.sqrt(np.outer(missing, missing))
    same_people = gram.correlation(variants, variants) * np.minimum.outer(missing, missing) / scale
    values, vectors = np.linalg.eigh(same_people)
    return scale * ((vectors * np.maximum(values, 1)) @ vectors.T)
