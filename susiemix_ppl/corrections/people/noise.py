"""Each person's whitened noise, and its distribution."""

from typing import Protocol

import numpy as np
from scipy.special import bdtrc, expit, ndtr

from susiemix_ppl.arrays import Floats, Ints, binned
from susiemix_ppl.corrections.people.support import support

_RISK_CLASSES = 16


class PersonalNoise(Protocol):
    """The `values` have one `variance`. All else is for noise that is scaled to a variance of 1.

    People of one of the `classes` have nearly the same distribution: that of their `shapes`.
    `reach` is the square of the furthest that each one's noise can be.
    """

    values: Floats
    variance: float
    classes: Ints
    shapes: Floats
    reach: Floats

    def cumulant(self, s: Floats, shapes: Floats) -> Floats:
        """K(s) = log E[exp(s·noise)]."""

    def slope(self, s: Floats, shapes: Floats) -> Floats:
        """K′(s)."""


class Cases:
    """Each person is a case with log odds of their own."""

    def __init__(self, values: Floats, variance: float, log_odds: Floats) -> None:
        self.values, self.variance = values, variance
        self.shapes, self.reach = log_odds, np.exp(np.abs(log_odds))
        width = max(float(np.ptp(log_odds)) / (_RISK_CLASSES - 1), 0.1)
        self.classes = ((log_odds - log_odds.min()) / width).astype(int)

    def cumulant(self, s: Floats, shapes: Floats) -> Floats:
        risk, tilt = self._tilt(s, shapes)
        return np.logaddexp(0, shapes + tilt) - np.logaddexp(0, shapes) - risk * tilt

    def slope(self, s: Floats, shapes: Floats) -> Floats:
        risk, tilt = self._tilt(s, shapes)
        return (expit(shapes + tilt) - risk) / np.sqrt(risk * (1 - risk))

    def _tilt(self, s: Floats, shapes: Floats) -> tuple[Floats, Floats]:
        risk = expit(shapes)
        return risk, s / np.sqrt(risk * (1 - risk))


class Residuals:
    """Everyone's noise is like a draw from these values."""

    def __init__(self, values: Floats, variance: float) -> None:
        self.values, self.variance = values, variance
        standard = (values - values.mean()) / values.std()
        self.classes, self.shapes = np.zeros(len(standard), int), np.zeros_like(values)
        self.reach: Floats = np.full(len(standard), (standard**2).max())
        (counts,), (levels,) = binned(standard[None], 512)
        levels = levels / np.sqrt(counts @ levels**2 / len(standard))
        # K(s)/s² and K′(s)/s are smooth in asinh(s), so they are tabulated on that scale.
        self._nodes = np.linspace(-12, 12, 1000)
        s = np.sinh(self._nodes) / 50
        terms = np.outer(s, levels)
        peaks = terms.max(axis=1)
        tilted = np.exp(terms - peaks[:, None]) * counts / len(standard)
        self._cumulants = (peaks + np.log(tilted.sum(axis=1))) / s**2
        self._slopes = tilted @ levels / tilted.sum(axis=1) / s

    def cumulant(self, s: Floats, shapes: Floats) -> Floats:
        return s**2 * np.interp(np.arcsinh(50 * s), self._nodes, self._cumulants)

    def slope(self, s: Floats, shapes: Floats) -> Floats:
        return s * np.interp(np.arcsinh(50 * s), self._nodes, self._slopes)


def support_for_tails(residuals: Floats) -> float:
    """From the 1st, 2nd, 4th, … most extreme value on each side, against a Gaussian sample's."""
    n, ordered = len(residuals), np.sort(residuals - residuals.mean()) / residuals.std()
    ranks = 2 ** np.arange(int(np.log2(n)))
    chances = bdtrc(ranks - 1, n, ndtr([ordered[ranks - 1], -ordered[-ranks]]))
    # Bonferroni's correction, with half of the level for the two most extreme values.
    return support((4 * ranks * chances).min())


def drawn_in(residuals: Floats, share: float) -> Floats:
    """Moved this share of the way to where a Gaussian sample's most extreme value would be."""
    limit = residuals.std() * np.sqrt(2 * np.log(len(residuals)))
    return residuals + share * (np.clip(residuals, -limit, limit) - residuals)
