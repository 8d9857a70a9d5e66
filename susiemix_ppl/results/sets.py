"""Signals, and the credible sets that they give at any coverage."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.single_effect import CONVINCING, most_probable
from susiemix_ppl.errors import InputError

# Once a growing set is this impure, it is recorded as 0 and no more LD is computed for it.
_HOPELESS_PURITY = 0.01


@dataclass(frozen=True, eq=False)
class CredibleSet:
    """The fewest variants that hold one effect with the stated probability.

    Attributes
    ----------
    name
        "L1" for the first effect, whatever the coverage.
    indices, variants, probabilities
        The members' 0-based positions, names and shares of the effect, most probable first.
    coverage
        The probability attained.
    purity, mean_r2
        The least |r|, and the mean r², between two members. NaN without LD.
    log_bayes_factor
        The natural log Bayes factor for the effect. NaN for MCMC.
    """

    name: str
    indices: Ints
    variants: list
    probabilities: Floats = field(repr=False)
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


@dataclass(frozen=True, eq=False)
class Signal:
    """Where one effect sits, with all the LD that its sets need. Arrays are by variant.

    `purity` and `mean_r2` are those of the set that ends at each variant. `evidence` is the log
    Bayes factor when the variances may adapt to the effect's absence, or NaN if not asked for.
    """

    effect: int
    log_bayes_factor: float
    evidence: float
    probabilities: Floats
    purity: Floats
    mean_r2: Floats
    r_with_lead: Floats

    @property
    def name(self) -> str:
        return f"L{self.effect + 1}"


def describe_signal(
    locus: Locus,
    effect: int,
    probabilities: Floats,
    log_bayes_factor: float = np.nan,
    evidence: float = np.nan,
) -> Signal:
    """Look up the LD for an effect, given its probabilities over the kept variants."""
    gram, order = locus.moments.gram, most_probable(probabilities, 1 - 1e-6)
    least, total_r2 = np.zeros(len(order)), np.zeros(len(order))
    start, stop = 0, 16
    while start < len(order) and least[:start].min(initial=1) >= _HOPELESS_PURITY:
        r = np.abs(gram.correlation(order[start:stop], order[:stop]))
        is_earlier = np.tri(len(r), r.shape[1], start - 1, dtype=bool)
        least[start:stop] = r.min(axis=1, where=is_earlier, initial=1)
        total_r2[start:stop] = (r**2).sum(axis=1, where=is_earlier)
        start, stop = stop, stop + min(stop, 512)

    purity, mean_r2 = np.zeros(len(gram)), np.full(len(gram), np.nan)
    purity[order] = np.minimum.accumulate(least)
    pairs = np.cumsum(np.arange(len(order)))
    mean_r2[order[:start]] = np.where(pairs, np.cumsum(total_r2) / np.maximum(pairs, 1), 1)[:start]
    r_with_lead = gram.correlation(np.arange(len(gram)), order[:1])[:, 0]
    return Signal(
        effect,
        log_bayes_factor,
        evidence,
        locus.expand(probabilities),
        locus.expand(purity),
        locus.expand(mean_r2, np.nan),
        locus.expand(r_with_lead, np.nan),
    )


def select_sets(
    signals: tuple[Signal, ...], names: pd.Index, coverage: float, min_purity: float
) -> tuple[list[CredibleSet], dict[str, str]]:
    """The sets, and for each other signal the reason why it gives none."""
    if not (0 < coverage < 1 and 0 <= min_purity <= 1):
        raise InputError("coverage and min_purity must lie between 0 and 1, such as 0.95 and 0.5.")
    sets: dict[frozenset[int], CredibleSet] = {}
    reasons = {}
    for signal in signals:
        members = most_probable(signal.probabilities, coverage)
        probabilities, purity = signal.probabilities[members], float(signal.purity[members[-1]])
        key = frozenset(members.tolist())
        if probabilities.sum() < coverage - 1e-9:
            present = np.floor(100 * probabilities.sum()) / 100
            reasons[signal.name] = f"it is present with probability {present:.2f} only"
        elif purity < min_purity:
            reasons[signal.name] = (
                f"its {len(members):,} variants have purity {purity:.2f}, below {min_purity:g}"
            )
        elif signal.evidence < CONVINCING:
            reasons[signal.name] = (
                f"noise or background explains it nearly as well (log BF {signal.evidence:.1f})"
            )
        elif key in sets:
            reasons[signal.name] = f"its set is the same as that of {sets[key].name}"
        else:
            sets[key] = CredibleSet(
                signal.name,
                members,
                names[members].tolist(),
                probabilities,
                min(float(probabilities.sum()), 1.0),
                purity,
                float(signal.mean_r2[members[-1]]),
                signal.log_bayes_factor,
            )
    return list(sets.values()), reasons
