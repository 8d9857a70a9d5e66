"""The likelihood for traits that are binary, skewed or have outliers.

A Gaussian likelihood overstates any contrast that rests on a few extreme people: a rare variant,
or the difference between two variants in strong LD. So outliers are drawn in, and the noise is
raised along each variant until its z² is twice the log likelihood ratio under the people's own
noise. Each z also gets an error of its own, in proportion to what one person can add to it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.corrections.people import noise
from susiemix_ppl.corrections.people.null_model import NullModel
from susiemix_ppl.corrections.people.saddlepoint import Scores
from susiemix_ppl.corrections.weakening import VariantErrors, weakened
from susiemix_ppl.ld.dosages import Dosages
from susiemix_ppl.ld.genotypes import Genotypes
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.moments import Moments

# A smaller z is no evidence under any distribution.
_LEAST_Z = 2.5
# A z's own error variance, as a share of the square of what one extreme person can add to it.
_ERROR_SHARE = 0.06
# Error variances below this are not worth a decomposition.
_NEGLIGIBLE = 0.02
_CHUNK_CELLS = 5_000_000


class TailCorrection(NamedTuple):
    """The moments to fit, and each variant's z under the people's own noise."""

    moments: Moments
    z: Floats
    notes: tuple[str, ...] = ()


def for_quantitative(
    moments: Moments, z: Floats, null: NullModel, genotypes: Genotypes, share: float
) -> TailCorrection:
    """This `share` of the correction, which for Gaussian residuals is none."""
    if not share:
        return TailCorrection(moments, z)
    tame = null.adjustment.projected(noise.drawn_in(null.trait, share))
    tame *= (tame @ null.trait) / (tame @ tame)
    moments = replace(moments, xty=genotypes.cross(tame), yty=float(tame @ tame))
    scores = moments.xty / np.sqrt(moments.gram.diagonal * tame.var())
    excess, own = _errors(scores, noise.Residuals(tame), genotypes)
    corrected = scores / np.sqrt(1 + excess)
    # A strong effect on such a trait also raises its carriers' variance, at every variant.
    lead = np.abs(corrected).argmax()
    overall = max(excess[lead] - own[lead], 0)
    variance = share * moments.trait_variance + (1 - share) * null.variance
    note = (
        "The trait is skewed or has outliers, so its outliers were drawn in, and z and the Bayes "
        "factors have a saddlepoint correction."
    )
    moments = _with_errors(moments, variance, share * excess, share * own, share * overall)
    return TailCorrection(moments, z + share * (corrected - z), (note,))


def for_binary(moments: Moments, null: NullModel, genotypes: Genotypes) -> Moments:
    """Only what the leads leave is corrected, since the weights already follow their effects."""
    assert null.log_odds is not None
    scores = genotypes.cross(null.residual) / np.sqrt(moments.gram.diagonal * null.variance)
    excess, own = _errors(scores, noise.Cases(null.log_odds), genotypes)
    return _with_errors(replace(moments, known_noise=null.variance), null.variance, excess, own)


def case_control_z(null: NullModel, dosages: Dosages, variants: Ints) -> Floats:
    """Each variant's score test on its own, with a saddlepoint correction."""
    assert null.log_odds is not None
    z, distribution = np.empty(len(variants)), noise.Cases(null.log_odds)
    for part in chunks(len(variants), _CHUNK_CELLS // len(null.y)):
        columns = null.adjustment(dosages.centred(variants[part]))
        scores = columns @ null.trait / np.sqrt(null.variance) / np.linalg.norm(columns, axis=1)
        if (is_strong := np.abs(scores) > _LEAST_Z).any():
            scores[is_strong] = Scores(columns[is_strong], distribution).two_sided(
                scores[is_strong]
            )
        z[part] = scores
    return z


def _errors(z: Floats, distribution: noise.Noise, genotypes: Genotypes) -> tuple[Floats, Floats]:
    """By variant: the share by which z² overstates the evidence, and its own error variance."""
    excess, own = np.zeros((2, len(z)))
    for variants, columns in _in_chunks(np.flatnonzero(np.abs(z) > _LEAST_Z), genotypes):
        chi_squares = Scores(columns, distribution).chi_square(z[variants])
        excess[variants] = np.maximum(z[variants] ** 2 / np.maximum(chi_squares, 1) - 1, 0)
    beyond_gaussian = np.maximum(distribution.reach - 2 * np.log(len(distribution.reach)), 0)
    for variants, columns in _in_chunks(np.arange(len(z) * beyond_gaussian.any()), genotypes):
        own[variants] = (columns**2 * beyond_gaussian).max(axis=1)
    return excess, _ERROR_SHARE * own / genotypes.gram.diagonal


def _in_chunks(variants: Ints, genotypes: Genotypes) -> Iterator[tuple[Ints, Floats]]:
    for part in chunks(len(variants), _CHUNK_CELLS // len(genotypes.adjustment.basis)):
        yield variants[part], genotypes.columns(variants[part])


def _with_errors(
    moments: Moments, variance: float, excess: Floats, own: Floats, overall: float = 0.0
) -> Moments:
    """The errors are multiples of `variance`. The share `overall` of the excess is everywhere."""
    if max(excess.max(), own.max()) <= _NEGLIGIBLE:
        return moments
    covariance = _noise_along(np.maximum(excess - overall, 0), moments.gram)
    covariance[np.diag_indices_from(covariance)] += 1 + overall
    loadings, errors = moments.gram.spectrum.loadings, VariantErrors(own + 1e-5)
    return weakened(replace(moments, known_noise=variance), loadings, covariance, errors)


def _noise_along(variances: Floats, gram: Gram) -> Floats:
    """The covariance, by direction, that adds these variances to z. Variants in LD share theirs."""
    variants = np.flatnonzero(variances)
    directions = gram.spectrum.loadings[variants] / np.sqrt(gram.diagonal[variants])[:, None]
    ld_scores = np.einsum("jk,jk->j", directions @ (directions.T @ directions), directions)
    return directions.T @ (directions * (variances[variants] / ld_scores)[:, None])
