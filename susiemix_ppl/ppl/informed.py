"""Moving a genetic value's effects under a user's likelihood. docs/model.md has the argument.

The kernels sweep over a Gaussian approximation of the likelihood, and the model's own density
accepts or refuses the result. An elliptical slice then moves the sizes and the background.
"""

from collections.abc import Collection
from copy import copy, deepcopy

import numpy as np
import pymc as pm

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import (
    BACKWARDS,
    FORWARDS,
    IS_ON,
    LOG_RATIO,
    LOG_RESIDUAL,
    Draw,
    PriorArrays,
)
from susiemix_ppl.engines.gibbs.proposal import levels_of
from susiemix_ppl.engines.gibbs.sampler import Sampler, log_normals, read_only
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.prior import times
from susiemix_ppl.ppl.approximation import at_the_mode
from susiemix_ppl.ppl.conditional import Conditional, Regression
from susiemix_ppl.ppl.density import Density
from susiemix_ppl.ppl.placed import EFFECTS, Placed, sliced
from susiemix_ppl.ppl.scale import value_of
from susiemix_ppl.ppl.site import Found, Point, Site, Tensor
from susiemix_ppl.ppl.state import TRANSFORMS, State, offset_to, reader

# In each step: so many rounds of a proposal and a slice, and so many sweeps in a proposal.
_ROUNDS, _SWEEPS = 3, 2


class InformedMove:
    """`mode` is a point with the user's variables at their best."""

    statistic = "acceptance"

    def __init__(self, model: pm.Model, found: Found, wanted: Collection[str] | None) -> None:
        site, variables = found.site, _updatable(model, found.site, wanted)
        self._density, self._readings = Density(model, found), reader(model, found)
        inference, point, b = at_the_mode(site, self._density)
        self.state = State(model, site, Sampler(inference.grid), variables)
        self.state.priors = self.state.priors._replace(ratio=_prior_of_ratio(site))
        own = [model.rvs_to_values[variable].name for variable in variables.values()]
        self.mode, self._own_at_mode = point, {name: point[name] for name in own}

        spectrum, self._eta = inference.grid.model.likelihood.spectrum, b @ site.X
        self._weights = inference.model.background.weights[0]
        weighted = np.sqrt(self._weights)[:, None] * spectrum.loadings
        self._fitted = Regression(
            spectrum.loadings, weighted, spectrum.values, b @ spectrum.loadings, 1
        )
        self._directions, (self._levels, _) = spectrum.rotate(site.X.T), levels_of(inference.grid)

    def step(self, point: Point, rng: np.random.Generator, is_early: bool) -> tuple[Point, float]:
        """The next point, and the share of proposals that were accepted.

        Far from the posterior the approximation is poor, and a chain could stick. So one that
        `is_early` in its tuning takes any possible draw from the approximation at the mode.
        """
        values, site = self._readings(point), self.state.site
        draw, priors = self.state.read(values)
        regression = self._regression(self.mode if is_early else point)
        weights = values.get("background_weights", self._weights)
        if "background_weights" in values:
            regression = regression.reweighted(weights)
        sampler = self._sampler_for(regression)

        def placed(draw: Draw, point: Point) -> Placed:
            gamma, scales = point.get(site.prefix + "gamma", draw.variants), priors.variant_scales
            rows = np.arange(len(gamma)) % len(scales)
            sds = np.sqrt(np.exp(draw.log_variances) * scales[rows, gamma])
            sd = draw.noise[IS_ON] * np.exp((draw.noise[LOG_RATIO] + draw.noise[LOG_RESIDUAL]) / 2)
            conditional = Conditional(regression, gamma, sds * (draw.variants != OFF), sd)
            return Placed(
                site, self._density, draw, point, gamma, sds, sd * np.sqrt(weights), conditional
            )

        here = placed(draw, point)
        effects, active = here.effects(), np.flatnonzero(draw.variants != OFF)
        if len(active):
            effects = here.resized(effects, int(rng.choice(active)), rng)
        innovations = (
            rng.normal(size=len(effects)) if is_early else here.conditional.innovations(effects)
        )
        error, accepted = here.error(innovations), 0
        for _ in range(_ROUNDS):
            draw = _swept(sampler, here.draw, priors, regression.noise, rng)
            there = placed(draw, point | self.state.write(draw, rng, values.get("weights")))
            trial = there.error(innovations)
            if trial > (-np.inf if is_early else error + np.log(rng.random())):
                here, error, accepted = there, trial, accepted + 1
            innovations, error = sliced(here.error, innovations, error, rng)
        if not np.isfinite(error):
            return point, 0.0
        return here.with_effects(here.conditional.effects(innovations)), accepted / _ROUNDS

    def _regression(self, point: Point) -> Regression:
        """It follows the user's variables. To be exact, it must not follow the locus's own."""
        slope, noise = self._density.local(point | self._own_at_mode, self._eta)
        rotated = self._fitted.rotated + noise * slope @ self._directions
        return self._fitted._replace(rotated=rotated, noise=noise)

    def _sampler_for(self, regression: Regression) -> Sampler:
        """Its proposals keep their G, which the kernels' own Metropolis steps make up for."""
        sampler = copy(self.state.sampler)
        sampler.data = sampler.data._replace(
            loadings=read_only(regression.loadings[None]),
            rotated=read_only(regression.rotated[None]),
            values=read_only(regression.values[None]),
        )
        whitened = regression.rotated / (1 + np.outer(self._levels, regression.values))
        scores = (whitened @ regression.loadings.T)[:, None, sampler.proposal.candidates]
        sampler.proposal = sampler.proposal._replace(scores=np.array(scores, "f4", order="C"))
        return sampler


def _swept(
    sampler: Sampler, draw: Draw, priors: PriorArrays, noise: float, rng: np.random.Generator
) -> Draw:
    """The kernels have the regression's σ²."""
    offset = offset_to(noise, draw)
    draw = deepcopy(draw)._replace(noise=draw.noise + offset)
    priors = priors._replace(ratio=priors.ratio + offset[:2], residual=priors.residual - offset[:2])
    order = FORWARDS if rng.random() < 0.5 else BACKWARDS
    sampler.run(draw, _SWEEPS, int(rng.integers(2**32)), priors, order)
    return draw._replace(noise=draw.noise - offset)


def _prior_of_ratio(site: Site) -> Floats:
    """That of the model's own ρ."""
    prior = site.inference.prior
    has_unit = prior.residual_variance or "residual_variance" in site.expressions
    ratio = site.inference.locus.hyperprior(prior).background.ratio
    return log_normals([times(ratio, 1 if has_unit else value_of(site.scale))])[0]


def _updatable(model: pm.Model, site: Site, wanted: Collection[str] | None) -> dict[str, Tensor]:
    """All of them. The model's density judges each move, so other terms may depend on any."""
    own = site.variables_in(model)
    names = {variable.name for variable in own.values()}
    needed = {"gamma", *EFFECTS, "ratio_if_background", "active"}.intersection(site.own)
    transforms = {model.rvs_to_values[v].name.removeprefix(v.name) for v in own.values()}
    if needed - own.keys() or transforms - TRANSFORMS.keys() or not names <= set(wanted or names):
        raise InputError(
            "CollapsedGibbs updates a genetic value's variables all together, as genetic_value "
            "made them. Leave vars out and fix what you need through Prior, or use PyMC's steps."
        )
    return own
