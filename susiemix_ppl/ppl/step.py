"""The collapsed Gibbs sampler as a PyMC step method."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep
from scipy.special import logit

from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import (
    IS_ON,
    LOG_RATIO,
    LOG_RESIDUAL,
    Chain,
    Draw,
    PriorArrays,
)
from susiemix_ppl.engines.gibbs.sampler import NEVER, Sampler, drawn_patterns
from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.site import Site, Tensor, dependents, sites_in

Point = dict[str, np.ndarray]

# A sweep costs far less than the step that PyMC takes for the other variables.
_SWEEPS = 4
_TRANSFORMS = {"": np.asarray, "_log__": np.log, "_logodds__": logit}
# What the kernels update only together with something else.
_NEEDS = {"has_background": "ratio_if_background", "active_probability": "active"}


class CollapsedGibbs(BlockedStep):
    """Updates the effects of every `build_model(..., collapsed=True)` in a model.

    It reads the weights and variances from the current point, so it composes with NUTS or any
    other step for the user's own variables.

    Parameters
    ----------
    vars
        The variables to update, which must include a locus's `gamma`. By default, all of each
        locus's that nothing else in the model depends on.
    model
        By default, the one in context.
    record
        Whether to keep each draw's summary among the step's statistics, as `sample` needs.
    """

    name = "collapsed_gibbs"

    def __init__(
        self, vars: Any = None, *, model: pm.Model | None = None, record: bool = False, **_: Any
    ) -> None:
        model = pm.modelcontext(model).root
        wanted = None if vars is None else {model.values_to_rvs.get(v, v).name for v in vars}
        self.loci = [LocusStep(model, *found, wanted) for found in sites_in(model)]
        if not self.loci:
            raise InputError(
                "CollapsedGibbs needs a build_model(data, prior, collapsed=True) in the model. "
                "For the explicit model use PyMC's stock samplers: pm.sample() with no step."
            )
        self.loci = [locus for locus in self.loci if locus.variables]
        updated = [variable for locus in self.loci for variable in locus.variables.values()]
        if strays := sorted((wanted or set()) - {variable.name for variable in updated}):
            raise InputError(f"CollapsedGibbs cannot update {', '.join(strays)}. Use another step.")
        self.vars = [model.rvs_to_values[variable] for variable in updated]
        self.rng, self.record = np.random.default_rng(), record
        self.stats_dtypes_shapes: dict[str, Any] = {"log_likelihood": (np.float64, [])}
        self.stats_dtypes_shapes |= {"record": (object, None)} if record else {}
        self.stats_dtypes = [{name: kind for name, (kind, _) in self.stats_dtypes_shapes.items()}]
        # Compiling here spares each chain's process from doing it again.
        self.step(model.initial_point())

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        chains = []
        for locus in self.loci:
            point, chain = locus.step(point, self.rng)
            chains.append(chain)
        stats = {"log_likelihood": sum(chain.log_likelihood[-1] for chain in chains)}
        if self.record:
            stats["record"] = np.concatenate([field[-1].ravel() for c in chains for field in c])
        return point, [stats]


class LocusStep:
    """One locus's share of the step. `variables` are those that it updates, by short name."""

    def __init__(
        self,
        model: pm.Model,
        site: Site,
        likelihood: Tensor,
        readings: Mapping[str, Tensor],
        wanted: Collection[str] | None,
    ) -> None:
        self.site, self.sampler = site, Sampler(site.inference.grid)
        self.variables = _updatable(model, site, likelihood, wanted)
        self._values = {name: model.rvs_to_values[v].name for name, v in self.variables.items()}
        readings = dict(readings)
        if "ratio_if_background" in self.variables:
            readings["ratio_if_background"] = self.variables["ratio_if_background"]
        self._names = list(readings)
        self._read = model.compile_fn(
            model.replace_rvs_by_values(list(readings.values())),
            inputs=model.value_vars,
            on_unused_input="ignore",
        )

    def step(self, point: Point, rng: np.random.Generator) -> tuple[Point, Chain]:
        values = dict(zip(self._names, self._read(point), strict=True))
        draw, priors = self._state(values)
        chain = self.sampler.run(draw, _SWEEPS, int(rng.random() * 2**32), priors)
        chain.pips[:] /= _SWEEPS
        return point | self.write(draw, rng, values.get("weights")), chain

    def write(self, draw: Draw, rng: np.random.Generator, weights: Any = None) -> Point:
        """The variables for a state. Those that the state omits are drawn given it."""
        model, is_active = self.sampler.model, draw.variants != OFF
        cumulative = np.cumsum(np.exp(model.log_weights) if weights is None else weights)
        idle = np.searchsorted(cumulative, cumulative[-1] * rng.random(model.L), side="right")
        values = {
            "residual_variance": np.exp(draw.noise[LOG_RESIDUAL]),
            "pattern": np.where(is_active, draw.patterns, drawn_patterns(model, model.L, rng)),
            "gamma": np.where(is_active, draw.variants, idle),
            "active": is_active.astype(np.int64),
            "effect_variance": np.exp(draw.log_variances),
            "ratio_if_background": np.exp(draw.noise[LOG_RATIO]),
            "has_background": np.int64(draw.noise[IS_ON]),
        }
        if activity := model.hyperprior.activity:
            count = is_active.sum()
            chance = rng.beta(activity.a + count, activity.b + model.L - count)
            values["active_probability"] = np.clip(chance, 1e-300, 1 - 1e-16)
        return {
            key: np.asarray(_TRANSFORMS[key.removeprefix(self.site.prefix + name)](values[name]))
            for name, key in self._values.items()
        }

    def _state(self, values: Mapping[str, np.ndarray]) -> tuple[Draw, PriorArrays]:
        """The point as the sampler's state, under priors that fix all that it is not to update."""
        stock, model, free = self.sampler.priors, self.sampler.model, self.variables
        variants = np.where(values.get("active", 1), values.get("gamma", np.empty(0, int)), OFF)
        table = values.get("variances", np.ones((1, 1)))
        by_variant = table.shape[1] > 1
        log_variances = np.full(model.L, 0.0 if by_variant else np.log(table[:, 0]))
        ratio = float(values.get("ratio_if_background", values["ratio"]))
        noise = np.array(
            [np.log(max(ratio, 1e-300)), values["ratio"] > 0, np.log(values["residual"])], float
        )
        draw = Draw(variants, np.array(values.get("pattern", variants)), log_variances, noise)

        def unless_free(name: str, prior: np.ndarray, logs: np.ndarray) -> np.ndarray:
            return prior if name in free else np.stack([logs, np.zeros_like(logs)], axis=-1)

        with np.errstate(divide="ignore"):
            log_weights = np.log(values["weights"]) if "weights" in values else model.log_weights
        return draw, stock._replace(
            log_weights=np.array(log_weights),
            log_activity=self._log_activity(variants, values),
            effect_variances=unless_free("effect_variance", stock.effect_variances, log_variances),
            variant_scales=np.array(table, order="C") if by_variant else stock.variant_scales,
            residual=unless_free("residual_variance", stock.residual, noise[LOG_RESIDUAL]),
            ratio=unless_free("ratio_if_background", stock.ratio, noise[LOG_RATIO]),
            background_probability=float(
                stock.background_probability if "has_background" in free else noise[IS_ON]
            ),
        )

    def _log_activity(self, variants: np.ndarray, values: Mapping[str, np.ndarray]) -> np.ndarray:
        counts = np.arange(len(variants) + 1)
        if "active" not in self.variables:
            return NEVER * np.abs(counts - np.sum(variants != OFF))
        if "active_probability" not in self.variables:
            return counts * logit(values["chance"])
        return self.sampler.priors.log_activity


def _updatable(
    model: pm.Model, site: Site, likelihood: Tensor, wanted: Collection[str] | None
) -> dict[str, Tensor]:
    """The kernels know the stock priors and the likelihood, and no other term of the density."""
    free = {variable.name: variable for variable in model.free_RVs}
    own = {name: free[site.prefix + name] for name in site.own if site.prefix + name in free}
    chosen = {}
    for name, variable in own.items():
        if wanted is not None and variable.name not in wanted:
            continue
        others = dependents(model, variable, [likelihood, own.get("active")])
        if others and (wanted is not None or name in {"gamma", "active", "pattern"}):
            raise InputError(
                f"CollapsedGibbs cannot see {', '.join(others)}, which depends on {variable.name}. "
                "State it through Prior's weights or variances, or update that variable with "
                "PyMC's stock samplers."
            )
        transform = model.rvs_to_values[variable].name.removeprefix(variable.name)
        if not others and transform in _TRANSFORMS:
            chosen[name] = variable
    chosen = {name: v for name, v in chosen.items() if _NEEDS.get(name, name) in chosen}
    if "gamma" in chosen and "pattern" in own.keys() - chosen.keys():
        raise InputError("CollapsedGibbs updates gamma only together with pattern. Give it both.")
    return chosen if "gamma" in chosen or not site.inference.prior.L else {}
