"""Two regressions on the covariates: of a binary trait's risk, and of another's variance."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.people.support import support
from susiemix_ppl.ld.adjustment import covariate_basis

# Prior SDs of a coefficient: per SD of a covariate, and over the range of a genotype. They keep it
# finite if a group has no cases, or no controls.
_COVARIATE_SD, _GENOTYPE_SD = 10.0, 3.0
_MOST_LOG_ODDS = 18.0
# As a share of the mean variance.
_LEAST_VARIANCE = 0.05


def log_odds(is_case: Floats, basis: Floats, genotypes: Floats) -> tuple[Floats, Floats]:
    """Each person's, from the covariates and (variant, person) leads; and the leads' part of it."""

    def slopes(predictor: Floats) -> tuple[Floats, Floats]:
        risk = expit(predictor)
        return is_case - risk, risk * (1 - risk)

    leads = _GENOTYPE_SD * genotypes.T / np.ptp(genotypes, axis=1)
    design = np.column_stack([_COVARIATE_SD * np.sqrt(len(basis)) * basis, leads])
    start = logit(is_case.mean())
    sizes = _most_probable(design, start, slopes)
    fitted = np.clip(start + design @ sizes, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    return fitted, leads @ sizes[basis.shape[1] :]


def case_variances(log_odds: Floats, without_leads: Floats) -> Floats:
    """μ(1 − μ), but at least half its mean on the way from the log odds `without_leads`.

    A variant whose carriers are all cases, or all controls, would otherwise lose its evidence.
    """
    risk, moved = expit(log_odds), log_odds - without_leads
    mean = np.divide(risk - expit(without_leads), moved, out=0 * risk, where=np.abs(moved) > 0.1)
    return np.maximum(risk * (1 - risk), mean / 2)


def noise_variances(residual: Floats, basis: Floats, candidates: Floats) -> Floats | None:
    """Each person's over the mean, log-linear in the `candidates` that matter. None if none does.

    Those are found from the ranks of the squared residuals, which outliers cannot sway.
    """
    # Someone with a covariate of their own shows nothing of the noise.
    spare = 1 - np.einsum("ik,ik->i", basis, basis)
    is_telling = spare > 0.01
    squares = is_telling * residual**2 / np.maximum(spare, 0.01)
    scores = ndtri((pd.Series(squares[is_telling]).rank().to_numpy() - 0.5) / is_telling.sum())
    centred = candidates[is_telling] - candidates[is_telling][0]
    centred -= centred.mean(axis=0)
    z = scores @ centred / (np.linalg.norm(centred, axis=0) + 1e-300)
    supports = np.array([support(p) for p in 2 * len(z) * ndtr(-np.abs(z))])
    if not supports.any():
        return None

    # A group in which the trait is constant must not take the fit to infinity.
    squares += 1e-3 * squares.mean() * is_telling

    def slopes(predictor: Floats) -> tuple[Floats, Floats]:
        return (squares * np.exp(-predictor) - is_telling) / 2, is_telling / 2

    design = _COVARIATE_SD * np.sqrt(len(basis)) * covariate_basis(candidates[:, supports > 0])
    variances = np.exp(
        supports.max() * design @ _most_probable(design, np.log(squares.mean()), slopes)
    )
    return np.maximum(variances / variances.mean(), _LEAST_VARIANCE)


def _most_probable(
    design: Floats, start: float, slopes: Callable[[Floats], tuple[Floats, Floats]]
) -> Floats:
    """The coefficients of start + design @ coefficients, each with a standard normal prior.

    `slopes` gives each person's gradient and information of the log likelihood.
    """
    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        gradient, information = slopes(start + design @ coefficients)
        curvature = (design.T * information) @ design + np.eye(len(coefficients))
        step = np.linalg.solve(curvature, gradient @ design - coefficients)
        largest = np.abs(design @ step).max()
        # A long Newton step overshoots where the likelihood is far from quadratic.
        coefficients += step / max(largest / 2, 1)
        if largest < 1e-7:
            break
    return coefficients
