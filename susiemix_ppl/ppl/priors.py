"""A locus's unknowns as PyMC variables: under the stock prior, or the user's own expressions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from susiemix_ppl.data.locus import Locus
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.model.hyperprior import Hyperprior
from susiemix_ppl.model.prior import LogNormal, Prior, shape_of
from susiemix_ppl.ppl.site import Tensor, reading, unnested


class Unknowns(NamedTuple):
    """σ², ρ and w; and by effect, its variant, whether it is on, its σₗ² there, and its pattern."""

    residual: Tensor
    ratio: Tensor
    background_weights: Tensor
    gamma: Tensor = None
    active: Tensor = None
    variances: Tensor = None
    patterns: Tensor = None


def dimension(model: pm.Model, name: str) -> str:
    return unnested(model.name_for(name))


def suffixes(locus: Locus) -> list[str]:
    return [f"_{cohort.name}" if len(locus.cohorts) > 1 else "" for cohort in locus.cohorts]


def parted(locus: Locus, prior: Prior | None) -> tuple[Prior, dict[str, Tensor]]:
    """The prior with defaults in place of its expressions, and those expressions."""
    if not (isinstance(prior, Prior) and prior.expressions):
        return locus.feasible(prior), {}
    stock = replace(prior, **dict.fromkeys(prior.expressions))  # type: ignore[arg-type]
    return locus.feasible(stock), prior.expressions


def add_dimensions(model: pm.Model, locus: Locus, L: int) -> None:
    marks = map(model.name_for, ("gamma", "sparse", "likelihood"))
    if dimension(model, "variant") in model.coords and model.root.named_vars.keys() & marks:
        raise InputError("This model has such a locus already. Give each its own name=.")
    if model.name_for("gamma") in model.root.named_vars:
        raise InputError("This model has a gamma already. Rename it, or give the locus a name=.")
    labels = {"effect": np.arange(1, L + 1), "variant": locus.variants.index[locus.kept]}
    for name, values in labels.items():
        try:
            model.add_coord(dimension(model, name), values)
        except ValueError:
            raise InputError(
                f"This model has another dimension called {name!r}. Give the locus its own name=."
            ) from None


def unknowns(
    inference: Inference,
    hyperprior: Hyperprior,
    expressions: Mapping[str, Tensor],
    scale: Tensor = None,
) -> Unknowns:
    """With a `scale`, the likelihood is a user's: σ² is only a unit, and is 1 unless given."""
    model, locus, prior = pm.modelcontext(None), inference.locus, inference.prior
    has_unit = scale is None or prior.residual_variance or "residual_variance" in expressions
    if "residual_variance" in expressions:
        residual = _checked("residual_variance", expressions["residual_variance"], [(), (1,)]).sum()
    else:
        residual = _positive("residual_variance", hyperprior.residual if has_unit else LogNormal(1))
    scale = 1.0 if scale is None else scale
    ratio = expressions.get("background_ratio")
    if ratio is None:
        ratio = _ratio(hyperprior, 1.0 if has_unit or prior.background_ratio is not None else scale)

    weights = pt.constant(hyperprior.background.weights)
    if "background_weights" in expressions:
        own = _by_variant("background_weights", expressions, locus)
        weights *= reading("background_weights", own / own.mean())
        if prior.background_ratio is not None or "background_ratio" in expressions:
            ratio *= own.mean()
    if model.name_for("background_variance") not in model.named_vars:
        pm.Deterministic("background_variance", ratio * residual)
    noise = reading("residual", residual), reading("ratio", pt.sum(ratio)), weights
    if not hyperprior.L:
        return Unknowns(*noise)
    return Unknowns(*noise, *_effects(inference, hyperprior, expressions, scale))


def _positive(name: str, quantity: LogNormal, scale: Tensor = 1.0) -> Tensor:
    if not quantity.log_sd:
        return pt.constant(quantity.median, dtype="float64") * scale
    return pm.LogNormal(name, pt.log(np.float64(quantity.median) * scale), quantity.log_sd)


def _ratio(hyperprior: Hyperprior, scale: Tensor) -> Tensor:
    ratio = _positive("ratio_if_background", hyperprior.background.ratio, scale)
    if not hyperprior.background.is_free:
        return ratio
    present = pm.Bernoulli("has_background", hyperprior.background.probability)
    return pm.Deterministic("background_ratio", present * reading("ratio_if_background", ratio))


def _effects(
    inference: Inference, hyperprior: Hyperprior, expressions: Mapping[str, Tensor], scale: Tensor
) -> tuple[Tensor, ...]:
    locus, L, by_effect = inference.locus, hyperprior.L, dimension(pm.modelcontext(None), "effect")
    weights = pt.constant(np.exp(locus.log_weights(inference.prior)))
    if "weights" in expressions:
        weights = _by_variant("weights", expressions, locus)
        weights /= weights.sum()
    gamma = pm.Categorical("gamma", reading("weights", weights), dims=by_effect)

    active = pt.ones(L, dtype="int64")
    if hyperprior.activity:
        chance = pm.Beta("active_probability", *hyperprior.activity)
        active = pm.Bernoulli("active", reading("chance", chance), dims=by_effect)

    medians, log_sds = np.transpose(hyperprior.effect_variances)
    if "effect_variance" in expressions:
        table = _by_effect_and_variant(expressions["effect_variance"], L, locus)
    elif hyperprior.activity:
        table = pm.LogNormal("effect_variance", pt.log(scale * medians), log_sds, dims=by_effect)
        table = table[:, None]
    else:
        table = pt.constant(medians[:, None])
    table = reading("variances", table)
    variances = table[np.arange(L) % table.shape[0], gamma % table.shape[1]]
    patterns = pt.zeros(L, dtype="int64")
    if len(chances := hyperprior.sharing.probabilities) > 1:
        patterns = pm.Categorical("pattern", chances, dims=by_effect)
    return (
        reading("gamma", gamma),
        reading("active", active),
        variances,
        reading("pattern", patterns),
    )


def _by_variant(name: str, expressions: Mapping[str, Tensor], locus: Locus) -> Tensor:
    return _checked(name, expressions[name], [(len(locus.variants),)])[locus.kept]


def _by_effect_and_variant(variance: Tensor, L: int, locus: Locus) -> Tensor:
    """(effect, variant), either of which may have length 1."""
    p = len(locus.variants)
    variance = _checked("effect_variance", variance, [(), (L,), (L, 1), (1, p), (L, p)])
    if variance.ndim < 2:
        return pt.atleast_1d(variance)[:, None]
    return variance[:, locus.kept] if shape_of(variance)[1] == p else variance


def _checked(name: str, expression: Tensor, shapes: list[tuple[int, ...]]) -> Tensor:
    if shape_of(expression) not in shapes:
        raise InputError(
            f"{name} has shape {shape_of(expression)}, but must have one of {shapes}: "
            "effects come first, and then all of the input's variants."
        )
    return pt.as_tensor(expression).astype("float64")
