"""The exact posterior of a small problem, by summing over every placement of the effects.

Variances that the prior leaves open are integrated on a grid in their logs.
"""

from collections.abc import Iterator
from itertools import product
from math import comb
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.engines.bayes import FullModel
from susiemix_ppl.engines.hyperprior import LogNormal
from susiemix_ppl.errors import InputError
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.noise import Noise
from susiemix_ppl.whitening.problem import Whitened

MOST_PLACEMENTS = 3_000_000
MOST_TERMS = 50_000_000
MOST_VARIANTS = 3000
_EFFECT_NODES = 13
_RATIO_NODES = 25
_FEWEST_RESIDUAL_NODES = 13


class Enumeration(NamedTuple):
    """The posterior. `placements` is (placement, effect), with −1 for an idle effect."""

    placements: Ints
    probabilities: Floats
    noise: Noise
    ratio: float
    sparse_mean: Floats
    sparse_variance: Floats
    background_mean: Floats
    background_variance: Floats
    explained: float


class _Given(NamedTuple):
    """The posterior at one noise: E[b] and E[bb'], and each placement's probability."""

    log_evidence: float
    probabilities: Floats
    mean: Floats
    second_moment: Floats


def refuse_if_too_large(p: int, prior: Prior, residual_nodes: int = _FEWEST_RESIDUAL_NODES) -> None:
    counts = _possible_counts(prior.L, prior.effect_variance is None)
    nodes = _EFFECT_NODES if prior.effect_variance is None else 1
    terms = sum((p * nodes) ** k for k in counts)
    terms *= 1 if prior.residual_variance else residual_nodes
    terms *= 1 if prior.background_ratio is not None else 1 + _RATIO_NODES
    if p > MOST_VARIANTS or sum(p**k for k in counts) > MOST_PLACEMENTS or terms > MOST_TERMS:
        raise InputError(
            f"{p:,} variants with L = {prior.L} are too large a problem to enumerate. Use sample, "
            "or fewer variants, a smaller L, or a Prior that fixes more of the variances."
        )


def enumerate_posterior(model: FullModel, prior: Prior) -> Enumeration:
    problem, p = model.problem, model.problem.n_variants
    residuals = _residual_grid(model)
    refuse_if_too_large(p, prior, len(residuals))
    counts = _possible_counts(model.L, bool(model.hyperprior.sparsity))
    groups: list[Ints] = [np.indices((p,) * k).reshape(k, p**k).T for k in counts]
    everyone = np.arange(p)
    gram = problem.moments.gram.rows(everyone)

    log_total, averages = -np.inf, None
    for noise, log_prior in _noise_grid(model, residuals):
        whitened = Whitened(problem, noise)
        G = whitened.rows(everyone)
        given = _given_noise(model, G, whitened.score(), groups)
        background, spread = whitened.background(problem.image(given.mean))
        pull = noise.background * problem.background_weights[:, None] * G
        covariance = given.second_moment - np.outer(given.mean, given.mean)
        spread = spread + np.sum(pull @ covariance * pull, axis=1)
        values: tuple[Any, ...] = (
            *(given.probabilities, np.array(noise), noise.ratio),
            *(given.mean, np.diagonal(given.second_moment), background, spread + background**2),
            np.vdot(gram, given.second_moment),
        )
        log_weight = log_prior + given.log_evidence
        log_weight += problem.directions.log_likelihood(noise, problem.energies_without_effects)
        log_total = np.logaddexp(log_total, log_weight)
        share = np.exp(log_weight - log_total)
        pairs = zip(averages or values, values, strict=True)
        averages = [old + share * (new - old) for old, new in pairs]

    assert averages is not None
    probabilities, noises, ratio, mean, square, background, background_square, explained = averages
    padded = [np.pad(g, ((0, 0), (0, model.L - g.shape[1])), constant_values=-1) for g in groups]
    return Enumeration(
        *(np.concatenate(padded), probabilities, Noise(*noises), ratio),
        *(mean, square - mean**2, background, background_square - background**2, explained),
    )


def _possible_counts(L: int, can_be_idle: bool) -> range:
    return range(0 if can_be_idle else L, L + 1)


def _given_noise(model: FullModel, G: Floats, score: Floats, groups: list[Ints]) -> _Given:
    p, hyperprior = len(score), model.hyperprior
    log_weights, parts = [], []
    for group in groups:
        k = group.shape[1]
        grids = [_grid(v, _EFFECT_NODES, -3.5, 5.5) for v in hyperprior.effect_variances[:k]]
        nodes = np.array(list(product(*grids))).reshape(_size(grids), k, 2)
        log_prior = np.log(comb(model.L, k)) + hyperprior.log_pattern_probability[k]
        for rows in chunks(len(group), 100_000 // len(nodes)):
            placed = group[rows]
            log_weight, mean, square = _given_placement(G, score, placed, nodes)
            log_weights.append(log_weight + log_prior + model.log_weights[placed].sum(axis=1))
            parts.append((placed, mean, square))

    log_evidence = float(np.logaddexp.reduce(np.concatenate(log_weights)))
    probabilities = [np.exp(log_weight - log_evidence) for log_weight in log_weights]
    first, second = np.zeros(p), np.zeros((p, p))
    for weight, (placed, mean, square) in zip(probabilities, parts, strict=True):
        np.add.at(first, placed, weight[:, None] * mean)
        np.add.at(second, (placed[:, :, None], placed[:, None]), weight[:, None, None] * square)
    return _Given(log_evidence, np.concatenate(probabilities), first, second)


def _size(grids: list[list[tuple[float, float]]]) -> int:
    return int(np.prod([len(grid) for grid in grids]))


def _given_placement(
    G: Floats, score: Floats, placed: Ints, nodes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each placement's log Bayes factor, E[b] and E[bb'], with the σₗ² integrated out."""
    variances, log_priors = nodes[..., 0], nodes[..., 1].sum(axis=1)
    block = G[placed[:, :, None], placed[:, None]]
    precision = block[:, None] + np.eye(placed.shape[1]) / variances[:, None]
    covariance = np.linalg.inv(precision)
    mean = np.einsum("cnij,cj->cni", covariance, score[placed])
    log_determinant = np.linalg.slogdet(precision)[1] + np.log(variances).sum(axis=1)
    terms = log_priors + 0.5 * (np.einsum("cni,ci->cn", mean, score[placed]) - log_determinant)
    total = np.logaddexp.reduce(terms, axis=1)
    shares = np.exp(terms - total[:, None])
    square = covariance + mean[..., None] * mean[:, :, None]
    return total, np.einsum("cn,cni->ci", shares, mean), np.einsum("cn,cnij->cij", shares, square)


def _grid(quantity: LogNormal, size: int, low: float, high: float) -> list[tuple[float, float]]:
    """(value, log prior weight) at nodes from `low` to `high` standard deviations."""
    if not quantity.log_sd:
        return [(quantity.median, 0.0)]
    nodes = np.linspace(low, high, size)
    log_weights = -0.5 * nodes**2 + np.log((nodes[1] - nodes[0]) / np.sqrt(2 * np.pi))
    values = quantity.median * np.exp(quantity.log_sd * nodes)
    return list(zip(values.tolist(), log_weights.tolist(), strict=True))


def _residual_grid(model: FullModel) -> list[tuple[float, float]]:
    """Nodes a posterior SD apart, from a fit that explains nothing to one that explains all."""
    problem, residual = model.problem, model.hyperprior.residual
    dof, p = problem.moments.degrees_of_freedom, problem.n_variants
    gram, xty = problem.moments.gram.rows(np.arange(p)), problem.moments.xty
    if not residual.log_sd:
        return _grid(residual, 1, 0, 0)
    unexplained = 1 - xty @ np.linalg.lstsq(gram, xty, rcond=1e-8)[0] / problem.moments.yty
    floor = model.rough.noise.residual / problem.moments.trait_variance / 50
    spacing = np.sqrt(2 / dof)
    low, high = np.log(max(float(unexplained), floor)) - 5 * spacing, 6 * spacing
    size = int(1 + (high - low) / spacing)
    return _grid(residual, size, low / residual.log_sd, high / residual.log_sd)


def _noise_grid(
    model: FullModel, residuals: list[tuple[float, float]]
) -> Iterator[tuple[Noise, float]]:
    chance = model.hyperprior.background_probability
    ratios = [(0.0, np.log1p(-chance))] if chance < 1 else []
    if chance:
        grid = _grid(model.hyperprior.ratio, _RATIO_NODES, -4, 3.5)
        ratios += [(ratio, log_weight + np.log(chance)) for ratio, log_weight in grid]
    for (residual, first), (ratio, second) in product(residuals, ratios):
        yield Noise(residual, ratio * residual, *model.hyperprior.panel_error), first + second
