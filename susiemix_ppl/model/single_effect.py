"""The single effect regression (SER): the evidence that one effect sits on each variant."""

from functools import cache
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.model.prior import LogNormal

_NODES = 6


class Sizes(NamedTuple):
    """If the effect sat on each variant: its log Bayes factor, and E[b] and E[b²] by cohort."""

    lbf: Floats
    mean: Floats
    square: Floats


class Regression:
    """An effect whose variance is one of `variances`, at (cohort, variant) precisions x'Σ⁻¹x.

    Its sizes in the cohorts are a shared part plus a part of each one's own.

    >>> regression = Regression(np.ones((1, 3)), np.array([25.0]), np.zeros(1))
    >>> regression.sizes(np.array([[5.0, 5.0, 0.0]])).lbf.round(2).tolist()
    [10.39, 10.39, -1.63]
    """

    def __init__(
        self, precision: Floats, variances: Floats, log_masses: Floats, correlation: float = 0.0
    ) -> None:
        self.precision, self._is_shared = precision, bool(correlation)
        own = (1 - correlation) * variances[:, None, None]
        self._shrinkage = 1 / (1 + own * precision)
        self._own_spread = self._spread = own * self._shrinkage
        self._base = log_masses[:, None] + 0.5 * np.log(self._shrinkage).sum(axis=1)
        if correlation:
            shared = correlation * variances[:, None]
            shrinkage = 1 / (1 + shared * (precision * self._shrinkage).sum(axis=1))
            self._shared_spread = shared * shrinkage
            self._base += 0.5 * np.log(shrinkage)
            self._spread = self._spread + self._shrinkage**2 * self._shared_spread[:, None]

    @classmethod
    def under(cls, variance: LogNormal, precision: Floats, correlation: float) -> "Regression":
        """With the variance integrated over its prior, by Gauss–Hermite quadrature."""
        nodes, log_masses = _quadrature(_NODES if variance.log_sd else 1)
        variances = variance.median * np.exp(variance.log_sd * nodes)
        return cls(precision, variances, log_masses, correlation)

    def by_variance(self, score: Floats) -> tuple[Floats, Floats]:
        """For each variance, the weighted log Bayes factors and E[b], given scores x'Σ⁻¹r."""
        means = self._own_spread * score
        if self._is_shared:
            shared = self._shared_spread * np.einsum("vcj,cj->vj", self._shrinkage, score)
            means += self._shrinkage * shared[:, None]
        terms = np.einsum("vcj,cj->vj", means, 0.5 * score)
        terms += self._base
        return terms, means

    def sizes(self, score: Floats) -> Sizes:
        terms, means = self.by_variance(score)
        peak = terms.max(axis=0)
        terms -= peak
        shares = np.exp(np.maximum(terms, -300, out=terms), out=terms)
        total = shares.sum(axis=0)
        mean = np.einsum("vj,vcj->cj", shares, means)
        means *= means
        means += self._spread
        square = np.einsum("vj,vcj->cj", shares, means)
        return Sizes(peak + np.log(total), mean / total, square / total)


@cache
def _quadrature(size: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    return nodes, np.log(weights / weights.sum())


def conditional(
    precision: Floats, score: Floats, mixes: Floats, products: Floats
) -> tuple[Floats, Floats]:
    """By variant, once (covariate, variant) `mixes` are projected out. `products` is mixes @ G."""
    pull = np.linalg.pinv(mixes @ products.T, 1e-6) @ products
    return np.maximum(precision - (products * pull).sum(axis=0), 0), score - mixes @ score @ pull


def relative_odds(log_odds: Floats, peak: Floats | float) -> Floats:
    """exp(log_odds − peak), with zeros where exp would take its slow path for tiny numbers."""
    shifted = log_odds - peak
    return np.exp(np.maximum(shifted, -300)) * (shifted > -300)


def most_probable(probabilities: Floats, coverage: float) -> Ints:
    """The fewest variants that reach the coverage, and any that tie with the last of them."""
    order = np.argsort(-probabilities, kind="stable")
    ranked = probabilities[order]
    last = min(int(np.searchsorted(np.cumsum(ranked), coverage)), len(order) - 1)
    return order[(ranked >= ranked[last] * (1 - 1e-6)) & (ranked > 0)]
