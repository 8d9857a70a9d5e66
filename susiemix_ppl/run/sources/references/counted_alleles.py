"""Which allele an LD matrix counts, which no LD file records."""

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints

_STRONGEST, _RIDGE = 1000, 0.1
# Twice the log likelihood ratio that it takes to give up the first guess.
_CLEAR_GAIN = 10


def likeliest_signs(
    R: Floats, rows: Ints, study: pd.DataFrame, named: Floats | None
) -> tuple[Floats, str]:
    """Of the ways in which programs choose the allele, that which best explains the z-scores.

    Returns −1 for each variant whose other allele is counted, and words for the choice. `rows`
    are the study's in R, and `named` the signs from any alleles in R's list or IDs.
    """
    choices = {} if named is None else {"the alleles in its list or IDs": named}
    choices["the effect alleles"] = np.ones(len(study))
    if "reference_allele" in study:
        is_reference = study["effect_allele"] == study["reference_allele"]
        choices["REF or ALT throughout"] = np.where(is_reference, -1.0, 1.0)
    if "frequency" in study:
        choices["the major or the minor alleles"] = np.where(study["frequency"] > 0.5, -1.0, 1.0)
    first, *others = choices
    if all(abs(choices[name] @ choices[first]) == len(study) for name in others):
        return choices[first], first
    z = study["z"].to_numpy()
    top = np.argsort(-np.abs(z))[:_STRONGEST]
    values, vectors = np.linalg.eigh(np.nan_to_num(R[np.ix_(rows[top], rows[top])]))
    misfit = {
        name: np.sum(((signs * z)[top] @ vectors) ** 2 / (np.maximum(values, 0) + _RIDGE))
        for name, signs in choices.items()
    }
    misfit[first] -= _CLEAR_GAIN
    best = min(misfit, key=misfit.__getitem__)
    return choices[best], best
