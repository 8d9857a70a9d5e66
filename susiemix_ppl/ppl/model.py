"""SuSiE-mixture in PyMC, explicit and collapsed.

    y = X (b₀ + Σₗ bₗ γₗ) + e

Both forms observe y along the orthogonal directions in which X varies, and the sum of squares
in all others. That is the same likelihood as person by person, and every input type has it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Data, Locus, locus_of
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.model.likelihood import Problem
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.whitening import complete_problem
from susiemix_ppl.ppl.priors import Unknowns, dimension, suffixes, unknowns
from susiemix_ppl.ppl.site import Site, Tensor, marked


def build_model(
    data: Data, prior: Prior | None = None, *, collapsed: bool = False, name: str = ""
) -> pm.Model:
    """The model as an ordinary `pm.Model`, to read, extend or sample with any step method.

    Inside a `pm.Model`, the locus is added to that model, and the prior's weights and variances
    may be expressions of its variables. A variance that `prior` fixes is a constant; the others
    get their hyperpriors. The dimension "variant" leaves out variants that were set aside.

    Parameters
    ----------
    collapsed
        Whether to integrate out b₀ and the bₗ. This is the form that `CollapsedGibbs` samples.
    name
        Tells apart several loci of one model: its variables are named `name::gamma` and so on.
    """
    locus = locus_of(data)
    expressions = prior.expressions if isinstance(prior, Prior) else {}
    stock = locus.feasible(replace(prior, **dict.fromkeys(expressions)) if expressions else prior)  # type: ignore[type-var]
    if locus.ld.status == "no LD" and (not collapsed or "background_ratio" in expressions):
        raise InputError("This model needs LD. Give R or a panel, or use collapsed=True.")
    # The stock prior cannot say how large a ρ the user's own may reach.
    inference = Inference(
        locus, stock, accurate_to=np.inf if "background_ratio" in expressions else 0
    )

    outer = pm.Model.get_context(error_if_none=False)
    if outer is None and expressions:
        raise InputError("A Prior with PyMC expressions needs build_model inside their pm.Model.")
    model = pm.Model(name) if name or outer is None else outer
    if dimension(model, "variant") in model.coords:
        raise InputError("This model has such a locus already. Give each its own name=.")
    with model:
        before = set(model.free_RVs)
        model.add_coord(dimension(model, "effect"), np.arange(1, stock.L + 1))
        model.add_coord(dimension(model, "variant"), locus.variants.index[locus.kept])
        drawn = unknowns(inference.model, locus, expressions)
        if collapsed:
            prefix = model.name_for("@").removesuffix("@")
            own = tuple(v.name.removeprefix(prefix) for v in model.free_RVs if v not in before)
            site = Site(inference, prefix, own, tuple(expressions))
            pm.Potential("likelihood", marked(_collapsed(inference.grid.model, drawn), site))
        else:
            _explicit(inference.model, drawn, locus)
    return model if outer is None else outer


def _explicit(stock: Model, drawn: Unknowns, locus: Locus) -> None:
    model = pm.modelcontext(None)
    by_effect, by_variant = dimension(model, "effect"), dimension(model, "variant")
    sizes: list[Tensor] = []
    if stock.L and len(locus.cohorts) == 1:
        sizes = [pm.Normal("effect_size", 0, pt.sqrt(drawn.variances), dims=by_effect)]
    elif stock.L:
        standard = pm.Normal("effect_size_standardised", shape=(len(locus.cohorts), stock.L))
        sizes = _correlation_factor(stock) @ standard * pt.sqrt(drawn.variances)

    for c, suffix in enumerate(suffixes(locus)):
        problem, residual = complete_problem(stock.problems[c].moments), drawn.residuals[c]
        b = pt.zeros(problem.n_variants)
        if stock.L:
            b = pt.inc_subtensor(b[drawn.gamma], drawn.active * sizes[c])
        b = pm.Deterministic(f"sparse{suffix}", b, dims=by_variant)
        if stock.hyperprior.background_probability:
            # Not centred, because σ₀² can be zero.
            standard = pm.Normal(f"background_standardised{suffix}", 0, 1, dims=by_variant)
            background = pt.sqrt(drawn.ratio * residual + 1e-300) * standard
            b += pm.Deterministic(f"background{suffix}", background, dims=by_variant)

        by_direction = dimension(model, f"direction{suffix}")
        model.add_coord(by_direction, range(problem.spectrum.rank))
        mean = pt.constant(problem.spectrum.loadings.T) @ b
        pm.Normal(
            f"y{suffix}", mean, pt.sqrt(residual), observed=problem.rotated, dims=by_direction
        )
        if problem.spare:
            squares = max(problem.leftover, 1e-300)
            pm.Gamma(f"other_squares{suffix}", problem.spare / 2, 0.5 / residual, observed=squares)


class _Whitened(NamedTuple):
    """G and c at the effects' variants, and the log likelihood with no effect."""

    G: Tensor
    score: Tensor
    null: Tensor


def _collapsed(stock: Model, drawn: Unknowns) -> Tensor:
    """The log likelihood with no effect, plus ½ c'(G + Φ⁻¹)⁻¹c − ½ log|I + ΦG|."""
    cohorts = [_whitened(problem, drawn, c) for c, problem in enumerate(stock.problems)]
    density = sum(cohort.null for cohort in cohorts)
    if not stock.L:
        return density
    sd = drawn.active * pt.sqrt(drawn.variances)
    size = stock.L * len(cohorts)
    precision, score = pt.eye(size), 0
    # Products are written out, because PyTensor warns of a missing BLAS for even the smallest.
    for mixing, cohort in zip(_correlation_factor(stock), cohorts, strict=True):
        root = mixing[:, None] * sd
        precision += (root[:, :, None, None] * cohort.G[:, None] * root).reshape((size, size))
        score += (root * cohort.score).ravel()
    factor = pt.linalg.cholesky(precision)
    solved = pt.linalg.solve_triangular(factor, score, lower=True)
    return density + 0.5 * pt.sum(solved**2) - pt.sum(pt.log(pt.diagonal(factor)))


def _whitened(problem: Problem, drawn: Unknowns, cohort: int) -> _Whitened:
    precisions = 1 / (drawn.residuals[cohort] * (1 + drawn.ratio * problem.values))
    null = 0.5 * pt.sum(
        problem.counts * pt.log(precisions / (2 * np.pi))
        - problem.energies_without_effects * precisions
    )
    gamma = drawn.gamma
    if gamma is None:
        return _Whitened(None, None, null)
    base = 0.0 if problem.spectrum.complete else precisions[-1]
    loadings = _uncopied(problem.spectrum.loadings)[gamma]
    weighted = loadings * (precisions[:-1] - base)
    G, score = pt.sum(weighted[:, None] * loadings, axis=2), pt.sum(weighted * problem.rotated, 1)
    if not problem.spectrum.complete:
        matrix, scale, is_factor = problem.moments.gram.storage
        rows, scale = _uncopied(matrix)[gamma], pt.constant(scale)[gamma]
        block = pt.sum(rows[:, None] * rows, axis=2) if is_factor else rows[:, gamma]
        G += base * scale[:, None] * block * scale
        score += base * pt.constant(problem.moments.xty)[gamma]
    return _Whitened(G, score, null)


def _correlation_factor(stock: Model) -> Floats:
    identity = np.eye(len(stock.problems))
    return np.linalg.cholesky(identity + stock.hyperprior.correlation * (1 - identity))


def _uncopied(matrix: np.ndarray) -> Tensor:
    """As a constant, a large matrix would be copied and hashed at every compilation."""
    return pytensor.shared(matrix, borrow=True)
