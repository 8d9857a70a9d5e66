"""z-scores with LD, which may come from other people."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.agreement.check import check_ld
from susiemix_ppl.data.agreement.squared import refuse_squared_correlations
from susiemix_ppl.data.agreement.verdict import LDVerdict
from susiemix_ppl.data.locus import Cohort, Data, Locus
from susiemix_ppl.data.sample_sizes import CaseControl, per_variant, usual_size
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.gram import DenseGram, Gram, UnknownGram
from susiemix_ppl.ld.reference import LD
from susiemix_ppl.model.likelihood import Moments


class SummaryStats(Data):
    """z-scores and LD. The two are checked against each other here, once.

    Parameters
    ----------
    z
        (variant,) beta/se. pandas inputs are matched by label.
    R
        (variant, variant) signed correlations, for the same alleles as z, or an `LD`. Without R
        or a panel, one signal is fitted.
    n
        The number of people, or one number per variant. For a binary trait, `CaseControl`.
    panel
        (person, variant) reference genotypes, in place of R, which is then never formed.
    in_sample
        True if the LD is from the very people behind z, False if not, None to test that.
    statistic
        "wald" for beta/se from linear regression, the default. "score" for score tests, and
        the default for a binary trait.
    variants
        Names, or a DataFrame indexed by name whose columns are carried into the results.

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
        statistic: Literal["wald", "score"] | None = None,
        variants: Any = None,
    ) -> None:
        if n is None:
            raise InputError("n is needed: the number of people in the association study.")
        if statistic not in {"wald", "score", None}:
            raise InputError(f"statistic must be 'wald' or 'score', not {statistic!r}.")
        scores, labels = checks.as_floats("z", z, 1), checks.labels_of(z)
        p = len(scores)
        ld, kept, labels = _correlations(R, panel, labels, p)
        table = checks.variant_table(variants, labels, p).assign(z=scores)

        is_binary = isinstance(n, CaseControl)
        sizes = n.sizes(labels, p) if is_binary else per_variant("n", n, labels, p)
        checks.sample_size(sizes.min())
        usual = usual_size(sizes[kept], scores[kept])
        is_score = statistic == "score" or (statistic is None and is_binary)
        self._z_per_r = np.sqrt(sizes if is_score else scores**2 + sizes - 2)
        r = scores / self._z_per_r
        if np.abs(r).max() >= 1:
            raise InputError("n is impossibly small: a score statistic cannot exceed √n.")

        # With X and y both standardised, X'X is (n − 1) R and X'y is (n − 1) r.
        dof, sizes = usual - 1, sizes[kept]
        if ld is None:
            moments = Moments(UnknownGram(sizes - 1), (sizes - 1) * r, dof, dof)
        else:
            # Only an `LD` outlives this trait, and is worth a copy of each spectrum.
            gram = ld.scaled(dof, is_sharing=isinstance(R, LD))
            moments = Moments(gram, dof * r[kept], dof, dof)
        cohort = Cohort(moments, usual, None, np.full(p, np.nan), ld=LDVerdict("no LD"))
        constant = dict.fromkeys(np.setdiff1d(range(p), kept).tolist(), "does not vary")
        self.locus = Locus(table, kept, (cohort,), constant)
        if R is not None and isinstance(ld, DenseGram):
            refuse_squared_correlations(moments)
        if ld is not None:
            self.locus = _checked(self.locus, sizes / usual, in_sample)

    @classmethod
    def from_effects(
        cls, beta: Any, se: Any, R: Any = None, n: Any = None, **options: Any
    ) -> "SummaryStats":
        """From effects and standard errors, which also give results per allele.

        `R`, `n` and `options` are the keywords of `SummaryStats`.
        """
        effects, labels = checks.as_floats("beta", beta, 1), checks.labels_of(beta)
        errors = checks.matched_vector("se", se, labels, len(effects), "variants")
        if errors.min() <= 0:
            raise InputError("se must be positive. Remove variants that have no standard error.")
        z = effects / errors if labels is None else pd.Series(effects / errors, labels)
        data = cls(z, R, n, **options)
        cohort = replace(data.locus.cohorts[0], per_allele=errors * data._z_per_r)
        data.locus = replace(data.locus, cohorts=(cohort,))
        return data


def _correlations(
    R: Any, panel: Any, labels: pd.Index | None, p: int
) -> tuple[Gram | None, Ints, pd.Index | None]:
    """The LD of the variants that have any, in the order of z; those variants; all labels."""
    if R is None and panel is None:
        return None, np.arange(p), labels
    ld = R if isinstance(R, LD) and panel is None else LD(R, panel=panel)
    name = "panel" if R is None else "R"
    if ld.n_variants != p:
        raise InputError(f"z has {p:,} variants, but {name} has {ld.n_variants:,}.")
    order = checks.order_by_labels(name, ld.labels, labels)
    rows = pd.Index(ld.varying).get_indexer(np.arange(p)[order])
    gram = ld.gram if isinstance(order, slice) else ld.gram.select(rows[rows >= 0])
    return gram, np.flatnonzero(rows >= 0), checks.common_labels(labels, ld.labels)


def _checked(locus: Locus, share_of_n: Floats, in_sample: bool | None) -> Locus:
    (cohort,) = locus.cohorts
    checked = check_ld(cohort.moments, share_of_n, in_sample)
    outliers = {int(locus.kept[j]): reason for j, reason in checked.outliers.items()}
    names = locus.variants.index[locus.kept]
    suspects = {str(names[j]): reason for j, reason in checked.suspects.items()}
    verdict = replace(checked.verdict, suspects=suspects)
    return replace(
        locus,
        kept=np.delete(locus.kept, list(checked.outliers)),
        cohorts=(replace(cohort, moments=checked.moments, ld=verdict),),
        set_aside={**locus.set_aside, **outliers},
        notes=checked.notes,
    )
