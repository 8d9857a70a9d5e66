"""Variants that the LD has and the statistics lack. See "Unmeasured variants" in docs/model.md."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints, chunks
from susiemix_ppl.engines.variational.rough import rough_fit
from susiemix_ppl.ld import spectrum
from susiemix_ppl.ld.gram import FactorGram
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Corrected, Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.single_effect import most_probable
from susiemix_ppl.model.whitening import likelihood_for
from susiemix_ppl.thresholds import SIGNIFICANT_Z

# Only a variant with at least this |r| with one of so many significant ones is tried.
_LEAST_R, _PROBES = 0.3, 64
# The genotypes' SD at a frequency of 1%. A panel says too little of the LD of rarer variants.
_LEAST_SD = 0.14

# For unmeasured variants and measured ones: their correlations, which are NaN for an unmeasured one
# that does not vary, and the SD of its genotypes, NaN if that is unknown.
LookUp = Callable[[Ints, Ints], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Unmeasured:
    """The LD's other `variants`, with the `rows` by which `look_up` knows them.

    `is_open` leaves out those that were in the file, and were dropped.
    """

    variants: pd.DataFrame
    is_open: Bools
    rows: Ints
    look_up: LookUp

    def with_measured(self, rows: Ints, columns: Ints) -> tuple[Floats, Floats]:
        """`look_up`, a few at a time."""
        parts = [self.look_up(self.rows[rows[part]], columns) for part in chunks(len(rows), 1024)]
        r, sds = zip((np.empty((0, len(columns))), np.empty(0)), *parts, strict=True)
        return np.concatenate(r), np.concatenate(sds)

    def likely(self, moments: Moments, measured: Ints, z: Floats) -> Ints:
        """Those that a first fit puts in a signal. Any others would only dilute the prior."""
        ranked = np.argsort(-np.abs(z))[: np.sum(np.abs(z) > SIGNIFICANT_Z)]
        rows = np.flatnonzero(self.is_open) if len(ranked) else ranked
        r, sds = self.with_measured(rows, measured[ranked[:: len(ranked) // _PROBES + 1]])
        rows = rows[(np.abs(r) >= _LEAST_R).any(axis=1) & ~(sds < _LEAST_SD)]
        if not len(rows):
            return rows
        everything = with_imputed(moments, self.with_measured(rows, measured)[0])
        state = rough_fit(Model.uniform(likelihood_for(everything, None), Prior()).as_sketch(), 4)
        sets = [most_probable(e.alpha, 0.99 * e.presence) for e in state.active if e.presence > 0.5]
        members = np.unique(np.concatenate([rows[:0], *sets])) - len(measured)
        return rows[members[members >= 0]]


def with_imputed(moments: Moments, r: Floats) -> Moments:
    """With a column for each row of correlations: the part of it that the measured variants span.

    That is all of its effect that their statistics can show.
    """
    whole, size = moments.gram.spectrum, moments.effective_n
    added = r @ whole.loadings * (size / whole.values)
    # Rounding in a matrix of LD must not make a part larger than the whole.
    added /= np.sqrt(np.maximum((added**2).sum(axis=1, keepdims=True) / size, 1))

    def extended(by_variant: Floats) -> Floats:
        return np.concatenate([by_variant, added @ whole.rotate(by_variant.T).T])

    corrected = moments.corrected
    if corrected is not None:
        loadings = extended(corrected.spectrum.loadings)
        weaker = spectrum.of_factor(loadings)
        corrected = Corrected(weaker, weaker.rotate(loadings @ corrected.rotated))
    gram = FactorGram(np.concatenate([whole.loadings, added]))
    return replace(moments, gram=gram, xty=extended(moments.xty), corrected=corrected)
