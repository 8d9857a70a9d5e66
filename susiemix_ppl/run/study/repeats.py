"""Sets that are the same signal as a stronger set of a neighbouring or overlapping locus."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from susiemix_ppl.run.sources.references.base import Reference

# A lead is only the shadow of a stronger one if they are in strong LD, or if they are in some LD
# and its z is small once the stronger one is accounted for.
_SAME_SIGNAL_R2, _LEAST_SHADOW_R2, _LEAST_OWN_Z = 0.8, 0.05, 4.0
_FURTHEST_SHADOW = 5_000_000


def repeated_sets(
    references: Sequence[Reference], members: pd.DataFrame
) -> dict[str, dict[str, str]]:
    """Locus → set → why it is left out. LD is the mean over the cohorts that know it."""
    repeats: dict[str, dict[str, str]] = {}
    for _, rows in members.groupby("chromosome"):
        sets = [group for _, group in rows.groupby(["locus", "set"], sort=False)]
        sets.sort(key=lambda group: (-group["z"].abs().max(), len(group)))
        table = pd.concat([group[:1] for group in sets], ignore_index=True)
        leads = list(table.itertuples())
        pairs = [
            (i, j)
            for i, j in combinations(range(len(sets)), 2)
            if leads[i].locus != leads[j].locus
            and abs(leads[i].position - leads[j].position) < _FURTHEST_SHADOW
        ]
        correlations = pd.DataFrame([each.correlations(table, pairs) for each in references]).mean()
        for (i, j), r in zip(pairs, correlations, strict=True):
            strong, weak = leads[i], leads[j]
            if any(lead.set in repeats.get(lead.locus, ()) for lead in (strong, weak)):
                continue
            if sets[j]["variant"].isin(sets[i]["variant"]).any() or _is_shadow(strong.z, weak.z, r):
                repeats.setdefault(weak.locus, {})[weak.set] = (
                    f"The set of {weak.lead} is left out: it is the same signal as {strong.set} "
                    f"of {strong.locus}."
                )
    return repeats


def _is_shadow(strong_z: float, weak_z: float, r: float) -> bool:
    if r**2 > _SAME_SIGNAL_R2:
        return True
    own_z = (weak_z - r * strong_z) / np.sqrt(1 - r**2)
    return bool(r**2 > _LEAST_SHADOW_R2 and abs(own_z) < _LEAST_OWN_Z)
