"""How surprising a variant's score is, under the people's own noise in place of a Gaussian."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from susiemix_ppl.arrays import Floats, binned
from susiemix_ppl.corrections.people.noise import PersonalNoise

_BINS = 32


class Scores:
    """The null distribution of z = x'e / ‖x‖ for (variant, person) columns x, and noise e.

    People who are alike in x and in their noise are counted together.
    """

    def __init__(self, columns: Floats, noise: PersonalNoise) -> None:
        self._noise = noise
        self._counts, x, self._shapes = binned(columns, _BINS, noise.classes, noise.shapes)
        self._x = x / np.sqrt(np.sum(self._counts * x**2, axis=1, keepdims=True))

    def chi_square(self, z: Floats) -> Floats:
        """Twice the log likelihood ratio: the greatest tz − K(t). For a Gaussian it is z²."""
        return self._chi_square(z, self._saddlepoint(z))

    def two_sided(self, z: Floats) -> Floats:
        """The Gaussian z with the same two-sided p, as in SPAtest (Dey and others, 2017)."""
        log_p = np.logaddexp(self._log_tail(z), self._log_tail(-z))
        return -np.sign(z) * ndtri_exp(np.minimum(log_p, 0) - np.log(2))

    def _log_tail(self, z: Floats) -> Floats:
        """By Barndorff-Nielsen's formula."""
        t = self._saddlepoint(z)
        w = np.sqrt(np.maximum(self._chi_square(z, t), 1e-6))
        v = np.sqrt(np.maximum(t * (self._slope(1.01 * t) - self._slope(0.99 * t)) / 0.02, 0))
        # At the edge of what z can be, v vanishes. There the tail is exp(−w²/2), which bounds it.
        return np.minimum(log_ndtr(-w - np.log(v / w + 1e-300) / w), -(w**2) / 2)

    def _saddlepoint(self, z: Floats) -> Floats:
        """The t at which K′(t) = z, by bisection in its log. For a Gaussian it is z."""
        t = z.copy()
        for step in 5 / 2.0 ** np.arange(12):
            t *= np.exp(np.where(np.abs(self._slope(t)) < np.abs(z), step, -step))
        return t

    def _chi_square(self, z: Floats, t: Floats) -> Floats:
        cumulants = self._noise.cumulant(t[:, None] * self._x, self._shapes)
        return 2 * (t * z - np.sum(self._counts * cumulants, axis=1))

    def _slope(self, t: Floats) -> Floats:
        slopes = self._noise.slope(t[:, None] * self._x, self._shapes)
        return np.sum(self._counts * self._x * slopes, axis=1)
