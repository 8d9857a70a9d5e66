"""The check of z against the LD, from start to finish."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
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

# A panel's errors have heavier tails than a Gaussian's, so the fit allows for more than is seen.
# The tails are heaviest where little resolution is left, as with a panel of another ancestry.
_MARGIN_BY_RESOLUTION = {0.1: 2.5, 0.2: 1.75}
_SMALL_SHARE_OF_N = 0.7
# A variant that lacks fewer of the people than this was measured in all of them.
_NEGLIGIBLY_MISSING = 0.005
_BEYOND_REPAIR = 0.1
_NO_ERROR = ErrorModel(1.0, scatter=ROUNDING_SCATTER)


class Checked(NamedTuple):
    """The moments to fit. Indices refer to the variants that were checked."""

    moments: Moments
    verdict: LDVerdict
    outliers: dict[int, str]
    suspects: dict[int, str]
    notes: tuple[str, ...] = ()


def check_ld(moments: Moments, share_of_n: Floats, in_sample: bool | None) -> Checked:
    """Choose the likelihood, and set clear outliers aside. `in_sample` is what the user says."""
    missing = np.abs(1 / share_of_n - 1)
    missing[missing < _NEGLIGIBLY_MISSING] = 0
    evidence = _evidence_among_complete(moments, missing) if in_sample is None else None
    agrees = in_sample or (evidence is not None and evidence < CLEAR_EVIDENCE)
    verdict = LDVerdict("in-sample" if in_sample else "agrees", evidence)
    if agrees and not missing.any():
        return Checked(moments, verdict, {}, {})
    panel = RotatedZ.of(moments, missing)
    notes = _repair_notes(panel.likelihood)
    if in_sample:
        return Checked(corrected(panel, _NO_ERROR), verdict, {}, {}, notes)

    scatter = TYPICAL_SCATTER if missing.any() else ROUNDING_SCATTER
    is_outlier, surprises = find_outliers(panel, scatter)
    outliers = _describe(np.flatnonzero(is_outlier), surprises, share_of_n)
    is_suspect = (surprises.suspect | (share_of_n < _SMALL_SHARE_OF_N)) & ~is_outlier
    suspects = _describe(np.flatnonzero(is_suspect), surprises, share_of_n)
    if outliers:
        moments = moments.select(np.flatnonzero(~is_outlier))
        panel = RotatedZ.of(moments, missing[~is_outlier])
    if agrees:
        return Checked(corrected(panel, _NO_ERROR), verdict, outliers, suspects, notes)

    _refuse_if_unrelated(panel, scatter)
    probe = panel.probe(ROUNDING_SCATTER)
    if in_sample is None and not missing.any():
        evidence = evidence_in_full(panel, probe)
        if evidence < CLEAR_EVIDENCE and not notes and _can_be_in_sample(moments):
            return Checked(moments, LDVerdict("agrees", evidence), outliers, suspects)
    status: Status = "mismatch" if in_sample is None else "declared panel"
    errors = _with_margin(panel, probe.errors)
    verdict = LDVerdict(status, evidence, _resolution(panel, errors))
    return Checked(corrected(panel, errors), verdict, outliers, suspects, notes)


def _evidence_among_complete(moments: Moments, missing: Floats) -> float:
    """Missing people would pass for a panel's error. Too few complete variants clear nothing."""
    complete = np.flatnonzero(missing == 0)
    is_enough = len(missing) / 4 <= len(complete) < len(missing)
    if is_enough or len(complete) == len(missing):
        return mismatch_evidence(moments.select(complete) if is_enough else moments)
    return max(mismatch_evidence(moments), CLEAR_EVIDENCE)


def _refuse_if_unrelated(panel: RotatedZ, scatter: float) -> None:
    if unrelated_share(panel, scatter) > 0.5:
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


def _with_margin(panel: RotatedZ, errors: ErrorModel) -> ErrorModel:
    resolutions, margins = zip(*_MARGIN_BY_RESOLUTION.items(), strict=True)
    resolution = _resolution(panel, errors.with_margin(min(margins)))
    return errors.with_margin(float(np.interp(resolution, resolutions, margins)))


def _resolution(panel: RotatedZ, errors: ErrorModel) -> float:
    """Each direction's precision as a share of what it would be in-sample, averaged."""
    variances = panel.directions.variances
    return float(np.mean(variances(errors.with_margin(0))[:-1] / variances(errors)[:-1]))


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
