"""z-scores with LD, which may come from other people."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data import checks
from susiemix_ppl.data.genotypes import Genotypes, as_matrix, covariate_basis
from susiemix_ppl.data.locus import Data, Locus
from susiemix_ppl.data.sample_sizes import CaseControl, at_usual_size, per_variant, usual_size
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.squared import refuse_squared_correlations
from susiemix_ppl.ld.verdict import LDVerdict, check_ld
from susiemix_ppl.whitening.gram import DenseGram, Gram, UnknownGram
from susiemix_ppl.whitening.problem import Moments

# LD is seldom stored to more digits than would give a smaller eigenvalue any meaning.
_LD_RESOLUTION = 1e-5


class SummaryStats(Data):
    """z-scores and LD. The two are checked against each other here, once.

    Parameters
    ----------
    z
        (variant,) beta/se. pandas inputs are matched by label.
    R
        (variant, variant) signed correlations, for the same alleles as z. Without R or a
        panel, one signal is fitted.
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
        dof = usual - 1
        r, sizes = r[kept], sizes[kept]
        if isinstance(ld, UnknownGram):
            squares = sizes - 1
        else:
            squares = np.full(len(ld), dof)
            r = at_usual_size(r * np.sqrt(sizes), sizes / usual, ld) / np.sqrt(usual)
        gram = ld.select(np.arange(len(ld)), np.sqrt(squares / ld.diagonal))
        locus = Locus(
            table,
            kept,
            Moments(gram, squares * r, dof, dof),
            usual,
            per_allele=None,
            centres=np.full(p, np.nan),
            set_aside=dict.fromkeys(np.setdiff1d(range(p), kept).tolist(), "does not vary"),
        )
        if isinstance(gram, UnknownGram):
            self.locus = replace(locus, ld=LDVerdict("no LD"))
            return
        if R is not None:
            refuse_squared_correlations(locus.moments)
        self.locus = locus if in_sample else _checked(locus, sizes / usual, in_sample is not None)

    @classmethod
    def from_effects(
        cls, beta: Any, se: Any, R: Any = None, n: Any = None, **options: Any
    ) -> "SummaryStats":
        """From effects and standard errors, which also give results per allele.

        `options` are the keywords of `SummaryStats`.
        """
        effects, labels = checks.as_floats("beta", beta, 1), checks.labels_of(beta)
        errors = checks.matched_vector("se", se, labels, len(effects), "variants")
        if errors.min() <= 0:
            raise InputError("se must be positive. Remove variants that have no standard error.")
        z = effects / errors if labels is None else pd.Series(effects / errors, labels)
        data = cls(z, R, n, **options)
        data.locus = replace(data.locus, per_allele=errors * data._z_per_r)
        return data


def _correlations(
    R: Any, panel: Any, labels: pd.Index | None, p: int
) -> tuple[Gram, Ints, pd.Index | None]:
    """The LD of the variants that have any, in the order of z; those variants; all labels."""
    if R is not None and panel is not None:
        raise InputError("Give either R or a panel, not both.")
    if R is None and panel is None:
        return UnknownGram(np.ones(p)), np.arange(p), labels
    if R is not None:
        name, (matrix, own_labels) = "R", checks.symmetric_matrix("R", R)
    else:
        name, matrix, own_labels = "panel", as_matrix("panel", panel), checks.labels_of(panel, 1)
    if matrix.shape[1] != p:
        raise InputError(f"z has {p:,} variants, but {name} has shape {matrix.shape}.")
    order = checks.order_by_labels(name, own_labels, labels)
    labels = checks.common_labels(labels, own_labels)

    if R is None:
        matrix = matrix if isinstance(order, slice) else matrix[:, order]
        genotypes = Genotypes(name, matrix, covariate_basis(np.empty((matrix.shape[0], 0))))
        return genotypes.gram, genotypes.kept, labels
    if np.abs(np.diagonal(matrix) - 1).max() > 0.02:
        raise InputError(
            "R must hold correlations, with ones on its diagonal. Convert a covariance matrix, "
            "and remove variants that do not vary."
        )
    return DenseGram(matrix, 1.0, _LD_RESOLUTION).select(np.arange(p)[order]), np.arange(p), labels


def _checked(locus: Locus, share_of_n: Floats, declared_panel: bool) -> Locus:
    checked = check_ld(locus.moments, share_of_n, declared_panel)
    outliers = {int(locus.kept[j]): reason for j, reason in checked.outliers.items()}
    names = locus.variants.index[locus.kept]
    suspects = {str(names[j]): reason for j, reason in checked.suspects.items()}
    return replace(
        locus,
        kept=np.delete(locus.kept, list(checked.outliers)),
        moments=checked.moments,
        set_aside={**locus.set_aside, **outliers},
        ld=replace(checked.verdict, suspects=suspects),
        notes=checked.notes,
    )
