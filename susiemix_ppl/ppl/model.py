"""SuSiE-mixture in PyMC, explicit and collapsed.

    y = X (b₀ + Σₗ bₗ γₗ) + e

Both forms observe y along the orthogonal directions in which X varies, and the sum of squares
in all others. That is the same likelihood as person by person, and every input type has it.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from susiemix_ppl.data.locus import Data, Locus, locus_of
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.ld.gram import Storage
from susiemix_ppl.model.likelihood import Likelihood
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sketch import TruncatedWhitened
from susiemix_ppl.model.whitening import complete_likelihood
from susiemix_ppl.ppl.effects import background, roots, sparse, times, uncopied
from susiemix_ppl.ppl.priors import Unknowns, add_dimensions, dimension, parted, suffixes, unknowns
from susiemix_ppl.ppl.site import Form, Tensor, marked, new_site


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
    stock, expressions = parted(locus, prior)
    if locus.ld.status == "no LD" and (not collapsed or "background_ratio" in expressions):
        raise InputError("This model needs LD. Give R or a panel, or use collapsed=True.")
    if collapsed and "background_weights" in expressions:
        raise InputError(
            "The collapsed form needs background_weights that are numbers. To estimate them, "
            "use genetic_value, or collapsed=False."
        )
    # The stock prior cannot say how large a ρ the user's own may reach.
    inference = Inference(
        locus, stock, accurate_to=np.inf if "background_ratio" in expressions else 0
    ).settled()

    outer = pm.Model.get_context(error_if_none=False)
    if outer is None and expressions:
        raise InputError("A Prior with PyMC expressions needs build_model inside their pm.Model.")
    model = pm.Model(name) if name or outer is None else outer
    with model:
        before = set(model.free_RVs)
        add_dimensions(model, locus, stock.L)
        drawn = unknowns(inference, inference.model.hyperprior, expressions)
        if collapsed:
            site = new_site(Form.COLLAPSED, inference, expressions, before)
            pm.Potential("likelihood", marked(_collapsed(inference.grid.model, drawn), site))
        else:
            b = _explicit(inference.model, drawn, locus)
            b = marked(b, new_site(Form.EXPLICIT, inference, expressions, before))
            for c, moments in enumerate(inference.model.cohorts):
                suffix, own = ("", b) if locus.traits else (suffixes(locus)[c], b[c])
                _observe(suffix, complete_likelihood(moments), own, drawn.residual)
    return model if outer is None else outer


def _explicit(stock: Model, drawn: Unknowns, locus: Locus) -> Tensor:
    """(channel, variant) what multiplies each column of X."""
    b = sparse(stock.hyperprior, drawn, locus)
    for c, shown_by in enumerate(cohort.shown_by for cohort in stock.cohorts):
        if shown_by:
            shown = pt.inc_subtensor(pt.zeros_like(b[c])[shown_by.columns], shown_by.signs * b[c])
            b = pt.set_subtensor(b[c], shown)
    return b + background(stock.hyperprior, drawn, locus)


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
    size, by_channel = stock.L * stock.n_channels, roots(stock.hyperprior, drawn).transpose(1, 0, 2)
    root = by_channel[:, :, None] * np.eye(stock.L)[:, :, None]
    root = root.reshape((likelihood.n_traits, -1, size))
    turned = root.transpose(0, 2, 1)
    factor = pt.linalg.cholesky(pt.eye(size) + times(turned, times(G, root)).sum(axis=0))
    solved = pt.linalg.solve_triangular(factor, (root * score[..., None]).sum((0, 1)), lower=True)
    return density + 0.5 * pt.sum(solved**2) - pt.sum(pt.log(pt.diagonal(factor)))


def _at_effects(likelihood: Likelihood, precisions: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    """By trait, G and c at the effects' variants, in one cohort after the other."""
    whitened, moments = likelihood.whitened(precisions), likelihood.moments
    columns = (likelihood.columns(np.zeros(1, int))[:, None] + gamma).ravel()
    loadings = uncopied(likelihood.spectrum.loadings)[columns]
    weighted = loadings * whitened.weights[:, None]
    G = times(weighted, loadings.T)
    score = pt.sum(weighted * np.atleast_2d(likelihood.rotated)[:, None], axis=2)
    if isinstance(whitened, TruncatedWhitened):
        blocks = pt.stack([_xtx(part.storage, gamma) for part in moments.gram.parts])
        xtx = blocks[:, :, None] * np.eye(likelihood.n_cohorts)[:, None, :, None]
        G += whitened.base[:, None] * xtx.reshape(G.shape[1:], ndim=2)
        score += whitened.base * pt.constant(np.atleast_2d(moments.xty))[:, columns]
    return G, score


def _xtx(storage: Storage, gamma: Tensor) -> Tensor:
    rows, scale = uncopied(storage.matrix)[gamma], pt.constant(storage.scale)[gamma]
    return scale[:, None] * (times(rows, rows.T) if storage.is_factor else rows[:, gamma]) * scale
