"""Running the chains through `pm.sample`."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

import numpy as np
import pymc as pm
import xarray as xr

from susiemix_ppl.arrays import Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.bayes import FullModel
from susiemix_ppl.engines.gibbs import Sampler
from susiemix_ppl.engines.kernels import OFF, Draw
from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.model import collapsed_model
from susiemix_ppl.ppl.step import CollapsedGibbs


def run_chains(
    full: FullModel,
    locus: Locus,
    initial_variants: Sequence[Ints],
    progressbar: bool | None,
    **settings: int,
) -> tuple[Draw, xr.DataTree]:
    """The draws, with leading axes of chain and draw, and the same for ArviZ."""
    model = collapsed_model(full, locus)
    if not model.free_RVs:
        raise InputError("With L = 0 and every variance fixed there is nothing to sample: use fit.")
    step = CollapsedGibbs(model=model)
    rng = np.random.default_rng(settings["random_seed"])
    starts = step.sampler.starts(settings["chains"], rng)
    for start, variants in zip(starts, initial_variants, strict=False):
        _place(start, variants, step.sampler)
    if progressbar is None:
        progressbar = sys.stderr.isatty() or "ipykernel" in sys.modules

    # PyMC draws its progress bar on standard output, which belongs to the caller's results.
    with model, _quiet_pymc(), redirect_stdout(sys.stderr if sys.stderr.isatty() else sys.stdout):
        trace = pm.sample(
            step=step,
            initvals=[step.write(start) for start in starts],
            progressbar=progressbar,
            compute_convergence_checks=False,
            **settings,
        )
    # PyMC 5 returns an InferenceData, and PyMC 6 a DataTree.
    idata = trace if isinstance(trace, xr.DataTree) else trace.to_datatree()
    return _as_draws(idata.children["posterior"], step, model), idata


def _place(start: Draw, variants: Ints, sampler: Sampler) -> None:
    """Put the start's effects on these variants, with the variances of the variational fit."""
    model = sampler.model
    if len(variants) > model.L or np.isinf(model.log_weights[variants]).any():
        raise InputError(f"A start may name up to L = {model.L} variants, all of positive weight.")
    fitted = sampler.starts(1, np.random.default_rng(0))[0]
    start.log_noise[:], start.background[:] = fitted.log_noise, fitted.background
    if model.hyperprior.sparsity:
        start.variants[:] = OFF
    start.variants[: len(variants)] = variants


def _as_draws(posterior: xr.DataTree, step: CollapsedGibbs, model: pm.Model) -> Draw:
    values = {}
    for variable in model.free_RVs:
        name, trace = model.rvs_to_values[variable].name, posterior[variable.name].to_numpy()
        values[name] = np.log(trace) if name.endswith("_log__") else trace
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    draws = [step.read({name: v[at] for name, v in values.items()}) for at in np.ndindex(shape)]
    return Draw(*(np.reshape(field, (*shape, len(field[0]))) for field in zip(*draws, strict=True)))


@contextmanager
def _quiet_pymc() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
