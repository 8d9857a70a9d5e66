"""A variational run as a `Fit`, and a `Fit` as the start of another run."""

from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.averaging import Average
from susiemix_ppl.engines.ibss import Model, Run, State
from susiemix_ppl.engines.search import evidence_for
from susiemix_ppl.engines.single_effect import SingleEffect, most_probable
from susiemix_ppl.engines.variational import Start
from susiemix_ppl.errors import InputError
from susiemix_ppl.prior import Prior
from susiemix_ppl.results.assemble import Effects, variant_table, with_set_diagnostics
from susiemix_ppl.results.diagnostics import diagnose
from susiemix_ppl.results.result import VARIANCES, Fit
from susiemix_ppl.results.sets import describe_signal
from susiemix_ppl.whitening.noise import Noise
from susiemix_ppl.whitening.problem import Problem, Whitened

# An effect that is spread over more variants than this is too weak to move the background.
_MOST_ROWS = 128


def as_fit(
    run: Run, model: Model, average: Average, locus: Locus, prior: Prior, record: dict[str, Any]
) -> Fit:
    """PIPs and sets come from the average, and all else from the run."""
    state, problem = run.state, model.problem
    effects, noise = state.effects, state.noise

    def by_effect(name: str) -> Floats:
        values = [getattr(effect, name) for effect in effects]
        return locus.expand(np.reshape(values, (len(effects), problem.n_variants)))

    active = [effect for effect in effects if effect.variance]
    # With ρ given, the sets are SuSiE's own. Without LD there is no purity to screen them.
    screened = prior.background_ratio is None or locus.ld.status == "no LD"
    signals = tuple(
        describe_signal(
            locus,
            index,
            average.place(effect),
            effect.lbf,
            evidence_for(run, model, index) if screened else np.nan,
        )
        for index, effect in enumerate(effects)
        if effect.variance
    )
    failure = f"The fit did not converge in {len(run.trace)} sweeps. Raise max_iter."
    diagnostics = diagnose(locus, None if run.converged else failure, {"sweeps": len(run.trace)})
    shares = _sparse_share(active, problem), problem.background_share(noise.background)
    estimates = noise.residual, noise.background, noise.ratio, *shares
    return Fit(
        variant_table(
            locus, prior, _effects(state, active, problem), pip=average.pip(problem.n_variants)
        ),
        signals,
        pd.DataFrame({"estimate": estimates}, index=list(VARIANCES)),
        with_set_diagnostics(diagnostics, signals, locus, record),
        record,
        alpha=by_effect("alpha"),
        mu=by_effect("mu"),
        lbf_variable=by_effect("lbf_variable"),
        effect_variances=np.array([effect.variance for effect in effects], dtype=float),
        lbf=np.array([effect.lbf for effect in effects], dtype=float),
        elbo=np.array(run.trace),
    )


def as_start(fit: Fit, locus: Locus) -> Start:
    if not isinstance(fit, Fit) or not fit.variants.index.equals(locus.variants.index):
        raise InputError("warm_start must be a variational fit to the same variants.")
    zeros = np.zeros(len(locus.kept))
    effects = tuple(
        SingleEffect(variance, alpha[locus.kept], mu[locus.kept], zeros, zeros, lbf, 0.0)
        for variance, alpha, mu, lbf in zip(
            fit.effect_variances, fit.alpha, fit.mu, fit.lbf, strict=True
        )
        if variance
    )
    return effects, Noise(fit.residual_variance, fit.background_variance)


def _effects(state: State, active: list[SingleEffect], problem: Problem) -> Effects:
    mean, variance = np.zeros((2, problem.n_variants))
    for effect in active:
        mean += effect.mean
        variance += effect.second_moment - effect.mean**2
    whitened = Whitened(problem, state.noise)
    background_mean, background_variance = whitened.background(state.images.sum(axis=0))
    if state.noise.background:
        # The background's mean moves with the sparse effects, so it inherits their uncertainty.
        prior_variance = state.noise.background * problem.background_weights
        for effect in active:
            likely = most_probable(effect.alpha, 0.9999)[:_MOST_ROWS]
            rows = whitened.rows(likely) * prior_variance
            shift = effect.mean[likely] @ rows
            background_variance += effect.second_moment[likely] @ rows**2 - shift**2
    return Effects(mean, variance, background_mean, background_variance)


def _sparse_share(active: list[SingleEffect], problem: Problem) -> float:
    """E[b'X'Xb] / y'y."""
    gram = problem.moments.gram
    total, explained = np.zeros(problem.n_variants), 0.0
    for effect in active:
        explained += float(effect.second_moment @ gram.diagonal)
        if total.any():
            explained += 2 * float(total @ gram.times(effect.mean))
        total += effect.mean
    return float(explained / problem.moments.yty)
