"""Cross-products of centred genotypes and a centred trait."""

from typing import Any

import numpy as np

from susiemix_ppl import checks
from susiemix_ppl.data.locus import Cohort, Data, Locus, count_real_dimensions, marginal_z
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.gram import DenseGram
from susiemix_ppl.model.moments import Moments, impossible_fit
from susiemix_ppl.variants.reasons import Cause, Reason


class SufficientStats(Data):
    """X'X, X'y and y'y of centred X and y, from the same n people.

    Parameters
    ----------
    XtX, Xty, yty
        (variant, variant), (variant,) and a number. pandas inputs are matched by label.
    n
        The number of people.
    variants
        Names, or a DataFrame indexed by name whose columns are carried into the results.
    standardize
        Whether to scale the columns of X to unit variance.
    degrees_of_freedom
        n − 1 by default. Subtract the number of covariates that were projected out.

    Examples
    --------
    >>> SufficientStats([[90, 30], [30, 80]], [40, 10], yty=120, n=100)
    SufficientStats(n=100, 2 variants)
    """

    def __init__(
        self,
        XtX: Any,
        Xty: Any,
        yty: float,
        n: float,
        *,
        variants: Any = None,
        standardize: bool = True,
        degrees_of_freedom: float | None = None,
    ) -> None:
        n, yty = checks.sample_size(n), float(checks.as_floats("yty", np.squeeze(yty), 0))
        if yty <= 0:
            raise InputError(f"yty is {yty:g}, but must be positive: is y constant?")
        dof = n - 1 if degrees_of_freedom is None else degrees_of_freedom
        if not 2 <= dof <= n:
            raise InputError(f"degrees_of_freedom must be from 2 to n, not {dof}.")
        matrix, labels = checks.symmetric_matrix("XtX", XtX)
        labels = checks.common_labels(labels, checks.labels_of(Xty))
        p = len(matrix)
        xty = checks.matched_vector("Xty", Xty, labels, p, "variants (rows of XtX)")

        squares = np.diagonal(matrix)
        varies = squares > 1e-20 * squares.max()
        if not varies.any():
            raise InputError("No variant varies: the diagonal of XtX is zero.")
        if np.any(xty[varies] ** 2 > (1 + 1e-6) * squares[varies] * yty):
            raise impossible_fit()
        kept = np.flatnonzero(varies)
        z, scale = np.full(p, np.nan), np.zeros(p)
        scale[kept] = np.sqrt((n - 1) / squares[kept]) if standardize else 1
        gram = DenseGram(matrix).select(kept, scale[kept])
        moments = Moments(gram, (xty * scale)[kept], yty, dof)
        moments, notes = (moments, ()) if degrees_of_freedom else count_real_dimensions(moments)
        z[kept] = marginal_z(moments)
        self.locus = Locus(
            checks.variant_table(variants, labels, p).assign(z=z),
            kept,
            (Cohort(moments, n, per_allele=scale, centres=np.full(p, np.nan)),),
            set_aside=dict.fromkeys(np.flatnonzero(~varies).tolist(), Reason(Cause.CONSTANT)),
            notes=notes,
        )
