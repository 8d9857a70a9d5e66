"""Signals, and the credible sets that they give at any coverage."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.single_effect import most_probable
from susiemix_ppl.results.effects import EffectSize
from susiemix_ppl.thresholds import MIN_PRESENCE


@dataclass(frozen=True, eq=False)
class CredibleSet:
    """The fewest variants that hold one effect with the stated probability.

    Attributes
    ----------
    name
        "L1" for the first signal, whatever the coverage.
    indices, variants, probabilities
        The members' 0-based positions, names and shares of the effect, most probable first.
    presence
        The probability that the signal exists.
    coverage
        The probability attained, given that it does.
    purity, mean_r2
        The least |r|, and the mean r², between two members. NaN without LD.
    log_bayes_factor
        The natural log Bayes factor for the signal, given the others.
    """

    name: str
    indices: Ints
    variants: list
    probabilities: Floats = field(repr=False)
    presence: float
    coverage: float
    purity: float
    mean_r2: float
    log_bayes_factor: float

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def lead(self) -> object:
        """The most probable variant."""
        return self.variants[0]

    @property
    def chance_false(self) -> float:
        """The probability that it holds no causal variant."""
        return float(chance_false(self.presence, self.coverage))


@dataclass(frozen=True, eq=False)
class Signal:
    """Where one effect sits, with all the LD that its sets need. Arrays are by variant.

    `purity` and `mean_r2` are those of the set that ends at each variant. `probabilities` are
    given that the signal exists, which it does with probability `presence`. So are its `sizes`,
    one for each cohort.
    """

    effect: int
    presence: float
    log_bayes_factor: float
    probabilities: Floats
    lbf_variable: Floats
    purity: Floats
    mean_r2: Floats
    r_with_lead: Floats
    sizes: tuple[EffectSize, ...]

    @property
    def name(self) -> str:
        return f"L{self.effect + 1}"

    def strength(self, z: Floats) -> float:
        """The |z| of its lead or, if that was not measured, what those in LD with it imply."""
        size, r = z[self.probabilities.argmax()], np.nan_to_num(self.r_with_lead * np.isfinite(z))
        return float(abs(np.nansum(z * r**3) / (np.sum(r**4) + 1e-300) if np.isnan(size) else size))


@dataclass(frozen=True)
class SetRules:
    """What a signal must reach to be reported as a credible set. None is the default presence."""

    coverage: float = 0.95
    min_purity: float = 0.5
    min_presence: Any = None

    def __post_init__(self) -> None:
        if self.min_presence is None:
            object.__setattr__(self, "min_presence", MIN_PRESENCE)
        floors = self.min_purity, self.min_presence
        if not (0 < self.coverage < 1 and all(0 <= floor <= 1 for floor in floors)):
            raise InputError(
                "coverage, min_purity and min_presence must lie between 0 and 1, such as 0.95 and "
                "0.5."
            )


class Selection(NamedTuple):
    """The credible sets; those of all other signals; and for each of those, why it is tentative."""

    sets: list[CredibleSet]
    tentative: list[CredibleSet]
    reasons: dict[str, str]


def chance_false(presence: Any, coverage: Any) -> Any:
    """The probability that a set, or each of several, holds no causal variant."""
    return np.maximum(1 - presence * coverage, 0.0)


def select_sets(signals: tuple[Signal, ...], names: pd.Index, rules: SetRules) -> Selection:
    coverage, min_purity, min_presence = rules.coverage, rules.min_purity, rules.min_presence
    sets: dict[frozenset[int], CredibleSet] = {}
    tentative, reasons = [], {}
    for signal in signals:
        members = most_probable(signal.probabilities, coverage)
        found = CredibleSet(
            signal.name,
            members,
            names[members].tolist(),
            signal.probabilities[members],
            signal.presence,
            min(float(signal.probabilities[members].sum()), 1.0),
            float(signal.purity[members[-1]]),
            float(signal.mean_r2[members[-1]]),
            signal.log_bayes_factor,
        )
        key = frozenset(members.tolist())
        if key in sets:
            reasons[found.name] = f"its set is the same as that of {sets[key].name}"
        elif found.presence < min_presence or found.coverage < coverage - 1e-9:
            present = np.floor(100 * found.presence) / 100
            reasons[found.name] = f"led by {found.lead}, it has presence {present:.2f} only"
            tentative.append(found)
        elif found.purity < min_purity:
            reasons[found.name] = (
                f"its {len(found):,} variants have purity {found.purity:.2f}, below {min_purity:g}"
            )
            tentative.append(found)
        else:
            sets[key] = found
    return Selection(list(sets.values()), tentative, reasons)


def listed(sets: list[CredibleSet]) -> str:
    return "; ".join(
        f"{found.lead} ({len(found):,} variant(s), presence {found.presence:.2f})" for found in sets
    )
