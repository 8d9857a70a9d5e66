"""All that falls short of a credible set, so that no significant association goes unlisted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.sets import CredibleSet, Signal, select_sets
from susiemix_ppl.results.signals import SAME_SIGNAL
from susiemix_ppl.thresholds import SIGNIFICANT_Z

_NEEDS_NO_BACKGROUND = "it is found only if there is taken to be no background"
_NO_SIGNAL = "it is significant, but no signal accounts for it"


class Leftover(NamedTuple):
    """A set that is not reported as credible, each variant's LD with its lead, and why."""

    found: CredibleSet
    r_with_lead: Floats
    reason: str


def unaccounted(z: Floats, signals: Sequence[Signal]) -> Bools:
    """The significant variants that owe less than half of their z to LD with the signals' leads.

    Once there is a signal, one whose LD is unknown does not count.
    """
    size = np.abs(z)
    owed = sum(np.abs(signal.r_with_lead) * signal.strength(z) for signal in signals)
    return (size > SIGNIFICANT_Z) & (owed < size / 2)


def leftovers(result: Result) -> list[Leftover]:
    """The tentative signals, then the sets without a background for what no signal accounts for.

    Those are named N1, N2 and so on. The top variant of anything still left comes last.
    """
    z, signals = result.variants["z"].to_numpy(), list(result.signals)
    by_name, reasons = {signal.name: signal for signal in signals}, result.reasons_for_no_set
    listed = [
        Leftover(found, by_name[found.name].r_with_lead, reasons[found.name])
        for found in result.tentative_sets
    ]
    by_name = {signal.name: signal for signal in result.plain_signals}
    plain = select_sets(result.plain_signals, result.variants.index, result.set_rules)
    for found in (*plain.sets, *plain.tentative):
        signal = by_name[found.name]
        is_new = not any(abs(s.r_with_lead[found.indices[0]]) >= SAME_SIGNAL for s in signals)
        if is_new and unaccounted(z, [*signals, signal]).sum() < unaccounted(z, signals).sum():
            presence = min(float(result.pip.iloc[found.indices].sum()), 1.0)
            renamed = replace(found, name=f"N{signal.effect + 1}", presence=presence)
            listed.append(Leftover(renamed, signal.r_with_lead, _NEEDS_NO_BACKGROUND))
            signals.append(signal)
    if (is_left := unaccounted(z, signals)).any():
        top = np.array([np.where(is_left, np.abs(z), 0).argmax()])
        names, pip = result.variants.index[top].tolist(), float(result.pip.iloc[top[0]])
        alone = CredibleSet("top", top, names, np.ones(1), pip, np.nan, np.nan, np.nan, np.nan)
        listed.append(Leftover(alone, np.full(len(z), np.nan), _NO_SIGNAL))
    return listed
