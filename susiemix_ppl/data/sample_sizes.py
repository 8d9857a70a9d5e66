"""Sample sizes: one for all variants or one for each, and of cases and controls."""

from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, chunks
from susiemix_ppl.data import checks
from susiemix_ppl.errors import InputError
from susiemix_ppl.whitening.gram import Gram

# p = 5e-8.
SIGNIFICANT_Z = 5.45


class CaseControl:
    """The size of a study of a binary trait, to be given as `n`. Either count may be per variant.

    >>> CaseControl(cases=2_000, controls=48_000).sizes(None, 1).tolist()
    [50000.0]
    """

    def __init__(self, cases: Any, controls: Any) -> None:
        self.cases, self.controls = cases, controls

    def sizes(self, labels: pd.Index | None, p: int) -> Floats:
        """The total for the best-measured variant, and the others' in proportion to power."""
        cases = per_variant("cases", self.cases, labels, p)
        controls = per_variant("controls", self.controls, labels, p)
        if min(cases.min(), controls.min()) <= 0:
            raise InputError("The numbers of cases and of controls must both be positive.")
        effective = 1 / (1 / cases + 1 / controls)
        best = np.argmax(effective)
        return effective / effective[best] * (cases[best] + controls[best])


def per_variant(name: str, values: Any, labels: pd.Index | None, p: int) -> Floats:
    if np.ndim(values) == 0:
        return np.full(p, checks.as_floats(name, values, 0))
    return checks.matched_vector(name, values, labels, p, "variants")


def usual_size(sizes: Floats, z: Floats) -> float:
    """The size that all variants are brought to. The top variant is never scaled down."""
    return float(max(np.quantile(sizes, 0.9, method="higher"), sizes[np.argmax(np.abs(z))]))


def at_usual_size(z: Floats, share: Floats, ld: Gram) -> Floats:
    """The score statistics to expect had every variant been measured in the usual number.

    A signal grows with √n and noise does not, so only what a significant variant accounts for is
    scaled up. Scaling all of z would turn the noise of a small sample into a signal.
    """
    root = np.sqrt(share)
    is_significant = np.abs(z) > SIGNIFICANT_Z
    signal = np.where(is_significant, z / root, 0)
    sources, others = np.flatnonzero(is_significant), np.flatnonzero(~is_significant & (share != 1))
    for part in chunks(len(others) if len(sources) else 0, 1024):
        rows = others[part]
        predictions = ld.correlation(rows, sources) * signal[sources]
        strongest = predictions[np.arange(len(rows)), np.abs(predictions).argmax(axis=1)]
        # Other signals may cancel this one, so it must be within reach of the variant's own z.
        least, most = np.minimum(z[rows] - 2, 0), np.maximum(z[rows] + 2, 0)
        signal[rows] = np.clip(strongest, least / root[rows], most / root[rows])
    return z + (1 - root) * signal
