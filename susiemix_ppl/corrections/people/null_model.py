"""A trait's noise among its people, fitted with no locus, or with a locus's leads alone.

    Var(y) ∝ S ((1 − h) I + h K) S

S holds each person's standard deviation, and K is their kinship. A binary trait is replaced by the
working response of a logistic regression, which is linear in the log odds.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.people import regressions
from susiemix_ppl.corrections.people.kinship import (
    Kinship,
    between_copies,
    decorrelation,
    explained_share,
    own_wald_z,
)
from susiemix_ppl.corrections.people.noise import Cases, PersonalNoise, Residuals, drawn_in
from susiemix_ppl.ld.adjustment import Adjustment, covariate_basis
from susiemix_ppl.ld.dosages import Dosages

# Risk can differ between ancestries, and with it the variance. If kinship explains any of a binary
# trait, this many of its leading axes become covariates.
_ANCESTRY_AXES = 5


@dataclass(frozen=True, eq=False)
class Participants:
    """What the traits of one sample share. `basis` is that of its `covariates`.

    With `is_gaussian`, every trait is taken to have Gaussian noise of one variance. `least_share`
    is what kinship explained before some of its axes joined the basis.
    """

    covariates: Floats
    basis: Floats
    kinship: Kinship | None
    is_gaussian: bool
    least_share: float = 0.0


@dataclass(frozen=True, eq=False)
class NullModel(ABC):
    """The fit.

    Attributes
    ----------
    leads
        (variant, person) genotypes that were among the covariates.
    response
        (person,) what stands for the trait in a linear model, in the trait's own units.
    given_leads
        The adjustment that removes the leads as well as the covariates.
    """

    people: Participants
    y: Floats
    leads: Floats
    response: Floats
    given_leads: Adjustment
    kinship_share: float

    @staticmethod
    def of(people: Participants, y: Floats) -> NullModel:
        """With no locus. A trait that has two values is binary, and the greater marks a case."""
        leads = np.empty((0, len(y)))
        if people.is_gaussian or not np.isin(y, [y.min(), y.max()]).all():
            return Quantitative.fit(people, y, leads)
        null = Binary.fit(people, y, leads)
        if people.kinship is None or not null.kinship_share:
            return null
        basis = _basis_with(people, people.kinship.vectors[:, -_ANCESTRY_AXES:].T)
        return Binary.fit(replace(people, basis=basis, least_share=null.kinship_share), y, leads)

    @abstractmethod
    def with_leads(self, leads: Floats) -> NullModel:
        """Refitted. It must have had none."""

    @abstractmethod
    def per_unit(self, dosages: Dosages, variants: Ints) -> Floats | float:
        """What turns these variants' effects on `response` into the trait's units, or log odds."""

    @abstractmethod
    def noise(self, support: float) -> PersonalNoise:
        """What the leads leave, with this `support` for heavy tails."""

    @property
    @abstractmethod
    def intercept(self) -> float:
        """What is predicted at the mean genotypes."""

    @property
    def is_plain(self) -> bool:
        """Whether the trait was left as it was."""
        return False

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()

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
    def n_copies(self) -> int:
        """People who repeat others, in their kinship and in the trait."""
        return len(_between_copies(self.people, self.y))

    @property
    def degrees_of_freedom(self) -> int:
        """Those of `residual`."""
        return max(len(self.y) - self.given_leads.basis.shape[1] - self.n_copies, 1)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.people.kinship is None:
            return ()
        share = "no more of the trait than chance would"
        if self.kinship_share:
            share = f"{self.kinship_share:.0%} of the trait's noise"
        copies = (
            f"{self.n_copies:,} people repeat others in their kinship and in the trait, and were "
            "not counted again."
        )
        return (f"Kinship explains {share}.", *[copies] * bool(self.n_copies))


@dataclass(frozen=True, eq=False)
class Quantitative(NullModel):
    """`stretch` gives each person's values the same variance. None if they have it already.

    Genotypes are not weighted to match: a group with little noise often has small effects too, as
    with counts, and would then outweigh those who have the signal.
    """

    stretch: Floats | None

    @classmethod
    def fit(cls, people: Participants, y: Floats, leads: Floats) -> Self:
        fitted = people.basis @ ((y - y.mean()) @ people.basis)
        rest, plain = y - y.mean() - fitted, Adjustment(_basis_with(people, leads))
        (adjustment, share), variances = _with_kinship(people, y, plain, rest), None
        if people.basis.shape[1] > 1 and not people.is_gaussian:
            # The variance may also follow the mean, which weak covariates can move together.
            candidates = np.column_stack([people.covariates, fitted])
            variances = regressions.noise_variances(adjustment(rest), adjustment.basis, candidates)
        if variances is None:
            return cls(people, y, leads, rest, adjustment, share, None)
        stretch = variances**-0.5 / np.mean(variances**-0.5)
        adjustment, share = _with_kinship(people, y, plain, rest * stretch)
        return cls(people, y, leads, rest * stretch, adjustment, share, stretch)

    def with_leads(self, leads: Floats) -> Self:
        return self.fit(self.people, self.y, leads)

    def per_unit(self, dosages: Dosages, variants: Ints) -> Floats | float:
        if self.stretch is None:
            return 1.0
        plain, factors = Adjustment(self.people.basis), np.empty(len(variants))
        for part, genotypes in dosages.by_variants(variants):
            squares = plain(genotypes) ** 2
            factors[part] = squares.sum(axis=1) / (squares @ self.stretch)
        return factors

    def refined(self, z: Floats, dosages: Dosages, variants: Ints) -> Floats:
        """These variants' Wald z, with kinship's share estimated anew for each notable one."""
        kinship, z, notable = self.people.kinship, z.copy(), np.flatnonzero(np.abs(z) > 2.5)
        if kinship is not None and self.kinship_share and not self.n_copies:
            for part, genotypes in dosages.by_variants(variants[notable]):
                z[notable[part]] = own_wald_z(
                    kinship, self.kinship_share, self.people.basis, self.response, genotypes
                )
        return z

    def noise(self, support: float) -> PersonalNoise:
        """Outliers swayed the leads' fit too, so what is drawn in may go against that."""
        tame = self.adjustment.projected(drawn_in(self.residual, support))
        return Residuals(tame, float(tame @ tame) / self.degrees_of_freedom)

    @property
    def is_plain(self) -> bool:
        return self.stretch is None and self.adjustment.is_plain

    @property
    def intercept(self) -> float:
        return float(self.y.mean())

    @property
    def notes(self) -> tuple[str, ...]:
        if self.stretch is None:
            return super().notes
        low, high = np.quantile(self.stretch, [0.01, 0.99])
        own = (
            f"The trait's SD follows the covariates, by a factor of up to {high / low:.1f}, and "
            "each person's value was scaled for that."
        )
        return own, *super().notes


@dataclass(frozen=True, eq=False)
class Binary(NullModel):
    """Each person has `log_odds`, of which `genetic` is from the leads.

    One unit of log odds is `unit` of the response.
    """

    log_odds: Floats
    genetic: Floats
    unit: float

    @classmethod
    def fit(
        cls, people: Participants, y: Floats, leads: Floats, before: Floats | None = None
    ) -> Self:
        """`before` are the log odds without the leads."""
        is_case = (y == y.max()).astype(float)
        log_odds, genetic = regressions.log_odds(is_case, people.basis, leads)
        variances = regressions.case_variances(log_odds, log_odds if before is None else before)
        unit = float(np.ptp(y) * variances.mean())
        response = unit * (log_odds + (is_case - expit(log_odds)) / variances)
        weights = variances / variances.mean() if np.ptp(log_odds) else None
        weighted = Adjustment(_basis_with(people, leads), weights)
        adjustment, share = _with_kinship(people, y, weighted, response)
        return cls(people, y, leads, response, adjustment, share, log_odds, genetic, unit)

    def with_leads(self, leads: Floats) -> Self:
        return self.fit(self.people, self.y, leads, self.log_odds)

    def per_unit(self, dosages: Dosages, variants: Ints) -> Floats | float:
        return 1 / self.unit

    def noise(self, support: float) -> PersonalNoise:
        """Its variance is what the risks imply, less what kinship takes."""
        pearson = replace(self.given_leads, decorrelation=None)(self.response)
        counted = self.degrees_of_freedom / (self.degrees_of_freedom + self.n_copies)
        left = (self.residual @ self.residual) / (counted * pearson @ pearson)
        return Cases(self.residual, float(np.ptp(self.y) * self.unit * left), self.log_odds)

    @property
    def intercept(self) -> float:
        """The log odds at the mean genotypes that give the sample's share of cases."""
        intercept = wanted = logit(self._n_cases / len(self.y))
        for _ in range(30):
            intercept += wanted - logit(expit(intercept + self.genetic).mean())
        return float(intercept)

    @property
    def notes(self) -> tuple[str, ...]:
        own = (
            f"The trait is binary, with {self._n_cases:,} cases, so effects are log odds ratios, "
            "and z has a saddlepoint correction."
        )
        return own, *super().notes

    @property
    def warnings(self) -> tuple[str, ...]:
        fewer = min(self._n_cases, len(self.y) - self._n_cases)
        covariates = self.people.covariates.shape[1]
        too_many = (
            f"{covariates} covariates are too many for {fewer:,} cases or controls, so z and the "
            "odds ratios may be inflated. Keep only those that matter."
        )
        return (too_many,) * (covariates > fewer / 2)

    @property
    def _n_cases(self) -> int:
        return int(np.sum(self.y == self.y.max()))


def _basis_with(people: Participants, leads: Floats) -> Floats:
    if not len(leads):
        return people.basis
    return covariate_basis(np.column_stack([people.basis[:, 1:], leads.T]))


def _between_copies(people: Participants, y: Floats) -> Ints:
    return np.empty(0, int) if people.kinship is None else between_copies(people.kinship, y)


def _with_kinship(
    people: Participants, y: Floats, unrelated: Adjustment, response: Floats
) -> tuple[Adjustment, float]:
    if people.kinship is None:
        return unrelated, 0.0
    empty = _between_copies(people, y)
    share = explained_share(people.kinship, unrelated.basis, unrelated(response), empty)
    if not share:
        return unrelated, people.least_share
    related = replace(unrelated, decorrelation=decorrelation(people.kinship, share))
    return related, max(share, people.least_share)
