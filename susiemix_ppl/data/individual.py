"""Genotypes and a trait."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats, Ints, spread
from susiemix_ppl.corrections.people.kinship import Kinship, labelled_alike
from susiemix_ppl.corrections.people.leads import with_clear_effects
from susiemix_ppl.corrections.people.null_model import Binary, NullModel, Participants, Quantitative
from susiemix_ppl.corrections.people.tails import corrected_for_tails, saddlepoint_z
from susiemix_ppl.data.locus import Cohort, Data, Locus, Sample, count_real_dimensions, marginal_z
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.adjustment import Adjustment, covariate_basis
from susiemix_ppl.ld.dosages import Dosages, as_matrix
from susiemix_ppl.ld.genotypes import Genotypes
from susiemix_ppl.model.moments import Moments

_HEAVY_TAILS = (
    "The trait is skewed or has outliers, so its outliers were drawn in, and z and the Bayes "
    "factors have a saddlepoint correction."
)


class IndividualData(Data):
    """Genotypes and a trait, measured in the same people.

    Parameters
    ----------
    X
        (person, variant) allele counts or dosages: an array, a DataFrame or a sparse matrix.
        NaN marks a missing genotype, which is filled with the variant's mean.
    y
        (person,) the trait. If it has two values, the greater marks a case, and effects are log
        odds ratios. pandas inputs are matched by their index.
    covariates
        (person, covariate), projected out of X and y. An intercept is always included, and a
        DataFrame's text and categorical columns become indicators.
    kinship
        (person, person) relationships, for up to 10,000 people who may be related, or a `Kinship`.
    variants
        Names, or a DataFrame indexed by name whose columns are carried into the results.
    standardize
        Whether to scale the columns of X to unit variance.
    degrees_of_freedom
        For data that were residualised beforehand: n, less all that was projected out.
    saddlepoint
        False takes any trait to be Gaussian with one variance, as susieR does: no logistic link,
        no scaling, and no correction for rare variants.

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
        kinship: Any = None,
        variants: Any = None,
        standardize: bool = True,
        degrees_of_freedom: float | None = None,
        saddlepoint: bool = True,
    ) -> None:
        matrix = as_matrix("X", X)
        n, p = matrix.shape
        self._labels = checks.common_labels(checks.labels_of(X), checks.labels_of(y))
        self._variants = checks.variant_table(variants, checks.labels_of(X, 1), p)
        columns = self._covariate_matrix(covariates, n)
        basis = covariate_basis(columns)

        most = n - basis.shape[1]
        self._dof_is_given = degrees_of_freedom is not None
        self._dof = most if degrees_of_freedom is None else degrees_of_freedom
        if not 2 <= self._dof <= most:
            raise InputError(
                f"{n} people and {basis.shape[1] - 1} covariates leave {most} degrees of "
                f"freedom. A fit needs from 2 up to that many, not {self._dof}."
            )
        self._people = Participants(columns, basis, self._matched(kinship, n), not saddlepoint)
        self._dosages, self._standardize = Dosages("X", matrix), standardize
        # The genotypes of all traits that need no whitening, once one has come. Copies share it.
        self._plain: list[Genotypes] = []
        self.locus = self._locus_for(self._checked_trait(y))

    def with_trait(self, y: Any) -> IndividualData:
        """The same genotypes with another trait `y`, sharing what decompositions they can."""
        data = copy(self)
        data.locus = self._locus_for(self._checked_trait(y))
        return data

    def labelled(self, people: pd.Index) -> IndividualData:
        """With labels for its people, by which `Traits` matches them, if X and y had none."""
        data, (cohort,) = copy(self), self.locus.cohorts
        assert cohort.sample is not None
        cohort = replace(cohort, sample=cohort.sample._replace(people=people))
        data.locus = replace(self.locus, cohorts=(cohort,))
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
        order = checks.order_by_labels("covariates", checks.labels_of(covariates), self._labels)
        return checks.as_floats("covariates", pd.get_dummies(table.infer_objects()), 2)[order]

    def _matched(self, kinship: Any, n: int) -> Kinship | None:
        """In the order of the people. With labels, it may have others too."""
        if kinship is None:
            return None
        kinship = labelled_alike(kinship)
        is_decomposed = isinstance(kinship, Kinship)
        labels = kinship.labels if is_decomposed else checks.labels_of(kinship, 1)
        rows = checks.rows_by_labels("kinship", labels, self._labels)
        if rows is None:
            kinship = kinship if is_decomposed else Kinship(kinship)
            if len(kinship) != n:
                raise InputError(f"kinship has {len(kinship):,} people, but X has {n:,}.")
            return kinship
        if is_decomposed:
            return kinship.among(rows)
        order = checks.order_by_labels("the rows of kinship", kinship.index, labels)
        return Kinship(kinship.iloc[np.arange(len(kinship))[order][rows], rows].to_numpy())

    def _checked_trait(self, y: Any) -> Floats:
        basis = self._people.basis
        trait = checks.matched_vector("y", y, self._labels, len(basis), "people (rows of X)")
        checks.refuse_missing_codes("The trait", trait)
        centred = trait - trait.mean()
        if np.ptp(trait) <= 1e-14 * np.abs(trait).max():
            raise InputError("y is constant, so there is nothing to explain.")
        residual = centred - basis @ (centred @ basis)
        if residual @ residual < 1e-18 * (centred @ centred):
            raise InputError("y is constant once the covariates are removed. Is it one of them?")
        return trait

    def _genotypes_under(self, adjustment: Adjustment) -> Genotypes:
        if not adjustment.is_plain:
            return Genotypes(self._dosages, adjustment, self._standardize)
        if not self._plain:
            self._plain.append(Genotypes(self._dosages, adjustment, self._standardize))
        return self._plain[0]

    def _locus_for(self, y: Floats) -> Locus:
        without_locus = NullModel.of(self._people, y)
        null, support = with_clear_effects(without_locus, self._dosages)
        genotypes, trait = self._genotypes_under(null.adjustment), null.trait
        axes = null.people.basis.shape[1] - self._people.basis.shape[1]
        dof = max(self._dof - axes - null.n_copies, 2)
        moments = Moments(genotypes.gram, genotypes.cross(trait), float(trait @ trait), dof)
        moments, notes = (moments, ()) if self._dof_is_given else count_real_dimensions(moments)
        if self._dosages.n_missing:
            notes += (f"{self._dosages.n_missing:,} missing genotypes were filled with the mean.",)

        per_allele = genotypes.scale * null.per_unit(self._dosages, genotypes.kept)
        marginal = self._marginal(moments, null, genotypes.kept, per_allele)
        if support:
            moments = corrected_for_tails(moments, null, genotypes, support)
            z = saddlepoint_z(without_locus, self._dosages, genotypes.kept)
            marginal["z"] += support * (z - marginal["z"])
            marginal["p"] = 2 * ndtr(-np.abs(marginal["z"]))
            notes += (_HEAVY_TAILS,) * isinstance(null, Quantitative)
        columns = {k: v for k, v in marginal.items() if k == "z" or k not in self._variants}
        places = genotypes.kept, len(self._variants)
        stretch = null.stretch if isinstance(null, Quantitative) else None
        cohort = Cohort(
            moments,
            len(y),
            spread(per_allele, *places),
            self._dosages.means,
            null.intercept,
            is_log_odds=isinstance(null, Binary),
            kinship_share=None if self._people.kinship is None else null.kinship_share,
            sample=Sample(
                self._dosages,
                genotypes,
                trait,
                self._labels,
                y,
                1.0 if stretch is None else stretch,
            ),
        )
        return Locus(
            self._variants.assign(**{k: spread(v, *places, np.nan) for k, v in columns.items()}),
            genotypes.kept,
            (cohort,),
            set_aside=genotypes.set_aside,
            notes=(*notes, *null.notes),
            warnings=null.warnings,
        )

    def _marginal(
        self, moments: Moments, null: NullModel, kept: Ints, per_allele: Floats
    ) -> dict[str, Floats]:
        """Each variant's regression on its own, with a t test."""
        diagonal, dof = moments.gram.diagonal, moments.degrees_of_freedom - 1
        slopes, z = moments.xty / diagonal, marginal_z(moments)
        variance = np.maximum(moments.yty - slopes * moments.xty, 0) / dof
        if isinstance(null, Quantitative):
            z, rough = null.refined(z, self._dosages, kept), z
            variance[z != rough] *= (rough[z != rough] / z[z != rough]) ** 2
        else:
            variance[:] = null.noise(support=1).variance
        beta, se = per_allele * slopes, per_allele * np.sqrt(variance / diagonal)
        return {"z": z, "beta": beta, "se": se, "p": 2 * stdtr(dof, -np.abs(z))}
