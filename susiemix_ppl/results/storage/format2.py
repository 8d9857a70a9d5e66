"""Results of format version 2, brought up to date."""

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.results.effects import EffectSize, EffectUnit, signs_with_lead
from susiemix_ppl.results.storage.record import SIGNAL_LISTS, Record


def migrated(record: Record) -> Record:
    """A signal's effect follows from its variants' means. Its interval cannot be recovered."""
    variants, matrices, about = record
    provenance, names = about["provenance"], list(about["provenance"].get("cohorts", ()))
    columns = [f"sparse_mean_{name}" for name in names] if names[1:] else ["sparse_mean"]
    unit = EffectUnit.ALLELE if provenance["per_allele"] else EffectUnit.SD
    added = {"effect_units": [unit.value] * len(columns), "kinship_share": None}
    if_there = variants[columns].div(variants["pip"].where(variants["pip"] > 0), axis=0)
    about = about | {"provenance": provenance | added}
    for group in SIGNAL_LISTS:
        signals = []
        for row, signal in enumerate(about[group]):
            place = matrices[f"{group}.probabilities"][row]
            r = matrices[f"{group}.r_with_lead"][row]
            # The table's means are not those of the signals without a background.
            means = _weighted(if_there, place, r) * (1 if group == "signals" else np.nan)
            signals.append(signal | {"sizes": [EffectSize(mean) for mean in means]})
        about[group] = signals
    return Record(variants, matrices, about)


def _weighted(means: pd.DataFrame, place: Floats, r: Floats) -> pd.Series:
    weights = place * signs_with_lead(means.sum(axis=1).to_numpy(), r, int(place.argmax()))
    return weights @ means.fillna(0) / (place @ means.notna())
