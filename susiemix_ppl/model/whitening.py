"""From moments to a likelihood, decomposing no more of X'X than the background calls for."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.ld.gram import FEW_PEOPLE, DenseGram, UnknownGram
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.model.likelihood import Likelihood
from susiemix_ppl.model.moments import Moments, impossible_fit
from susiemix_ppl.model.sketch import Truncated

# The share by which the variance may be wrong in the directions that a spectrum leaves out.
TAIL_TOLERANCE = 0.02
# Up to this size, the whole spectrum costs little more than a part of it.
_FEW_VARIANTS = 600


def likelihood_for(moments: Moments, ratio: float | None) -> Likelihood:
    """A likelihood that is accurate for ρ up to `ratio`. For None, one to estimate ρ from."""
    gram = moments.gram
    if isinstance(gram, UnknownGram):
        return _in_sample(moments, Spectrum.empty(len(gram)))
    if moments.corrected is not None or has_few_people(moments):
        return complete_likelihood(moments)
    if ratio == 0:
        return _in_sample(moments, Spectrum.empty(len(gram)))
    if len(gram) > _FEW_VARIANTS:
        spectrum = _leading_spectrum(moments, (ratio or 0.0) * max(moments.strengths))
        if spectrum is not None:
            return _in_sample(moments, spectrum)
    # Products still go through X'X, so that a dropped eigenvalue loses nothing.
    through_gram = isinstance(gram, DenseGram) and gram.spectrum.rank < moments.degrees_of_freedom
    return _in_sample(moments, replace(gram.spectrum, complete=not through_gram))


def is_accurate(likelihood: Likelihood, ratio: float) -> bool:
    """Whether the likelihood has enough of the spectrum for this ρ."""
    strongest = ratio * max(likelihood.moments.strengths)
    return (
        ratio == 0
        or not likelihood.spectrum.tail
        or strongest * likelihood.spectrum.tail <= TAIL_TOLERANCE
    )


def has_few_people(moments: Moments) -> bool:
    """Whether the variants outnumber a small sample, and so may span it."""
    return moments.degrees_of_freedom <= min(len(moments.gram), FEW_PEOPLE)


def complete_likelihood(moments: Moments) -> Likelihood:
    """The likelihood on the whole spectrum."""
    if moments.corrected is not None:
        return Likelihood(moments, *moments.corrected, leftover=0.0, spare=0.0)
    spectrum = moments.gram.spectrum
    spanned = int(moments.degrees_of_freedom)
    if spectrum.values[spanned:].sum() < 1e-3 * spectrum.values.sum():
        spectrum = spectrum.head(spanned)
    return _in_sample(moments, spectrum)


def _leading_spectrum(moments: Moments, ratio: float) -> Spectrum | None:
    most = min(len(moments.gram), moments.degrees_of_freedom) * 0.65
    for stage in range(20):
        spectrum = moments.gram.leading(stage)
        error = ratio * spectrum.tail
        if error <= TAIL_TOLERANCE:
            return spectrum
        # Doubling the rank cuts the tail about sixfold. Past `most`, all of it is cheaper.
        if spectrum.rank * max(2, (error / TAIL_TOLERANCE) ** 0.38) > most:
            break
    if moments.degrees_of_freedom <= len(moments.gram):
        return None
    spectrum = moments.gram.leading(None)
    return spectrum if ratio * spectrum.tail <= TAIL_TOLERANCE else None


def _in_sample(moments: Moments, spectrum: Spectrum) -> Likelihood:
    """For X'X and X'y from the same people."""
    if spectrum.negative_share > 1e-3:
        raise InconsistentDataError(
            "X'X or the LD matrix is not positive semidefinite, so it is not from one set of "
            "people. Compute it from mean-filled genotypes, or give z-scores and do not "
            "declare it in-sample, which repairs it."
        )
    rotated = spectrum.rotate(moments.xty)
    leftover = moments.yty - (rotated**2).sum(axis=-1)
    spare = moments.degrees_of_freedom - spectrum.rank
    if np.any(leftover < -0.01 * moments.yty) or spare < 0:
        raise impossible_fit()
    kind = Likelihood if spectrum.complete else Truncated
    return kind(moments, spectrum, rotated, np.maximum(leftover, 0) if spare else 0.0, spare)
