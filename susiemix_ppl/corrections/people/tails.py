"""The likelihood for traits that are binary, skewed or have outliers.

A Gaussian likelihood overstates any contrast that rests on a few extreme people: a rare variant,
or the difference between two variants in strong LD. So outliers are drawn in, and the noise is
raised along each variant until its z² is twice the log likelihood ratio under the people's own
noise. Each z also gets an error of its own, in proportion to what one person can add to it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.corrections.people.noise import PersonalNoise
from susiemix_ppl.corrections.people.null_model import Binary, NullModel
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


def corrected_for_tails(
    moments: Moments, null: NullModel, genotypes: Genotypes, support: float
) -> Moments:
    """This share of the correction, for what the leads leave. Their own evidence is sure."""
    noise = null.noise(support)
    tame, scores = null.trait - null.residual + noise.values, genotypes.cross(noise.values)
    variance = noise.variance * (1 + support * _excess_among_carriers(null, noise))
    moments = replace(moments, xty=genotypes.cross(tame), yty=float(tame @ tame))
    z = scores / np.sqrt(moments.gram.diagonal * noise.variance)
    excess, own = (support * errors for errors in _errors(z, noise, genotypes))
    if max(excess.max(), own.max()) <= _NEGLIGIBLE:
        return replace(moments, known_noise=variance) if isinstance(null, Binary) else moments
    covariance = _noise_along(excess, moments.gram)
    covariance[np.diag_indices_from(covariance)] += 1
    loadings, errors = moments.gram.spectrum.loadings, VariantErrors(own + 1e-5)
    return weakened(replace(moments, known_noise=variance), loadings, covariance, errors)


def saddlepoint_z(null: NullModel, dosages: Dosages, variants: Ints) -> Floats:
    """Each variant's score test on its own. `null` has no leads."""
    z, noise = np.empty(len(variants)), null.noise(support=1)
    for part, genotypes in dosages.by_variants(variants):
        columns = null.adjustment(genotypes)
        scores = columns @ noise.values / np.sqrt(noise.variance) / np.linalg.norm(columns, axis=1)
        if len(strong := np.flatnonzero(np.abs(scores) > _LEAST_Z)):
            scores[strong] = Scores(columns[strong], noise).two_sided(scores[strong])
        z[part] = scores
    return z


def _excess_among_carriers(null: NullModel, noise: PersonalNoise) -> float:
    """An effect on a skewed trait raises its carriers' variance too. Weights do that for cases."""
    if isinstance(null, Binary):
        return 0.0
    squares = null.adjustment(null.leads) ** 2
    ratios = squares @ noise.values**2 / (squares.sum(axis=1) * np.mean(noise.values**2))
    return float(ratios.max(initial=1) - 1)


def _errors(z: Floats, noise: PersonalNoise, genotypes: Genotypes) -> tuple[Floats, Floats]:
    """By variant: the share by which z² overstates the evidence, and its own error variance."""
    excess, own = np.zeros((2, len(z)))
    for variants, columns in _in_chunks(np.flatnonzero(np.abs(z) > _LEAST_Z), genotypes):
        chi_squares = Scores(columns, noise).chi_square(z[variants])
        excess[variants] = np.maximum(z[variants] ** 2 / np.maximum(chi_squares, 1) - 1, 0)
    beyond_gaussian = np.maximum(noise.reach - 2 * np.log(len(noise.reach)), 0)
    for variants, columns in _in_chunks(np.arange(len(z) * beyond_gaussian.any()), genotypes):
        own[variants] = (columns**2 * beyond_gaussian).max(axis=1)
    return excess, _ERROR_SHARE * own / genotypes.gram.diagonal


def _in_chunks(variants: Ints, genotypes: Genotypes) -> Iterator[tuple[Ints, Floats]]:
    for part in chunks(len(variants), _CHUNK_CELLS // len(genotypes.adjustment.basis)):
        yield variants[part], genotypes.columns(variants[part])


def _noise_along(variances: Floats, gram: Gram) -> Floats:
    """The covariance, by direction, that adds these variances to z. Variants in LD share theirs."""
    variants = np.flatnonzero(variances)
    directions = gram.spectrum.loadings[variants] / np.sqrt(gram.diagonal[variants])[:, None]
    ld_scores = np.einsum("jk,jk->j", directions @ (directions.T @ directions), directions)
    return directions.T @ (directions * (variances[variants] / ld_scores)[:, None])
