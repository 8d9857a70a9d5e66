"""Predictive draws and log likelihoods of a user's own observed variables."""

import numpy as np
import pymc as pm
import xarray as xr

from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.run import quiet_pymc
from susiemix_ppl.ppl.site import Form, sites_in
from susiemix_ppl.ppl.summary import checked
from susiemix_ppl.results.idata import IS_EXPLICIT, Groups, for_arviz, groups_of
from susiemix_ppl.results.result import Posterior


def predicted(posterior: Posterior, model: pm.Model, rng: np.random.Generator) -> Groups:
    sites = list(sites_in(model))
    if not (model.observed_RVs and any(found.site.form is Form.GENETIC_VALUE for found in sites)):
        raise InputError(
            "Nothing in this model is observed by person. For a build_model give its "
            "IndividualData, and for a genetic_value write the likelihood with observed=."
        )
    assert posterior.draws is not None
    trace = checked(posterior.draws["posterior"], model, sites)
    free = trace[[variable.name for variable in model.free_RVs]]
    with model, quiet_pymc():
        drawn = groups_of(
            pm.sample_posterior_predictive(free, random_seed=rng, progressbar=False),
            "posterior_predictive",
        )
        whole = for_arviz({"posterior": free.assign_attrs({IS_EXPLICIT: 1})})
        logs: xr.Dataset = pm.compute_log_likelihood(
            whole, extend_inferencedata=False, progressbar=False
        )
    return {**drawn, "log_likelihood": logs}
