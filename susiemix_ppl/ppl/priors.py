"""A locus's unknowns as PyMC variables: under the stock prior, or the user's own expressions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from susiemix_ppl.data.locus import Locus
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal
from susiemix_ppl.ppl.site import Tensor, reading


class Unknowns(NamedTuple):
    """σ² and ρ; and by effect, its variant, whether it is on, its σₗ² there, and its pattern."""

    residual: Tensor
    ratio: Tensor
    gamma: Tensor = None
    active: Tensor = None
    variances: Tensor = None
    patterns: Tensor = None


def dimension(model: pm.Model, name: str) -> str:
    """Dimensions are shared by the whole model, so a named locus has its own."""
    return model.name_for(name).replace("::", "_")


def suffixes(locus: Locus) -> list[str]:
    return [f"_{cohort.name}" if len(locus.cohorts) > 1 else "" for cohort in locus.cohorts]


def unknowns(stock: Model, locus: Locus, expressions: Mapping[str, Tensor]) -> Unknowns:
    hyperprior, model = stock.hyperprior, pm.modelcontext(None)
    if "residual_variance" in expressions:
        residual = _checked("residual_variance", expressions["residual_variance"], [(), (1,)]).sum()
    else:
        residual = _positive("residual_variance", hyperprior.residual)
    ratio = (
        expressions["background_ratio"] if "background_ratio" in expressions else _ratio(hyperprior)
    )
    if model.name_for("background_variance") not in model.named_vars:
        pm.Deterministic("background_variance", ratio * residual)
    noise = reading("residual", residual), reading("ratio", ratio)
    return Unknowns(*noise, *(_effects(stock, locus, expressions) if stock.L else ()))


def _positive(name: str, quantity: LogNormal) -> Tensor:
    if not quantity.log_sd:
        return pt.constant(quantity.median, dtype="float64")
    return pm.LogNormal(name, np.log(quantity.median), quantity.log_sd)


def _ratio(hyperprior: Hyperprior) -> Tensor:
    ratio = _positive("ratio_if_background", hyperprior.background.ratio)
    if not hyperprior.background.is_free:
        return ratio
    present = pm.Bernoulli("has_background", hyperprior.background.probability)
    return pm.Deterministic("background_ratio", present * ratio)


def _effects(stock: Model, locus: Locus, expressions: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
    hyperprior, by_effect = stock.hyperprior, dimension(pm.modelcontext(None), "effect")
    weights = pt.constant(np.exp(stock.log_weights))
    if "weights" in expressions:
        weights = _checked("weights", expressions["weights"], [(len(locus.variants),)])[locus.kept]
        weights /= weights.sum()
    gamma = pm.Categorical("gamma", reading("weights", weights), dims=by_effect)

    active = pt.ones(stock.L, dtype="int64")
    if hyperprior.activity:
        chance = pm.Beta("active_probability", *hyperprior.activity)
        active = pm.Bernoulli("active", reading("chance", chance), dims=by_effect)

    medians, log_sds = np.transpose(hyperprior.effect_variances)
    if "effect_variance" in expressions:
        table = _by_effect_and_variant(expressions["effect_variance"], stock.L, locus)
    elif hyperprior.activity:
        table = pm.LogNormal("effect_variance", np.log(medians), log_sds, dims=by_effect)[:, None]
    else:
        table = pt.constant(medians[:, None])
    table = reading("variances", table)
    variances = table[np.arange(stock.L) % table.shape[0], gamma % table.shape[1]]
    patterns = pt.zeros(stock.L, dtype="int64")
    if len(chances := hyperprior.sharing.probabilities) > 1:
        patterns = pm.Categorical("pattern", chances, dims=by_effect)
    return (
        reading("gamma", gamma),
        reading("active", active),
        variances,
        reading("pattern", patterns),
    )


def _by_effect_and_variant(variance: Tensor, L: int, locus: Locus) -> Tensor:
    """(effect, variant), either of which may have length 1."""
    p = len(locus.variants)
    variance = _checked("effect_variance", variance, [(), (L,), (L, 1), (1, p), (L, p)])
    if variance.ndim < 2:
        return pt.atleast_1d(variance)[:, None]
    return variance[:, locus.kept] if _shape(variance)[1] == p else variance


def _checked(name: str, expression: Tensor, shapes: list[tuple[int, ...]]) -> Tensor:
    if _shape(expression) not in shapes:
        raise InputError(
            f"{name} has shape {_shape(expression)}, but must have one of {shapes}: "
            "effects come first, and then all of the input's variants."
        )
    return pt.as_tensor(expression).astype("float64")


def _shape(expression: Tensor) -> tuple[int, ...]:
    static = expression.type.shape
    return tuple(expression.shape.eval().tolist()) if None in static else static
