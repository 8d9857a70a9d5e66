"""The single effect regression (SER): the evidence that one effect sits on each variant."""

from functools import cache, cached_property, reduce
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.model.pairs import pairs_of
from susiemix_ppl.model.prior import LogNormal, grid_over
from susiemix_ppl.model.sharing import Sharing

_NODES = 6


class Sizes(NamedTuple):
    """If the effect sat on each variant: its log Bayes factor, E[b], E[bb'] and patterns' shares.

    E[bb'] is by `Pairs`, and each entry is multiplied by its count.
    """

    lbf: Floats
    mean: Floats
    square: Floats
    patterns: Floats


class Regression:
    """An effect's regression at each variant, given (pair, variant) precisions x'Σ⁻¹x.

    >>> regression = Regression(np.ones((1, 3)), Sharing.of_cohorts(1, 0)).under(LogNormal(25.0))
    >>> regression.sizes(np.array([[5.0, 5.0, 0.0]])).lbf.round(2).tolist()
    [10.39, 10.39, -1.63]
    """

    def __init__(self, precision: Floats, sharing: Sharing) -> None:
        self.precision, self.sharing = precision, sharing
        self.pairs = pairs_of(sharing.n_channels, len(precision) > sharing.n_channels)

    def under(self, variance: LogNormal) -> Mixture:
        """With σₗ² integrated over this prior."""
        return Mixture(self, variance)

    @cached_property
    def axes(self) -> tuple[Floats, Floats | None]:
        """Each variant's precisions along axes that make them independent, and any such axes."""
        if len(self.precision) == self.sharing.n_channels:
            return self.precision, None
        values, vectors = np.linalg.eigh(self.pairs.matrices(self.precision))
        return np.maximum(np.ascontiguousarray(values.T), 0), vectors


class Mixture:
    """A regression under each pattern and each of some values of σₗ², with their prior masses."""

    def __init__(self, regression: Regression, variance: LogNormal) -> None:
        self.precision, spreads = regression.precision, regression.sharing.spreads
        lines = np.flatnonzero(spreads == 0)
        self._parts: list[_Lines | _Cloud] = [
            _Cloud(regression, pattern, variance) for pattern in np.flatnonzero(spreads).tolist()
        ]
        self._parts += [_Lines(regression, lines, variance)] if len(lines) else []
        self._order = np.argsort(spreads == 0, kind="stable").argsort()

    def sizes(self, score: Floats) -> Sizes:
        """Given (channel, variant) scores x'Σ⁻¹r."""
        lbf, shares, means = self._weighed(score)
        mean, square = self._parts[0].moments(shares[0], means[0])
        for part, *own in zip(self._parts[1:], shares[1:], means[1:], strict=True):
            more = part.moments(*own)
            mean, square = mean + more[0], square + more[1]
        if len(self._order) == 1:
            return Sizes(lbf, mean, square, np.ones((1, len(lbf))))
        patterns = np.concatenate([each.sum(axis=0) for each in shares])[self._order]
        return Sizes(lbf, mean, square, patterns)

    def lbf(self, score: Floats) -> Floats:
        return self._weighed(score)[0]

    def _weighed(self, score: Floats) -> tuple[Floats, tuple[Floats, ...], tuple[Floats, ...]]:
        """The log Bayes factors; and by part, (variance, pattern, variant) shares and its means."""
        terms, means = zip(*(part.given(score) for part in self._parts), strict=True)
        peak = reduce(np.maximum, (each.max(axis=(0, 1)) for each in terms))
        for each in terms:
            each -= peak
            np.exp(np.maximum(each, -300, out=each), out=each)
        total = reduce(np.add, (each.sum(axis=(0, 1)) for each in terms))
        for each in terms:
            each /= total
        return peak + np.log(total), terms, means


class _Lines:
    """Patterns with no spread, under which the sizes are one number times a direction."""

    def __init__(self, regression: Regression, patterns: Ints, variance: LogNormal) -> None:
        self._directions = regression.sharing.directions[patterns]
        self._forms = regression.pairs.forms(self._directions)
        variances, log_masses = (each[:, None, None] for each in _nodes(variance, 1))
        shrinkage = 1 / (1 + variances * np.maximum(self._forms @ regression.precision, 0))
        self._spread = variances * shrinkage
        log_chances = np.log(regression.sharing.probabilities[patterns, None])
        self._base = log_masses + log_chances + 0.5 * np.log(shrinkage)

    def given(self, score: Floats) -> tuple[Floats, Floats]:
        along = self._directions @ score
        means = self._spread * along
        return self._base + means * (0.5 * along), means

    def moments(self, shares: Floats, means: Floats) -> tuple[Floats, Floats]:
        mean = np.einsum("vmj,vmj->mj", shares, means)
        square = np.einsum("vmj,vmj->mj", shares, means**2 + self._spread)
        return self._directions.T @ mean, self._forms.T @ square


class _Cloud:
    """A pattern under which each channel has a size of its own, and perhaps a share of one more."""

    def __init__(self, regression: Regression, pattern: int, variance: LogNormal) -> None:
        (precision, self._axes), self._pairs = regression.axes, regression.pairs
        chance, spread, direction = (each[pattern] for each in regression.sharing)
        variances, log_masses = (each[:, None] for each in _nodes(variance, len(direction)))
        own = spread * variances[..., None]
        shrinkage = 1 / (1 + own * precision)
        self._own, self._is_shared = own * shrinkage, bool(direction.any())
        self._base = log_masses + np.log(chance) + 0.5 * np.log(shrinkage.prod(axis=1) + 1e-300)
        if self._is_shared:
            direction = self._turned(np.broadcast_to(direction[:, None], precision.shape))
            self._pull = shrinkage * direction
            kept = 1 / (1 + variances * np.einsum("vcj,cj->vj", self._pull, direction * precision))
            self._shared = variances * kept
            self._base += 0.5 * np.log(kept)

    def _turned(self, vectors: Floats) -> Floats:
        return vectors if self._axes is None else np.einsum("jcd,cj->dj", self._axes, vectors)

    def given(self, score: Floats) -> tuple[Floats, Floats]:
        score = self._turned(score)
        means = self._own * score
        if self._is_shared:
            shared = self._shared * np.einsum("vcj,cj->vj", self._pull, score)
            means += self._pull * shared[:, None]
        return (self._base + np.einsum("vcj,cj->vj", means, 0.5 * score))[:, None], means

    def moments(self, shares: Floats, means: Floats) -> tuple[Floats, Floats]:
        shares, axes = shares[:, 0], self._axes
        mean, own = (np.einsum("vj,vcj->cj", shares, each) for each in (means, self._own))
        roots = [(shares, means)]
        roots += [(shares * self._shared, self._pull)] if self._is_shared else []
        if axes is None:
            return mean, sum((np.einsum("vj,vcj,vcj->cj", w, r, r) for w, r in roots), own)
        square = sum((w[:, None] * r).T @ r.transpose(2, 0, 1) for w, r in roots)
        square = (axes @ square + axes * own.T[:, None]) @ axes.transpose(0, 2, 1)
        first, second, counts = self._pairs
        return np.einsum("jcd,dj->cj", axes, mean), (counts * square[:, first, second]).T


def _nodes(variance: LogNormal, channels: int) -> tuple[Floats, Floats]:
    """Values of σₗ² and their log masses. The more sizes there are, the better they fix it."""
    if channels > 1 or not variance.log_sd:
        return grid_over(variance, _NODES + round(2 * channels**0.5), -2.5, 3.5)
    nodes, log_masses = _quadrature()
    return variance.median * np.exp(variance.log_sd * nodes), log_masses


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    return nodes, np.log(weights / weights.sum())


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
