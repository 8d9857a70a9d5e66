"""The sampler's draws as groups for ArviZ, under the names of the PyMC model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.chains import ratios_of, residuals_of
from susiemix_ppl.engines.gibbs.kernels import IS_ON, LOG_RATIO, Chain
from susiemix_ppl.engines.gibbs.sampler import drawn_patterns
from susiemix_ppl.model.model import Model
from susiemix_ppl.results.assemble import variance_parts

if TYPE_CHECKING:
    from susiemix_ppl.results.idata import Groups


def variance_traces(draws: Chain, explained: Floats, model: Model) -> dict[str, Floats]:
    residuals, ratios = residuals_of(draws), ratios_of(draws)
    return variance_parts(model, residuals, residuals * ratios, ratios, explained)


def intervals(traces: dict[str, Floats]) -> pd.DataFrame:
    bounds = [np.quantile(trace, [0.025, 0.975]) for trace in traces.values()]
    return pd.DataFrame(bounds, list(traces), ["lower", "upper"])


def as_groups(
    draws: Chain, traces: dict[str, Floats], model: Model, locus: Locus, rng: np.random.Generator
) -> Groups:
    """What the sampler leaves out, such as where an idle effect sits, is drawn from its prior."""
    import xarray as xr

    hyperprior, is_active = model.hyperprior, draws.variants != OFF
    by_draw, by_effect = ("chain", "draw"), ("chain", "draw", "effect")
    counts = is_active.sum(axis=-1)
    variables: dict[str, Any] = {name: (by_draw, trace) for name, trace in traces.items()}
    variables["n_effects"] = by_draw, counts
    coords: dict[str, Any] = dict(zip(by_draw, map(np.arange, counts.shape), strict=True))
    if hyperprior.background.is_free:
        variables["has_background"] = by_draw, draws.noise[..., IS_ON].astype(int)
        variables["ratio_if_background"] = by_draw, np.exp(draws.noise[..., LOG_RATIO])
    if model.L:
        coords["effect"] = np.arange(1, model.L + 1)
        idle = rng.choice(model.n_variants, is_active.shape, p=np.exp(model.log_weights))
        variables["gamma"] = by_effect, np.where(is_active, draws.variants, idle)
        variables["effect_size"] = by_effect, draws.sizes[:, :, 0]
    if model.L and len(locus.cohorts) > 1:
        coords[locus.kind] = [cohort.name for cohort in locus.cohorts]
        variables["effect_size"] = (*by_draw, locus.kind, "effect"), locus.by_name(draws.sizes)
    if model.L and locus.traits:
        idle = drawn_patterns(model, is_active.shape, rng)
        variables["pattern"] = by_effect, np.where(is_active, draws.patterns, idle)
    if hyperprior.activity:
        a, b = hyperprior.activity
        variables["active"] = by_effect, is_active.astype(int)
        variables["active_probability"] = by_draw, rng.beta(a + counts, b + model.L - counts)
        variables["effect_variance"] = by_effect, np.exp(draws.log_variances)
    stats = {"marginal_log_likelihood": (by_draw, draws.log_likelihood)}
    return {
        "posterior": xr.Dataset(variables, coords),
        "sample_stats": xr.Dataset(stats, {name: coords[name] for name in by_draw}),
    }
