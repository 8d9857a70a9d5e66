"""Functional annotations, and the prior weights that their enrichments give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError

ENRICHMENT_COLUMNS = ["estimate", "lower", "upper", "used", "typical_value"]


class Annotations(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def of(self, variants: pd.DataFrame) -> Floats:
        """(variant, annotation) values for a locus's table of variants. NaN where unknown."""


@dataclass(frozen=True, eq=False)
class ByName:
    """A table of annotations, indexed by variant name."""

    table: pd.DataFrame

    def __post_init__(self) -> None:
        if not isinstance(self.table, pd.DataFrame):
            raise InputError("annotations must be a DataFrame, indexed by variant name.")
        if self.table.index.has_duplicates or self.table.columns.has_duplicates:
            raise InputError("annotations has several rows, or several columns, with one name.")
        if np.isinf(checks.as_floats("annotations", self.table, 2, finite=False)).any():
            raise InputError("annotations has infinite values. Mark missing ones NaN.")

    @property
    def names(self) -> list[str]:
        return list(map(str, self.table.columns))

    def of(self, variants: pd.DataFrame) -> Floats:
        return self.table.reindex(variants.index).to_numpy(float, na_value=np.nan)


@dataclass(frozen=True, eq=False)
class EnrichedWeights:
    """What `Prior.weights` holds once enrichments are learned. `base` are fixed weights."""

    annotations: Annotations | None
    enrichment: pd.DataFrame
    base: Callable[[pd.DataFrame], Floats] | None = None

    def __call__(self, variants: pd.DataFrame) -> Floats:
        weights = self.base(variants) if self.base else np.ones(len(variants))
        used = self.enrichment[self.enrichment["used"]]
        if self.annotations is None or used.empty:
            return weights
        values = pd.DataFrame(self.annotations.of(variants), columns=self.annotations.names)
        centred = values.reindex(columns=used.index) - used["typical_value"]
        # A variant with no row at all stays NaN, to be given the typical weight and counted.
        return weights * np.exp((centred * used["estimate"]).sum(axis=1, min_count=1).to_numpy())
