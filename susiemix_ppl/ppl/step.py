"""The collapsed Gibbs sampler as a PyMC step method."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep

from susiemix_ppl.engines import kernels
from susiemix_ppl.engines.gibbs import Sampler
from susiemix_ppl.engines.kernels import OFF, Draw
from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.model import origin_of

Point = dict[str, np.ndarray]

_NOISE = ("residual_variance_log__", "ratio_if_background_log__")


class CollapsedGibbs(BlockedStep):
    """Updates every variable of `build_model(data, prior, collapsed=True)`.

    The step has its own compiled copy of the density, so it refuses a model that was changed.
    """

    name = "collapsed_gibbs"
    stats_dtypes_shapes: ClassVar[dict] = {"log_likelihood": (np.float64, [])}

    def __init__(self, vars: Any = None, *, model: pm.Model | None = None, **_: Any) -> None:
        model = pm.modelcontext(model)
        full = origin_of(model)
        if full is None:
            raise InputError(
                "CollapsedGibbs samples only an unchanged build_model(data, prior, collapsed=True)"
                ". For any other model use PyMC's stock samplers: pm.sample() with no step."
            )
        self.vars = model.value_vars
        self.rng = np.random.default_rng()
        self.sampler = Sampler(full)
        # Compiling here spares each chain's process from doing it again.
        self.step(self.write(self.sampler.from_prior(self.rng)))

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        draw = self.read(point)
        log_likelihood = self.sampler.sweep(draw, self.rng)
        return point | self.write(draw), [{"log_likelihood": log_likelihood}]

    def read(self, point: Mapping[str, np.ndarray]) -> Draw:
        """A point of the model as the sampler's state. What the point lacks is fixed."""
        priors = self.sampler.priors
        gamma = point.get("gamma", np.empty(0, dtype=np.int64))
        log_noise = priors.noise[:, 0].copy()
        for index, name in enumerate(_NOISE):
            log_noise[index] = point.get(name, log_noise[index])
        return Draw(
            np.where(point.get("active", 1), gamma, OFF).astype(np.int64, copy=False),
            np.array(point.get("effect_variance_log__", priors.effect_variances[:, 0])),
            log_noise,
            np.array([point.get("has_background", priors.background_probability)], dtype=np.int64),
        )

    def write(self, draw: Draw) -> Point:
        """The model's free variables for a state. Those that the state omits are drawn."""
        sparsity = self.sampler.model.hyperprior.sparsity
        gamma, active, log_odds = kernels.fill_in(self.sampler.priors, draw.variants, sparsity)
        values = dict(zip(_NOISE, draw.log_noise, strict=False)) | {
            "gamma": gamma,
            "active": active,
            "active_probability_logodds__": log_odds,
            "effect_variance_log__": draw.log_variances,
            "has_background": draw.background[0],
        }
        return {var.name: np.asarray(values[var.name]) for var in self.vars}
