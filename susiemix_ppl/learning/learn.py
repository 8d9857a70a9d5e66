"""The prior that makes a study's loci likeliest, held back towards the default."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Data, locus_of
from susiemix_ppl.errors import InputError
from susiemix_ppl.learning.correlations import with_correlations
from susiemix_ppl.learning.evidence import Evidence, evidence_of
from susiemix_ppl.learning.likelihood import N_PARAMETERS, StudyLikelihood
from susiemix_ppl.learning.parameters import LEEWAY, Parameters
from susiemix_ppl.learning.patterns import with_patterns
from susiemix_ppl.learning.weights import ENRICHMENT_COLUMNS, Annotations, ByName, EnrichedWeights
from susiemix_ppl.model.prior import Prior

# The prior standard deviation of the log enrichment of an annotation that matters.
_ENRICHMENT_SD = 2.0
_LEAST_KNOWN_SHARE = 0.05


def learn_prior(
    datasets: Iterable[Data], annotations: pd.DataFrame | None = None, *, prior: Prior | None = None
) -> Prior:
    """Learn from many loci how much background they have, and how many and how large effects.

    From `Cohorts` it also learns their two correlations, and from `Traits` their `patterns`.
    With few loci the result is close to the default prior. Every engine takes it.

    Parameters
    ----------
    datasets
        The loci, one at a time: a generator will do.
    annotations
        A column for each binary or continuous annotation, indexed by variant name. The result's
        `enrichment` then has each one's `estimate` and 95% interval in natural logs, and whether
        it is `used`: those without enough evidence get no weight.
    prior
        Where to start. What it fixes, such as L, stays.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> rng = np.random.default_rng(0)
    >>> loci = [smx.SummaryStats(2 * rng.normal(size=50), np.eye(50), 10_000) for _ in range(20)]
    >>> learn_prior(loci).background_probability > 0.9
    True
    """
    prior = prior or Prior()
    if prior.weights is not None and not callable(prior.weights):
        raise InputError("Weights differ by locus. Give each its own as variants' prior_weight.")
    if prior.background_weights is not None and not callable(prior.background_weights):
        raise InputError("Give background_weights as a function of a locus's table of variants.")
    source = None if annotations is None else ByName(annotations)
    loci: Any = datasets.values() if isinstance(datasets, Mapping) else datasets
    if isinstance(loci, Data):
        raise InputError("learn_prior takes many loci, as a list.")
    return learned([evidence_of(locus_of(data), prior, source) for data in loci], prior, source)


def learned(loci: Sequence[Evidence], prior: Prior, annotations: Annotations | None) -> Prior:
    if not loci:
        raise InputError("There are no loci to learn from.")
    prior = with_correlations(prior, [locus.correlations for locus in loci])
    prior = with_patterns(prior, [locus.clear_effects for locus in loci])
    likelihood = StudyLikelihood(loci, prior.L)
    default = np.mean([locus.fitted_under for locus in loci], axis=0)
    used: list[int] = []
    vector = _best(likelihood, default, default, used)
    if annotations is None:
        return Parameters(*vector).applied_to(prior)

    _require_matches(likelihood.known_share, annotations)
    while True:
        estimates, errors = _each_annotation(likelihood, vector, used)
        # Beforehand, about one of however many annotations is expected to matter.
        log_odds = 0.5 * (estimates / errors) ** 2 + np.log(errors / _ENRICHMENT_SD / len(errors))
        log_odds[used] = -np.inf
        if log_odds.max() <= 0:
            break
        used.append(int(log_odds.argmax()))
        vector = _best(likelihood, np.append(vector, 0), default, used)
    estimates, margins = estimates / likelihood.units, 1.96 * errors / likelihood.units
    is_used = np.isin(np.arange(len(estimates)), used)
    columns = estimates, estimates - margins, estimates + margins, is_used, likelihood.typical
    enrichment = pd.DataFrame(
        dict(zip(ENRICHMENT_COLUMNS, columns, strict=True)),
        pd.Index(annotations.names, name="annotation"),
    )
    weights = EnrichedWeights(annotations, enrichment, prior.weights)
    return replace(Parameters(*vector[:N_PARAMETERS]).applied_to(prior), weights=weights)


def _precisions(n_annotations: int) -> Floats:
    return np.append(LEEWAY, np.full(n_annotations, _ENRICHMENT_SD)) ** -2.0


def _best(likelihood: StudyLikelihood, start: Floats, default: Floats, used: list[int]) -> Floats:
    centre, precisions = np.pad(default, (0, len(used))), _precisions(len(used))

    def loss(vector: Floats) -> tuple[float, Floats]:
        height, scores = likelihood(vector, np.array(used, dtype=int))
        pull = precisions * (vector - centre)
        return float(pull @ (vector - centre)) / 2 - height, pull - scores.sum(axis=0)

    bounds = np.column_stack([centre - 4 * precisions**-0.5, centre + 4 * precisions**-0.5])
    return minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x


def _each_annotation(
    likelihood: StudyLikelihood, vector: Floats, used: list[int]
) -> tuple[Floats, Floats]:
    """Estimates and standard errors. One that is not used is added alone, by one Newton step."""
    count = len(likelihood.units)
    estimates = np.zeros(count)
    estimates[used] = vector[N_PARAMETERS:]
    scores = likelihood(np.append(vector[:N_PARAMETERS], estimates), np.arange(count))[1]
    information = scores.T @ scores + np.diag(_precisions(count))
    fitted = [*range(N_PARAMETERS), *(N_PARAMETERS + index for index in used)]
    covariance = np.linalg.inv(information[np.ix_(fitted, fitted)])
    between = information[fitted, N_PARAMETERS:]
    left = np.diagonal(information)[N_PARAMETERS:] - (between * (covariance @ between)).sum(axis=0)
    if used:
        # Few loci may carry an enrichment, too few for the spread of their scores to be a guide.
        curvature = _curvature(likelihood, vector, used)
        left[used] = np.fmax(
            1 / np.diagonal(np.linalg.inv(curvature))[N_PARAMETERS:], _ENRICHMENT_SD**-2
        )
    steps = scores.sum(axis=0)[N_PARAMETERS:] / left
    steps[used] = 0
    return estimates + steps, left**-0.5


def _curvature(likelihood: StudyLikelihood, vector: Floats, used: list[int]) -> Floats:
    """The observed information, with the penalty's."""

    def gradient(at: Floats) -> Floats:
        return likelihood(at, np.array(used))[1].sum(axis=0)

    here = gradient(vector)
    rows = np.array([here - gradient(vector + step) for step in 1e-3 * np.eye(len(vector))]) / 1e-3
    return (rows + rows.T) / 2 + np.diag(_precisions(len(used)))


def _require_matches(known_share: Floats, annotations: Annotations) -> None:
    for name, share in zip(annotations.names, known_share, strict=True):
        if share < _LEAST_KNOWN_SHARE:
            raise InputError(
                f"Annotation {name} has a value for only {share:.1%} of the variants. Does it name "
                "them as the data do, on the same genome build? It needs a row for each variant, "
                "with 0 for one that is not annotated."
            )
