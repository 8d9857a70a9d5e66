"""A genetic value under other likelihoods, by our step and by PyMC's stock steps."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import susiemix_ppl as smx
from validation import likelihoods
from validation.session import generator
from validation.speed.sampler import least_ess


def run(seed: int, out: Path) -> pd.DataFrame:
    return pd.DataFrame(
        _timed(seed, name) for name in ("logistic", "Student t", "negative binomial")
    )


def _timed(seed: int, name: str) -> dict[str, Any]:
    """Effective draws a second of the slowest PIP, with tuning but once compiled, on one core."""
    family = likelihoods.FAMILIES[name]
    X, y = likelihoods.large_problem(family, generator("timed likelihood", seed, name))
    model = likelihoods.model_of(family, X, y)
    options: dict[str, Any] = {"chains": 2, "cores": 1, "random_seed": seed, "progressbar": False}
    ours = smx.sample(model, draws=1000, **options)
    stock = pm.sample(500, tune=200, model=model, compute_convergence_checks=False, **options)
    theirs, likely = smx.summarise(model, stock), np.flatnonzero(ours.pip.between(0.02, 0.98))
    seconds = [each.draws["posterior"].attrs["sampling_time"] for each in (ours, theirs)]
    sizes = [least_ess(each.draws["posterior"], likely) for each in (ours, theirs)]
    return {
        "likelihood": name,
        **dict(zip(("ESS", "stock ESS", "seconds", "stock seconds"), sizes + seconds, strict=True)),
        "ratio": sizes[0] / seconds[0] / (sizes[1] / seconds[1]),
        "largest PIP gap": (ours.pip - theirs.pip).abs().max(),
    }
