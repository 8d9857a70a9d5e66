"""The Gaussian regression that is closest to a user's likelihood, which our engines can take."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import marginal_z
from susiemix_ppl.engines.variational.averaging import of_run
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.ld.gram import FactorGram
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments, stacked
from susiemix_ppl.model.prior import LogNormal, times
from susiemix_ppl.model.whitening import complete_likelihood
from susiemix_ppl.ppl.density import Density
from susiemix_ppl.ppl.scale import value_of
from susiemix_ppl.ppl.site import Point, Site

# No direction of X is given less than this share of the mean curvature.
_LEAST_CURVATURE = 0.02
_MOST_ROUNDS = 8


def around(site: Site, density: Density, point: Point, b: Floats) -> Inference:
    """With the likelihood's slope and curvature at these effects."""
    locus, moments = site.inference.locus, _moments(site, density, point, b)
    (cohort,), z = locus.cohorts, locus.expand(marginal_z(moments), np.nan)
    locus = replace(
        locus, variants=locus.variants.assign(z=z), cohorts=(replace(cohort, moments=moments),)
    )
    prior = replace(site.inference.prior, residual_variance=moments.known_noise)
    hyperprior = _hyperprior(site, prior.residual_variance)
    background = hyperprior.background
    likelihood = complete_likelihood(
        stacked([moments], background.covariance, background.weights[0])
    )
    model = Model(likelihood, locus.log_weights(prior), hyperprior, [moments])
    return Inference(locus, prior, given=model)


def at_the_mode(site: Site, density: Density) -> tuple[Inference, Point, Floats]:
    """Newton's method, in which a variational fit takes each step. Also its point and effects."""
    b, point = np.zeros(len(site.X)), density.without_effects()
    _require_the_same_scale(site, density.local(point, b @ site.X).trait_variance)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        inference = around(site, density, point, b)
        effects = of_run(inference.grid.best, inference.grid.model).effects
        step = (effects.sparse_mean + effects.background_mean)[0] - b
        eta, change = b @ site.X, step @ site.X
        # Less than one standard error is not worth another round.
        if change @ change < inference.prior.residual_variance or not rounds_left:
            break
        # A full step can overshoot, as with counts. The prior may cost the fit a little.
        floor = density(point, eta) - 10
        b = b + step * next((s for s in (1, 0.3) if density(point, eta + s * change) > floor), 0.1)
        point = density.fitted(point, b @ site.X)
    return inference, point, b


def _moments(site: Site, density: Density, point: Point, b: Floats) -> Moments:
    """X'WX and X'Wy for the curvature W, found along each direction in which X varies."""
    (plain,), eta = site.inference.locus.moments, b @ site.X
    slope, noise = density.local(point, eta)
    if not (np.isfinite(slope).all() and slope.any() and np.isfinite(density(point, eta))):
        raise InputError(
            "The likelihood is impossible or flat where the model starts. Check that it has "
            "observed data, and see what model.debug() says of it."
        )
    directions = plain.gram.spectrum.rotate(site.X.T).T
    bent = np.array([density.curvature(point, eta, slope, each) for each in directions])
    curvature = noise * directions @ bent.T if bent.any() else np.eye(len(bent))
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    root = vectors * np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE))
    gram = FactorGram(plain.gram.spectrum.loadings @ root)
    xty, dof = gram.times(b) + noise * site.X @ slope, plain.degrees_of_freedom
    yty = np.sum(gram.spectrum.rotate(xty) ** 2) + max(dof - gram.spectrum.rank, 0) * noise
    return Moments(gram, xty, float(yty), dof, known_noise=noise)


def _hyperprior(site: Site, noise: float) -> Hyperprior:
    """The model's own, for a regression that has this σ²."""
    prior, scale = site.inference.prior, value_of(site.scale)
    unit = site.inference.locus.hyperprior(prior)
    if prior.effect_variance is None:
        unit = unit._replace(effect_variances=tuple(times(v, scale) for v in unit.effect_variances))
    # σ₀² for each unit of `unit`'s ρ. An expression is taken to be about the noise's variance.
    per_ratio = scale if prior.background_ratio is None else prior.residual_variance or 1.0
    ratio = times(
        unit.background.ratio, 1 if "residual_variance" in site.expressions else per_ratio / noise
    )
    return unit._replace(
        per_variance=unit.per_variance / scale,
        background=unit.background._replace(ratio=ratio),
        residual=LogNormal(noise),
    )


def _require_the_same_scale(site: Site, trait_variance: float) -> None:
    """A copy of a model keeps the hyperpriors of the original, whose data may be other ones."""
    prior = site.inference.prior
    is_used = prior.effect_variance is None or prior.background_ratio is None
    if (
        is_used
        and site.scale.owner
        and trait_variance > 0
        and not 0.5 < trait_variance / value_of(site.scale) < 2
    ):
        raise InputError(
            "The hyperpriors took their scale from the model as it was written, and this copy has "
            "other data. Write it with observed=, or give "
            f"Prior(residual_variance={trait_variance:.3g})."
        )
