"""A variational posterior as a `Fit`, with susieR's arrays, and a `Fit` as a start."""

from typing import Any

import numpy as np

from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.estimates import Estimates
from susiemix_ppl.engines.variational.sweep import Effect, State
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal
from susiemix_ppl.model.single_effect import Regression, Sizes
from susiemix_ppl.results.effects import EffectSize, as_regressed
from susiemix_ppl.results.result import Fit
from susiemix_ppl.results.sets import Signal
from susiemix_ppl.results.signals import describe


def labelled_signals(state: State, model: Model, locus: Locus) -> tuple[Signal, ...]:
    """SuSiE's own: each of a single run's effects, taken to be there."""
    signals = []
    for index, effect in enumerate(state.effects):
        if effect:
            lbf = float(np.logaddexp.reduce(effect.sizes.lbf + model.log_weights))
            sizes = _sizes(state, index, model, locus)
            signals.append(describe(locus, index, effect.alpha, 1.0, lbf, effect.sizes.lbf, sizes))
    return tuple(signals)


def _sizes(state: State, index: int, model: Model, locus: Locus) -> tuple[EffectSize, ...]:
    effect, whitened = state.effects[index], model.whitened(state.noise.ratio)
    assert effect is not None
    score = whitened.score(state.projections.sum(axis=0) - state.projections[index])
    regression = Regression(whitened.diagonal / state.noise.residual, model.hyperprior.sharing)
    variance = LogNormal(effect.variance)
    return as_regressed(locus, effect.alpha, regression, variance, score / state.noise.residual)


def susie_arrays(
    signals: tuple[Signal, ...], estimates: Estimates, locus: Locus, labelled: State | None
) -> dict[str, Any]:
    """A row for each signal, in the place that its name says. The other effects are off."""
    model = estimates.model
    alpha = locus.expand(np.tile(np.exp(model.log_weights), (model.L, 1)))
    mu, lbf_variable = np.zeros((2, *alpha.shape))
    variances, lbf = np.zeros((2, model.L))
    moments = locus.by_name(estimates.effects.sparse_mean), estimates.effects.sparse_square
    mean, square = (
        locus.expand(m.mean(axis=0) / np.maximum(estimates.pip, 1e-300)) for m in moments
    )
    for signal in signals:
        row = signal.effect
        alpha[row], lbf_variable[row] = signal.probabilities, signal.lbf_variable
        lbf[row] = signal.log_bayes_factor
        if labelled and (effect := labelled.effects[row]):
            mu[row] = locus.expand(locus.by_name(effect.sizes.mean).mean(axis=0))
            variances[row] = effect.variance
        else:
            given = model.hyperprior.effect_variances[row]
            mu[row] = mean * (alpha[row] > 0)
            variances[row] = alpha[row] @ square if given.log_sd else given.median
    arrays = {"alpha": alpha, "mu": mu, "lbf_variable": lbf_variable}
    return arrays | {"effect_variances": variances, "lbf": lbf}


def as_start(fit: Fit, locus: Locus, model: Model) -> State:
    if not isinstance(fit, Fit) or not fit.variants.index.equals(locus.variants.index):
        raise InputError("warm_start must be a variational fit to the same variants.")
    effects, chances = [], model.hyperprior.sharing.probabilities[:, None]
    for signal in fit.signals:
        row, kept = signal.effect, locus.kept
        mean = np.tile(fit.mu[row, kept], (model.n_channels, 1))
        square, patterns = model.likelihood.pairs.forms(mean.T).T, np.tile(chances, len(kept))
        sizes = Sizes(fit.lbf_variable[row, kept], mean, square, patterns)
        alpha = signal.presence * fit.alpha[row, kept]
        effects.append(Effect(alpha, sizes, 0.0, fit.effect_variances[row]))
    prior = model.hyperprior.residual
    residual = fit.residual_variance if prior.log_sd else prior.median
    return State.of(effects, Noise(residual, fit.background_ratio), model)
