"""What one locus says about the prior: draws from its fit, which can be weighed under any other."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.variational.grid import FINE
from susiemix_ppl.inference import Inference
from susiemix_ppl.learning import parameters
from susiemix_ppl.learning.correlations import log_evidences
from susiemix_ppl.learning.parameters import Parameters
from susiemix_ppl.learning.patterns import ClearEffects
from susiemix_ppl.learning.weights import Annotations
from susiemix_ppl.model.prior import Prior

DRAWS = 400
# At most so many variants stand for the whole locus where its annotations are summed.
_MOST_CONTROLS = 1000


class Evidence(NamedTuple):
    """Arrays only, so that a study can keep it in a file.

    Attributes
    ----------
    fitted_under
        The `Parameters` of the fit.
    draws, outcomes
        Pairs of a draw and something that it has: a background, a count, or an effect's size.
    effect_draws, effect_rows
        For each effect, its draw and its row of `annotations`.
    annotations, controls
        (row, annotation) values, NaN if unknown, and each row's share of the locus's prior weight.
    correlations
        With several cohorts, the log evidence for each value of their two correlations.
    names, back, precisions, scores
        With several traits, the locus's `ClearEffects`.
    """

    fitted_under: Floats
    draws: Ints
    outcomes: Ints
    effect_draws: Ints
    effect_rows: Ints
    annotations: Floats
    controls: Floats
    correlations: Floats
    names: np.ndarray
    back: Floats
    precisions: Floats
    scores: Floats

    @property
    def clear_effects(self) -> ClearEffects:
        return ClearEffects(self.names, self.back, self.precisions, self.scores)


def evidence_of(locus: Locus, prior: Prior, annotations: Annotations | None) -> Evidence:
    inference, rng = Inference(locus, locus.feasible(prior)).settled(), np.random.default_rng(0)
    grid = inference.grid
    model = grid.model
    per_ratio, unit = model.background.per_ratio, model.hyperprior.per_variance
    grid.explore(FINE)
    posterior = grid.posterior
    runs, nodes = np.unravel_index(_spread(posterior.ravel(), DRAWS), posterior.shape)

    found: list[tuple[Ints, Ints, Floats]] = [(runs[:0], runs[:0], np.empty(0))]
    for run in np.unique(runs):
        own = np.flatnonzero(runs == run)
        for effect in grid.runs[run].state.active:
            places = rng.permutation(
                _spread(np.append(effect.alpha, 1 - effect.presence), len(own))
            )
            is_on = places < model.n_variants
            mean, square = (moment[:, places[is_on]] for moment in effect.sizes[1:3])
            sizes = rng.normal(mean, np.sqrt(np.maximum(square[: len(mean)] - mean**2, 0)))
            found.append((own[is_on], places[is_on], unit * (sizes**2).mean(axis=0)))
    effect_draws, variants, chi_squares = map(np.concatenate, zip(*found, strict=True))

    everyone = np.arange(DRAWS)
    pairs: list[tuple[Ints, Ints]] = [(everyone[:0], everyone[:0])]
    if model.background.is_free:
        pairs.append((everyone, parameters.background_outcomes(per_ratio * grid.ratios[nodes])))
    if model.hyperprior.activity and model.L == prior.L:
        counts = np.bincount(effect_draws, minlength=DRAWS)
        pairs.append((everyone, parameters.count_outcomes(counts)))
        # With several traits, each pattern has its own scale.
        if not locus.traits:
            pairs.append((effect_draws, parameters.size_outcomes(chi_squares, prior.L)))

    weights = np.exp(model.log_weights)
    if len(weights) > _MOST_CONTROLS:
        weights = np.bincount(_spread(weights, _MOST_CONTROLS), minlength=len(weights))
    rows = np.union1d(variants, np.flatnonzero(weights))
    table = locus.variants.iloc[locus.kept[rows]]
    draws, outcomes = map(np.concatenate, zip(*pairs, strict=True))
    return Evidence(
        np.array(Parameters.of(model.hyperprior, per_ratio, unit)),
        draws,
        outcomes,
        effect_draws,
        np.searchsorted(rows, variants),
        annotations.of(table).astype(np.float32) if annotations else np.empty((len(rows), 0)),
        weights[rows] / weights.sum(),
        log_evidences(locus, inference.prior, grid),
        *ClearEffects.of(locus, grid),
    )


def _spread(probabilities: Floats, count: int) -> Ints:
    """Draws at evenly spaced quantiles, which vary less than random ones."""
    total = np.cumsum(probabilities)
    return np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
