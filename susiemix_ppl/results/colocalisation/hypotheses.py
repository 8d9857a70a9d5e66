"""The probabilities of H0 to H4, as coloc has them and as we do. See docs/coloc.md."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError

HYPOTHESES = ["H0", "H1", "H2", "H3", "H4"]
LEAST_PAIRS = 30
# How far a study's log p12 is expected to be from the default, and the values that are tried.
_LEEWAY, _FACTORS = 2.0, np.exp(np.arange(-8, 4, 0.05))
# The chance that two traits which both have a background share it.
_SHARED_BACKGROUND = 0.5


@dataclass(frozen=True)
class ColocPrior:
    """The probability that a variant affects only the first trait, only the second, or both."""

    p1: float = 1e-4
    p2: float = 1e-4
    p12: float = 5e-6

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1:
                raise InputError(f"{name} is a probability, such as 1e-5, and cannot be {value}.")


class Pair(NamedTuple):
    """Two signals, or with arrays several pairs.

    Attributes
    ----------
    presence_1, presence_2
        The probability that each exists, going by its own trait.
    same
        The probability that they are on one variant, if they exist and are independent.
    backgrounds
        The probability that both traits have a background.
    """

    presence_1: Floats
    presence_2: Floats
    same: Floats
    n_variants: Floats
    backgrounds: Floats

    def weights(self, p12: float) -> Floats:
        """(..., hypothesis) the likelihood of each, relative to that of independent traits."""
        prior, first, second = ColocPrior(), self.presence_1, self.presence_2
        odds = p12 / (prior.p1 * prior.p2)
        total = 1 + (odds - 1) / self.n_variants
        distinct, common = (1 - self.same) / total, odds * self.same / total
        # Bumps of a shared background coincide too, so two doubts do not make a certainty.
        neither = 1 + _SHARED_BACKGROUND * self.backgrounds * (distinct + common - 1)
        absent = (1 - first) * (1 - second) * neither, first * (1 - second), (1 - first) * second
        return np.stack([*absent, first * second * distinct, first * second * common], axis=-1)

    def hypotheses(self, p12: float) -> Floats:
        weights = self.weights(p12)
        return weights / weights.sum(axis=-1, keepdims=True)

    def likeliest_p12(self) -> float:
        values = ColocPrior.p12 * _FACTORS
        heights = [np.log(self.weights(value).sum(axis=-1)).sum() for value in values]
        return float(values[np.argmax(heights - 0.5 * (np.log(_FACTORS) / _LEEWAY) ** 2)])


def as_in_coloc(first: Floats, second: Floats, prior: ColocPrior) -> Floats:
    """(signal, signal, hypothesis) probabilities, from (signal, variant) log Bayes factors.

    These are those of Giambartolomei et al. (2014), for each pair as in Wallace (2021).

    >>> lbf = np.array([[20.0, 0.0], [0.0, 20.0]])
    >>> as_in_coloc(lbf[:1], lbf, ColocPrior()).round(2).tolist()
    [[[0.0, 0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 0.0, 1.0, 0.0]]]
    """
    (total1, place1), (total2, place2) = normalised(first), normalised(second)
    same = np.minimum(place1 @ place2.T, 1)
    with np.errstate(divide="ignore"):
        only1, only2 = np.log(prior.p1) + total1, np.log(prior.p2) + total2.T
        distinct = only1 + only2 + np.log1p(-same)
        common = np.log(prior.p12) + total1 + total2.T + np.log(same)
    return softmax(np.stack(np.broadcast_arrays(0, only1, only2, distinct, common), -1), axis=-1)


def normalised(lbf: Floats) -> tuple[Floats, Floats]:
    """The log of each row's sum of Bayes factors, and each variant's share of that."""
    top = lbf.max(axis=1, keepdims=True)
    factors = np.exp(lbf - top)
    totals = factors.sum(axis=1, keepdims=True)
    return top + np.log(totals), factors / totals
