"""From moments to a whitened problem, decomposing no more than the background calls for."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InconsistentDataError
from susiemix_ppl.whitening.gram import DenseGram, UnknownGram
from susiemix_ppl.whitening.noise import Directions, Noise
from susiemix_ppl.whitening.problem import Moments, Problem, impossible_fit
from susiemix_ppl.whitening.spectrum import Spectrum

# The share by which the variance may be wrong in the directions that a spectrum leaves out.
TAIL_TOLERANCE = 0.01
# Up to these sizes, the whole spectrum costs little more than a part of it.
_FEW_VARIANTS = 600
_FEW_PEOPLE = 2500

_panel_problems: "WeakKeyDictionary[Moments, tuple]" = WeakKeyDictionary()


def problem_for(moments: Moments, ratio: float | None) -> Problem:
    """A problem that is accurate for ρ up to `ratio`. For None, one to estimate ρ from."""
    gram = moments.gram
    if moments.mismatch is not None:
        return panel_problem(moments)
    if isinstance(gram, UnknownGram):
        return in_sample_problem(moments, Spectrum.empty(len(gram)))
    if has_few_people(moments):
        return complete_problem(moments)
    if ratio == 0:
        return in_sample_problem(moments, Spectrum.empty(len(gram)))
    if len(gram) > _FEW_VARIANTS:
        spectrum = _leading_spectrum(moments, ratio or 0.0)
        if spectrum is not None:
            return in_sample_problem(moments, spectrum)
    # Products still go through X'X, so that a dropped eigenvalue loses nothing.
    through_gram = isinstance(gram, DenseGram) and gram.spectrum.rank < moments.degrees_of_freedom
    return in_sample_problem(moments, replace(gram.spectrum, complete=not through_gram))


def is_accurate(problem: Problem, ratio: float, slack: float = 1.0) -> bool:
    """Whether the problem has enough of the spectrum for this ρ."""
    return ratio == 0 or ratio * problem.spectrum.tail <= slack * TAIL_TOLERANCE


def has_few_people(moments: Moments) -> bool:
    """Whether the variants outnumber a small sample, and so may span it."""
    return moments.degrees_of_freedom <= min(len(moments.gram), _FEW_PEOPLE)


def complete_problem(moments: Moments) -> Problem:
    """The problem on the whole spectrum."""
    if moments.mismatch is not None:
        return panel_problem(moments)
    spectrum = moments.gram.spectrum
    spanned = int(moments.degrees_of_freedom)
    if spectrum.values[spanned:].sum() < 1e-3 * spectrum.values.sum():
        spectrum = spectrum.head(spanned)
    return in_sample_problem(moments, spectrum)


def _leading_spectrum(moments: Moments, ratio: float) -> Spectrum | None:
    most = min(len(moments.gram), moments.degrees_of_freedom) * 0.65
    for stage in range(20):
        spectrum = moments.gram.leading[stage]
        error = ratio * spectrum.tail
        if error <= TAIL_TOLERANCE:
            return spectrum
        # Doubling the rank cuts the tail about sixfold. Past `most`, all of it is cheaper.
        if spectrum.rank * max(2, (error / TAIL_TOLERANCE) ** 0.38) > most:
            break
    if moments.degrees_of_freedom <= len(moments.gram):
        return None
    spectrum = moments.gram.leading.whole
    return spectrum if ratio * spectrum.tail <= TAIL_TOLERANCE else None


def in_sample_problem(moments: Moments, spectrum: Spectrum) -> Problem:
    """The exact likelihood, for X'X and X'y from the same people."""
    if negative_share(spectrum) > 1e-3:
        raise InconsistentDataError(
            "X'X or the LD matrix is not positive semidefinite, so it is not from one set of "
            "people. Compute it from mean-filled genotypes, or give z-scores and do not "
            "declare it in-sample, which repairs it."
        )
    rotated = spectrum.rotate(moments.xty)
    leftover = moments.yty - float(rotated @ rotated)
    spare = moments.degrees_of_freedom - spectrum.rank
    if leftover < -0.01 * moments.yty or spare < 0:
        raise impossible_fit()
    basis = np.zeros((spectrum.rank + 1, len(Noise._fields)))
    basis[:, 0] = 1
    basis[:-1, 1] = spectrum.values
    if spectrum.tail:
        basis[-1, 1] = max(moments.gram.diagonal.sum() - spectrum.values.sum(), 0) / spare
    directions = Directions(basis, np.append(np.ones(spectrum.rank), spare))
    return Problem(moments, spectrum, rotated, max(leftover, 0) if spare else 0.0, directions)


def panel_problem(moments: Moments) -> Problem:
    """The likelihood of z alone, with room in the noise for the error of a panel's LD."""
    if moments not in _panel_problems:
        _panel_problems[moments] = _rotate_to_panel(moments)
    return Problem(moments, *_panel_problems[moments])


def with_least_error(moments: Moments, least_error: tuple[float, ...]) -> Moments:
    """The same panel's moments, which need not be decomposed again."""
    floored = replace(moments, least_error=least_error)
    _panel_problems[floored] = _panel_problems[moments]
    return floored


def _rotate_to_panel(moments: Moments) -> tuple[Spectrum, Floats, float, Directions]:
    assert moments.mismatch is not None
    gram, dof = moments.gram, moments.degrees_of_freedom
    # Scaling makes each variant's own error the same size, so that it is white in any basis.
    scale = moments.mismatch**-0.5
    is_even = bool(np.all(scale == 1))
    spectrum = (gram if is_even else gram.select(np.arange(len(gram)), scale)).spectrum
    xty = scale * moments.xty
    rotated = spectrum.rotate(xty)
    outside = xty - spectrum.loadings @ rotated
    if not is_even:
        spectrum = replace(spectrum, loadings=spectrum.loadings / scale[:, None])

    ld = spectrum.values / dof
    ones = np.ones_like(ld)
    basis = np.column_stack([ones, spectrum.values, ones, 1 / ld, ld**-0.5])
    # Where the panel has no variance at all, z is scatter and nothing else.
    basis = np.vstack([basis, Noise(0, scatter=1)])
    spare = len(gram) - spectrum.rank
    leftover = float(outside @ outside) / dof if spare else 0.0
    return spectrum, rotated, leftover, Directions(basis, np.append(ones, spare))


def negative_share(spectrum: Spectrum) -> float:
    """The size of the negative eigenvalues, as a share of the positive ones."""
    if spectrum.negative is None:
        return 0.0
    return float(-spectrum.negative.sum() / spectrum.values.sum())
