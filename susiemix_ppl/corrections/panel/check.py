"""The check of z against the LD, from start to finish."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from susiemix_ppl.corrections.missing_people import MissingPeople
from susiemix_ppl.corrections.panel.correction import corrected
from susiemix_ppl.corrections.panel.error_model import ROUNDING_SCATTER, ErrorModel
from susiemix_ppl.corrections.panel.evidence import (
    CLEAR_EVIDENCE,
    evidence_in_full,
    mismatch_evidence,
    unrelated_share,
)
from susiemix_ppl.corrections.panel.outliers import Surprises, find_outliers
from susiemix_ppl.corrections.panel.rotated import TYPICAL_SCATTER, RotatedZ
from susiemix_ppl.corrections.panel.verdict import LDVerdict, Status
from susiemix_ppl.errors import InconsistentDataError, InputError
from susiemix_ppl.model.likelihood import Likelihood
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.whitening import complete_likelihood
from susiemix_ppl.variants.reasons import Cause, Reason

# A panel's errors have heavier tails than a Gaussian's, so the fit allows for more than is seen.
# The tails are heaviest where little resolution is left, as with a panel of another ancestry.
_MARGIN_BY_RESOLUTION = {0.1: 2.5, 0.2: 1.75}
_BEYOND_REPAIR = 0.1
_NO_ERROR = ErrorModel(1.0, scatter=ROUNDING_SCATTER)


class PanelCorrection(NamedTuple):
    """The moments to fit, which lack the outliers. Indices are of the variants that were given."""

    moments: Moments
    verdict: LDVerdict
    outliers: Mapping[int, Reason] = {}
    suspects: Mapping[int, Reason] = {}
    notes: tuple[str, ...] = ()


def correct_for_panel(
    moments: Moments, missing: MissingPeople, in_sample: bool | None
) -> PanelCorrection:
    """Choose the likelihood, and set clear outliers aside. `in_sample` is what the user says."""
    evidence = _evidence_among_complete(moments, missing) if in_sample is None else None
    agrees = in_sample or (evidence is not None and evidence < CLEAR_EVIDENCE)
    verdict = LDVerdict("in-sample" if in_sample else "agrees", evidence)
    if agrees and not missing:
        return PanelCorrection(moments, verdict)
    rotated_z = RotatedZ.of(moments, missing)
    notes = _repair_notes(rotated_z.likelihood)
    if in_sample:
        return PanelCorrection(corrected(rotated_z, _NO_ERROR), verdict, notes=notes)

    scatter = TYPICAL_SCATTER if missing else ROUNDING_SCATTER
    is_outlier, surprises = find_outliers(rotated_z, scatter)
    suspects = _reasons(surprises, missing.suspects())
    outliers = {j: suspects.pop(j) for j in np.flatnonzero(is_outlier).tolist()}
    if outliers:
        rest = np.flatnonzero(~is_outlier)
        moments = moments.select(rest)
        rotated_z = RotatedZ.of(moments, missing.select(rest))
    if agrees:
        return PanelCorrection(corrected(rotated_z, _NO_ERROR), verdict, outliers, suspects, notes)

    _refuse_if_unrelated(rotated_z, scatter)
    probe = rotated_z.probe(ROUNDING_SCATTER)
    if in_sample is None and not missing:
        evidence = evidence_in_full(rotated_z, probe)
        if evidence < CLEAR_EVIDENCE and not notes and _can_be_in_sample(moments):
            return PanelCorrection(moments, LDVerdict("agrees", evidence), outliers, suspects)
    status: Status = "mismatch" if in_sample is None else "declared panel"
    errors = _with_margin(rotated_z, probe.errors)
    verdict = LDVerdict(status, evidence, _resolution(rotated_z, errors))
    return PanelCorrection(corrected(rotated_z, errors), verdict, outliers, suspects, notes)


def _evidence_among_complete(moments: Moments, missing: MissingPeople) -> float:
    """Missing people would pass for a panel's error, so only variants that lack none are tested.

    If those are under a quarter, the LD cannot be shown to be in-sample, and counts as a panel's.
    """
    complete = np.flatnonzero(missing.variances == 0)
    if len(complete) < len(missing.shares) / 4:
        return max(mismatch_evidence(moments), CLEAR_EVIDENCE)
    return mismatch_evidence(moments.select(complete) if missing else moments)


def _refuse_if_unrelated(rotated_z: RotatedZ, scatter: float) -> None:
    if unrelated_share(rotated_z, scatter) > 0.5:
        raise InputError(
            "z does not follow this LD: variants in strong LD differ in z about as much as "
            "any two do, which no reference panel explains. The LD is probably in another "
            "order than z, or for another region, or many alleles look flipped. Give the "
            "matrix's own variants with --ld-variants and make it with PLINK 1.9's "
            "--keep-allele-order or PLINK 2's ref-based, or give the genotypes as --panel."
        )


def _can_be_in_sample(moments: Moments) -> bool:
    try:
        complete_likelihood(moments)
    except InconsistentDataError:
        return False
    return True


def _repair_notes(likelihood: Likelihood) -> tuple[str, ...]:
    share = likelihood.spectrum.negative_share
    if share > _BEYOND_REPAIR:
        raise InputError(
            f"The LD matrix is far from positive semidefinite: its negative eigenvalues are "
            f"{share:.0%} of its positive ones, and no repair is sound. Was it thresholded, "
            "windowed or pieced together? Compute it from one set of genotypes, or give those."
        )
    if likelihood.spectrum.negative is None:
        return ()
    least = likelihood.spectrum.negative.min(initial=0) / likelihood.moments.degrees_of_freedom
    if least > -1e-2:
        return ()
    return (
        f"The LD matrix is not positive semidefinite (least eigenvalue {least:.2g}). "
        "It was repaired by setting the negative eigenvalues to zero.",
    )


def _with_margin(rotated_z: RotatedZ, errors: ErrorModel) -> ErrorModel:
    resolutions, margins = zip(*_MARGIN_BY_RESOLUTION.items(), strict=True)
    resolution = _resolution(rotated_z, errors.with_margin(min(margins)))
    return errors.with_margin(float(np.interp(resolution, resolutions, margins)))


def _resolution(rotated_z: RotatedZ, errors: ErrorModel) -> float:
    """Each direction's precision as a share of what it would be in-sample, averaged."""
    variances = rotated_z.directions.variances
    return float(np.mean(variances(errors.with_margin(0))[:-1] / variances(errors)[:-1]))


def _reasons(surprises: Surprises, small: Mapping[int, Reason]) -> dict[int, Reason]:
    """For each variant that is suspect, or is among those with a `small` n."""
    # Variants that are twins in a panel only by chance can differ in sign, but not by much.
    flipped = surprises.looks_flipped & (surprises.gap > 4)

    def reason(j: int) -> Reason:
        clash = (
            f"z is {surprises.z[j]:.1f} where its neighbours predict {surprises.expected[j]:.1f}"
        )
        return (
            Reason(Cause.FLIPPED, clash)
            if flipped[j]
            else small.get(j, Reason(Cause.OUTLIER, clash))
        )

    return {j: reason(j) for j in sorted({*np.flatnonzero(surprises.suspect).tolist(), *small})}
