"""Sampling a user's own PyMC model, with the fast step for its loci and PyMC's for the rest."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import numpy as np
import pymc as pm

from susiemix_ppl.errors import InputError
from susiemix_ppl.options import ChainPlan
from susiemix_ppl.ppl.site import Form, Point
from susiemix_ppl.ppl.step import CollapsedGibbs
from susiemix_ppl.ppl.summary import posteriors_of
from susiemix_ppl.results.idata import groups_of
from susiemix_ppl.results.result import Posterior
from susiemix_ppl.results.sets import SetRules

# Python's own default would run a user's script again in each chain's process.
_START_METHOD = "fork" if sys.platform == "linux" else None


def sample_model(model: pm.Model, rules: SetRules, plan: ChainPlan) -> dict[str, Posterior]:
    """Each locus's posterior, by its name. Chains that do not converge are run again, longer."""
    step, draws = CollapsedGibbs(model=model), plan.schedule.least
    if not step.moves:
        raise InputError("The model's loci have nothing to sample: use pm.sample.")
    states = [move.state for move in step.moves]
    sweepers = {state.site.name: state for state in states if state.site.form is Form.COLLAPSED}
    while True:
        rng, settings = np.random.default_rng(plan.random_seed), plan.settings(draws)
        settings["tune"] *= draws // plan.schedule.least
        # PyMC draws its progress bar on standard output, which belongs to the caller's results.
        output = redirect_stdout(sys.stderr if sys.stderr.isatty() else sys.stdout)
        with model, _quiet_pymc(), output:
            trace = pm.sample(
                step=step,
                initvals=_starts(step, plan.chains, rng),
                progressbar=plan.progressbar,
                compute_convergence_checks=False,
                mp_ctx=_START_METHOD,
                **settings,
            )
        posteriors = posteriors_of(model, groups_of(trace), rules, settings, rng, sweepers)
        draws *= 3
        if draws > plan.schedule.most or all(each.converged for each in posteriors.values()):
            return posteriors


def _starts(step: CollapsedGibbs, chains: int, rng: np.random.Generator) -> list[Point]:
    mode = {name: value for move in step.moves for name, value in move.mode.items()}
    starts = [dict(mode) for _ in range(chains)]
    for state in (move.state for move in step.moves):
        for start, draw in zip(starts, state.sampler.starts(chains, rng), strict=True):
            start |= state.write(draw, rng)
    return starts


@contextmanager
def _quiet_pymc() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
