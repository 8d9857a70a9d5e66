"""Results of format version 1, brought up to date."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit

# A fit reported a set only if its signal had this much evidence.
_CONVINCING = 2.0


def migrated(tree: xr.DataTree, provenance: dict[str, Any]) -> tuple[xr.Dataset, float]:
    """The signals, and the probability of a background. `provenance` is updated in place.

    The sets stay what they were. A posterior's probabilities still sum to the signal's presence,
    which its coverage includes, and a fit's presence is a half where its evidence just sufficed.
    """
    signals = tree["signals"].to_dataset()
    evidence, probabilities = signals["evidence"].to_numpy(), signals["probabilities"]
    provenance |= {"min_presence": 0.5, "format_1_evidence": evidence.tolist()}
    presence = np.where(
        np.isnan(evidence), np.minimum(probabilities.sum("row"), 1), expit(evidence - _CONVINCING)
    )
    by_variant = np.full(probabilities.shape, np.nan)
    if "lbf_variable" in tree.data_vars:
        by_variant = tree["lbf_variable"].to_numpy()[signals["effect"].to_numpy().astype(int)]
    chance = np.nan
    if "idata" in tree.children:
        chance = float((tree["idata/posterior/background_ratio"] > 0).mean())
    added = {"presence": ("signal", presence), "lbf_variable": (("signal", "row"), by_variant)}
    return signals.assign(added), chance
