"""The one form that every input type is reduced to."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.checks import labels_of, matched_vector
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.verdict import LDVerdict
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.build import has_few_people
from susiemix_ppl.whitening.problem import Moments


@dataclass(frozen=True, eq=False)
class Locus:
    """The moments of the usable variants, and all that is needed to label an answer.

    Attributes
    ----------
    variants
        A row for every input variant: its `z`, and whatever else the user gave.
    kept
        The rows of `variants` that `moments` describes.
    per_allele
        For each variant, what turns a fitted effect into one per allele. None if unknown.
    centres, intercept
        The means of the genotypes, NaN if unknown, and of the trait.
    set_aside
        Row → why it is not in `kept`.
    dropped
        Name → reason, for variants of the user's files that did not get this far.
    """

    variants: pd.DataFrame
    kept: Ints
    moments: Moments
    n: float
    per_allele: Floats | None
    centres: Floats
    intercept: float = 0.0
    set_aside: Mapping[int, str] = field(default_factory=dict)
    dropped: tuple[tuple[str, str], ...] = ()
    ld: LDVerdict = field(default_factory=lambda: LDVerdict("in-sample"))
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def expand(self, values: Floats, fill: float = 0.0) -> Floats:
        """Spread the last axis from the kept variants over all of them."""
        expanded = np.full((*values.shape[:-1], len(self.variants)), fill)
        expanded[..., self.kept] = values
        return expanded

    def positions_of(self, variants: Iterable[int]) -> Ints:
        """Where these rows of `variants` are in `kept`."""
        positions = pd.Index(self.kept).get_indexer(list(variants))
        if (positions < 0).any():
            raise InputError(f"{list(variants)} are not all 0-based indices of usable variants.")
        return positions

    def log_weights(self, prior: Prior) -> Floats:
        """log π over the kept variants: from the prior, or else from the data's `prior_weight`."""
        weights = np.asarray(self.variants.get("prior_weight", np.ones(len(self.variants))), float)
        if prior.weights is not None:
            labels = labels_of(self.variants)
            weights = matched_vector("weights", prior.weights, labels, len(weights), "variants")
        if weights.min() < 0 or not weights[self.kept].any():
            raise InputError("weights must not be negative, and some usable variant needs one.")
        with np.errstate(divide="ignore"):
            return np.log(weights[self.kept] / weights[self.kept].sum())

    def feasible(self, prior: Prior | None) -> Prior:
        """The prior, cut down to one effect and no background if there is no LD."""
        prior = Prior() if prior is None else prior
        if not isinstance(prior, Prior):
            raise InputError(
                f"prior must be a Prior, such as Prior(L=5), not a {type(prior).__name__}. "
                "An earlier fit goes by keyword: result= in check, and warm_start= in fit."
            )
        if self.ld.status != "no LD":
            return prior
        if prior.background_ratio or prior.L not in {0, 1, Prior.L}:
            raise InputError("Without LD only one effect and no background can be fitted.")
        return replace(prior, L=min(prior.L, 1), background_ratio=0)


class Data:
    """What the three input types share."""

    locus: Locus

    def with_history(
        self,
        dropped: Iterable[tuple[str, str]] = (),
        notes: Iterable[str] = (),
        warnings: Iterable[str] = (),
    ) -> Self:
        """A copy that also records what was dropped, assumed or doubted in preparing it."""
        data, locus = copy(self), self.locus
        data.locus = replace(
            locus,
            dropped=(*dropped, *locus.dropped),
            notes=(*notes, *locus.notes),
            warnings=(*warnings, *locus.warnings),
        )
        return data

    def __repr__(self) -> str:
        locus = self.locus
        return f"{type(self).__name__}(n={locus.n:,.0f}, {len(locus.variants):,} variants)"


def locus_of(data: Data) -> Locus:
    if not isinstance(data, Data):
        raise InputError(
            f"data must be IndividualData, SufficientStats or SummaryStats, not {type(data)}."
        )
    return data.locus


def marginal_z(moments: Moments) -> Floats:
    """Each variant's Wald statistic in a regression on it alone."""
    r = moments.xty / np.sqrt(moments.gram.diagonal * moments.yty)
    return r * np.sqrt((moments.degrees_of_freedom - 1) / np.maximum(1 - r**2, 1e-16))


def count_real_dimensions(moments: Moments) -> tuple[Moments, tuple[str, ...]]:
    """Lower the degrees of freedom if X and y were residualised before they were handed in.

    They were if the spectrum falls off a cliff, and y has next to nothing beyond it either.
    """
    if not has_few_people(moments):
        return moments, ()
    spectrum, dof = moments.gram.spectrum, moments.degrees_of_freedom
    values = np.append(spectrum.values, 0)
    rank = int(np.argmax(values[1:] < 1e-3 * values[:-1])) + 1
    inside = float(np.sum(spectrum.rotate(moments.xty)[:rank] ** 2))
    if not 1 < rank < dof or abs(moments.yty - inside) / (dof - rank) > 1e-3 * inside / rank:
        return moments, ()
    note = (
        f"X and y vary in only {rank} of {dof:g} dimensions, as data do that were residualised "
        f"beforehand, so {rank} degrees of freedom were counted."
    )
    return replace(moments, degrees_of_freedom=rank), (note,)
