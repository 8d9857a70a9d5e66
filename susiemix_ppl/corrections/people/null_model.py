"""A trait's noise among its people, fitted with no locus, or with a locus's leads alone.

    Var(y) ∝ W^(−½) ((1 − h) I + h K) W^(−½)

W holds each person's inverse variance, and K their kinship. A binary trait is replaced by the
working response of a logistic regression, which is linear in the log odds and has W = μ(1 − μ).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.people import regressions
from susiemix_ppl.corrections.people.kinship import Kinship, decorrelation, explained_share
from susiemix_ppl.ld.adjustment import Adjustment, covariate_basis

# Nobody counts for more than so many people of the mean variance.
_MOST_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class People:
    """What the traits of one sample share. `basis` is that of its `covariates`.

    With `is_gaussian`, every trait is taken to have Gaussian noise of one variance.
    """

    covariates: Floats
    basis: Floats
    kinship: Kinship | None
    is_gaussian: bool


@dataclass(frozen=True, eq=False)
class NullModel:
    """The fit.

    Attributes
    ----------
    response
        (person,) what stands for the trait in a linear model, in the trait's own units.
    given_leads
        The adjustment that removes the leads as well as the covariates.
    log_odds, log_odds_per_unit
        For a binary trait: each person's, and what turns an effect on `response` into one on them.
    variances
        For another, if they follow the covariates: each person's over the mean.
    """

    people: People
    y: Floats
    leads: Floats
    response: Floats
    given_leads: Adjustment
    kinship_share: float
    log_odds: Floats | None = None
    log_odds_per_unit: float = 1.0
    variances: Floats | None = None

    @classmethod
    def of(cls, people: People, y: Floats) -> "NullModel":
        """With no locus. A trait that has two values is binary, and the greater marks a case."""
        leads = np.empty((0, len(y)))
        if people.is_gaussian or not np.isin(y, [y.min(), y.max()]).all():
            return _quantitative(people, y, leads)
        return _binary(people, y, leads, None)

    def with_leads(self, leads: Floats) -> "NullModel":
        """Refitted with these (variant, person) genotypes as covariates. It must have had none."""
        if self.log_odds is None:
            return _quantitative(self.people, self.y, leads)
        return _binary(self.people, self.y, leads, self.log_odds)

    @cached_property
    def adjustment(self) -> Adjustment:
        """For fine-mapping, in which the leads are variants like any other."""
        if not len(self.leads):
            return self.given_leads
        return replace(self.given_leads, covariates=self.people.basis)

    @cached_property
    def trait(self) -> Floats:
        """The adjusted response."""
        return self.adjustment(self.response - self.response.mean())

    @cached_property
    def residual(self) -> Floats:
        """What the leads leave of `trait`."""
        return self.given_leads.projected(self.trait)

    @cached_property
    def variance(self) -> float:
        """That of `residual`. A binary trait's follows from its risks, less what kinship takes."""
        squares = float(self.residual @ self.residual)
        if self.log_odds is None:
            return squares / (len(self.y) - self.given_leads.basis.shape[1])
        unrelated = replace(self.given_leads, decorrelation=None)(self.response)
        return float(np.ptp(self.y) / self.log_odds_per_unit * squares / (unrelated @ unrelated))

    @property
    def intercept(self) -> float:
        """At the mean genotypes: the trait's mean, or the log odds that give its prevalence."""
        if self.log_odds is None:
            return float(self.y.mean())
        design = np.column_stack([self.people.basis, self.leads.T])
        sizes = np.linalg.lstsq(design, self.log_odds, rcond=None)[0][self.people.basis.shape[1] :]
        genetic, wanted = sizes @ self.leads, logit(np.mean(self.y == self.y.max()))
        intercept = wanted
        for _ in range(30):
            intercept += wanted - logit(expit(intercept + genetic).mean())
        return float(intercept)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.log_odds is not None:
            notes.append(
                f"The trait is binary, with {np.sum(self.y == self.y.max()):,} cases, so effects "
                "are log odds ratios, and z has a saddlepoint correction."
            )
        if self.variances is not None:
            low, high = np.sqrt(np.quantile(self.variances, [0.01, 0.99]))
            notes.append(
                f"The trait's SD follows the covariates, from {low:.2f} to {high:.2f} times its "
                "overall value, and people were weighted for that."
            )
        if self.kinship_share:
            notes.append(f"Kinship explains {self.kinship_share:.0%} of the trait's noise.")
        elif self.people.kinship is not None:
            notes.append("Kinship explains no more of the trait than chance would.")
        return tuple(notes)


def _quantitative(people: People, y: Floats, leads: Floats) -> NullModel:
    basis, fitted = _basis_with(people, leads), people.basis @ ((y - y.mean()) @ people.basis)
    rest = y - y.mean() - fitted
    adjustment, share = _with_kinship(people, Adjustment(basis), rest)
    variances = None
    if people.basis.shape[1] > 1 and not people.is_gaussian:
        # The variance may also follow the mean, which several weak covariates can move together.
        candidates = np.column_stack([people.covariates, fitted])
        has_noise = np.abs(rest) > 1e-8 * rest.std()
        variances = regressions.noise_variances(
            adjustment(rest), adjustment.basis, candidates, has_noise
        )
    if variances is None:
        return NullModel(people, y, leads, rest, adjustment, share)

    # A much quieter group may have smaller effects too, and must not outweigh everyone else. Its
    # weight is limited, and its values are stretched to match. An even effect keeps its size.
    weights = np.minimum(1 / variances, _MOST_WEIGHT)
    stretch = (weights * variances) ** -0.5
    response = rest * stretch / np.average(stretch, weights=weights)
    adjustment, share = _with_kinship(people, Adjustment(basis, weights), response)
    return NullModel(people, y, leads, response, adjustment, share, variances=variances)


def _binary(people: People, y: Floats, leads: Floats, without_leads: Floats | None) -> NullModel:
    is_case = (y == y.max()).astype(float)
    log_odds = regressions.log_odds(is_case, people.basis, leads)
    variances = regressions.case_variances(
        log_odds, log_odds if without_leads is None else without_leads
    )
    unit = float(np.ptp(y) * variances.mean())
    response = unit * (log_odds + (is_case - expit(log_odds)) / variances)
    basis = _basis_with(people, leads)
    weights = variances / variances.mean() if basis.shape[1] > 1 else None
    adjustment, share = _with_kinship(people, Adjustment(basis, weights), response)
    return NullModel(people, y, leads, response, adjustment, share, log_odds, 1 / unit)


def _basis_with(people: People, leads: Floats) -> Floats:
    if not len(leads):
        return people.basis
    return covariate_basis(np.column_stack([people.basis[:, 1:], leads.T]))


def _with_kinship(people: People, weighted: Adjustment, y: Floats) -> tuple[Adjustment, float]:
    if people.kinship is None:
        return weighted, 0.0
    share = explained_share(people.kinship, weighted.basis, weighted(y))
    if not share:
        return weighted, 0.0
    return replace(weighted, decorrelation=decorrelation(people.kinship, share)), share
