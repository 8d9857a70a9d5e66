"""Which traits an effect touches, and how much.

A pattern with no direction stands for an effect on any two traits or more. Every number of them is
as likely, and then every choice of so many.
"""

from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.prior import LogNormal, grid_over
from susiemix_ppl.model.sharing import Sharing, Turning

_NODES = 9


class Components(NamedTuple):
    """A posterior of the sizes as a mixture: log weights, and (component, trait) means and SDs."""

    log_weights: Floats
    means: Floats
    sds: Floats


def by_pattern(
    precision: Floats, score: Floats, sharing: Sharing, variance: LogNormal, turning: Turning
) -> Components:
    """From an effect's regression by channel."""
    traits, size = (
        _Traits(precision, score, variance, turning),
        len(sharing.spreads) - len(turning.few),
    )
    chances, is_open = sharing.probabilities[:size], ~sharing.directions[:size].any(axis=1)
    covariances = turning.back @ sharing.covariances[:size][~is_open] @ turning.back.T
    parts = [traits.under(covariances, np.log(chances[~is_open]))]
    parts += traits.on_subsets(float(chances[is_open].sum()), len(score)) if is_open.any() else []
    found = Components(*map(np.concatenate, zip(*parts, strict=True)))
    matters = found.log_weights > found.log_weights.max() - 14
    return Components(*(each[matters] for each in found))


def on_a_few(
    precision: Floats, score: Floats, variance: LogNormal, turning: Turning
) -> tuple[float, Floats]:
    """One direction to stand for all ways in which this effect may touch up to half of the traits.

    It comes with the probability that gives it the same evidence as they have together.
    """
    traits = _Traits(precision, score, variance, turning)
    found = Components(
        *map(np.concatenate, zip(*traits.on_subsets(1, len(score) // 2), strict=True))
    )
    sizes = found.means[found.log_weights.argmax()]
    sizes = sizes / np.sqrt(variance.median)
    own = traits.under(np.outer(sizes, sizes)[None], np.zeros(1))
    return min(
        float(np.exp(logsumexp(found.log_weights) - logsumexp(own.log_weights))), 0.01
    ), sizes


class _Traits:
    """One variant's regression in the traits themselves."""

    def __init__(
        self, by_channel: Floats, score: Floats, variance: LogNormal, turning: Turning
    ) -> None:
        self.precision = precision = turning.forth.T * by_channel @ turning.forth
        self.score = score @ turning.forth
        self._variances, self._log_masses = grid_over(variance, _NODES, -2.5, 3.5)
        self._root = np.linalg.cholesky(precision + 1e-9 * precision.trace() * np.eye(len(score)))

    def on_subsets(self, chance: float, most: int) -> list[Components]:
        """They are too many to list, so each count tries the additions to the best one before."""
        size, parts = len(self.score), []
        chosen = np.arange(size) == np.argmax(self.score**2 / np.diagonal(self.precision))
        for count in range(2, most + 1):
            subsets = chosen | np.eye(size, dtype=bool)[~chosen]
            log_prior = np.log(chance / (size - 1) / comb(size, count))
            parts.append(
                self.under(subsets[:, None] * np.eye(size), np.full(len(subsets), log_prior))
            )
            chosen = subsets[parts[-1].log_weights.argmax() // len(self._variances)]
        return parts

    def under(self, covariances: Floats, log_priors: Floats) -> Components:
        """For each covariance and each σₗ² in turn."""
        values, vectors = np.linalg.eigh(self._root.T @ covariances @ self._root)
        signal = np.maximum(values, 0)[:, None] * self._variances[:, None]
        kept, along = signal / (1 + signal), np.linalg.solve(self._root, self.score) @ vectors
        terms = 0.5 * (kept * along[:, None] ** 2 - np.log1p(signal)).sum(axis=2)
        axes = np.linalg.solve(self._root.T, vectors).swapaxes(1, 2)
        touches = np.diagonal(covariances, axis1=1, axis2=2)[:, None] > 1e-12
        means, sds = kept * along[:, None] @ axes, np.sqrt(kept @ axes**2)
        log_weights = terms + log_priors[:, None] + self._log_masses
        by_row = (np.concatenate(touches * each) for each in (means, sds))
        return Components(log_weights.ravel(), *by_row)
