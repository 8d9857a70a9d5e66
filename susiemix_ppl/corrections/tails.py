"""The likelihood for traits that are binary, skewed or have outliers.

A Gaussian likelihood overstates any contrast that rests on a few extreme people: a rare variant,
or the difference between two variants in strong LD. So outliers are drawn in, and the noise is
raised along each variant until its z² is twice the log likelihood ratio under the trait's own
distribution, as in the saddlepoint approximation. Each z also gets an error of its own, in
proportion to what one extreme person can add to it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.corrections.weakening import VariantErrors, weakened
from susiemix_ppl.ld.genotypes import Genotypes
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.thresholds import SIGNIFICANT_Z

# A smaller z is no evidence under any distribution.
_LEAST_Z = 2.5
_MOST_EFFECTS = 5
# A z's own error variance, as a share of the square of what one extreme person can add to it.
_ERROR_SHARE = 0.06
# Error variances below this are not worth a decomposition.
_NEGLIGIBLE = 0.02
_CHUNK_CELLS = 5_000_000

# (variant, person) genotypes with the covariates projected out.
Columns = Callable[[Ints], Floats]


class TailCorrection(NamedTuple):
    """The moments to fit, and each variant's z under the trait's own distribution."""

    moments: Moments
    z: Floats
    notes: tuple[str, ...] = (
        "The trait is binary, skewed or has outliers, so its outliers were drawn in, and z and the "
        "Bayes factors have a saddlepoint correction.",
    )


def correct_for_tails(moments: Moments, y: Floats, genotypes: Genotypes) -> TailCorrection | None:
    """None if `y`, the trait with its covariates projected out, needs no correction."""
    if is_gaussian(y):
        return None
    gram, columns, tame = moments.gram, genotypes.columns, genotypes.residual(_drawn_in(y))
    tame *= (tame @ y) / (tame @ tame)
    moments = replace(moments, xty=genotypes.cross(tame), yty=float(tame @ tame))
    z = moments.xty / np.sqrt(gram.diagonal * tame.var())
    strong, squares = np.flatnonzero(np.abs(z) > _LEAST_Z), z**2
    squares[strong] = np.clip(2 * _log_likelihood_ratios(tame, strong, columns), 1, squares[strong])
    if _is_gaussian_but_for(np.flatnonzero(squares > SIGNIFICANT_Z**2), y, columns):
        return None

    excess = np.maximum(z**2 / np.maximum(squares, 1e-300) - 1, 0)
    own = _ERROR_SHARE * _most_from_one_person(tame, gram.diagonal, columns)
    if max(excess.max(), own.max()) > _NEGLIGIBLE:
        # A strong effect on such a trait also raises its carriers' variance, at every variant.
        lead = squares.argmax()
        overall = max(excess[lead] - own[lead], 0)
        noise = _noise_along(np.maximum(excess - overall, 0), gram)
        noise[np.diag_indices_from(noise)] += 1 + overall
        moments = weakened(moments, gram.spectrum.loadings, noise, VariantErrors(own + 1e-5))
    return TailCorrection(moments, np.sign(z) * np.sqrt(squares))


def _drawn_in(y: Floats) -> Floats:
    """With nobody further out than a Gaussian trait's most extreme person."""
    limit = y.std() * np.sqrt(2 * np.log(len(y)))
    return np.clip(y, -limit, limit)


def _noise_along(variances: Floats, gram: Gram) -> Floats:
    """The covariance, by direction, that adds these variances to z. Variants in LD share theirs."""
    variants = np.flatnonzero(variances)
    directions = gram.spectrum.loadings[variants] / np.sqrt(gram.diagonal[variants])[:, None]
    ld_scores = np.einsum("jk,jk->j", directions @ (directions.T @ directions), directions)
    return directions.T @ (directions * (variances[variants] / ld_scores)[:, None])


def _most_from_one_person(y: Floats, diagonal: Floats, columns: Columns) -> Floats:
    """By variant, the z² of the most extreme genotype and trait, beyond a Gaussian trait's."""
    extreme = max((y**2).max() / y.var() - 2 * np.log(len(y)), 0)
    parts = chunks(len(diagonal) if extreme else 0, _CHUNK_CELLS // len(y))
    largest = np.zeros(len(diagonal))
    for part in parts:
        largest[part] = (columns(np.arange(part.start, part.stop)) ** 2).max(axis=1)
    return extreme * largest / diagonal


def is_gaussian(y: Floats) -> bool:
    """By the skewness, the kurtosis and the most extreme value, each tested at about 1 in 1,000."""
    n, y = len(y), y / y.std()
    squares = y * y
    skewness, kurtosis = squares @ y / np.sqrt(6 * n), (squares @ squares - 3 * n) / np.sqrt(24 * n)
    return bool(abs(skewness) < 3.5 and kurtosis < 5 and np.abs(y).max() < -ndtri(5e-4 / n))


def _is_gaussian_but_for(certain: Ints, y: Floats, columns: Columns) -> bool:
    """A large effect skews a trait by itself, and the model already allows for that."""
    X = columns(certain[:: 1 + len(certain) * len(y) // (4 * _CHUNK_CELLS)])
    for _ in range(min(_MOST_EFFECTS, len(X))):
        lead = X[np.argmax((X @ y) ** 2 / (np.einsum("ji,ji->j", X, X) + 1e-6))]
        lead = lead / (np.linalg.norm(lead) + 1e-300)
        y, X = y - (lead @ y) * lead, X - np.outer(X @ lead, lead)
        if not y.any() or is_gaussian(y):
            return True
    return False


def _log_likelihood_ratios(y: Floats, variants: Ints, columns: Columns) -> Floats:
    """The largest t·x'y − Σ K(t·xᵢ) for each variant, where K generates the cumulants of y."""
    y = y / y.std()
    cumulants = _cumulant_function(y)
    ratios = np.empty(len(variants))
    for part in chunks(len(variants), _CHUNK_CELLS // len(y)):
        X = columns(variants[part])
        scores = X @ y
        values, counts = _binned(X, 32)
        # The Gaussian's own t is 1 on this scale. The function is concave, so a grid can zoom in.
        unit = scores / np.einsum("ji,ji->j", X, X)
        centre = np.zeros(len(X))
        for width in (5, 1.25, 0.3, 0.08):
            log_t = centre[:, None] + np.linspace(-width, width, 9)
            t = unit[:, None] * np.exp(log_t)
            spent = np.einsum("jtb,jb->jt", cumulants(t[..., None] * values[:, None]), counts)
            heights = t * scores[:, None] - spent
            centre = log_t[np.arange(len(X)), heights.argmax(axis=1)]
        ratios[part] = heights.max(axis=1)
    return ratios


def _cumulant_function(y: Floats) -> Callable[[Floats], Floats]:
    """K(s) = log E[exp(s·y)], from a table of K(s)/s², which is smooth in asinh(s)."""
    (values,), (counts,) = _binned(y[None], 512)
    nodes = np.linspace(-12, 12, 2000)
    s = np.sinh(nodes) / 50
    terms = np.outer(s, values[counts > 0])
    peaks = terms.max(axis=1)
    table = (peaks + np.log(np.exp(terms - peaks[:, None]) @ counts[counts > 0] / len(y))) / s**2
    return lambda at: at**2 * np.interp(np.arcsinh(50 * at), nodes, table)


def _binned(rows: Floats, size: int) -> tuple[Floats, Floats]:
    """(row, bin) the mean and the count of each centred row's values, with its variance kept."""
    low, span = rows.min(axis=1, keepdims=True), np.ptp(rows, axis=1, keepdims=True)
    bins = ((rows - low) * ((size - 1) / span)).astype(int) + size * np.arange(len(rows))[:, None]
    counts, sums = (
        np.bincount(bins.ravel(), weights, len(rows) * size).reshape(-1, size)
        for weights in (None, rows.ravel())
    )
    means = sums / np.maximum(counts, 1)
    kept = np.sum(counts * means**2, axis=1) / np.einsum("ji,ji->j", rows, rows)
    return means / np.sqrt(kept)[:, None], counts.astype(float)
