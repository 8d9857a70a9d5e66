"""Which traits an effect touches, and how much."""

from math import comb

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.prior import LogNormal, grid_over
from susiemix_ppl.model.sharing import Sharing, Turning

_NODES = 9


def by_pattern(
    precision: Floats, score: Floats, sharing: Sharing, variance: LogNormal, turning: Turning
) -> tuple[Floats, Floats, Floats]:
    """The sizes' posterior as a mixture: weights, and (component, trait) means and SDs.

    To the engines, a pattern with no direction stands for an effect on any number of traits. Here
    it says which: every number from two up is as likely, and then every choice of so many.
    """
    forth, size = turning.forth, len(score)
    traits = _Traits(forth.T * precision @ forth, score @ forth, variance)
    is_open = ~sharing.directions.any(axis=1)
    covariances = turning.back @ sharing.covariances[~is_open] @ turning.back.T
    parts = [traits.under(covariances, np.log(sharing.probabilities[~is_open]))]
    if is_open.any():
        # Subsets are too many to list, so each count tries the additions to the best one before.
        log_chance = np.log(sharing.probabilities[is_open].sum() / (size - 1))
        chosen = np.arange(size) == np.argmax(traits.score**2 / np.diagonal(traits.precision))
        for count in range(2, size + 1):
            subsets = chosen | np.eye(size, dtype=bool)[~chosen]
            log_prior = log_chance - np.log(comb(size, count))
            parts.append(
                traits.under(subsets[:, None] * np.eye(size), np.full(len(subsets), log_prior))
            )
            chosen = subsets[parts[-1][0].reshape(len(subsets), -1).max(axis=1).argmax()]
    log_weights, means, sds = map(np.concatenate, zip(*parts, strict=True))
    weights = np.exp(log_weights - log_weights.max())
    matters = weights > 1e-6
    return weights[matters], means[matters], sds[matters]


class _Traits:
    """One variant's regression in the traits themselves."""

    def __init__(self, precision: Floats, score: Floats, variance: LogNormal) -> None:
        self.precision, self.score = precision, score
        self._variances, self._log_masses = grid_over(variance, _NODES, -2.5, 3.5)
        self._root = np.linalg.cholesky(precision + 1e-9 * precision.trace() * np.eye(len(score)))

    def under(self, covariances: Floats, log_priors: Floats) -> tuple[Floats, Floats, Floats]:
        """Log weights, means and SDs, for each covariance and each σₗ² in turn."""
        values, vectors = np.linalg.eigh(self._root.T @ covariances @ self._root)
        signal = np.maximum(values, 0)[:, None] * self._variances[:, None]
        kept, along = signal / (1 + signal), np.linalg.solve(self._root, self.score) @ vectors
        terms = 0.5 * (kept * along[:, None] ** 2 - np.log1p(signal)).sum(axis=2)
        axes = np.linalg.solve(self._root.T, vectors).swapaxes(1, 2)
        touches = np.diagonal(covariances, axis1=1, axis2=2)[:, None] > 1e-12
        means, sds = kept * along[:, None] @ axes, np.sqrt(kept @ axes**2)
        log_weights = terms + log_priors[:, None] + self._log_masses
        by_row = -1, len(self.score)
        return (
            log_weights.ravel(),
            (touches * means).reshape(by_row),
            (touches * sds).reshape(by_row),
        )
