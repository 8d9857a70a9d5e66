"""The check of z against the LD from start to finish, and what it tells the user."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InconsistentDataError, InputError
from susiemix_ppl.ld.agreement import (
    CLEAR_EVIDENCE,
    evidence_in_blocks,
    evidence_in_full,
    probe,
)
from susiemix_ppl.ld.outliers import Surprises, find_outliers
from susiemix_ppl.whitening.build import (
    complete_problem,
    negative_share,
    panel_problem,
    with_least_error,
)
from susiemix_ppl.whitening.noise import Noise
from susiemix_ppl.whitening.problem import Moments, Problem

# A typical panel's scatter, against which the error from missing samples is weighed.
_TYPICAL_SCATTER = 0.02
# A panel's errors have heavier tails than a Gaussian's, so the fit allows for more than is seen.
# The tails are heaviest where little resolution is left, as with a panel of another ancestry.
_MARGIN_BY_RESOLUTION = {0.1: 2.5, 0.2: 1.75}
_SMALL_SHARE_OF_N = 0.7
_BEYOND_REPAIR = 0.1

Status = Literal["in-sample", "agrees", "mismatch", "declared panel", "no LD"]

_MEANINGS: dict[Status, str] = {
    "in-sample": "The LD is from the same people as the trait.",
    "agrees": "z and the LD agree, so the exact in-sample likelihood was used.",
    "mismatch": "z and the LD disagree, as they do with a reference panel. The fit allows for it.",
    "declared panel": "The LD was declared to be from a panel. The fit allows for its error.",
    "no LD": "No LD was given, so one signal was fitted and purity is unknown.",
}


@dataclass(frozen=True)
class LDVerdict:
    """Whether z and the LD agree.

    Attributes
    ----------
    status
        "in-sample", "agrees", "mismatch", "declared panel" or "no LD".
    evidence
        The log likelihood ratio for mismatch, where it was tested. Above 6 is a mismatch.
    resolution
        The share of the locus's independent directions that are still usable: 1 is all of them.
    suspects
        Variant → why it is suspect. These were kept; clear outliers are set aside instead.
    """

    status: Status
    evidence: float | None = None
    resolution: float = 1.0
    suspects: dict[str, str] = field(default_factory=dict)

    @property
    def agrees(self) -> bool:
        """Whether the exact in-sample likelihood was used."""
        return self.status in {"in-sample", "agrees"}

    def __str__(self) -> str:
        cost = f" That cost {1 - self.resolution:.0%} of the resolution."
        return _MEANINGS[self.status] + (cost if self.resolution < 1 else "")


class Checked(NamedTuple):
    """The moments to fit. Indices refer to the variants that were checked."""

    moments: Moments
    verdict: LDVerdict
    outliers: dict[int, str]
    suspects: dict[int, str]
    notes: tuple[str, ...] = ()


def check_ld(moments: Moments, share_of_n: Floats, declared_panel: bool) -> Checked:
    """Choose the likelihood, and set clear outliers aside."""
    evidence = None if declared_panel else mismatch_evidence(moments)
    if evidence is not None and evidence < CLEAR_EVIDENCE:
        return Checked(moments, LDVerdict("agrees", evidence), {}, {})

    missing = np.maximum(1 / share_of_n - 1, 0)
    problem = panel_problem(replace(moments, mismatch=1 + missing / _TYPICAL_SCATTER))
    notes = _repair_notes(problem)
    is_outlier, surprises = find_outliers(problem)
    outliers = _describe(np.flatnonzero(is_outlier), surprises, share_of_n)
    is_suspect = (surprises.suspect | (share_of_n < _SMALL_SHARE_OF_N)) & ~is_outlier
    suspects = _describe(np.flatnonzero(is_suspect), surprises, share_of_n)
    if outliers:
        problem = panel_problem(problem.moments.select(np.flatnonzero(~is_outlier)))
    state = probe(problem)

    if not declared_panel:
        evidence = evidence_in_full(problem, state)
        in_sample = replace(problem.moments, mismatch=None)
        if evidence < CLEAR_EVIDENCE and not notes and _can_be_in_sample(in_sample):
            return Checked(in_sample, LDVerdict("agrees", evidence), outliers, suspects)
    status: Status = "declared panel" if declared_panel else "mismatch"
    noise = _with_margin(problem, state.noise)
    verdict = LDVerdict(status, evidence, _resolution(problem, noise))
    return Checked(with_least_error(problem.moments, noise[2:]), verdict, outliers, suspects, notes)


def mismatch_evidence(moments: Moments) -> float:
    """The log likelihood ratio for mismatch: infinite if no one sample could give these data."""
    try:
        return evidence_in_blocks(moments)
    except InconsistentDataError:
        return np.inf


def _can_be_in_sample(moments: Moments) -> bool:
    try:
        complete_problem(moments)
    except InconsistentDataError:
        return False
    return True


def _repair_notes(problem: Problem) -> tuple[str, ...]:
    share = negative_share(problem.spectrum)
    if share > _BEYOND_REPAIR:
        raise InputError(
            f"The LD matrix is far from positive semidefinite: its negative eigenvalues are "
            f"{share:.0%} of its positive ones, and no repair is sound. Was it thresholded, "
            "windowed or pieced together? Compute it from one set of genotypes, or give those."
        )
    if problem.spectrum.negative is None:
        return ()
    least = problem.spectrum.negative.min(initial=0) / problem.moments.degrees_of_freedom
    if least > -1e-2:
        return ()
    return (
        f"The LD matrix is not positive semidefinite (least eigenvalue {least:.2g}). "
        "It was repaired by setting the negative eigenvalues to zero.",
    )


def _with_margin(problem: Problem, noise: Noise) -> Noise:
    def times(margin: float) -> Noise:
        return Noise(*noise[:2], *(margin * term for term in noise[2:]))

    resolutions, margins = zip(*_MARGIN_BY_RESOLUTION.items(), strict=True)
    return times(float(np.interp(_resolution(problem, times(min(margins))), resolutions, margins)))


def _resolution(problem: Problem, noise: Noise) -> float:
    """Each direction's precision as a share of what it would be in-sample, averaged."""
    variances = problem.directions.variances
    in_sample = noise._replace(inflation=0, scatter=0, drift=0)
    return float(np.mean(variances(in_sample)[:-1] / variances(noise)[:-1]))


def _describe(variants: Ints, surprises: Surprises, share_of_n: Floats) -> dict[int, str]:
    # Variants that are twins in a panel only by chance can differ in sign, but not by much.
    flipped = surprises.looks_flipped & (surprises.gap > 4)

    def reason(j: int) -> str:
        clash = (
            f"z is {surprises.z[j]:.1f} where its neighbours predict {surprises.expected[j]:.1f}"
        )
        if flipped[j]:
            return f"likely flipped allele: {clash}"
        if share_of_n[j] < _SMALL_SHARE_OF_N:
            return f"much smaller N: {share_of_n[j]:.0%} of the usual"
        return f"outlier: {clash}"

    return {j: reason(j) for j in variants.tolist()}
