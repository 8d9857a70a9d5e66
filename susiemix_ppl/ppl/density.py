"""A user's model as a function of one locus's genetic value η, with its slope and curvature."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import compile as compiled
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors, toposort
from scipy.optimize import minimize

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.prior import shape_of
from susiemix_ppl.ppl.site import Found, Point, Tensor, sites_in, terms_of

# The step of a finite difference, in SDs of the noise.
_STEP = 1e-6
# For functions that are called too few times to repay compiling them.
UNCOMPILED = "FAST_COMPILE"


class Local(NamedTuple):
    """By person ∂ log p/∂η, and the variance of Gaussian noise that has the same mean curvature."""

    slope: Floats
    noise: float

    @property
    def trait_variance(self) -> float:
        """That of the Gaussian trait which has this slope."""
        return float(np.var(self.slope, ddof=1)) * self.noise**2


class Parameters(NamedTuple):
    """A user's continuous variables by name, and the log density with its slopes in those."""

    few: list[str]
    latent: list[str]
    evaluated: Callable[[Floats, Point], tuple[float, Point]]


class Density:
    """All of the model's terms but the locus's own priors.

    A point has the model's value variables: as its samplers see them, or if not `transformed` as
    a trace has them.
    """

    def __init__(
        self, model: pm.Model, found: Found, *, transformed: bool = True, mode: Any = None
    ) -> None:
        self._model, self._mode = model, mode
        self._eta = pt.vector("η", shape=found.output.type.shape)
        self._inputs = model.value_vars
        if not transformed:
            self._inputs = [variable.type(variable.name) for variable in model.free_RVs]
        terms = _with_replaced(terms_of(model), found.output, self._eta)
        variables, potentials = terms[: len(model.basic_RVs)], terms[len(model.basic_RVs) :]
        mappings = given_values(model, variables, self._inputs, transformed)
        own = found.site.variables_in(model).values()
        others = [
            new for new, old in zip(variables, model.basic_RVs, strict=True) if old not in own
        ]
        logs = transformed_conditional_logp(others, **mappings)
        logs += replace_rvs_by_values(potentials, **mappings)
        self._total = pt.add(0.0, *(each.sum() for each in logs))
        self._slope = _gradient(self._total, self._eta)
        if self._slope is None:
            raise InputError(
                "The likelihood has no gradient in the genetic value, which sample and summarise "
                "need. Write it with PyTensor's differentiable operations. Or use pm.sample() "
                "alone: a PIP is the share of draws in which `sparse` is not 0."
            )
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], self._eta.type.shape)

    def __call__(self, point: Point, eta: Floats) -> float:
        return float(self._evaluated(point, eta)[0])

    def local(self, point: Point, eta: Floats) -> Local:
        """Where there is no curvature, as in a Laplace density, the slope's variance stands in."""
        slope = self._evaluated(point, eta)[1]
        curvature = self.curvature(point, eta, slope, self._signs) @ self._signs / len(eta)
        return Local(slope, 1 / float(curvature if curvature > 0 else np.mean(slope**2) or 1))

    def curvature(self, point: Point, eta: Floats, slope: Floats, direction: Floats) -> Floats:
        """Minus the Hessian times a direction. A kink shows on one side, so the lesser counts."""
        step = _STEP / (np.sqrt(np.mean(slope**2) * np.mean(direction**2)) or 1)
        ahead = slope - self._evaluated(point, eta + step * direction)[1]
        behind = self._evaluated(point, eta - step * direction)[1] - slope
        return np.where(np.abs(ahead) < np.abs(behind), ahead, behind) / step

    def without_effects(self) -> Point:
        """The model's initial point, fitted to η = 0.

        A latent value for each person starts at η itself, so it must first be drawn to the data.
        """
        eta, latent = np.zeros(len(self._signs)), self._parameters.latent
        return self.fitted(self._best(self._model.initial_point(0), eta, latent, "L-BFGS-B"), eta)

    def fitted(self, point: Point, eta: Floats) -> Point:
        """With the user's parameters at their best for this η."""
        return self._best(point, eta, self._parameters.few, "BFGS")

    def _best(self, point: Point, eta: Floats, names: list[str], method: str) -> Point:
        if not names:
            return point
        ends = np.cumsum([point[name].size for name in names])[:-1]

        def at(values: Floats) -> Point:
            parts = zip(names, np.split(values, ends), strict=True)
            return point | {name: part.reshape(point[name].shape) for name, part in parts}

        def cost(values: Floats) -> tuple[float, Floats]:
            height, slopes = self._parameters.evaluated(eta, at(values))
            slope = np.concatenate([slopes[name].ravel() for name in names])
            return (-height, -slope) if np.isfinite(height + slope.sum()) else (np.inf, 0 * values)

        start = np.concatenate([point[name].ravel() for name in names])
        with np.errstate(all="ignore"):
            return at(minimize(cost, start, jac=True, method=method, options={"maxiter": 200}).x)

    def _evaluated(self, point: Point, eta: Floats) -> list[Floats]:
        return self._function(eta, *self._ordered(point))

    def _ordered(self, point: Mapping[str, Any]) -> list[Any]:
        return [np.asarray(point[value.name], value.dtype) for value in self._inputs]

    def _compiled(self, outputs: list[Tensor], mode: Any) -> Any:
        inputs = [self._eta, *self._inputs]
        return compiled(inputs, outputs, mode=mode, on_unused_input="ignore", trust_input=True)

    @cached_property
    def _function(self) -> Any:
        return self._compiled([self._total, self._slope], self._mode)

    @cached_property
    def _parameters(self) -> Parameters:
        model, most = self._model, max(len(self._signs) / 4, 10)
        ours = {v for found in sites_in(model) for v in found.site.variables_in(model).values()}
        few, latent, slopes = list[str](), list[str](), {}
        for variable, value in zip(model.free_RVs, self._inputs, strict=True):
            # So many values would fit the trait alone.
            is_few = np.prod(shape_of(variable)) < most
            is_wanted = variable not in ours and (is_few or ours & {*ancestors([variable])})
            if (
                is_wanted
                and "float" in value.dtype
                and (slope := _gradient(self._total, value)) is not None
            ):
                (few if is_few else latent).append(value.name)
                slopes[value.name] = slope
        function = self._compiled([self._total, *slopes.values()], UNCOMPILED)

        def evaluated(eta: Floats, point: Point) -> tuple[float, Point]:
            height, *values = function(eta, *self._ordered(point))
            return height, dict(zip(slopes, values, strict=True))

        return Parameters(few, latent, evaluated)


def given_values(
    model: pm.Model, variables: list[Tensor], inputs: list[Tensor], transformed: bool
) -> dict[str, Any]:
    """What PyMC needs to write the density of these stand-ins for `model.basic_RVs`."""
    observed = [model.rvs_to_values[variable] for variable in model.observed_RVs]
    transforms = [model.rvs_to_transforms[v] if transformed else None for v in model.basic_RVs]
    return {
        "rvs_to_values": dict(zip(variables, [*inputs, *observed], strict=True)),
        "rvs_to_transforms": dict(zip(variables, transforms, strict=True)),
    }


def _with_replaced(graphs: list[Tensor], old: Tensor, new: Tensor) -> list[Tensor]:
    """PyTensor's `graph_replace` can make two copies of a variable that several graphs share."""
    copies = {old: new}
    for node in toposort(graphs, blockers=[old]):
        if copies.keys() & node.inputs:
            copy = node.clone_with_new_inputs([copies.get(each, each) for each in node.inputs])
            copies.update(zip(node.outputs, copy.outputs, strict=True))
    return [copies.get(graph, graph) for graph in graphs]


def _gradient(total: Tensor, variable: Tensor) -> Tensor | None:
    with suppress(NotImplementedError, NullTypeGradError):
        return pytensor.grad(total, variable, disconnected_inputs="ignore")
    return None
