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
GENE_DISTANCE = "log_distance_to_gene_start"
# Nearer than about this many bases, a variant is as good as at the start.
_PROMOTER = 1000


def gene_distance(variants: pd.DataFrame, gene_start: int | None) -> Floats:
    if gene_start is None or "position" not in variants:
        return np.full(len(variants), np.nan)
    positions = variants["position"].to_numpy(float, na_value=np.nan)
    return np.log(np.abs(positions - gene_start) + _PROMOTER)


class Annotations(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def of(self, variants: pd.DataFrame) -> Floats:
        """(variant, annotation) values for a locus's table of variants. NaN where unknown."""


@dataclass(frozen=True, eq=False)
class ByName:
    """A table of annotations, indexed by variant name. A column of 1 and NaN means 1 and 0."""

    table: pd.DataFrame

    def __post_init__(self) -> None:
        if not isinstance(self.table, pd.DataFrame):
            raise InputError("annotations must be a DataFrame, indexed by variant name.")
        if self.table.index.has_duplicates or self.table.columns.has_duplicates:
            raise InputError("annotations has several rows, or several columns, with one name.")
        if np.isinf(checks.as_floats("annotations", self.table, 2, finite=False)).any():
            raise InputError("annotations has infinite values. Mark missing ones NaN.")
        marks = self.table.columns[(self.table.min() == 1) & (self.table.max() == 1)]
        if len(marks):
            table = self.table.copy()
            table[marks] = table[marks].notna()
            object.__setattr__(self, "table", table)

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
        factors = np.ones(len(variants))
        if len(used := self._used):
            exponents = (self._values(variants) - used["typical_value"]) * used["estimate"]
            # A variant with no row at all stays NaN, to be given the typical weight and counted.
            factors = np.exp(exponents.sum(axis=1, min_count=1).to_numpy())
        if self.base is None:
            return factors
        fixed = self.base(variants)
        typical = float(np.median(fixed[fixed > 0])) if (fixed > 0).any() else 1.0
        both = np.nan_to_num(fixed, nan=typical) * np.nan_to_num(factors, nan=1.0)
        return np.where(np.isnan(fixed) & np.isnan(factors), np.nan, both)

    def notes(self, variants: pd.DataFrame) -> list[str]:
        """What is unknown at a locus, of all that the weights depend on."""
        is_unknown, notes = self._values(variants).isna(), []
        if GENE_DISTANCE in is_unknown and is_unknown.pop(GENE_DISTANCE).all():
            notes.append(
                "The prior uses the distance to the gene's start, which is unknown here and was "
                "left out."
            )
        if count := is_unknown.any(axis=1).sum():
            notes.append(f"{count:,} variant(s) lack an annotation, and got its typical value.")
        if self.base and (count := np.isnan(self.base(variants)).sum()):
            notes.append(f"{count:,} variant(s) have no fixed weight, and were given the median.")
        return notes

    @property
    def _used(self) -> pd.DataFrame:
        return self.enrichment[self.enrichment["used"]]

    def _values(self, variants: pd.DataFrame) -> pd.DataFrame:
        values = pd.DataFrame(index=range(len(variants)))
        if self.annotations is not None and len(self._used):
            values = pd.DataFrame(self.annotations.of(variants), columns=self.annotations.names)
        return values.reindex(columns=self._used.index)
