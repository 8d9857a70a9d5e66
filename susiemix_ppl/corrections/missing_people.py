"""Variants that were measured in only some of a study's people, as in a meta-analysis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.weakening import VariantErrors
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.variants.reasons import Cause, Reason

# A variant that lacks a smaller share of the people than this counts as measured in all of them.
_NEGLIGIBLE = 0.005
# A variant that was measured in a smaller share than this is listed as suspect.
_FEW = 0.7


@dataclass(frozen=True, eq=False)
class MissingPeople:
    """`shares` are each variant's n over the study's."""

    shares: Floats

    @cached_property
    def variances(self) -> Floats:
        """What each z gains as an error: 1/f − 1, for a share f."""
        variances = np.abs(1 / self.shares - 1)
        return np.where(variances < _NEGLIGIBLE, 0, variances)

    def __bool__(self) -> bool:
        return bool(self.variances.any())

    def select(self, variants: Ints) -> MissingPeople:
        return MissingPeople(self.shares[variants])

    def suspects(self) -> dict[int, Reason]:
        return {
            j: Reason(Cause.SMALL_N, f"{self.shares[j]:.0%} of the usual")
            for j in np.flatnonzero(self.shares < _FEW).tolist()
        }

    def errors(self, gram: Gram, scatter: float) -> VariantErrors:
        """Those of missing people, on top of the variance `scatter` that every z has."""
        return VariantErrors(
            np.full(len(gram), scatter),
            np.flatnonzero(self.variances),
            lambda block: _covariance(gram, block, self.variances[block]),
        )


def _covariance(gram: Gram, variants: Ints, missing: Floats) -> Floats:
    """The covariance that z/√f gains at variants measured in a share f, for `missing` = 1/f − 1.

    Variants that lack the same people share their errors as they share LD, and those that lack
    different people do not. Files do not say which, so each direction gets the larger variance.
    """
    scale = np.sqrt(np.outer(missing, missing))
    same_people = gram.correlation(variants, variants) * np.minimum.outer(missing, missing) / scale
    values, vectors = np.linalg.eigh(same_people)
    return scale * ((vectors * np.maximum(values, 1)) @ vectors.T)
