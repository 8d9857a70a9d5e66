"""The test of z against the LD.

In-sample, z varies along an eigenvector of the LD no more than its eigenvalue allows, whatever
the effects are. A panel has weak directions in which z varies far more.
"""

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.panel.error_model import (
    PANEL_TERMS,
    ROUNDING_SCATTER,
    Directions,
    ErrorModel,
    best_errors,
)
from susiemix_ppl.corrections.panel.rotated import Probe, RotatedZ
from susiemix_ppl.engines.variational.rough import rough_fit
from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.ld.gram import BLOCK
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.whitening import likelihood_for

# The log likelihood ratio past which z and the LD are taken to disagree.
CLEAR_EVIDENCE = 6.0


def mismatch_evidence(moments: Moments) -> float:
    """The log likelihood ratio for mismatch: infinite if no one sample could give these data."""
    try:
        return _evidence_in_blocks(moments)
    except InconsistentDataError:
        return np.inf


def _evidence_in_blocks(moments: Moments) -> float:
    """From blocks of variants, which needs no full decomposition."""
    gram, dof = moments.gram, moments.degrees_of_freedom
    z, blocks = moments.xty / np.sqrt(dof), []
    for block, own, vectors in gram.block_spectra:
        values = own / dof
        # No effect can put z where the LD has no variance at all.
        impossible = (z[block] @ vectors[:, values < 1e-7]) ** 2
        if values[0] < -1e-2 or impossible.max(initial=0) > 1000 * ROUNDING_SCATTER:
            return np.inf
        blocks.append((block, np.maximum(values, 0), vectors))

    residual = z - gram.times(_rough_effects(moments)) / np.sqrt(dof)
    rss = np.concatenate([residual[block] @ vectors for block, _, vectors in blocks]) ** 2
    ld = np.concatenate([values for _, values, _ in blocks])
    basis = np.column_stack([ld, ld**2, ld, np.ones_like(ld), np.sqrt(ld)])
    return _log_likelihood_ratio(Directions(basis, np.ones_like(ld)), rss)


def _rough_effects(moments: Moments) -> Floats:
    """A background outside a block would pass for error within it, so it is included."""
    ratio = 0 if len(moments.gram) <= BLOCK else None
    prior = Prior(background_ratio=ratio, residual_variance=moments.trait_variance)
    model = Model.uniform(likelihood_for(moments, ratio), prior).as_sketch()
    state = rough_fit(model)
    score = model.whitened(state.noise.ratio).score(state.projections.sum(axis=0))
    background = model.background.mean(state.noise.ratio, score)
    return sum((effect.mean for effect in state.active), background)[0]


def evidence_in_full(rotated_z: RotatedZ, probe: Probe) -> float:
    """The same ratio from a fit to the whole spectrum, which a strong background cannot fool."""
    return _log_likelihood_ratio(rotated_z.directions, probe.rss)


def unrelated_share(rotated_z: RotatedZ, expected_scatter: float) -> float:
    """How much of z's variance reaches the weaker half of the LD's directions, beyond their due.

    It is near 0 for the right LD, and near 1 for LD that has nothing to do with z.
    """
    likelihood = rotated_z.likelihood
    values = np.append(likelihood.spectrum.values / likelihood.moments.degrees_of_freedom, 0)
    squares = likelihood.null_rss * np.append(values[:-1], 1)
    is_weak = np.cumsum(likelihood.counts) > likelihood.dimensions / 2
    count = likelihood.counts[is_weak].sum()
    due = values[is_weak].sum() / count + expected_scatter
    overall = squares.sum() / likelihood.dimensions
    # The test needs at least ten directions that are much weaker than the rest.
    if count < 10 or due > overall / 2:
        return 0.0
    return float((squares[is_weak].sum() / count - due) / (overall - due))


def _log_likelihood_ratio(directions: Directions, rss: Floats) -> float:
    def highest(least: ErrorModel, *free: str) -> tuple[ErrorModel, float]:
        errors = best_errors(directions, rss, least, free, least._replace(residual=1.0))
        return errors, directions.log_likelihood(errors, rss)

    least = ErrorModel(1e-6, scatter=ROUNDING_SCATTER)
    errors, in_sample = highest(least, "residual", "background")
    if errors.residual > 1:
        _, in_sample = highest(least._replace(residual=1.0), "background")
    _, mismatched = highest(least._replace(residual=1.0), "background", *PANEL_TERMS)
    return max(mismatched - in_sample, 0.0)
