"""Results of format version 1, brought to version 2."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from susiemix_ppl.results.storage.record import Record

# A fit reported a set only if its signal had this much evidence.
_CONVINCING = 2.0


def migrated(tree: xr.DataTree, variants: pd.DataFrame, variances: pd.DataFrame) -> Record:
    """The sets stay what they were.

    A posterior's probabilities still sum to the signal's presence, which its coverage includes,
    and a fit's presence is a half where its evidence just sufficed.
    """
    own, signals = (
        {str(name): array.to_numpy() for name, array in group.data_vars.items()}
        for group in (tree, tree.children["signals"])
    )
    evidence, probabilities = signals["evidence"], signals["probabilities"]
    effects = signals["effect"].astype(int)
    presence = np.where(
        np.isnan(evidence), np.minimum(probabilities.sum(axis=1), 1), expit(evidence - _CONVINCING)
    )
    signals["lbf_variable"] = (
        own["lbf_variable"][effects] if "lbf_variable" in own else probabilities * np.nan
    )
    chance = np.nan
    if "idata" in tree.children:
        chance = float((tree["idata/posterior/background_ratio"] > 0).mean())
    added = {"min_presence": 0.5, "format_1_evidence": evidence.tolist()}
    scalars = {
        "effect": effects,
        "presence": presence,
        "log_bayes_factor": signals["log_bayes_factor"],
    }
    about = {
        "kind": tree.attrs["kind"],
        "provenance": json.loads(tree.attrs["provenance"]) | added,
        "diagnostics": json.loads(tree.attrs["diagnostics"]),
        "background_probability": chance,
        "variances": variances.to_dict(),
        "vectors": {name: array.tolist() for name, array in own.items() if array.ndim == 1},
        "signals": pd.DataFrame(scalars).to_dict("records"),
        "plain_signals": [],
    }
    arrays = own | {f"signals.{name}": array for name, array in signals.items()}
    return Record(variants, {name: a for name, a in arrays.items() if a.ndim == 2}, about)
