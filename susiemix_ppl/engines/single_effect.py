"""The single effect regression (SER): exactly one variant has an effect."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints

# The log Bayes factor at which an effect is as likely to be there as not.
CONVINCING = 2.0
# A prior variance this far below the sampling variance is no effect at all.
_VANISHED = 1e-3


class SingleEffect(NamedTuple):
    """One effect's posterior. Arrays are by variant; `mu` and `spread` assume it sits there."""

    variance: float
    alpha: Floats
    mu: Floats
    spread: Floats
    lbf_variable: Floats
    lbf: float
    kl: float

    @property
    def mean(self) -> Floats:
        return self.alpha * self.mu

    @property
    def second_moment(self) -> Floats:
        return self.alpha * (self.mu**2 + self.spread)


def absent(log_weights: Floats) -> SingleEffect:
    """An effect of prior variance zero."""
    zeros = np.zeros_like(log_weights)
    return SingleEffect(0.0, np.exp(log_weights), zeros, zeros, zeros, 0.0, 0.0)


def most_probable(probabilities: Floats, coverage: float) -> Ints:
    """The fewest variants that reach the coverage, and any that tie with the last of them."""
    order = np.argsort(-probabilities, kind="stable")
    ranked = probabilities[order]
    last = min(int(np.searchsorted(np.cumsum(ranked), coverage)), len(order) - 1)
    return order[(ranked >= ranked[last] * (1 - 1e-6)) & (ranked > 0)]


def regress(score: Floats, precision: Floats, log_weights: Floats, variance: float) -> SingleEffect:
    """The posterior given each variant's score X'Σ⁻¹r and precision diag(X'Σ⁻¹X).

    >>> effect = regress(np.array([5.0, 5.0, 0.0]), np.ones(3), np.log([1 / 3] * 3), 25.0)
    >>> effect.alpha.round(3).tolist()
    [0.5, 0.5, 0.0]
    """
    shrinkage = 1 / (1 + variance * precision)
    spread = variance * shrinkage
    mu = spread * score
    fit = mu * score
    lbf_variable = 0.5 * (np.log(shrinkage) + fit)
    log_alpha = lbf_variable + log_weights
    peak = log_alpha.max()
    # The floor keeps exp off its slow path for subnormal numbers.
    log_alpha -= peak
    alpha = np.exp(np.maximum(log_alpha, -300))
    alpha *= log_alpha > -300
    total = alpha.sum()
    alpha /= total
    lbf = float(peak + np.log(total))
    expected_fit = alpha @ (fit - 0.5 * precision * (mu * mu + spread))
    return SingleEffect(variance, alpha, mu, spread, lbf_variable, lbf, float(expected_fit) - lbf)


def regress_with_best_variance(
    score: Floats, precision: Floats, log_weights: Floats, previous: float
) -> SingleEffect:
    """`regress` at the prior variance with the highest Bayes factor, which may be zero.

    Newton's method on the log variance starts from the better of the previous value and the
    one that suits the leading variant, so the result is never worse than the previous value.
    """
    chi_square = score**2 / precision
    lead = np.argmax(chi_square + 2 * log_weights)
    guess = max(chi_square[lead] - 1, 1.0) / precision[lead]
    best = regress(score, precision, log_weights, previous or guess)
    if 0 < previous < guess / 10 and chi_square[lead] / 2 + log_weights[lead] > best.lbf:
        best = max(best, regress(score, precision, log_weights, guess), key=lambda e: e.lbf)

    for _ in range(30):
        slope, curvature = _derivatives(best, precision, chi_square)
        step = min(max(-slope / curvature, -2), 2) if curvature < 0 else np.sign(slope)
        if abs(step) < 1e-7 or best.variance * precision[lead] < _VANISHED:
            break
        for _ in range(5):
            trial = regress(score, precision, log_weights, best.variance * np.exp(step))
            if trial.lbf >= best.lbf - 1e-13 * abs(best.lbf):
                best = trial
                break
            step /= 3
        # Convergence is quadratic, and the next sweep takes up the little that is left.
        if abs(step) < 0.1:
            break
    return best if best.lbf > 0 else absent(log_weights)


def _derivatives(
    effect: SingleEffect, precision: Floats, chi_square: Floats
) -> tuple[float, float]:
    """The first two derivatives of the log Bayes factor in the log prior variance."""
    kept = effect.spread * precision
    lost = 1 - kept
    slopes = 0.5 * kept * (lost * chi_square - 1)
    curvatures = 0.5 * kept * lost * ((lost - kept) * chi_square - 1)
    slope = float(effect.alpha @ slopes)
    return slope, float(effect.alpha @ (curvatures + slopes**2)) - slope**2
