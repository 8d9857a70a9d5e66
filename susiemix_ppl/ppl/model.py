"""SuSiE-mixture in PyMC, explicit and collapsed.

    y = X (b₀ + Σₗ bₗ γₗ) + e

Both forms observe y along the orthogonal directions in which X varies, and the sum of squares
in all others. That is the same likelihood as person by person, and every input type has it.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from susiemix_ppl.data.locus import Data, Locus, locus_of
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.ld.gram import Storage
from susiemix_ppl.ld.stacked import root_of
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
    ).settled()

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
    model, channels = pm.modelcontext(None), stock.n_channels
    by_effect, by_variant = dimension(model, "effect"), dimension(model, "variant")
    b = pt.zeros((channels, stock.n_variants))
    if stock.L and channels == 1:
        sizes = pm.Normal("effect_size", 0, pt.sqrt(drawn.variances), dims=by_effect)
        b = pt.inc_subtensor(b[0, drawn.gamma], drawn.active * sizes)
    elif stock.L:
        standard = pm.Normal("effect_size_standardised", shape=(channels, stock.L))
        sizes = pt.sum(_roots(stock, drawn) * standard.T[:, None], axis=2)
        b = pt.inc_subtensor(b[:, drawn.gamma], sizes.T)
    b = _named("sparse", b, locus)
    for c, shown_by in enumerate(cohort.shown_by for cohort in stock.cohorts):
        if shown_by:
            shown = pt.inc_subtensor(pt.zeros_like(b[c])[shown_by.columns], shown_by.signs * b[c])
            b = pt.set_subtensor(b[c], shown)
    if stock.background.probability:
        # Not centred, because σ₀² can be zero.
        names = (f"background_standardised{suffix}" for suffix in suffixes(locus))
        standard = pt.stack([pm.Normal(name, 0, 1, dims=by_variant) for name in names])
        root = root_of(stock.background.covariance)
        scale = pt.sqrt(drawn.ratio * drawn.residual + 1e-300)
        b += _named("background", scale * _times(root, standard), locus)

    for c, moments in enumerate(stock.cohorts):
        suffix = suffixes(locus)[c] if len(stock.cohorts) > 1 else ""
        _observe(suffix, complete_likelihood(moments), b if locus.traits else b[c], drawn.residual)


def _named(name: str, by_channel: Tensor, locus: Locus) -> Tensor:
    """Record effects under the name of each cohort or trait."""
    by_name = _times(locus.by_name(np.eye(len(locus.cohorts))), by_channel)
    for c, suffix in enumerate(suffixes(locus)):
        pm.Deterministic(
            name + suffix, by_name[c], dims=dimension(pm.modelcontext(None), "variant")
        )
    return by_channel


def _observe(suffix: str, likelihood: Likelihood, b: Tensor, residual: Tensor) -> None:
    model = pm.modelcontext(None)
    by_direction = dimension(model, f"direction{suffix}")
    model.add_coord(by_direction, range(likelihood.rotated.size))
    mean = (b @ pt.constant(likelihood.spectrum.loadings)).ravel()
    observed = likelihood.rotated.ravel()
    pm.Normal(f"y{suffix}", mean, pt.sqrt(residual), observed=observed, dims=by_direction)
    if spare := likelihood.spare * likelihood.n_traits:
        squares = max(float(np.sum(likelihood.leftover)), 1e-300)
        pm.Gamma(f"other_squares{suffix}", spare / 2, 0.5 / residual, observed=squares)


def _collapsed(stock: Model, drawn: Unknowns) -> Tensor:
    """The log likelihood with no effect, plus ½ c'(G + Φ⁻¹)⁻¹c − ½ log|I + ΦG|."""
    likelihood = stock.likelihood
    precisions = 1 / (drawn.residual * (1 + drawn.ratio * likelihood.eigenvalues))
    density = 0.5 * pt.sum(
        likelihood.counts * pt.log(precisions / (2 * np.pi)) - likelihood.null_rss * precisions
    )
    if not stock.L:
        return density
    G, score = _at_effects(likelihood, precisions, drawn.gamma)
    # (trait, column, effect × term) what each independent term adds to each effect's sizes.
    size, by_channel = stock.L * stock.n_channels, _roots(stock, drawn).transpose(1, 0, 2)
    root = by_channel[:, :, None] * np.eye(stock.L)[:, :, None]
    root = root.reshape((likelihood.n_traits, -1, size))
    turned = root.transpose(0, 2, 1)
    factor = pt.linalg.cholesky(pt.eye(size) + _times(turned, _times(G, root)).sum(axis=0))
    solved = pt.linalg.solve_triangular(factor, (root * score[..., None]).sum((0, 1)), lower=True)
    return density + 0.5 * pt.sum(solved**2) - pt.sum(pt.log(pt.diagonal(factor)))


def _at_effects(likelihood: Likelihood, precisions: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    """By trait, G and c at the effects' variants, in one cohort after the other."""
    whitened, moments = likelihood.whitened(precisions), likelihood.moments
    columns = (likelihood.columns(np.zeros(1, int))[:, None] + gamma).ravel()
    loadings = _uncopied(likelihood.spectrum.loadings)[columns]
    weighted = loadings * whitened.weights[:, None]
    G = _times(weighted, loadings.T)
    score = pt.sum(weighted * np.atleast_2d(likelihood.rotated)[:, None], axis=2)
    if isinstance(whitened, TruncatedWhitened):
        blocks = pt.stack([_xtx(part.storage, gamma) for part in moments.gram.parts])
        xtx = blocks[:, :, None] * np.eye(likelihood.n_cohorts)[:, None, :, None]
        G += whitened.base[:, None] * xtx.reshape(G.shape[1:], ndim=2)
        score += whitened.base * pt.constant(np.atleast_2d(moments.xty))[:, columns]
    return G, score


def _xtx(storage: Storage, gamma: Tensor) -> Tensor:
    rows, scale = _uncopied(storage.matrix)[gamma], pt.constant(storage.scale)[gamma]
    return scale[:, None] * (_times(rows, rows.T) if storage.is_factor else rows[:, gamma]) * scale


def _roots(stock: Model, drawn: Unknowns) -> Tensor:
    """(effect, channel, term) a root of the covariance of each effect's sizes."""
    roots = pt.constant(np.array(list(map(root_of, stock.hyperprior.sharing.covariances))))
    return roots[drawn.patterns] * (drawn.active * pt.sqrt(drawn.variances))[:, None, None]


def _times(left: Tensor, right: Tensor) -> Tensor:
    """Written out, because PyTensor warns of a missing BLAS for even the smallest product."""
    return pt.sum(left[..., None] * right[..., None, :, :], axis=-2)


def _uncopied(matrix: np.ndarray) -> Tensor:
    """As a constant, a large matrix would be copied and hashed at every compilation."""
    return pytensor.shared(matrix, borrow=True)
