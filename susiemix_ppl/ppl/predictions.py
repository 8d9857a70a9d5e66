"""Predictive draws and log likelihoods of a user's own observed variables."""

import numpy as np
import pymc as pm
import xarray as xr
from pymc.logprob.basic import transformed_conditional_logp
from pymc.pytensorf import compile as compiled

from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.density import UNCOMPILED, given_values
from susiemix_ppl.ppl.site import Form, sites_in
from susiemix_ppl.ppl.summary import checked, points_in
from susiemix_ppl.results.idata import Groups
from susiemix_ppl.results.result import Posterior


def of_observed(posterior: Posterior, model: pm.Model, rng: np.random.Generator) -> Groups:
    """PyMC's own calls may redraw a free variable, and refuse a model that has initial values."""
    sites, observed = list(sites_in(model)), model.observed_RVs
    if not (observed and any(found.site.form is Form.GENETIC_VALUE for found in sites)):
        raise InputError(
            "Nothing in this model is observed by person. For a build_model give its "
            "IndividualData, and for a genetic_value write the likelihood with observed=."
        )
    assert posterior.draws is not None
    trace = checked(posterior.draws, model, sites)
    inputs = [variable.type() for variable in model.free_RVs]
    mappings = given_values(model, model.basic_RVs, inputs, transformed=False)
    functions = {
        "posterior_predictive": compiled(
            model.free_RVs, observed, int(rng.integers(2**32)), on_unused_input="ignore"
        ),
        "log_likelihood": compiled(
            inputs, transformed_conditional_logp(observed, **mappings), on_unused_input="ignore"
        ),
    }

    def labelled(arrays: list[np.ndarray], leading: tuple[str, ...]) -> xr.Dataset:
        group = xr.Dataset(coords={name: trace[name].values for name in leading})
        for variable, array in zip(observed, arrays, strict=True):
            given = model.named_vars_to_dims.get(variable.name) or [None] * variable.ndim
            names = [name or f"{variable.name}_dim_{axis}" for axis, name in enumerate(given)]
            group[variable.name] = (*leading, *names)[: array.ndim], array
        return group.assign_coords(
            {
                d: list(model.coords.get(d) or range(n))
                for d, n in group.sizes.items()
                if d not in leading
            }
        )

    shape = trace.sizes["chain"], trace.sizes["draw"]
    groups = {
        "observed_data": labelled(
            [model.rvs_to_values[v].eval(mode=UNCOMPILED) for v in observed], ()
        )
    }
    for name, function in functions.items():
        drawn = zip(*(function(*point) for point in points_in(trace, model)), strict=True)
        arrays = [np.reshape(each, (*shape, *each[0].shape)) for each in drawn]
        groups[name] = labelled(arrays, ("chain", "draw"))
    return groups
