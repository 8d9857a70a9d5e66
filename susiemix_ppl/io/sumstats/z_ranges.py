"""The routes from a file's columns to the size of z, each with the range that rounding leaves."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, ndtri_exp

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.io.table.numbers import rounding

# Programs stop at these: the spacing of floats near 1, the smallest floats, and REGENIE's cap.
_LOG10_LIMITS = np.log10([2.2e-16, 2e-16, 1.1e-16, 1.18e-38, 1.4e-45, 2.23e-308, 5e-324, 2.23e-307])
# Confidence limits are 1.96, 2 or a t quantile of standard errors from the estimate.
_LIMITS_SLACK = 0.025


class ZRange(NamedTuple):
    """|z| for each row, and the least and most that it can be. A bound has no `size`."""

    size: Floats
    least: Floats
    most: Floats

    def gap(self, other: ZRange) -> Floats:
        """How far this lies above the other, or below it, beyond rounding."""
        return np.maximum(self.least - other.most, 0) - np.maximum(other.least - self.most, 0)

    def within(self, other: ZRange) -> ZRange:
        """This, narrowed by the other. Where this says nothing or they conflict, the other."""
        gives_way = np.isnan(self.size) | (np.abs(self.gap(other)) > 0)
        gives_way &= ~np.isnan(other.most)
        least, most = np.nan_to_num(other.least), np.where(other.most >= 0, other.most, np.inf)
        return ZRange(*np.where(gives_way, other, np.clip(self, least, most)))

    def at(self, rows: Ints) -> ZRange:
        return ZRange(*(values[rows] for values in self))


class Estimate(NamedTuple):
    """Numbers, and how far rounding may have moved them."""

    value: Floats
    error: Floats

    @classmethod
    def written(cls, column: pd.Series) -> Estimate:
        return cls(column.to_numpy(), rounding(column.to_numpy()))

    def log(self) -> Estimate:
        return Estimate(np.log(self.value), self.error / self.value)

    def sqrt(self) -> Estimate:
        return Estimate(np.sqrt(self.value), self.error / (2 * np.sqrt(self.value)))

    def over(self, divisor: float) -> Estimate:
        return Estimate(self.value / divisor, self.error / divisor)

    def size(self) -> ZRange:
        size = np.abs(self.value)
        is_bound = np.isinf(size)
        return ZRange(
            np.where(is_bound, np.nan, size),
            np.where(is_bound, 0, np.maximum(size - self.error, 0)),
            size + self.error,
        )


def from_se(beta: Estimate, se: Estimate) -> ZRange:
    top = beta.size()
    bottom = np.where((se.value > 0) & np.isfinite(se.value + top.size), se.value, np.nan)
    most = top.most / np.maximum(bottom - se.error, 0)
    return ZRange(top.size / bottom, top.least / (bottom + se.error), most)


def from_limits(beta: Estimate, lower: Estimate, upper: Estimate) -> ZRange | None:
    """Limits may be those of beta or of the odds ratio. They must lie about the estimate."""
    scales = [(lower, upper), (lower.log(), upper.log())]
    widths = [np.abs(high.value - low.value) for low, high in scales]
    offsets = [
        pd.Series(np.abs((low.value + high.value) / 2 - beta.value) / width).dropna().median()
        for (low, high), width in zip(scales, widths, strict=True)
    ]
    best = int(np.argmin(np.nan_to_num(offsets, nan=np.inf)))
    if not offsets[best] < 0.15:
        return None
    (low, high), span = scales[best], 2 * ndtri(0.975)
    route = from_se(beta, Estimate(widths[best] / span, (low.error + high.error) / span))
    return ZRange(route.size, route.least * (1 - _LIMITS_SLACK), route.most * (1 + _LIMITS_SLACK))


def from_chi_square(chi_square: Estimate) -> ZRange:
    usable = Estimate(np.where(chi_square.value >= 0, chi_square.value, np.nan), chi_square.error)
    return ZRange(*map(np.sqrt, usable.size()))


def from_p(log10_p: Estimate, strength: Floats, is_only_route: bool) -> ZRange:
    """A p of 0, or one held at a floor, says only that |z| is at least so large.

    `strength` is anything else that grows with |z|, to tell a floor from a tie.
    """

    def size(log10: Floats) -> Floats:
        return np.abs(ndtri_exp(np.minimum(log10, 0) * np.log(10) - np.log(2)))

    value, error = log10_p
    smallest = value[np.isfinite(value)].min(initial=0)
    is_bound = np.isneginf(value)
    at_floor = value == smallest
    if _is_floor(float(smallest), strength[at_floor], is_only_route):
        is_bound |= at_floor
    # Some programs write 0 from 1e-16 down, and some when they run out of decimals.
    ceiling = np.where(np.isneginf(value), max(smallest + np.log10(2), -15), value + error)
    return ZRange(
        np.where(is_bound, np.nan, size(value)),
        size(ceiling),
        np.where(is_bound, np.inf, size(value - error)),
    )


def _is_floor(log10_p: float, strengths: Floats, is_only_route: bool) -> bool:
    known = strengths[np.isfinite(strengths)]
    is_shared = len(known) > 1 and np.ptp(known) > 0.05 * known.max()
    is_round = abs(log10_p - round(log10_p)) < 1e-9 and (len(known) > 1 or not is_only_route)
    is_limit = np.abs(_LOG10_LIMITS - log10_p).min() < 0.006 and not (
        is_only_route and log10_p > -300
    )
    return log10_p < -3 and bool(is_shared or is_round or is_limit)


def without_echoes(direct: ZRange, p: ZRange, log10_p: Floats) -> ZRange:
    """After a saddlepoint correction, se and χ² are worked out from p, and so share its cap."""
    is_capped = np.isinf(p.most) & (log10_p > -308) & (log10_p < -306)
    is_echo = is_capped & (np.abs(direct.size - p.least) < 0.002)
    return ZRange(*np.where(is_echo, p, direct))


def as_t(p: ZRange, direct: ZRange, n: Floats) -> ZRange:
    """p's route on the scale of t, if some degrees of freedom make it agree with `direct`."""

    def t(z: Floats, dof: Floats | float) -> Floats:
        # Wallace's approximation, which unlike SciPy's quantile holds for any p.
        return np.sqrt(dof * np.expm1((z * (8 * dof + 3) / (8 * dof + 1)) ** 2 / dof))

    rows = np.flatnonzero(np.isfinite(p.size + direct.size))
    if not len(rows):
        return p
    rows = rows[np.argsort(-direct.size[rows])[:200]]
    usual = pd.Series(n[rows]).dropna().median()
    share = np.where(n / usual > 0, n / usual, 1)
    choices = np.geomspace(usual / 3 if usual > 15 else 5, 1e9, 400)
    misfit = np.abs(t(p.size[rows], choices[:, None] * share[rows]) - direct.size[rows])
    dof = choices[np.argmin(misfit.mean(axis=1))] * share
    scaled = ZRange(t(p.size, dof), p.least, t(p.most, 0.8 * dof))
    before, after = (np.abs(direct.at(rows).gap(route.at(rows))) for route in (p, scaled))
    return scaled if after.sum() < 0.1 * before.sum() else p


def from_frequency(beta: Estimate, frequency: Floats, n: Floats, known: ZRange) -> ZRange | None:
    """z is about beta √(2f(1 − f)n) times a constant. Other rows give that, and its error."""
    guess = np.abs(beta.value) * np.sqrt(2 * frequency * (1 - frequency))
    r = known.size / np.sqrt(known.size**2 + n)
    is_telling = (known.size > 3) & (known.most - known.least < 0.02 * known.size) & (guess * r > 0)
    if is_telling.sum() < 10:
        return None
    scales = np.quantile((r / guess)[is_telling], [0.5, 0.05, 0.95])
    size, least, most = (guess * s * np.sqrt(n / (1 - (guess * s) ** 2)) for s in scales)
    return ZRange(size, least, most)
