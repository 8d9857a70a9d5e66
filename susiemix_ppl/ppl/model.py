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
from susiemix_ppl.model.likelihood import Likelihood
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sketch import TruncatedWhitened
from susiemix_ppl.model.whitening import complete_likelihood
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
        likelihood, residual = complete_likelihood(stock.likelihoods[c].moments), drawn.residuals[c]
        b = pt.zeros(likelihood.n_variants)
        if stock.L:
            b = pt.inc_subtensor(b[drawn.gamma], drawn.active * sizes[c])
        b = pm.Deterministic(f"sparse{suffix}", b, dims=by_variant)
        if stock.background.probability:
            # Not centred, because σ₀² can be zero.
            standard = pm.Normal(f"background_standardised{suffix}", 0, 1, dims=by_variant)
            background = pt.sqrt(drawn.ratio * residual + 1e-300) * standard
            b += pm.Deterministic(f"background{suffix}", background, dims=by_variant)

        by_direction = dimension(model, f"direction{suffix}")
        model.add_coord(by_direction, range(likelihood.spectrum.rank))
        mean = pt.constant(likelihood.spectrum.loadings.T) @ b
        pm.Normal(
            f"y{suffix}", mean, pt.sqrt(residual), observed=likelihood.rotated, dims=by_direction
        )
        if likelihood.spare:
            squares = max(likelihood.leftover, 1e-300)
            pm.Gamma(
                f"other_squares{suffix}", likelihood.spare / 2, 0.5 / residual, observed=squares
            )


class _AtEffects(NamedTuple):
    """G and c at the effects' variants, and the log likelihood with no effect."""

    G: Tensor
    score: Tensor
    null: Tensor


def _collapsed(stock: Model, drawn: Unknowns) -> Tensor:
    """The log likelihood with no effect, plus ½ c'(G + Φ⁻¹)⁻¹c − ½ log|I + ΦG|."""
    cohorts = [_at_effects(likelihood, drawn, c) for c, likelihood in enumerate(stock.likelihoods)]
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


def _at_effects(likelihood: Likelihood, drawn: Unknowns, cohort: int) -> _AtEffects:
    precisions = 1 / (drawn.residuals[cohort] * (1 + drawn.ratio * likelihood.eigenvalues))
    null = 0.5 * pt.sum(
        likelihood.counts * pt.log(precisions / (2 * np.pi)) - likelihood.null_rss * precisions
    )
    gamma = drawn.gamma
    if gamma is None:
        return _AtEffects(None, None, null)
    whitened = likelihood.whitened(precisions)
    loadings = _uncopied(likelihood.spectrum.loadings)[gamma]
    weighted = loadings * whitened.weights
    G = pt.sum(weighted[:, None] * loadings, axis=2)
    score = pt.sum(weighted * likelihood.rotated, axis=1)
    if isinstance(whitened, TruncatedWhitened):
        matrix, scale, is_factor = likelihood.moments.gram.storage
        rows, scale = _uncopied(matrix)[gamma], pt.constant(scale)[gamma]
        block = pt.sum(rows[:, None] * rows, axis=2) if is_factor else rows[:, gamma]
        G += whitened.base * scale[:, None] * block * scale
        score += whitened.base * pt.constant(likelihood.moments.xty)[gamma]
    return _AtEffects(G, score, null)


def _correlation_factor(stock: Model) -> Floats:
    identity = np.eye(len(stock.likelihoods))
    return np.linalg.cholesky(identity + stock.hyperprior.correlation * (1 - identity))


def _uncopied(matrix: np.ndarray) -> Tensor:
    """As a constant, a large matrix would be copied and hashed at every compilation."""
    return pytensor.shared(matrix, borrow=True)
