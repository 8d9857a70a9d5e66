"""The exact posterior of a small problem, by summing over every placement of the effects.

Variances that the prior leaves open are integrated on a grid in their logs.
"""

from collections.abc import Iterator
from math import comb
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.engines.estimates import (
    OFF,
    EffectMoments,
    Estimates,
    Placements,
    count_frequencies,
)
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.stacked import root_of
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
    """The posterior at one noise: each placement's probability, E[b] and E[bb']."""

    log_evidence: float
    probabilities: Floats
    mean: Floats
    second_moment: Floats


def refuse_if_too_large(p: int, hyperprior: Hyperprior, residual_nodes: int | None = None) -> None:
    counts = _possible_counts(hyperprior)
    nodes = (_EFFECT_NODES if hyperprior.activity else 1) * len(hyperprior.sharing.spreads)
    least = _FEWEST_RESIDUAL_NODES if hyperprior.residual.log_sd else 1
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
    residuals = _residual_grid(model.likelihood, hyperprior.residual, rough.residual)
    refuse_if_too_large(p, hyperprior, len(residuals))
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
    weights, weighted_ratios, effects, residual, background_variance, chance, explained = averages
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
        background_variance=background_variance,
        explained=explained,
        background_probability=float(chance),
    )
    return Enumeration(estimates, count_frequencies(variants, weights), float(log_total))


def _at_noise(model: Model, noise: Noise, groups: list[Ints]) -> tuple[float, tuple[Any, ...]]:
    """The log evidence, and all that is to be averaged over the noise."""
    likelihood, whitened = model.likelihood, model.whitened(noise.ratio)
    everyone, shape = np.arange(model.n_variants), (model.n_channels, model.n_variants)
    G, score = (
        block_diag(*whitened.rows(everyone)),
        whitened.score(likelihood.project(np.zeros(shape))),
    )
    given = _given_noise(model, G / noise.residual, score.ravel() / noise.residual, groups)

    pull = model.background.mean(noise.ratio, G.reshape(-1, *shape)).reshape(G.shape)
    background = model.background.mean(noise.ratio, score) - (given.mean @ pull).reshape(shape)
    covariance = given.second_moment - np.outer(given.mean, given.mean)
    inherited = np.sum(covariance @ pull * pull, axis=0).reshape(shape)
    spread = model.background.variance(noise, whitened) + inherited
    sparse = given.mean.reshape(shape), np.diagonal(given.second_moment).reshape(shape)
    xtx = block_diag(*(gram.rows(everyone) for gram in model.grams))
    return given.log_evidence + likelihood.null_log_density(*noise), (
        *(given.probabilities, given.probabilities * noise.ratio),
        np.array([*sparse, background, spread + background**2]),
        *(noise.residual, noise.residual * noise.ratio, float(noise.ratio > 0)),
        np.vdot(xtx, given.second_moment),
    )


def _possible_counts(hyperprior: Hyperprior) -> range:
    return range(0 if hyperprior.activity else hyperprior.L, hyperprior.L + 1)


def _given_noise(model: Model, G: Floats, score: Floats, groups: list[Ints]) -> _Given:
    """G and the score have a column for each variant, in one channel after the other."""
    hyperprior, log_weights, parts = model.hyperprior, [], []
    offsets = model.n_variants * np.arange(model.n_channels)
    for group in groups:
        k = group.shape[1]
        roots, log_masses = _size_priors(hyperprior, k)
        for rows in chunks(len(group), 100_000 // len(roots)):
            placed = group[rows]
            columns = np.add.outer(placed, offsets).reshape(len(placed), -1)
            log_weight, mean, square = _given_placement(G, score, columns, roots, log_masses)
            log_weight += np.log(comb(model.L, k)) + model.log_weights[placed].sum(axis=1)
            log_weights.append(log_weight + hyperprior.log_activity_probability[k])
            parts.append((columns, mean, square))

    log_evidence = float(np.logaddexp.reduce(np.concatenate(log_weights)))
    probabilities = [np.exp(log_weight - log_evidence) for log_weight in log_weights]
    first, second = np.zeros_like(score), np.zeros_like(G)
    for weight, (columns, mean, square) in zip(probabilities, parts, strict=True):
        np.add.at(first, columns, weight[:, None] * mean)
        np.add.at(second, (columns[:, :, None], columns[:, None]), weight[:, None, None] * square)
    return _Given(log_evidence, np.concatenate(probabilities), first, second)


def _size_priors(hyperprior: Hyperprior, k: int) -> tuple[Floats, Floats]:
    """For each way to give k effects a pattern and a σₗ²: a covariance's root, and a log mass."""
    sharing, width = hyperprior.sharing, hyperprior.sharing.n_channels
    roots, log_masses = np.zeros((1, k * width, k * width)), np.zeros(1)
    patterns = np.array(list(map(root_of, sharing.covariances)))
    for effect, variance in enumerate(hyperprior.effect_variances[:k]):
        values, masses = grid_over(variance, _EFFECT_NODES, -3.5, 5.5)
        own, at = np.kron(np.sqrt(values)[:, None, None], patterns), effect * width
        roots = np.repeat(roots[:, None], len(own), axis=1)
        roots[..., at : at + width, at : at + width] = own
        roots, masses = np.concatenate(roots), np.add.outer(masses, np.log(sharing.probabilities))
        log_masses = np.add.outer(log_masses, masses).ravel()
    return roots, log_masses


def _given_placement(
    G: Floats, score: Floats, columns: Ints, roots: Floats, log_masses: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each placement's log Bayes factor, E[b] and E[bb'], with patterns and σₗ² integrated out."""
    blocks, scores = G[columns[:, :, None], columns[:, None]], score[columns]
    precision = np.eye(columns.shape[1]) + roots @ blocks[:, None] @ roots
    covariance = roots @ np.linalg.inv(precision) @ roots
    mean = np.einsum("xnij,xj->xni", covariance, scores)
    log_determinant = np.linalg.slogdet(precision)[1]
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
    gram = moments.gram.rows(np.arange(len(moments.gram)))
    explained = moments.xty @ np.linalg.lstsq(gram, moments.xty, rcond=1e-8)[0]
    least = max(float(moments.yty - explained) / moments.degrees_of_freedom, rough / 50)
    spacing = min(np.sqrt(2 / moments.degrees_of_freedom), residual.log_sd)
    low = min(np.log(least / residual.median), 0) - 5 * spacing
    high = max(np.log(moments.trait_variance / residual.median), 0) + 6 * spacing
    size = int(1 + (high - low) / spacing)
    return _nodes(residual, size, low / residual.log_sd, high / residual.log_sd)


def _noise_grid(hyperprior: Hyperprior, residuals: Floats) -> Iterator[tuple[Noise, float]]:
    for ratio, log_mass in zip(*hyperprior.background.grid(_RATIO_STEP), strict=True):
        for residual, log_residual_mass in residuals:
            yield Noise(float(residual), float(ratio)), log_mass + log_residual_mass
