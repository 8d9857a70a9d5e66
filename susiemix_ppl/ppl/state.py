"""Between a PyMC model's variables and the state of the sampler's kernels."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import logit

from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import IS_ON, LOG_RATIO, LOG_RESIDUAL, Draw, PriorArrays
from susiemix_ppl.engines.gibbs.sampler import NEVER, Sampler, drawn_patterns
from susiemix_ppl.ppl.site import Found, Point, Site, Tensor

TRANSFORMS = {"": np.asarray, "_log__": np.log, "_logodds__": logit}


def reader(model: pm.Model, found: Found) -> Callable[[Point], Point]:
    """From a point to the readings that a `State` needs."""
    names = [name for name in found.readings if name not in {"sizes", "background"}]
    outputs = model.replace_rvs_by_values([found.readings[name] for name in names])
    function = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
    return lambda point: dict(zip(names, function(point), strict=True))


def offset_to(residual: float, draw: Draw) -> np.ndarray:
    """What to add to a draw's noise for it to have this σ², and another ρ for the same σ₀²."""
    shift = draw.noise[LOG_RESIDUAL] - np.log(residual)
    return np.array([shift, 0, -shift])


class State:
    """`variables` are those that the kernels are to update, by their short names."""

    def __init__(
        self, model: pm.Model, site: Site, sampler: Sampler, variables: Mapping[str, Tensor]
    ) -> None:
        self.site, self.sampler, self.priors = site, sampler, sampler.priors
        self.variables = variables
        self._values = {name: model.rvs_to_values[v].name for name, v in variables.items()}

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
            key: np.asarray(TRANSFORMS[key.removeprefix(self.site.prefix + name)](values[name]))
            for name, key in self._values.items()
            if name in values
        }

    def read(self, values: Mapping[str, np.ndarray]) -> tuple[Draw, PriorArrays]:
        """The readings as a draw, under priors that fix all that is not to be updated."""
        stock, model, free = self.priors, self.sampler.model, self.variables
        variants = np.where(values.get("active", 1), values.get("gamma", np.empty(0, int)), OFF)
        table = values.get("variances", np.ones((1, 1)))
        by_variant = table.shape[1] > 1
        log_variances = np.full(model.L, 0.0 if by_variant else np.log(table[:, 0]))
        ratio = float(values.get("ratio_if_background", values["ratio"]))
        noise = np.array(
            [np.log(max(ratio, 1e-300)), values["ratio"] > 0, np.log(values["residual"])], float
        )
        draw = Draw(variants, np.array(values.get("pattern", 0 * variants)), log_variances, noise)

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
        return self.priors.log_activity
