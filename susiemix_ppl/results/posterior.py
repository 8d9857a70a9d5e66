"""Draws or an enumeration as a `Posterior`."""

from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.enumeration import Enumeration
from susiemix_ppl.prior import Prior
from susiemix_ppl.results.assemble import Effects, variant_table, with_set_diagnostics
from susiemix_ppl.results.diagnostics import diagnose
from susiemix_ppl.results.result import VARIANCES, Posterior
from susiemix_ppl.results.sets import Signal, describe_signal
from susiemix_ppl.whitening.problem import Problem

# An effect in weaker LD than this with a signal's lead is not that signal.
_SAME_SIGNAL = 0.3
# A signal that is present less often than this is not worth naming.
_LEAST_PRESENCE = 0.25


def from_enumeration(
    exact: Enumeration, problem: Problem, locus: Locus, prior: Prior, record: dict[str, Any]
) -> Posterior:
    placements, weights = distinct(exact.placements), exact.probabilities
    pip = np.minimum(_frequencies(placements, weights, problem.n_variants), 1)
    effects = Effects(
        exact.sparse_mean, exact.sparse_variance, exact.background_mean, exact.background_variance
    )
    noise = exact.noise
    shares = exact.explained / problem.moments.yty, problem.background_share(noise.background)
    estimates = noise.residual, noise.background, exact.ratio, *shares
    signals = label_free_signals(locus, placements, weights, pip)
    return Posterior(
        variant_table(locus, prior, effects, pip=pip, pip_mcse=np.zeros_like(pip)),
        signals,
        pd.DataFrame({"estimate": estimates}, index=list(VARIANCES)),
        with_set_diagnostics(diagnose(locus, None, {}), signals, locus, record),
        record,
        count_probabilities(exact.placements, weights),
    )


def count_probabilities(placements: Ints, weights: Floats) -> Floats:
    counts = (placements >= 0).sum(axis=1)
    return np.bincount(counts, weights, minlength=placements.shape[1] + 1).astype(float)


def distinct(placements: Ints) -> Ints:
    """(draw, effect) variants, where a second effect on the same variant counts as idle."""
    ordered = np.sort(placements, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = -1
    return ordered


def label_free_signals(
    locus: Locus, placements: Ints, weights: Floats, pip: Floats
) -> tuple[Signal, ...]:
    """Group the effects of all draws into signals by LD, since their labels swap freely.

    The most probable variant leads a signal, which claims from each draw the one effect in
    strongest LD with it. A set's coverage is then never more than the posterior probability
    that it holds an effect. The rest is searched for the next signal.
    """
    gram, p = locus.moments.gram, len(pip)
    unclaimed, rows = placements.copy(), np.arange(len(placements))
    everything = _frequencies(placements, weights, p)
    signals: list[Signal] = []
    for _ in range(3 * placements.shape[1]):
        left = _frequencies(unclaimed, weights, p)
        if left.sum() < _LEAST_PRESENCE:
            break
        r = np.abs(gram.correlation(np.arange(p), np.array([left.argmax()]))[:, 0])
        closeness = np.append(np.nan_to_num(r, nan=1), 0)[unclaimed]
        nearest = closeness.argmax(axis=1)
        claims = closeness[rows, nearest] >= _SAME_SIGNAL
        claimed = _frequencies(unclaimed[rows, nearest][claims, None], weights[claims], p)
        unclaimed[rows[claims], nearest[claims]] = -1
        # The PIPs are far less noisy than counts of draws, which only say whose they are.
        smooth = pip * claimed / np.maximum(everything, 1e-300)
        if claimed.sum() >= _LEAST_PRESENCE and smooth.any():
            signals.append(
                describe_signal(locus, len(signals), smooth * claimed.sum() / smooth.sum())
            )
    return tuple(signals)


def _frequencies(placements: Ints, weights: Floats, p: int) -> Floats:
    repeated = np.repeat(weights, placements.shape[1])
    return np.bincount(placements.ravel() + 1, repeated, minlength=p + 1)[1:].astype(float)
