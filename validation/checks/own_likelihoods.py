"""A genetic value under a user's likelihood is sampled exactly, and its chains agree."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import chisquare

import susiemix_ppl as smx
from validation import likelihoods
from validation.likelihoods import FAMILIES
from validation.session import Session, Verdict, generator

_QUIET: dict[str, Any] = {"cores": 1, "progressbar": False}
_DRAWS, _THINNING, _BINS = 19, 6, 5


def run(session: Session) -> list[Verdict]:
    names = ["logistic"] if session.quick else list(FAMILIES)
    tasks = [(session.seed, name) for name in names]
    verdicts = session.map(_against_enumeration, tasks)
    if session.quick:
        return verdicts
    for own in session.map(_at_real_size, [task for task in tasks if task[1] != "Laplace"]):
        verdicts += own
    ranks = pd.DataFrame(session.map(_ranks, [(session.seed, k) for k in range(200)]))
    counts = ranks.apply(lambda own: np.bincount(own * _BINS // (_DRAWS + 1), minlength=_BINS))
    session.save("ranks", counts)
    return verdicts + [
        Verdict(f"p-value of uniform ranks, {name}", chisquare(own).pvalue, at_least=0.001)
        for name, own in counts.items()
    ]


def _against_enumeration(task: tuple[int, str]) -> Verdict:
    family, rng = FAMILIES[task[1]], generator("small likelihood", *task)
    X, y = likelihoods.small_problem(family, rng)
    model = likelihoods.model_of(family, X, y, likelihoods.small_prior(family))
    posterior = smx.sample(model, draws=4000, random_seed=rng, **_QUIET)
    gap = np.abs(posterior.pip - likelihoods.enumerated(family, X, y, 2**15)[0]).max()
    return Verdict(f"largest PIP gap to enumeration, {task[1]}", gap, at_most=0.02)


def _at_real_size(task: tuple[int, str]) -> list[Verdict]:
    name, rng = task[1], generator("large likelihood", *task)
    X, y = likelihoods.large_problem(FAMILIES[name], rng)
    model = likelihoods.model_of(FAMILIES[name], X, y)
    first, claim = smx.sample(model, random_seed=rng, **_QUIET), f"between two seeds, {name}"
    if name != "Gaussian":
        gaps = (first.pip - smx.sample(model, random_seed=rng, **_QUIET).pip).abs()
        return [Verdict(f"largest PIP gap {claim}", gaps.max(), at_most=0.05)]
    plain = smx.sample(smx.IndividualData(X, y), draws=5000, random_seed=rng, **_QUIET)
    gaps, errors = (first.pip - plain.pip).abs(), np.hypot(first.pip_mcse, plain.pip_mcse)
    # A PIP that no draw has counted shows no error of its own.
    in_errors = float((gaps / np.maximum(errors, 0.002)).max())
    return [
        Verdict("largest PIP gap to the collapsed sampler, Gaussian", gaps.max(), at_most=0.05),
        Verdict("the same in Monte Carlo errors", in_errors, at_most=4),
    ]


def _ranks(task: tuple[int, int]) -> dict[str, int]:
    """Of what was drawn from a logistic model's prior, among its posterior's draws."""
    rng, family = generator("calibration", *task), FAMILIES["logistic"]
    X = smx.simulate.genotypes(300, 30, ld_length=10, min_maf=0.1, random_seed=rng)
    model = likelihoods.model_of(family, X, None, smx.Prior(L=3, residual_variance=4))
    names = ["intercept", "sparse", "background", "background_variance", "active", "y"]
    truth = dict(
        zip(
            names,
            pm.draw([model[n] for n in names], random_seed=rng, mode="FAST_COMPILE"),
            strict=True,
        )
    )
    options = {"tune": 100, "chains": 1, "draws": _DRAWS * _THINNING, **_QUIET}
    posterior = smx.sample(pm.observe(model, {"y": truth["y"]}), random_seed=rng, **options)
    draws = posterior.draws["posterior"].isel(chain=0, draw=slice(None, None, _THINNING))
    columns = X[:, np.ptp(X, axis=0) > 0]
    standard = (columns - columns.mean(axis=0)) / columns.std(axis=0, ddof=1)

    def figures(of: Any) -> dict[str, Any]:
        b, intercept = np.asarray(of["sparse"] + of["background"]), np.asarray(of["intercept"])
        linear = intercept[..., None] + b @ standard.T
        return {
            "intercept": intercept,
            "a variant's effect": b[..., 0],
            "σ₀²": np.asarray(of["background_variance"]),
            "number of effects": np.sum(np.asarray(of["active"]), axis=-1),
            "log likelihood": np.sum(truth["y"] * linear - np.logaddexp(0, linear), axis=-1),
        }

    true = figures(truth)
    return {
        name: int(np.sum(drawn < true[name]) + rng.integers(np.sum(drawn == true[name]) + 1))
        for name, drawn in figures(draws).items()
    }
