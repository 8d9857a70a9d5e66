"""Genotypes and a trait."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.tails import correct_for_tails
from susiemix_ppl.data.locus import Cohort, Data, Locus, count_real_dimensions, marginal_z
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.genotypes import Genotypes, as_matrix, covariate_basis
from susiemix_ppl.model.moments import Moments


class IndividualData(Data):
    """Genotypes and a trait, measured in the same people.

    Parameters
    ----------
    X
        (person, variant) allele counts or dosages: an array, a DataFrame or a sparse matrix.
        NaN marks a missing genotype, which is filled with the variant's mean.
    y
        (person,) the trait. pandas inputs are matched by their index.
    covariates
        (person, covariate), projected out of X and y. An intercept is always included, and a
        DataFrame's text and categorical columns become indicators.
    variants
        Names, or a DataFrame indexed by name whose columns are carried into the results.
    standardize
        Whether to scale the columns of X to unit variance.
    degrees_of_freedom
        For data that were residualised beforehand: n, less all that was projected out.
    saddlepoint
        Whether to correct the evidence for rare variants if the trait is not Gaussian.

    Examples
    --------
    >>> X = np.random.default_rng(0).binomial(2, 0.3, size=(100, 5))
    >>> IndividualData(X, y=X[:, 2] + np.cos(np.arange(100)))
    IndividualData(n=100, 5 variants)
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        covariates: Any = None,
        *,
        variants: Any = None,
        standardize: bool = True,
        degrees_of_freedom: float | None = None,
        saddlepoint: bool = True,
    ) -> None:
        self._saddlepoint = saddlepoint
        matrix = as_matrix("X", X)
        n, p = matrix.shape
        self._people = checks.common_labels(checks.labels_of(X), checks.labels_of(y))
        self._variants = checks.variant_table(variants, checks.labels_of(X, 1), p)
        self._basis = covariate_basis(self._covariate_matrix(covariates, n))

        most = n - self._basis.shape[1]
        self._dof_is_given = degrees_of_freedom is not None
        self._dof = most if degrees_of_freedom is None else degrees_of_freedom
        if not 2 <= self._dof <= most:
            raise InputError(
                f"{n} people and {self._basis.shape[1] - 1} covariates leave {most} degrees of "
                f"freedom. A fit needs from 2 up to that many, not {self._dof}."
            )
        trait = self._checked_trait(y)
        self._genotypes = Genotypes("X", matrix, self._basis, standardize)
        self.locus = self._locus_for(*trait)

    def with_trait(self, y: Any) -> "IndividualData":
        """The same genotypes with another trait, sharing their decomposition."""
        data = copy(self)
        data.locus = self._locus_for(*self._checked_trait(y))
        return data

    def _covariate_matrix(self, covariates: Any, n: int) -> Floats:
        if covariates is None or 0 in np.shape(covariates)[1:]:
            return np.empty((n, 0))
        table = pd.DataFrame(covariates)
        if len(table) != n:
            raise InputError(f"covariates has {len(table):,} rows, but there are {n:,} people.")
        if table.isna().any(axis=None):
            raise InputError("covariates has missing (NaN) values. Remove those people.")
        for name, column in table.infer_objects().select_dtypes(exclude=["number", "bool"]).items():
            checks.refuse_identifiers(f"Covariate {name}", column)
        order = checks.order_by_labels("covariates", checks.labels_of(covariates), self._people)
        return checks.as_floats("covariates", pd.get_dummies(table.infer_objects()), 2)[order]

    def _checked_trait(self, y: Any) -> tuple[Floats, float]:
        """y with the covariates projected out, and its mean."""
        trait = checks.matched_vector("y", y, self._people, len(self._basis), "people (rows of X)")
        checks.refuse_missing_codes("The trait", trait)
        centred = trait - trait.mean()
        if np.ptp(trait) <= 1e-14 * np.abs(trait).max():
            raise InputError("y is constant, so there is nothing to explain.")
        residual = centred - self._basis @ (centred @ self._basis)
        if residual @ residual < 1e-18 * (centred @ centred):
            raise InputError("y is constant once the covariates are removed. Is it one of them?")
        return residual, float(trait.mean())

    def _locus_for(self, residual: Floats, mean: float) -> Locus:
        genotypes = self._genotypes
        xty, yty = genotypes.cross(residual), float(residual @ residual)
        moments = Moments(genotypes.gram, xty, yty, self._dof)
        moments, notes = (moments, ()) if self._dof_is_given else count_real_dimensions(moments)
        if genotypes.n_missing:
            notes += (f"{genotypes.n_missing:,} missing genotypes were filled with the mean.",)
        z, per_allele = np.full(len(self._variants), np.nan), np.zeros(len(self._variants))
        z[genotypes.kept], per_allele[genotypes.kept] = marginal_z(moments), genotypes.scale
        beta, se = np.full((2, len(z)), np.nan)
        slopes, dof = xty / genotypes.gram.diagonal, moments.degrees_of_freedom - 1
        unexplained = np.maximum(yty - slopes * xty, 0) / dof
        beta[genotypes.kept] = genotypes.scale * slopes
        se[genotypes.kept] = genotypes.scale * np.sqrt(unexplained / genotypes.gram.diagonal)
        p = 2 * stdtr(dof, -np.abs(z))
        if self._saddlepoint and (tails := correct_for_tails(moments, residual, genotypes)):
            moments, z[genotypes.kept] = tails.moments, tails.z
            p = 2 * ndtr(-np.abs(z))
            notes += tails.notes
        marginal = {"beta": beta, "se": se, "p": p}
        marginal = {name: values for name, values in marginal.items() if name not in self._variants}
        return Locus(
            self._variants.assign(z=z, **marginal),
            genotypes.kept,
            (Cohort(moments, len(residual), per_allele, genotypes.means, intercept=mean),),
            set_aside=genotypes.set_aside,
            notes=notes,
        )
