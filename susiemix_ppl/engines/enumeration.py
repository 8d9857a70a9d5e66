"""The exact posterior of a small problem, by summing over every placement of the effects.

Variances that the prior leaves open are integrated on a grid in their logs.
"""

from collections.abc import Iterator
from itertools import product
from math import comb, prod
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.engines.estimates import (
    OFF,
    EffectMoments,
    Estimates,
    Placements,
    count_frequencies,
)
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.model.likelihood import Likelihood, Noise
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal, grid_over

MOST_PLACEMENTS = 3_000_000
MOST_TERMS = 50_000_000
MOST_VARIANTS = 3000
_EFFECT_NODES = 13
_RATIO_STEP = 0.7
_FEWEST_RESIDUAL_NODES = 13


class Enumeration(NamedTuple):
    estimates: Estimates
    count_probabilities: Floats
    log_evidence: float


class _Given(NamedTuple):
    """The posterior at one noise: each placement's probability, and E[b] and E[bb'] by cohort."""

    log_evidence: float
    probabilities: Floats
    mean: Floats
    second_moment: Floats


def refuse_if_too_large(p: int, hyperprior: Hyperprior, residual_nodes: int | None = None) -> None:
    counts = _possible_counts(hyperprior)
    nodes = _EFFECT_NODES if hyperprior.activity else 1
    least = prod(_FEWEST_RESIDUAL_NODES for residual in hyperprior.residuals if residual.log_sd)
    terms = sum((p * nodes) ** k for k in counts) * len(hyperprior.background.grid(_RATIO_STEP)[0])
    terms *= residual_nodes or least
    if p > MOST_VARIANTS or sum(p**k for k in counts) > MOST_PLACEMENTS or terms > MOST_TERMS:
        raise InputError(
            f"{p:,} variants with L = {hyperprior.L} are too large a problem to enumerate. Use "
            "sample, or fewer variants, a smaller L, or a Prior that fixes more of the variances."
        )


def enumerate_posterior(model: Model, rough: Noise) -> Enumeration:
    """`rough` is an estimate of the noise, which says how far down the grid of σ² must reach."""
    p, hyperprior = model.n_variants, model.hyperprior
    cohorts = zip(model.likelihoods, hyperprior.residuals, rough.residuals, strict=True)
    residuals = [_residual_grid(*cohort) for cohort in cohorts]
    refuse_if_too_large(p, hyperprior, prod(map(len, residuals)))
    groups: list[Ints] = [
        np.indices((p,) * k).reshape(k, p**k).T for k in _possible_counts(hyperprior)
    ]

    log_total, averages = -np.inf, None
    for noise, log_prior in _noise_grid(hyperprior, residuals):
        log_evidence, values = _at_noise(model, noise, groups)
        log_total = np.logaddexp(log_total, log_prior + log_evidence)
        share = np.exp(log_prior + log_evidence - log_total)
        pairs = zip(averages or values, values, strict=True)
        averages = [old + share * (new - old) for old, new in pairs]

    assert averages is not None
    weights, weighted_ratios, effects, residual, background_variances, chance, explained = averages
    variants = np.concatenate(
        [np.pad(g, ((0, 0), (0, model.L - g.shape[1])), constant_values=OFF) for g in groups]
    )
    placements = Placements.of_draws(variants, weights, weighted_ratios / (weights + 1e-300))
    pip = np.bincount(placements.variants, weights[placements.slots // max(model.L, 1)], p)
    estimates = Estimates(
        model=model,
        pip=np.minimum(pip, 1.0),
        placements=placements,
        effects=EffectMoments(*effects),
        noise=Noise(residual, float(weighted_ratios.sum())),
        background_variances=background_variances,
        explained=explained,
        background_probability=float(chance),
    )
    return Enumeration(estimates, count_frequencies(variants, weights), float(log_total))


def _at_noise(model: Model, noise: Noise, groups: list[Ints]) -> tuple[float, tuple[Any, ...]]:
    """The log evidence, and all that is to be averaged over the noise."""
    everyone, whitened = np.arange(model.n_variants), model.whitened(noise.ratio)
    residuals = noise.residuals[:, None]
    G = np.array([cohort.rows(everyone) for cohort in whitened])
    score = np.array(
        [cohort.score(np.zeros(cohort.likelihood.projection_size)) for cohort in whitened]
    )
    given = _given_noise(model, G / residuals[..., None], score / residuals, groups)

    pull, diagonal = model.background.mean(noise.ratio, G), np.diagonal(G, axis1=1, axis2=2)
    background = model.background.mean(noise.ratio, score - np.einsum("cij,cj->ci", G, given.mean))
    covariance = given.second_moment - given.mean[:, None] * given.mean[..., None]
    spread = model.background.variance(noise.ratio, residuals, diagonal)
    spread += np.sum(pull @ covariance * pull, axis=2)
    square = np.diagonal(given.second_moment, axis1=1, axis2=2)

    log_evidence, explained = given.log_evidence, np.empty(len(G))
    for c, likelihood in enumerate(model.likelihoods):
        log_evidence += likelihood.null_log_density(noise.residuals[c], noise.ratio)
        explained[c] = np.vdot(likelihood.moments.gram.rows(everyone), given.second_moment[c])
    return log_evidence, (
        *(given.probabilities, given.probabilities * noise.ratio),
        np.array([given.mean, square, background, spread + background**2]),
        *(noise.residuals, noise.residuals * noise.ratio, float(noise.ratio > 0), explained),
    )


def _possible_counts(hyperprior: Hyperprior) -> range:
    return range(0 if hyperprior.activity else hyperprior.L, hyperprior.L + 1)


def _given_noise(model: Model, G: Floats, score: Floats, groups: list[Ints]) -> _Given:
    hyperprior, (cohorts, p) = model.hyperprior, score.shape
    correlations = np.eye(cohorts) + hyperprior.correlation * (1 - np.eye(cohorts))
    log_weights, parts = [], []
    for group in groups:
        k = group.shape[1]
        grids = [_nodes(v, _EFFECT_NODES, -3.5, 5.5) for v in hyperprior.effect_variances[:k]]
        nodes = np.reshape(list(product(*grids)), (prod(map(len, grids)), k, 2))
        # (node, cohort × effect, cohort × effect) the prior covariance of the sizes.
        priors = np.kron(correlations, nodes[:, None, :, 0] * np.eye(k))
        log_masses = nodes[..., 1].sum(axis=1) + hyperprior.log_pattern_probability[k]
        for rows in chunks(len(group), 100_000 // len(nodes)):
            placed = group[rows]
            log_weight, mean, square = _given_placement(G, score, placed, priors, log_masses)
            log_weight += np.log(comb(model.L, k)) + model.log_weights[placed].sum(axis=1)
            log_weights.append(log_weight)
            parts.append((placed, mean, square))

    log_evidence = float(np.logaddexp.reduce(np.concatenate(log_weights)))
    probabilities = [np.exp(log_weight - log_evidence) for log_weight in log_weights]
    first, second = np.zeros((cohorts, p)), np.zeros((cohorts, p, p))
    for weight, (placed, mean, square) in zip(probabilities, parts, strict=True):
        for c, own in enumerate(np.arange(mean.shape[1]).reshape(cohorts, placed.shape[1])):
            np.add.at(first[c], placed, weight[:, None] * mean[:, own])
            pairs = placed[:, :, None], placed[:, None]
            np.add.at(second[c], pairs, weight[:, None, None] * square[:, own[:, None], own])
    return _Given(log_evidence, np.concatenate(probabilities), first, second)


def _given_placement(
    G: Floats, score: Floats, placed: Ints, priors: Floats, log_masses: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each placement's log Bayes factor, E[b] and E[bb'], with the σₗ² integrated out."""
    size = priors.shape[-1]
    blocks = np.einsum("cxij,cd->xcidj", G[:, placed[:, :, None], placed[:, None]], np.eye(len(G)))
    scores = np.moveaxis(score[:, placed], 0, 1).reshape(len(placed), size)
    precision = blocks.reshape(len(placed), 1, size, size) + np.linalg.inv(priors)
    covariance = np.linalg.inv(precision)
    mean = np.einsum("xnij,xj->xni", covariance, scores)
    log_determinant = np.linalg.slogdet(precision)[1] + np.linalg.slogdet(priors)[1]
    terms = log_masses + 0.5 * (np.einsum("xni,xi->xn", mean, scores) - log_determinant)
    total = np.logaddexp.reduce(terms, axis=1)
    shares = np.exp(terms - total[:, None])
    square = covariance + mean[..., None] * mean[:, :, None]
    return total, np.einsum("xn,xni->xi", shares, mean), np.einsum("xn,xnij->xij", shares, square)


def _nodes(quantity: LogNormal, size: int, low: float, high: float) -> Floats:
    """Rows of (value, log prior mass)."""
    return np.column_stack(grid_over(quantity, size, low, high))


def _residual_grid(likelihood: Likelihood, residual: LogNormal, rough: float) -> Floats:
    """Nodes a posterior SD apart, from a fit that explains nothing to one that explains all."""
    if not residual.log_sd:
        return _nodes(residual, 1, 0, 0)
    moments = likelihood.moments
    gram = moments.gram.rows(np.arange(likelihood.n_variants))
    explained = moments.xty @ np.linalg.lstsq(gram, moments.xty, rcond=1e-8)[0]
    least = max(float(moments.yty - explained) / moments.degrees_of_freedom, rough / 50)
    spacing = min(np.sqrt(2 / moments.degrees_of_freedom), residual.log_sd)
    low = min(np.log(least / residual.median), 0) - 5 * spacing
    high = max(np.log(moments.trait_variance / residual.median), 0) + 6 * spacing
    size = int(1 + (high - low) / spacing)
    return _nodes(residual, size, low / residual.log_sd, high / residual.log_sd)


def _noise_grid(hyperprior: Hyperprior, residuals: list[Floats]) -> Iterator[tuple[Noise, float]]:
    for ratio, log_mass in zip(*hyperprior.background.grid(_RATIO_STEP), strict=True):
        for rows in product(*residuals):
            values, log_masses = np.transpose(rows)
            yield Noise(values, float(ratio)), log_mass + log_masses.sum()
