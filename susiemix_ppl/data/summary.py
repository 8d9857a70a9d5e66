"""z-scores with LD, which may come from other people."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.missing_people import MissingPeople
from susiemix_ppl.corrections.panel.check import correct_for_panel
from susiemix_ppl.corrections.panel.squared import SQUARED, looks_squared
from susiemix_ppl.corrections.panel.verdict import LDVerdict
from susiemix_ppl.corrections.unmeasured import Unmeasured
from susiemix_ppl.data.imputed import with_likely
from susiemix_ppl.data.locus import Cohort, Data, Locus
from susiemix_ppl.data.sample_sizes import CaseControl, per_variant, usual_size
from susiemix_ppl.data.statistic import UNKNOWN, Chances, Statistic, decide, usually, z_per_r
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.gram import DenseGram, Gram, UnknownGram
from susiemix_ppl.ld.reference import LD
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.variants.reasons import Cause, Reason


class SummaryStats(Data):
    """z-scores and LD. The two are checked against each other here, once.

    Parameters
    ----------
    z
        (variant,) beta/se. pandas inputs are matched by label.
    R
        (variant, variant) signed correlations, for the same alleles as z, or an `LD`. Without R
        or a panel, one signal is fitted. If both have labels, the LD may have more variants than
        z. Those that may be causal are then added.
    n
        The number of people, or one number per variant. For a binary trait, `CaseControl`.
    panel
        (person, variant) reference genotypes, in place of R, which is then never formed.
    in_sample
        True if the LD is from the very people behind z, False if not, None to test that.
    statistic
        "wald" for beta/se from linear regression, "score" for score tests, as of mixed models, or
        "lrt" for z from the p of a t test. By default the LD decides, with any `se` and
        `frequency` among the `variants`. A dict gives each kind's probability beforehand.
    variants
        Names, or a DataFrame indexed by name whose columns are carried into the results.

    Attributes
    ----------
    statistic
        The kind that z was read as.

    Examples
    --------
    >>> SummaryStats(z=[6.1, 5.2], R=[[1, 0.9], [0.9, 1]], n=50_000)
    SummaryStats(n=50,000, 2 variants)
    """

    def __init__(
        self,
        z: Any,
        R: Any = None,
        n: Any = None,
        *,
        panel: Any = None,
        in_sample: bool | None = None,
        statistic: Statistic | Chances | None = None,
        variants: Any = None,
    ) -> None:
        if n is None:
            raise InputError("n is needed: the number of people in the association study.")
        scores, labels = checks.as_floats("z", z, 1), checks.labels_of(z)
        p = len(scores)
        ld, kept, labels, sds, unmeasured = _correlations(R, panel, labels, p)
        table = checks.variant_table(variants, labels, p).assign(z=scores)

        is_binary = isinstance(n, CaseControl)
        sizes = n.sizes(labels, p) if is_binary else per_variant("n", n, labels, p)
        checks.sample_size(sizes.min())
        usual = usual_size(sizes[kept], scores[kept])
        expected = usually("score") if is_binary else UNKNOWN
        self.statistic, note = decide(statistic or expected, table.iloc[kept], sizes[kept], ld)
        self._z_per_r = z_per_r(self.statistic, scores, sizes)
        r = scores / self._z_per_r

        # With X and y both standardised, X'X is (n − 1) R and X'y is (n − 1) r.
        dof, sizes = usual - 1, sizes[kept]
        if ld is None:
            moments = Moments(UnknownGram(sizes - 1), (sizes - 1) * r, dof, dof)
        else:
            # Only an `LD` outlives this trait, and is worth a copy of each spectrum.
            gram = ld.scaled(dof, is_sharing=isinstance(R, LD))
            moments = Moments(gram, dof * r[kept], dof, dof)
        cohort = Cohort(
            moments,
            usual,
            None,
            np.full(p, np.nan),
            ld=LDVerdict("no LD"),
            is_summary=True,
            sds=sds,
        )
        constant = dict.fromkeys(np.setdiff1d(range(p), kept).tolist(), Reason(Cause.CONSTANT))
        self.locus = Locus(table, kept, (cohort,), constant, notes=(note,) * bool(note))
        if (
            R is not None
            and isinstance(ld, DenseGram)
            and looks_squared(np.sqrt(dof) * r[kept], ld, dof)
        ):
            raise InputError(SQUARED)
        if ld is not None:
            self.locus = _checked(self.locus, sizes / usual, in_sample)
        self.locus = self.beside(unmeasured).locus

    def beside(self, unmeasured: Unmeasured | None) -> Self:
        """A copy that knows of the other variants that its LD has."""
        data = copy(self)
        cohort = replace(self.locus.cohorts[0], unmeasured=unmeasured)
        data.locus = with_likely(replace(self.locus, cohorts=(cohort,)))
        return data

    @classmethod
    def from_effects(
        cls, beta: Any, se: Any, R: Any = None, n: Any = None, **options: Any
    ) -> SummaryStats:
        """From effects and standard errors, which also give results per allele.

        `R`, `n` and `options` are the keywords of `SummaryStats`.
        """
        effects, labels = checks.as_floats("beta", beta, 1), checks.labels_of(beta)
        errors = checks.matched_vector("se", se, labels, len(effects), "variants")
        if errors.min() <= 0:
            raise InputError("se must be positive. Remove variants that have no standard error.")
        z = effects / errors if labels is None else pd.Series(effects / errors, labels)
        variants = checks.variant_table(options.pop("variants", None), labels, len(effects))
        if "frequency" in variants and "se" not in variants:
            variants = variants.assign(se=errors)
        data = cls(z, R, n, variants=variants, **options)
        measured = data.locus.measured or data.locus
        cohort = replace(measured.cohorts[0], per_allele=errors * data._z_per_r)
        data.locus = replace(measured, cohorts=(cohort,))
        return data.beside(cohort.unmeasured)


class _Correlations(NamedTuple):
    """The LD of the `kept` variants, which are those that have any, in the order of z."""

    gram: Gram | None
    kept: Ints
    labels: pd.Index | None
    sds: Floats | None = None
    unmeasured: Unmeasured | None = None


def _correlations(R: Any, panel: Any, labels: pd.Index | None, p: int) -> _Correlations:
    if R is None and panel is None:
        return _Correlations(None, np.arange(p), labels)
    ld = R if isinstance(R, LD) and panel is None else LD(R, panel=panel)
    name = "panel" if R is None else "R"
    # pandas' own numbering does not say which variants z is for.
    if ld.n_variants > p and not (
        labels is None or ld.labels is None or isinstance(labels, pd.RangeIndex)
    ):
        order: Any = checks.rows_by_labels(name, ld.labels, labels)
    elif ld.n_variants == p:
        order = checks.order_by_labels(name, ld.labels, labels)
    else:
        raise InputError(f"z has {p:,} variants, but {name} has {ld.n_variants:,}.")
    in_gram = pd.Index(ld.varying).get_indexer(np.arange(ld.n_variants))
    rows = in_gram[order]
    return _Correlations(
        ld.gram if isinstance(order, slice) else ld.gram.select(rows[rows >= 0]),
        np.flatnonzero(rows >= 0),
        checks.common_labels(labels, ld.labels),
        None if ld.sds is None else ld.sds[order],
        _others(ld, in_gram, order) if ld.n_variants > p else None,
    )


def _others(ld: LD, in_gram: Ints, measured: Ints) -> Unmeasured:
    assert ld.labels is not None
    others = np.setdiff1d(np.arange(ld.n_variants), measured)
    variants, look_up = (
        pd.DataFrame(index=ld.labels[others]),
        partial(_look_up, ld, in_gram, measured),
    )
    return Unmeasured(variants, np.full(len(others), True), others, look_up)


def _look_up(
    ld: LD, in_gram: Ints, measured: Ints, rows: Ints, columns: Ints
) -> tuple[Floats, Floats]:
    r = ld.gram.correlation(in_gram[rows], in_gram[measured[columns]])
    sds = np.full(len(rows), np.nan) if ld.sds is None else ld.sds[rows]
    return np.where(in_gram[rows, None] < 0, np.nan, r), sds


def _checked(locus: Locus, share_of_n: Floats, in_sample: bool | None) -> Locus:
    (cohort,) = locus.cohorts
    correction = correct_for_panel(cohort.moments, MissingPeople(share_of_n), in_sample)

    def by_row(reasons: Mapping[int, Reason]) -> dict[int, Reason]:
        return {int(locus.kept[j]): reason for j, reason in reasons.items()}

    return replace(
        locus,
        kept=np.delete(locus.kept, list(correction.outliers)),
        cohorts=(replace(cohort, moments=correction.moments, ld=correction.verdict),),
        set_aside={**locus.set_aside, **by_row(correction.outliers)},
        suspects=by_row(correction.suspects),
        notes=(*locus.notes, *correction.notes),
    )
