"""Several traits in the same people. See "Several traits" in docs/model.md."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.noise import noise_variance
from susiemix_ppl.corrections.traits.common_ld import on_one_ld
from susiemix_ppl.corrections.traits.correlation import estimated, require_distinct
from susiemix_ppl.corrections.traits.turning import turned
from susiemix_ppl.data.joining import Joined, alone, joined, named_loci
from susiemix_ppl.data.locus import Data, Locus, TurnedTraits
from susiemix_ppl.data.overlap import traits_by_person
from susiemix_ppl.errors import InputError
from susiemix_ppl.thresholds import MOST_TRAITS
from susiemix_ppl.variants.reasons import Cause, Reason

_NO_CORRELATION = (
    "The correlation of the traits' noise could not be estimated from so few variants, and was "
    "taken to be 0. If they are from the same people, widen the region or give correlation=."
)


class Traits(Data):
    """Traits, tissues or cell types in the same or overlapping people, to be fine-mapped together.

    An effect may touch one of them, some or all. Their variants are matched as those of `Cohorts`
    are, and one LD must suit them all. People may lack some traits.

    Parameters
    ----------
    traits
        Name → `IndividualData`, `SufficientStats` or `SummaryStats`, for up to 50. To save time,
        make them by `with_trait` from one `IndividualData`, or from one `LD`.
    correlation
        (trait, trait) that of the noise in their z-scores, in the order of `traits` or as a
        DataFrame. In the same people it is that of the traits. By default it is estimated.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> X = smx.simulate.genotypes(n=2000, p=50, random_seed=1)
    >>> noise = np.random.default_rng(1).normal(size=(2, 2000))
    >>> LDL = smx.IndividualData(X, 0.3 * X[:, 20] + noise[0])
    >>> result = smx.fit(Traits({"LDL": LDL, "HDL": LDL.with_trait(noise[1])}))
    >>> result.effects().query("lfsr < 0.05")["name"].tolist()
    ['LDL']
    """

    def __init__(self, traits: Mapping[str, Data], correlation: Any = None) -> None:
        loci = named_loci(traits, "Trait", "LDL")
        require_few_traits(len(loci))
        given = None if correlation is None else _checked(correlation, list(map(str, traits)))
        self.locus = (
            _together(_on_fullest_ld(joined(loci)), given) if len(loci) > 1 else alone(loci)
        )


def require_few_traits(count: int) -> None:
    if count > MOST_TRAITS:
        raise InputError(
            f"{count:,} traits are more than the {MOST_TRAITS} that can be fine-mapped together. "
            "Choose those that are related."
        )


def _checked(correlation: Any, names: list[str]) -> Floats:
    """In the order of the sorted names."""
    matrix, labels = checks.symmetric_matrix("correlation", correlation)
    if len(matrix) != len(names) or np.abs(np.diagonal(matrix) - 1).max() > 0.02:
        raise InputError(
            f"correlation must have a row for each of the {len(names)} traits, and ones on its "
            "diagonal."
        )
    labels = None if labels is None or isinstance(labels, pd.RangeIndex) else labels.map(str)
    order = np.arange(len(names))[checks.order_by_labels("correlation", labels, pd.Index(names))]
    order = order[np.argsort(names)]
    if np.linalg.eigvalsh(matrix)[0] < -1e-6:
        raise InputError("correlation is not positive definite, so no traits can have it.")
    return matrix[np.ix_(order, order)]


def _on_fullest_ld(union: Joined) -> Joined:
    """Without the variants whose LD with the others no one trait has."""
    locus = union.locus
    has_ld = np.array([cohort.has_ld for cohort in locus.cohorts]) | union.is_absent
    is_kept = has_ld[has_ld.sum(axis=1).argmax()]
    rest, lost, why = np.flatnonzero(is_kept), locus.kept[~is_kept], Reason(Cause.NOT_SHARED)
    cohorts = (
        replace(cohort, moments=cohort.moments.select(rest), has_ld=has[rest] & ~absent[rest])
        for cohort, has, absent in zip(locus.cohorts, has_ld, union.is_absent, strict=True)
    )
    locus = replace(
        locus,
        variants=locus.variants.assign(z=locus.expand(_strongest(union.z), np.nan)),
        kept=locus.kept[rest],
        cohorts=tuple(cohorts),
        set_aside={**locus.set_aside, **dict.fromkeys(lost.tolist(), why)},
        lost=(*locus.lost, *((str(name), str(why), "") for name in locus.variants.index[lost])),
    )
    return union._replace(locus=locus, z=union.z.iloc[rest], is_absent=union.is_absent[:, rest])


def _strongest(z: pd.DataFrame) -> Floats:
    return z.to_numpy()[np.arange(len(z)), z.fillna(0).abs().to_numpy().argmax(axis=1)]


def _together(union: Joined, given: Floats | None) -> Locus:
    locus, names = union.locus, tuple(union.z.columns)
    cohorts, is_measured = locus.cohorts, union.z.notna().to_numpy().T
    sds = np.sqrt([noise_variance(cohort.moments) for cohort in cohorts])
    each = [cohort.moments.in_units_of(sd) for cohort, sd in zip(cohorts, sds, strict=True)]
    has_ld = np.array([cohort.has_ld for cohort in cohorts]) | union.is_absent
    common = on_one_ld(dict(zip(names, each, strict=True)), is_measured | union.is_absent, has_ld)

    people = traits_by_person(union)
    correlation, how = estimated(common, is_measured.all(axis=0), people)
    if given is not None:
        correlation, how = given, "given"
    require_distinct(correlation, union.z)
    moments, turning = turned(common, names, correlation)

    units = sds * np.sqrt([common.effective_n / own.effective_n for own in each])
    between = correlation[np.triu_indices(len(names), 1)]
    notes = [f"z is the strongest of the {len(names)} traits'."]
    span = f"from {between.min():.2f} to {between.max():.2f}"
    notes += [f"The correlation of their noise, {span}, was {how}."] * bool(how)
    return replace(
        locus,
        cohorts=tuple(
            cohort.with_units(cohort.moments, unit)
            for cohort, unit in zip(cohorts, units, strict=True)
        ),
        notes=(*notes, *locus.notes),
        warnings=(*[_NO_CORRELATION] * (not how), *locus.warnings),
        traits=TurnedTraits(moments, turning),
    )
