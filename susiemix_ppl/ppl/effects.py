"""The sparse effects and the background as PyMC variables, each (channel, variant)."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from susiemix_ppl.data.locus import Locus
from susiemix_ppl.ld.stacked import root_of
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.ppl.guard import guarded
from susiemix_ppl.ppl.priors import Unknowns, dimension, suffixes
from susiemix_ppl.ppl.site import Tensor, reading


def sparse(hyperprior: Hyperprior, drawn: Unknowns, locus: Locus) -> Tensor:
    """Σₗ bₗ γₗ."""
    channels, p = len(locus.cohorts), len(locus.kept)
    if not hyperprior.L:
        return _named("sparse", pt.zeros((channels, p)), locus)
    if channels == 1:
        by_effect = dimension(pm.modelcontext(None), "effect")
        sizes = pm.Normal("effect_size", guarded(0.0), pt.sqrt(drawn.variances), dims=by_effect)
        sizes = (drawn.active * sizes)[None]
    else:
        standard = pm.Normal(
            "effect_size_standardised", guarded(0.0), shape=(channels, hyperprior.L)
        )
        sizes = pt.sum(roots(hyperprior, drawn) * standard.T[:, None], axis=2).T
    is_at = pt.eq(drawn.gamma[:, None], np.arange(p))
    return _named("sparse", times(reading("sizes", sizes), is_at), locus)


def background(hyperprior: Hyperprior, drawn: Unknowns, locus: Locus) -> Tensor:
    """b₀. It is not centred, because σ₀² can be zero."""
    variance = drawn.ratio * drawn.residual
    if not hyperprior.background.probability:
        return 0 * variance
    by_variant = dimension(pm.modelcontext(None), "variant")
    names = (f"background_standardised{suffix}" for suffix in suffixes(locus))
    standard = pt.stack([pm.Normal(name, guarded(0.0), 1, dims=by_variant) for name in names])
    correlated = times(root_of(hyperprior.background.covariance), standard)
    b = pt.sqrt(variance * drawn.background_weights + 1e-300) * correlated
    return _named("background", reading("background", b), locus)


def roots(hyperprior: Hyperprior, drawn: Unknowns) -> Tensor:
    """(effect, channel, term) a root of the covariance of each effect's sizes."""
    by_pattern = pt.constant(np.array(list(map(root_of, hyperprior.sharing.covariances))))
    return by_pattern[drawn.patterns] * (drawn.active * pt.sqrt(drawn.variances))[:, None, None]


def times(left: Tensor, right: Tensor) -> Tensor:
    """Written out, because PyTensor warns of a missing BLAS for even the smallest product."""
    return pt.sum(left[..., None] * right[..., None, :, :], axis=-2)


def uncopied(matrix: np.ndarray) -> Tensor:
    """As a constant, a large matrix would be copied and hashed at every compilation."""
    return pytensor.shared(matrix, borrow=True, shape=matrix.shape)


def _named(name: str, by_channel: Tensor, locus: Locus) -> Tensor:
    """Record effects under the name of each cohort or trait."""
    by_name = times(locus.by_name(np.eye(len(locus.cohorts))), by_channel)
    for c, suffix in enumerate(suffixes(locus)):
        pm.Deterministic(
            name + suffix, by_name[c], dims=dimension(pm.modelcontext(None), "variant")
        )
    return by_channel
