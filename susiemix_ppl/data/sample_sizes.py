"""Sample sizes: one for all variants or one for each, and of cases and controls."""

from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError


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


def total_of(n: Any) -> float:
    """The typical number of people, of one number, one for each variant, or a `CaseControl`."""
    total = np.add(n.cases, n.controls) if isinstance(n, CaseControl) else n
    return float(np.median(checks.as_floats("n", np.ravel(total), 1)))


def per_variant(name: str, values: Any, labels: pd.Index | None, p: int) -> Floats:
    if np.ndim(values) == 0:
        return np.full(p, checks.as_floats(name, values, 0))
    return checks.matched_vector(name, values, labels, p, "variants")


def usual_size(sizes: Floats, z: Floats) -> float:
    """The whole study's size: that of its best-measured variants, and at least the top one's."""
    return float(max(np.quantile(sizes, 0.9, method="higher"), sizes[np.argmax(np.abs(z))]))
