"""The saddlepoint correction, for traits that are binary, skewed or have outliers.

The Gaussian likelihood overstates a rare variant that a few extreme people carry. Its z²/2 is
replaced by the log likelihood ratio under the trait's own distribution, which is the exponent of
the saddlepoint approximation to the score test.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.data.sample_sizes import SIGNIFICANT_Z

# A smaller z is no evidence under any distribution.
_LEAST_Z = 2.5
_MOST_EFFECTS = 5

# (variant, person) genotypes with the covariates projected out.
Columns = Callable[[Ints], Floats]


def log_corrections(y: Floats, z: Floats, columns: Columns) -> Floats:
    """What to add to each log Bayes factor, given the residualised trait and score statistics."""
    corrections = np.zeros(len(z))
    strong = np.flatnonzero(np.abs(z) > _LEAST_Z)
    if len(strong) and not is_gaussian(y):
        ratios = _log_likelihood_ratios(y, strong, columns)
        if not _is_gaussian_but_for(strong[2 * ratios > SIGNIFICANT_Z**2], y, columns):
            corrections[strong] = np.minimum(ratios - z[strong] ** 2 / 2, 0)
    return corrections


def is_gaussian(y: Floats) -> bool:
    """By the skewness, the kurtosis and the most extreme value, each tested at about 1 in 1,000."""
    n, y = len(y), y / y.std()
    squares = y * y
    skewness, kurtosis = squares @ y / np.sqrt(6 * n), (squares @ squares - 3 * n) / np.sqrt(24 * n)
    return bool(abs(skewness) < 3.5 and kurtosis < 5 and np.abs(y).max() < -ndtri(5e-4 / n))


def _is_gaussian_but_for(certain: Ints, y: Floats, columns: Columns) -> bool:
    """A large effect skews a trait by itself, and the model already allows for that."""
    X = columns(certain[:: 1 + len(certain) * len(y) // 20_000_000])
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
    for part in chunks(len(variants), 5_000_000 // len(y)):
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
