"""Sampling a user's own PyMC model, with the fast step for its loci and PyMC's for the rest."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from threadpoolctl import ThreadpoolController

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.gibbs.chains import judged
from susiemix_ppl.engines.gibbs.kernels import BATCH, Chain
from susiemix_ppl.errors import InputError
from susiemix_ppl.options import ChainPlan
from susiemix_ppl.ppl.step import CollapsedGibbs
from susiemix_ppl.results.result import Posterior
from susiemix_ppl.results.sets import SetRules


def sample_model(model: pm.Model, rules: SetRules, plan: ChainPlan) -> dict[str, Posterior]:
    """Each locus's posterior, by its name. Chains that do not converge are run again, longer."""
    draws = plan.schedule.least
    while True:
        posteriors = _posteriors(model, rules, plan, draws)
        draws *= 3
        if draws > plan.schedule.most or all(each.converged for each in posteriors.values()):
            return posteriors


def _posteriors(
    model: pm.Model, rules: SetRules, plan: ChainPlan, n_draws: int
) -> dict[str, Posterior]:
    step = CollapsedGibbs(model=model, record=True)
    if not step.loci:
        raise InputError("The model's loci have nothing to sample: use pm.sample.")
    rng = np.random.default_rng(plan.random_seed)
    starts: list[dict[str, Any]] = [{} for _ in range(plan.chains)]
    for locus in step.loci:
        for start, draw in zip(starts, locus.sampler.starts(len(starts), rng), strict=True):
            start |= locus.write(draw, rng)

    # PyMC draws its progress bar on standard output, which belongs to the caller's results.
    output = redirect_stdout(sys.stderr if sys.stderr.isatty() else sys.stdout)
    # PyMC does not limit the threads of forked chains, and OpenBLAS's then wait on each other.
    openblas = ThreadpoolController().select(internal_api="openblas")
    with model, _quiet_pymc(), output, openblas.limit(limits=1):
        trace = pm.sample(
            step=step,
            initvals=starts,
            progressbar=plan.progressbar,
            compute_convergence_checks=False,
            **plan.settings(n_draws),
        )
    # PyMC 5 returns an InferenceData, and PyMC 6 a DataTree.
    idata = trace if isinstance(trace, xr.DataTree) else trace.to_datatree()
    groups = {name: node.to_dataset() for name, node in idata.children.items()}
    records = np.array(groups["sample_stats"]["record"].to_numpy().tolist(), dtype=float)
    groups["sample_stats"] = groups["sample_stats"].drop_vars(
        [name for name in groups["sample_stats"].variables if str(name).startswith("record")]
    )
    updated = {variable.name for locus in step.loci for variable in locus.variables.values()}
    others = [
        groups["posterior"][v.name].to_numpy() for v in model.free_RVs if v.name not in updated
    ]

    posteriors = {}
    for locus in step.loci:
        template = locus.sampler.run(locus.sampler.from_prior(rng), 1, 0)
        draws, records = _unpacked(records, template)
        chains = judged(draws, locus.sampler, [t for trace in others for t in _label_free(trace)])
        posterior = locus.site.inference.posterior_of(chains, rules, plan, rng)
        posterior.provenance["versions"]["pymc"] = version("pymc")
        posterior.provenance["expressions"] = list(locus.site.expressions)
        assert posterior.idata is not None
        ours = posterior.idata["posterior"].to_dataset()
        extra = [
            name for name in ours if name not in locus.site.own and name not in groups["posterior"]
        ]
        added = {
            name: ours[name].variable
            for name in extra
            if ours[name].ndim == 2 or not locus.site.prefix
        }
        tree = xr.DataTree.from_dict(groups | {"posterior": groups["posterior"].assign(added)})
        posteriors[locus.site.name] = replace(posterior, idata=tree)
    return posteriors


def _unpacked(records: Floats, template: Chain) -> tuple[Chain, Floats]:
    """One locus's chains from the start of (chain, draw, ·) records, and the rest of those."""
    *parts, rest = np.split(records, np.cumsum([field.size for field in template]), axis=2)
    shaped = (
        part.reshape(*records.shape[:2], *field.shape[1:]).astype(field.dtype)
        for part, field in zip(parts, template, strict=True)
    )
    chain = Chain(*shaped)
    batches = np.add.reduceat(chain.pips, np.arange(0, records.shape[1], BATCH), axis=1)
    return chain._replace(pips=batches), rest


def _label_free(trace: Floats) -> list[Floats]:
    """A vector may have an entry for each effect, and those swap, so its order is left out."""
    values = np.sort(trace.reshape(*trace.shape[:2], -1).astype(float), axis=2)
    return [values[..., at] for at in np.unique(np.linspace(0, values.shape[2] - 1, 5).astype(int))]


@contextmanager
def _quiet_pymc() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
