"""Moving a genetic value's effects under a user's likelihood. docs/model.md has the argument.

The kernels sweep over a Gaussian approximation of the likelihood, and the model's own density
accepts or refuses the result. An elliptical slice then moves the sizes and the background.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pymc as pm

from susiemix_ppl.arrays import Floats, Ints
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
from susiemix_ppl.engines.gibbs.sampler import Sampler, log_normals, read_only
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.prior import times
from susiemix_ppl.ppl.approximation import at_the_mode
from susiemix_ppl.ppl.conditional import Conditional, Regression
from susiemix_ppl.ppl.density import Density
from susiemix_ppl.ppl.scale import value_of
from susiemix_ppl.ppl.site import Found, Point, Site, Tensor
from susiemix_ppl.ppl.state import TRANSFORMS, State, reader

# In each step: so many rounds of a proposal and a slice, and so many sweeps in a proposal.
_ROUNDS, _SWEEPS = 3, 2
_SIZES, _BACKGROUND = "effect_size", "background_standardised"


class Placed(NamedTuple):
    """Where the effects are, as a draw and as a point, and the prior SDs that follow."""

    draw: Draw
    point: Point
    gamma: Ints
    sds: Floats
    background_sds: Floats
    conditional: Conditional


class InformedMove:
    """`mode` is a point with the user's variables at their best."""

    statistic = "acceptance"

    def __init__(self, model: pm.Model, found: Found, wanted: Collection[str] | None) -> None:
        site, self._density, self._readings = (
            found.site,
            Density(model, found),
            reader(model, found),
        )
        variables = _updatable(model, site, wanted)
        inference, point, b = at_the_mode(site, self._density, model.initial_point(0))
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
        self._directions = spectrum.rotate(site.X.T)

    def step(self, point: Point, rng: np.random.Generator, is_early: bool) -> tuple[Point, float]:
        """The next point, and the share of proposals that were accepted.

        Far from the posterior the approximation is poor, and a chain could stick. So one that
        `is_early` in its tuning accepts whatever is possible.
        """
        values, prefix = self._readings(point), self.state.site.prefix
        draw, priors = self.state.read(values)
        regression = self._regression(point)
        weights = values.get("background_weights", self._weights)
        if "background_weights" in values:
            regression = regression.reweighted(weights)

        def placed(draw: Draw, point: Point) -> Placed:
            gamma, scales = point.get(prefix + "gamma", draw.variants), priors.variant_scales
            variances = (
                np.exp(draw.log_variances) * scales[np.arange(len(gamma)) % len(scales), gamma]
            )
            sd = draw.noise[IS_ON] * np.exp((draw.noise[LOG_RATIO] + draw.noise[LOG_RESIDUAL]) / 2)
            sds = np.sqrt(variances)
            conditional = Conditional(regression, gamma, sds * (draw.variants != OFF), sd)
            return Placed(draw, point, gamma, sds, sd * np.sqrt(weights), conditional)

        here = placed(draw, point)
        sizes = point.get(prefix + _SIZES, np.empty(0)) / here.sds
        innovations = here.conditional.innovations(
            np.append(sizes, point.get(prefix + _BACKGROUND, []))
        )
        (point, error), accepted = self._weighed(here, innovations), 0
        for _ in range(_ROUNDS):
            draw = self._swept(here.draw, priors, regression, rng)
            there = placed(draw, point | self.state.write(draw, rng, values.get("weights")))
            trial = self._weighed(there, innovations)[1]
            if trial > (-np.inf if is_early else error + np.log(rng.random())):
                here, error, accepted = there, trial, accepted + 1
            innovations, point, error = self._sliced(here, innovations, error, rng)
        return point, accepted / _ROUNDS

    def _regression(self, point: Point) -> Regression:
        """It follows the user's variables. To be exact, it must not follow the locus's own."""
        slope, noise = self._density.local(point | self._own_at_mode, self._eta)
        rotated = self._fitted.rotated + noise * slope @ self._directions
        return self._fitted._replace(rotated=rotated, noise=noise)

    def _swept(
        self, draw: Draw, priors: PriorArrays, regression: Regression, rng: np.random.Generator
    ) -> Draw:
        """The kernels have the regression's σ², and so another ρ for the same σ₀²."""
        shift, sampler = draw.noise[LOG_RESIDUAL] - np.log(regression.noise), self.state.sampler
        offset = np.array([shift, 0, -shift])
        draw = Draw(*map(np.copy, draw[:-1]), draw.noise + offset)
        priors = priors._replace(
            ratio=priors.ratio + offset[:2], residual=priors.residual - offset[:2]
        )
        data = sampler.data._replace(
            loadings=read_only(regression.loadings[None]),
            rotated=read_only(regression.rotated[None]),
            values=read_only(regression.values[None]),
        )
        order = FORWARDS if rng.random() < 0.5 else BACKWARDS
        sampler.run(draw, _SWEEPS, int(rng.integers(2**32)), priors, data, order)
        return draw._replace(noise=draw.noise - offset)

    def _weighed(self, placed: Placed, innovations: Floats) -> tuple[Point, float]:
        """The point, and by how much the model's log density exceeds the approximation's there."""
        site, effects = self.state.site, placed.conditional.effects(innovations)
        sizes, background = np.split(effects, [len(placed.gamma)])
        drawn = {_SIZES: placed.sds * sizes, _BACKGROUND: background}
        point = placed.point | {
            site.prefix + name: drawn[name] for name in drawn if name in site.own
        }
        eta = (drawn[_SIZES] * (placed.draw.variants != OFF)) @ site.X[placed.gamma]
        if placed.background_sds.any():
            eta += (placed.background_sds * background) @ site.X
        return point, self._density(point, eta) - placed.conditional.log_likelihood(effects)

    def _sliced(
        self, placed: Placed, innovations: Floats, error: float, rng: np.random.Generator
    ) -> tuple[Floats, Point, float]:
        """Elliptical slice sampling (Murray, Adams and MacKay 2010)."""
        other, floor = rng.normal(size=len(innovations)), error + np.log(rng.random())
        angle = rng.uniform(0, 2 * np.pi)
        low, high = angle - 2 * np.pi, angle
        while True:
            trial = innovations * np.cos(angle) + other * np.sin(angle)
            point, error = self._weighed(placed, trial)
            if error > floor or high - low < 1e-9:
                return trial, point, error
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = rng.uniform(low, high)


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
    needed = {"gamma", _SIZES, _BACKGROUND, "ratio_if_background", "active"}.intersection(site.own)
    transforms = {model.rvs_to_values[v].name.removeprefix(v.name) for v in own.values()}
    if needed - own.keys() or transforms - TRANSFORMS.keys() or not names <= set(wanted or names):
        raise InputError(
            "CollapsedGibbs updates a genetic value's variables all together, as genetic_value "
            "made them. Leave vars out and fix what you need through Prior, or use PyMC's steps."
        )
    return own
