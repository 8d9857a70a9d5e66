"""Traits turned into channels, in which both their noise and their backgrounds are independent."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.noise import clear_effects
from susiemix_ppl.engines.variational.rough import rough_fit
from susiemix_ppl.engines.variational.sweep import State
from susiemix_ppl.ld.stacked import root_of
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sharing import Turning
from susiemix_ppl.model.subsets import on_a_few
from susiemix_ppl.model.whitening import likelihood_for

# So much χ² of each effect is left in what the backgrounds are estimated from. An effect that is
# no stronger may be a part of them.
_DOUBTFUL = 25.0
# Among fewer traits than this, an effect on some is much like one on all.
_MANY = 8


def turned(
    moments: Moments, names: tuple[str, ...], correlation: Floats
) -> tuple[Moments, Turning]:
    """The noise must have variance 1 in each trait."""
    dof = moments.degrees_of_freedom
    _, taken = clear_effects(moments.gram, moments.xty, moments.yty, dof)
    products = dof * correlation + taken @ taken.T
    white = Turning(names, root_of(correlation))
    model = Model.uniform(likelihood_for(_through(white, moments, products), None), Prior(), white)
    state = rough_fit(model := model.as_sketch())
    strengths, axes = _backgrounds(model, state, correlation)
    turning = Turning(names, white.back @ axes, _on_few(model, state, white))
    return replace(_through(turning, moments, products), strengths=tuple(strengths)), turning


def _on_few(model: Model, state: State, white: Turning) -> tuple[tuple[float, Floats], ...]:
    """For each signal. Effects in strong LD are taken together, as they may be one on several."""
    if len(white.names) < _MANY:
        return ()
    active = [index for index, effect in enumerate(state.effects) if effect]
    leads = np.array([effect.alpha.argmax() for effect in state.active])
    is_near = np.abs(model.cohorts[0].gram.correlation(leads, leads)) > 0.7
    whitened, variance, found = (
        model.whitened(state.noise.ratio),
        model.hyperprior.effect_variances[0],
        [],
    )
    for near in is_near[np.unique(is_near.argmax(axis=1))]:
        score = whitened.score(state.projections[active][~near].sum(axis=0))
        chi_squares = (score**2 / (whitened.diagonal + 1e-300)).sum(axis=0)
        places = np.sum([effect.alpha for effect in state.active], axis=0, where=near[:, None])
        lead = np.argmax(chi_squares * (places > 1e-3 * places.max()))
        found.append(on_a_few(whitened.diagonal[:, lead], score[:, lead], variance, white))
    return tuple(found)


def _through(turning: Turning, moments: Moments, products: Floats) -> Moments:
    forth, corrected = turning.forth, moments.corrected
    corrected = corrected and corrected._replace(rotated=forth @ corrected.rotated)
    yty = np.diagonal(forth @ products @ forth.T)
    return replace(moments, xty=forth @ moments.xty, yty=yty, corrected=corrected)


def _backgrounds(model: Model, state: State, correlation: Floats) -> tuple[Floats, Floats]:
    """The relative variances of the traits' backgrounds, along axes that make them independent.

    Along a direction of eigenvalue d, what the effects leave of y has covariance I + dB.
    """
    likelihood, size = model.likelihood, model.n_channels
    left, values = likelihood.rotated, likelihood.spectrum.values
    whitened = model.whitened(state.noise.ratio)
    for effect in state.active:
        chi_square = np.vdot(effect.square, whitened.diagonal) + 1e-300
        share = 1 - np.sqrt(min(_DOUBTFUL / chi_square, 1))
        left = left - share * likelihood.spectrum.products.to_directions(effect.mean)

    least = model.background.ratio.median / 4
    ratio = max(state.noise.ratio, least)
    for _ in range(3):
        weights = (ratio * values / (1 + ratio * values)) ** 2
        covariance = left * (weights / values) @ left.T - np.sum(weights / values) * np.eye(size)
        covariance /= weights.sum()
        ratio = max(covariance.trace() / size, least)
    # The way in which the noise goes together is known beforehand, so the variance along it is not
    # one that chance has picked. Of all else, what sampling error could explain is taken out.
    noises, directions = np.linalg.eigh(correlation)
    contrast = np.outer(directions[:, -1], directions[:, -1]) - np.eye(size) / size
    excess = np.vdot(contrast, covariance) / (1 - 1 / size) * (1 - noises[-2] / noises[-1])
    expected = ratio * np.eye(size) + excess * contrast
    error = size * (size + 1) * ratio**2 / weights.sum()
    trust = max(1 - error / (np.sum((covariance - expected) ** 2) + 1e-300), 0)
    variances, axes = np.linalg.eigh(expected + trust * (covariance - expected))
    variances = np.maximum(variances, max(np.median(variances), ratio / 16))
    # Powers of two are near enough, and let the sampler share its work among channels.
    strengths = 2.0 ** np.rint(np.log2(variances / variances.min()))
    return strengths / strengths.mean(), axes
