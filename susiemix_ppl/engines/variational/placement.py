"""Where one effect goes, given the others: under the full prior, and as SuSiE has it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy.special import xlogy

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.variational.sweep import Effect, Effects, Placement
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.model.prior import LogNormal
from susiemix_ppl.model.single_effect import Mixture, Regression, relative_odds

Update = Callable[[int, Floats, Effects], Effect | None]


def placement_for(hyperprior: Hyperprior, log_weights: Floats) -> Placement:
    return (Unlabelled if hyperprior.activity else Labelled)(hyperprior, log_weights)


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """Effects that can be off, with σₗ² integrated out.

    The bound is for the set of effects, whatever their labels. A labelled ELBO would miss the
    log k! ways to name k distinct effects, and so favour the background.
    """

    hyperprior: Hyperprior
    log_weights: Floats

    def has_room(self, effects: Effects) -> bool:
        """Past an effect that is more likely off than on, others would add next to nothing."""
        return all(effect.presence > 0.5 for effect in effects if effect)

    def updater(self, precision: Floats) -> Update:
        regression = Regression(precision, self.hyperprior.sharing)
        return partial(self._update, regression.under(self.hyperprior.effect_variances[0]))

    def divergence(self, effects: Effects) -> float:
        active = [effect for effect in effects if effect]
        total = sum((effect.alpha for effect in active), np.zeros_like(self.log_weights))
        off = np.array([1 - effect.presence for effect in active])
        counts = count_probabilities(1 - off)
        expected = counts @ self._log_set_probability[: len(counts)]
        return float(_relative_entropy(total, self.log_weights) + xlogy(off, off).sum() - expected)

    @cached_property
    def _log_set_probability(self) -> Floats:
        return self.hyperprior.log_activity_probability + self.hyperprior.log_labellings

    @cached_property
    def _log_odds_of_another(self) -> Floats:
        return np.diff(self._log_set_probability)

    def _update(self, regression: Mixture, index: int, score: Floats, effects: Effects) -> Effect:
        others = [effect.alpha for at, effect in enumerate(effects) if effect and at != index]
        alphas = np.reshape(others, (len(others), len(self.log_weights)))
        counts = count_probabilities(np.minimum(alphas.sum(axis=1), 1))
        sizes = regression.sizes(score)
        log_odds = self.log_weights + sizes.lbf + counts @ self._log_odds_of_another[: len(counts)]
        return Effect.of(fill(log_odds, alphas.sum(axis=0)), sizes, score, regression.precision)


@dataclass(frozen=True, eq=False)
class Labelled:
    """SuSiE's own: L effects, each on exactly one variant, with σₗ² fixed or at its best value."""

    hyperprior: Hyperprior
    log_weights: Floats

    def has_room(self, effects: Effects) -> bool:
        return True

    def updater(self, precision: Floats) -> Update:
        regression = Regression(precision, self.hyperprior.sharing)
        under = cache(regression.under)

        def update(index: int, score: Floats, effects: Effects) -> Effect | None:
            prior, old = self.hyperprior.effect_variances[index], effects[index]
            variance = prior.median
            if prior.log_sd:
                variance = self._best_variance(regression, score, old.variance if old else np.nan)
            if not variance:
                return None
            sizes = under(LogNormal(variance)).sizes(score)
            log_odds = self.log_weights + sizes.lbf
            odds = relative_odds(log_odds, log_odds.max())
            return Effect.of(odds / odds.sum(), sizes, score, precision)._replace(variance=variance)

        return update

    def divergence(self, effects: Effects) -> float:
        return sum(
            _relative_entropy(effect.alpha, self.log_weights) for effect in effects if effect
        )

    def _best_variance(self, regression: Regression, score: Floats, previous: float) -> float:
        """The σₗ² with the highest Bayes factor, which may be 0. Never worse than `previous`.

        Newton's method on its log starts from the better of that and what suits the top variant.
        """

        def heights(*log_variances: float) -> Floats:
            lbfs = [regression.under(LogNormal(v)).lbf(score) for v in np.exp(log_variances)]
            terms = np.array(lbfs) + self.log_weights
            peaks = terms.max(axis=1, keepdims=True)
            return peaks[:, 0] + np.log(np.exp(np.maximum(terms - peaks, -300)).sum(axis=1))

        total = regression.precision[: len(score)].sum(axis=0) + 1e-300
        chi_square = (score**2).sum(axis=0) / total
        lead = np.argmax(chi_square + 2 * self.log_weights)
        starts = np.log([max(chi_square[lead] - 1, 1) / total[lead], previous])
        starts = starts[np.isfinite(starts)]
        found = heights(*starts)
        at, height, h = starts[found.argmax()], found.max(), 1e-3
        for _ in range(30):
            below, above = heights(at - h, at + h)
            slope, curvature = (above - below) / (2 * h), (above + below - 2 * height) / h**2
            step = min(max(-slope / curvature, -2), 2) if curvature < 0 else np.sign(slope)
            while abs(step) > 1e-6 and (trial := heights(at + step)[0]) < height:
                step /= 3
            if abs(step) > 1e-6:
                at, height = at + step, trial
            # Newton's steps shrink so fast that a small one is the last that matters. Nor is a
            # variance worth refining once it is far below the sampling variance.
            if abs(step) < 0.1 or np.exp(at) * total[lead] < 1e-3:
                break
        return float(np.exp(at)) if height > 0 else 0.0


def fill(log_odds: Floats, others: Floats) -> Floats:
    """The α that maximises the unlabelled bound: max(0, t · odds − others), for t = 1 − Σα.

    >>> fill(np.log([3.0, 1.0]), others=np.array([0.0, 1.0])).tolist()
    [0.75, 0.0]
    """
    peak = max(float(log_odds.max()), 0)
    odds, off = relative_odds(log_odds, peak), np.exp(-peak)
    level = (1 + others.sum()) / (off + odds.sum())
    while True:
        is_above = (level * odds > others).astype(float)
        lower = (1 + others @ is_above) / (off + odds @ is_above)
        if not lower < level * (1 - 1e-12):
            return np.maximum(level * odds - others, 0)
        level = lower


def count_probabilities(presences: Floats) -> Floats:
    """The distribution of the number of independent effects that are on.

    >>> count_probabilities(np.array([0.5, 1.0])).tolist()
    [0.0, 0.5, 0.5]
    """
    counts = [1.0]
    for on in presences.tolist():
        counts = [a + on * (b - a) for a, b in zip([*counts, 0.0], [0.0, *counts], strict=True)]
    return np.array(counts)


def _relative_entropy(alpha: Floats, log_weights: Floats) -> float:
    possible = np.flatnonzero(alpha)
    return float(alpha[possible] @ (np.log(alpha[possible]) - log_weights[possible]))
