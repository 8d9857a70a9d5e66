"""The one form that every input type is reduced to."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.checks import as_floats, labels_of, order_by_labels
from susiemix_ppl.corrections.panel.verdict import LDVerdict
from susiemix_ppl.corrections.unmeasured import Unmeasured
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.dosages import Dosages
from susiemix_ppl.ld.genotypes import Genotypes
from susiemix_ppl.model.hyperprior import Hyperprior, hyperprior_for
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sharing import Turning
from susiemix_ppl.model.whitening import has_few_people
from susiemix_ppl.thresholds import SIGNIFICANT_Z
from susiemix_ppl.variants.reasons import Reason


class Sample(NamedTuple):
    """The dosages as given, X and y as the moments have them, and any labels of the people.

    `y` is the trait as given, and `stretch` what gave each person's value the same variance.
    """

    dosages: Dosages
    genotypes: Genotypes
    trait: Floats
    people: pd.Index | None
    y: Floats
    stretch: Floats | float


@dataclass(frozen=True, eq=False)
class Cohort:
    """One group of people's statistics over a locus's usable variants.

    Attributes
    ----------
    per_allele
        For each of the locus's variants, what turns a fitted effect into one per allele. None if
        that is unknown.
    centres, intercept
        The means of the genotypes, NaN if unknown, and what is predicted at those.
    is_log_odds, kinship_share
        Whether effects are log odds ratios, and what kinship explains, if it was modelled.
    has_ld, is_per_allele
        Among several cohorts: which usable variants this one's own LD describes, and whether
        `per_allele` is that, or leaves effects per standard deviation.
    sds, unmeasured
        The SDs of the genotypes in its panel, and the other variants that its LD has.
    sample
        Its people, if it has genotypes.
    """

    moments: Moments
    n: float
    per_allele: Floats | None
    centres: Floats
    intercept: float = 0.0
    ld: LDVerdict = field(default_factory=lambda: LDVerdict("in-sample"))
    name: str = ""
    has_ld: Bools | bool = True
    is_per_allele: bool = True
    is_log_odds: bool = False
    is_summary: bool = False
    kinship_share: float | None = None
    sds: Floats | None = None
    unmeasured: Unmeasured | None = None
    sample: Sample | None = None

    def with_units(self, moments: Moments, factor: Floats | float) -> Cohort:
        """With other moments, whose effects must be multiplied by `factor` to give these ones'."""
        assert self.per_allele is not None
        return replace(self, moments=moments, per_allele=self.per_allele * factor)

    def units(self, rows: Ints) -> Floats:
        """What turns fitted effects at these of the locus's variants into reported ones."""
        return np.ones(len(rows)) if self.per_allele is None else self.per_allele[rows]


class TurnedTraits(NamedTuple):
    moments: Moments
    turning: Turning


@dataclass(frozen=True, eq=False)
class Locus:
    """One or more cohorts, and all that is needed to label an answer.

    Attributes
    ----------
    variants
        A row for every input variant: its `z`, and whatever else the user gave.
    kept
        The rows of `variants` that the cohorts' moments describe.
    set_aside, suspects
        Row → why it is not in `kept`, or why it is doubted although it is.
    dropped
        Name → reason, for variants of the user's files that did not get this far.
    lost
        With several cohorts, each (variant, reason, cohort) that one of them left out.
    measured
        The locus before any unmeasured variants were added to it.
    traits
        If `cohorts` are traits in the same people, those as the model reads them.
    log_plausibility
        For each kept variant, of the columns that it was given in cohorts whose LD lacks it.
    """

    variants: pd.DataFrame
    kept: Ints
    cohorts: tuple[Cohort, ...]
    set_aside: Mapping[int, Reason] = field(default_factory=dict)
    suspects: Mapping[int, Reason] = field(default_factory=dict)
    dropped: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    lost: tuple[tuple[str, str, str], ...] = ()
    measured: Locus | None = None
    traits: TurnedTraits | None = None
    log_plausibility: Floats | float = 0.0

    @property
    def n(self) -> float:
        return (max if self.traits else sum)(cohort.n for cohort in self.cohorts)

    @property
    def kind(self) -> str:
        """What each of `cohorts` is."""
        return "trait" if self.traits else "cohort"

    @property
    def moments(self) -> list[Moments]:
        """What the model reads: those of each cohort, or of all traits at once."""
        return [self.traits.moments] if self.traits else [each.moments for each in self.cohorts]

    @property
    def _turning(self) -> Turning | None:
        return self.traits and self.traits.turning

    @property
    def ld(self) -> LDVerdict:
        """The verdict on the LD that agrees least."""
        return min((c.ld for c in self.cohorts), key=lambda ld: (ld.agrees, ld.resolution))

    @property
    def is_significant(self) -> bool:
        return bool(np.nanmax(np.abs(self.variants["z"])) > SIGNIFICANT_Z)

    def model(self, prior: Prior) -> Model:
        weights = self.log_weights(prior), self._turning, self.background_weights(prior)
        return Model.of(self.moments, prior, *weights)

    def hyperprior(self, prior: Prior) -> Hyperprior:
        return hyperprior_for(self.moments, prior, self._turning, self.background_weights(prior))

    def by_name(self, by_channel: Floats) -> Floats:
        """From the model's channels to the cohorts or traits, along the last axis but one."""
        return self._turning.back @ by_channel if self._turning else by_channel

    def correlation(self, rows: Ints, columns: Ints) -> Floats:
        """The LD between kept variants: the mean, by n, over the cohorts in which both vary."""
        each = np.array([each.gram.correlation(rows, columns) for each in self.moments])
        if len(each) == 1:
            return each[0]
        has = np.array([cohort.has_ld for cohort in self.cohorts])
        sizes = np.array([cohort.n for cohort in self.cohorts])[:, None, None]
        weights = sizes * (has[:, rows, None] & has[:, None, columns])
        with np.errstate(invalid="ignore"):
            return (weights * np.nan_to_num(each)).sum(axis=0) / weights.sum(axis=0)

    def closeness(self, rows: Ints, columns: Ints) -> Floats:
        """`correlation`, with 0 where it is unknown. Without LD, all belong to the one signal."""
        return np.nan_to_num(self.correlation(rows, columns), nan=float(self.ld.status == "no LD"))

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

    def given_weights(self, prior: Prior) -> Floats:
        """By input variant: from the prior, or else the data's `prior_weight`. NaN is missing."""
        own = np.asarray(self.variants.get("prior_weight", np.ones(len(self.variants))), float)
        if prior.weights is None:
            return own
        return (own if callable(prior.weights) else 1) * self._by_variant("weights", prior.weights)

    def log_weights(self, prior: Prior) -> Floats:
        """log π over the kept variants."""
        weights = self._usable("weights", self.given_weights(prior))
        weights = weights * np.exp(self.log_plausibility)
        with np.errstate(divide="ignore"):
            return np.log(weights / weights.sum())

    def background_weights(self, prior: Prior) -> Floats | float:
        """Over the kept variants."""
        name, given = "background_weights", prior.background_weights
        return 1.0 if given is None else self._usable(name, self._by_variant(name, given))

    def _by_variant(self, name: str, given: Any) -> Floats:
        """From an array, a Series or a function of the variants."""
        given, size = given(self.variants) if callable(given) else given, len(self.variants)
        weights = as_floats(name, given, 1, finite=False)
        if len(weights) not in {size, len((self.measured or self).variants)}:
            raise InputError(
                f"{name} has length {len(weights):,}, but there are {size:,} variants."
            )
        order = order_by_labels(name, labels_of(given), self.variants.index[: len(weights)])
        return np.append(weights[order], np.full(size - len(weights), np.nan))

    def _usable(self, name: str, given: Floats) -> Floats:
        """The kept variants' weights. One that has none gets the median of the others."""
        weights = given[self.kept]
        known = weights[~np.isnan(weights)] if not np.isnan(weights).all() else np.ones(1)
        if (weights < 0).any() or np.isinf(weights).any() or not known.any():
            raise InputError(
                f"{name} must be finite and not be negative, and some usable variant needs one."
            )
        return np.nan_to_num(weights, nan=float(np.median(known[known > 0])))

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
    """What all input types share."""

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
            f"data must be IndividualData, SufficientStats, SummaryStats, Cohorts or Traits, not a "
            f"{type(data).__name__}."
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
