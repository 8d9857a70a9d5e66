"""SuSiE-mixture as published: one ascent, with every variance at its best value."""

from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.variational.noise import Profile, gaussian_fit
from susiemix_ppl.engines.variational.placement import Labelled
from susiemix_ppl.engines.variational.sweep import Run, State, ascend
from susiemix_ppl.model.likelihood import Likelihood, Noise
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal

# Where X spans nearly every sample, a background can pass for the noise and send σ² to zero.
# So σ² is kept above this share of var(y).
_LEAST_RESIDUAL = 0.05


def point_estimates(
    model: Model, start: State | None, tol: float, max_iter: int
) -> tuple[Run, Model]:
    """The run, and the model with as much of the spectrum as it needed."""
    ratio = model.background.ratio
    state = start or State.empty(model)
    state = state if ratio.log_sd else state.at(ratio.median)
    while True:
        update_noise = partial(_best_noise, _AtBestResidual(model, _coarse_ratios(model)))
        placement = Labelled(model.hyperprior, model.log_weights)
        run = ascend(state, model, placement, update_noise, tol, max_iter)
        finer = model.accurate_to(run.state.noise.ratio)
        if finer is model:
            return run, model
        model, state = finer, State.of(run.state.effects, run.state.noise, finer)


class _AtBestResidual(Profile):
    """With σ² at its best value."""

    def _free_residual(
        self, squares: Floats, likelihood: Likelihood, prior: LogNormal
    ) -> tuple[Floats, Floats]:
        is_spanned = likelihood.spare < 0.05 * likelihood.spectrum.rank
        is_saturated = self.model.background.is_free and is_spanned
        least = _LEAST_RESIDUAL * likelihood.moments.trait_variance if is_saturated else 0
        residual = np.maximum(squares / likelihood.dimensions, least)
        return residual, gaussian_fit(squares, residual, likelihood)


def _coarse_ratios(model: Model) -> Floats:
    ratio = model.background.ratio
    if not ratio.log_sd:
        return np.array([ratio.median])
    return np.append(0, np.geomspace(1e-3, 1e9, 56) / model.largest_eigenvalue)


def _best_noise(coarse: _AtBestResidual, rss: Floats, noise: Noise) -> tuple[Noise, float]:
    """The best of a coarse grid, refined between its neighbours."""
    if len(coarse.ratios) == 1:
        return coarse.best_noise(rss, noise)
    best = int(coarse(rss)[0].argmax())
    bounds = coarse.ratios[np.clip([best - 1, best + 1], 0, len(coarse.ratios) - 1)]
    refined = minimize_scalar(
        lambda ratio: -_AtBestResidual(coarse.model, np.array([ratio]))(rss)[0][0],
        bounds=bounds,
        options={"xatol": 1e-8 * bounds[1]},
    )
    choices = np.array([0, noise.ratio, refined.x])
    return _AtBestResidual(coarse.model, choices).best_noise(rss, noise)
