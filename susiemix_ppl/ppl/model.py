"""SuSiE-mixture in PyMC, explicit and collapsed.

    y = X (b₀ + Σₗ bₗ γₗ) + e

Both forms observe y along the orthogonal directions in which X varies, and the sum of squares
in all others. That is the same likelihood as person by person, and every input type has it.
"""

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from susiemix_ppl.data.locus import Data, Locus, locus_of
from susiemix_ppl.engines.bayes import FullModel, full_model
from susiemix_ppl.engines.hyperprior import Hyperprior, LogNormal
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.whitening import complete_problem
from susiemix_ppl.model.likelihood import Problem

Tensor = Any

# What each collapsed model was built from, and the terms of its density at that time.
_ORIGINS: "WeakKeyDictionary[pm.Model, tuple[FullModel, list[int]]]" = WeakKeyDictionary()


class Effects(NamedTuple):
    gamma: Tensor
    active: Tensor
    variance: Tensor


def build_model(data: Data, prior: Prior | None = None, *, collapsed: bool = False) -> pm.Model:
    """The model as an ordinary `pm.Model`, to read, extend or sample with any step method.

    A variance that `prior` fixes is a constant; the others get the hyperpriors of docs/model.md.
    The dimension "variant" leaves out variants that were set aside.

    Parameters
    ----------
    collapsed
        Whether to integrate out b₀ and the bₗ. This is the form that `CollapsedGibbs` samples.
    """
    locus = locus_of(data)
    prior = locus.feasible(prior)
    full = full_model(locus.moments, prior, locus.log_weights(prior))
    if collapsed:
        return collapsed_model(full, locus)
    if locus.ld.status == "no LD":
        raise InputError("The explicit model needs LD. Give R or a panel, or use collapsed=True.")
    return explicit_model(replace(full, problem=complete_problem(locus.moments)), locus)


def explicit_model(full: FullModel, locus: Locus) -> pm.Model:
    problem = full.problem
    with pm.Model(coords=_coordinates(full, locus)) as model:
        model.add_coord("direction", range(problem.spectrum.rank))
        noise = _noise(full.hyperprior)
        b = pt.zeros(problem.n_variants)
        if full.L:
            effects = _effects(full)
            size = pm.Normal("effect_size", 0, pt.sqrt(effects.variance), dims="effect")
            b = pt.inc_subtensor(b[effects.gamma], effects.active * size)
        sparse = pm.Deterministic("sparse", b, dims="variant")
        background = pt.zeros(problem.n_variants)
        if full.hyperprior.background_probability:
            # Not centred, because σ₀² can be zero.
            sd = pt.sqrt(noise[1] * problem.background_weights + 1e-300)
            standard = pm.Normal("background_standardised", 0, 1, dims="variant")
            background = pm.Deterministic("background", sd * standard, dims="variant")

        X = pt.constant(problem.spectrum.loadings.T)
        error = _variances(problem, [noise[0], 0 * noise[1], *noise[2:]])
        mean = X @ (background + sparse)
        pm.Normal("y", mean, pt.sqrt(error[:-1]), observed=problem.rotated, dims="direction")
        if spare := problem.directions.counts[-1]:
            squares = max(problem.leftover, 1e-300)
            pm.Gamma("other_squares", spare / 2, 1 / (2 * error[-1]), observed=squares)
    return model


def collapsed_model(full: FullModel, locus: Locus) -> pm.Model:
    problem, counts = full.problem, full.problem.directions.counts
    with pm.Model(coords=_coordinates(full, locus)) as model:
        variances = _variances(problem, _noise(full.hyperprior))
        density = -0.5 * pt.sum(
            counts * pt.log(2 * np.pi * variances) + problem.energies_without_effects / variances
        )
        if full.L:
            density += _log_bayes_factor(problem, _effects(full), 1 / variances)
        pm.Potential("likelihood", density)
    _ORIGINS[model] = full, _terms(model)
    return model


def origin_of(model: pm.Model) -> FullModel | None:
    """What a collapsed model was built from. None for any other model, or a changed one."""
    full, terms = _ORIGINS.get(model, (None, None))
    return full if terms == _terms(model) else None


def _terms(model: pm.Model) -> list[int]:
    parts = [*model.basic_RVs, *model.potentials]
    return [id(part) for part in (*parts, *map(model.rvs_to_transforms.get, model.free_RVs))]


def _coordinates(full: FullModel, locus: Locus) -> dict[str, Any]:
    return {"effect": np.arange(1, full.L + 1), "variant": locus.variants.index[locus.kept]}


def _positive(name: str, quantity: LogNormal) -> Tensor:
    if not quantity.log_sd:
        return pt.constant(quantity.median, dtype="float64")
    return pm.LogNormal(name, np.log(quantity.median), quantity.log_sd)


def _noise(hyperprior: Hyperprior) -> list[Tensor]:
    """σ², σ₀² and the three terms of a panel's error."""
    residual = _positive("residual_variance", hyperprior.residual)
    ratio = _positive("ratio_if_background", hyperprior.ratio)
    if hyperprior.ratio.log_sd:
        present = pm.Bernoulli("has_background", hyperprior.background_probability)
        ratio = pm.Deterministic("background_ratio", present * ratio)
    background = pm.Deterministic("background_variance", ratio * residual)
    return [residual, background, *np.array(hyperprior.panel_error, dtype=float)]


def _effects(full: FullModel) -> Effects:
    hyperprior = full.hyperprior
    gamma = pm.Categorical("gamma", np.exp(full.log_weights), dims="effect")
    medians, log_sds = np.transpose(hyperprior.effect_variances)
    if not hyperprior.sparsity:
        return Effects(gamma, pt.ones(full.L), pt.constant(medians))
    chance = pm.Beta("active_probability", 1, hyperprior.sparsity)
    active = pm.Bernoulli("active", chance, dims="effect")
    variance = pm.LogNormal("effect_variance", np.log(medians), log_sds, dims="effect")
    return Effects(gamma, active, variance)


def _variances(problem: Problem, noise: list[Tensor]) -> Tensor:
    """The variance of y in each group of directions."""
    return pt.sum(pt.stack(noise) * problem.directions.basis, axis=1)


def _log_bayes_factor(problem: Problem, effects: Effects, precisions: Tensor) -> Tensor:
    """Of the active effects against none: ½ c'(G + Φ⁻¹)⁻¹c − ½ log|I + ΦG|."""
    gamma = effects.gamma
    base = 0.0 if problem.spectrum.complete else precisions[-1]
    loadings = _uncopied(problem.spectrum.loadings)[gamma]
    weighted = loadings * (precisions[:-1] - base)
    G = pt.sum(weighted[:, None] * loadings, axis=2)
    c = pt.sum(weighted * problem.rotated, axis=1)
    if not problem.spectrum.complete:
        matrix, scale, is_factor = problem.moments.gram.storage
        rows, scale = _uncopied(matrix)[gamma], pt.constant(scale)[gamma]
        block = pt.sum(rows[:, None] * rows, axis=2) if is_factor else rows[:, gamma]
        G += base * scale[:, None] * block * scale
        c += base * pt.constant(problem.moments.xty)[gamma]

    sd = effects.active * pt.sqrt(effects.variance)
    factor = pt.linalg.cholesky(pt.eye(sd.shape[0]) + sd[:, None] * G * sd)
    solved = pt.linalg.solve_triangular(factor, sd * c, lower=True)
    return 0.5 * pt.sum(solved**2) - pt.sum(pt.log(pt.diagonal(factor)))


def _uncopied(matrix: np.ndarray) -> Tensor:
    """As a constant, a large matrix would be copied and hashed at every compilation."""
    return pytensor.shared(matrix, borrow=True)
