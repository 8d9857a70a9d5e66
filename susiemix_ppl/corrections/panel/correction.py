"""The likelihood of z where the LD is a panel's, or some people are missing at some variants."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.corrections.panel.error_model import ErrorModel
from susiemix_ppl.corrections.panel.rotated import RotatedZ
from susiemix_ppl.corrections.weakening import weakened
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.model.moments import Corrected, Moments


def corrected(rotated_z: RotatedZ, noise: ErrorModel) -> Moments:
    """The moments, with a likelihood that allows for a panel's terms of `noise`."""
    likelihood, errors = rotated_z.likelihood, noise._replace(residual=1.0, background=0.0)
    moments, own = likelihood.moments, likelihood.spectrum
    if rotated_z.missing:
        by_variant = rotated_z.missing.errors(moments.gram, errors.scatter)
        by_direction = rotated_z.directions.variances(errors._replace(scatter=0.0))[:-1]
        return weakened(moments, own.loadings, np.diag(by_direction), by_variant)
    # Every error is then independent by direction, and the directions stay what they were.
    kept = 1 / rotated_z.directions.variances(errors)[:-1]
    weaker = Spectrum(own.values * kept, own.loadings * np.sqrt(kept), complete=True)
    return replace(moments, corrected=Corrected(weaker, likelihood.rotated * np.sqrt(kept)))
