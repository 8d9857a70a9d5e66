"""Moving a locus of a collapsed model, whose likelihood the kernels know."""

from collections.abc import Collection

import numpy as np
import pymc as pm

from susiemix_ppl.engines.gibbs.sampler import Sampler
from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.site import Found, Point, Site, Tensor, dependents
from susiemix_ppl.ppl.state import TRANSFORMS, State, reader

# A sweep costs far less than the step that PyMC takes for the other variables.
SWEEPS = 4
# What the kernels update only together with something else.
_NEEDS = {"has_background": "ratio_if_background", "active_probability": "active"}


class CollapsedMove:
    statistic = "marginal_log_likelihood"

    def __init__(self, model: pm.Model, found: Found, wanted: Collection[str] | None) -> None:
        variables = _updatable(model, found.site, found.output, wanted)
        self.state = State(model, found.site, Sampler(found.site.inference.grid), variables)
        self._readings = reader(model, found)
        self.mode: Point = {}

    def step(self, point: Point, rng: np.random.Generator, is_early: bool) -> tuple[Point, float]:
        """The next point, and its log likelihood."""
        values = self._readings(point)
        draw, priors = self.state.read(values)
        chain = self.state.sampler.run(draw, SWEEPS, int(rng.integers(2**32)), priors)
        return point | self.state.write(draw, rng, values.get("weights")), chain.log_likelihood[-1]


def _updatable(
    model: pm.Model, site: Site, likelihood: Tensor, wanted: Collection[str] | None
) -> dict[str, Tensor]:
    """The kernels know the stock priors and the likelihood, and no other term of the density."""
    own, chosen = site.variables_in(model), {}
    for name, variable in own.items():
        if wanted is not None and variable.name not in wanted:
            continue
        others = dependents(model, variable, [likelihood, own.get("active")])
        if others and (wanted is not None or name in {"gamma", "active", "pattern"}):
            raise InputError(
                f"CollapsedGibbs cannot see {', '.join(others)}, which depends on {variable.name}. "
                "State it through Prior's weights or variances, use genetic_value, or update that "
                "variable with PyMC's stock samplers."
            )
        transform = model.rvs_to_values[variable].name.removeprefix(variable.name)
        if not others and transform in TRANSFORMS:
            chosen[name] = variable
    chosen = {name: v for name, v in chosen.items() if _NEEDS.get(name, name) in chosen}
    if "gamma" in chosen and "pattern" in own.keys() - chosen.keys():
        raise InputError("CollapsedGibbs updates gamma only together with pattern. Give it both.")
    return chosen if "gamma" in chosen or not site.inference.prior.L else {}
