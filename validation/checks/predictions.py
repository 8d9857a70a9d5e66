"""Leave-one-out densities agree with refitting, and predictive intervals cover."""

from typing import Any

import arviz as az
import numpy as np
from scipy import stats
from scipy.special import logsumexp

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes, likelihoods
from validation.session import Session, Verdict, generator

_PEOPLE = 60


def run(session: Session) -> list[Verdict]:
    tasks = [(session.seed, k) for k in range(session.size(20, 3))]
    covered = np.mean(session.map(_coverage, tasks))
    shares = {"Gaussian": covered}
    if not session.quick:
        shares["Student t"] = np.mean(session.map(_robust_coverage, tasks[:4]))
    gaps = session.map(_loo_gap, tasks[: session.size(5, 1)])
    return [
        *(
            Verdict(f"people inside their 95% interval, {name}", share, 0.93, 0.97)
            for name, share in shares.items()
        ),
        Verdict(f"largest gap of LOO to refitting, over {_PEOPLE} people", max(gaps), at_most=1),
    ]


def _inside(idata: Any) -> float:
    y = idata["observed_data"]["y"].to_numpy()
    low, high = np.quantile(idata["posterior_predictive"]["y"], [0.025, 0.975], axis=(0, 1))
    return float(np.mean((low < y) & (y < high)))


def _coverage(task: tuple[int, int]) -> float:
    rng = generator("coverage", *task)
    X = genotypes.window(300, rng)
    y = smx.simulate.trait(X, sparse_share=0.1, background_share=0.1, random_seed=rng).y
    covariates = rng.normal(size=(len(y), 3))
    data = smx.IndividualData(X, y + covariates.sum(axis=1), covariates)
    posterior = smx.sample(data, cores=1, random_seed=rng)
    return _inside(smx.with_predictions(posterior, data, random_seed=rng))


def _robust_coverage(task: tuple[int, int]) -> float:
    rng, family = generator("robust coverage", *task), likelihoods.FAMILIES["Student t"]
    model = likelihoods.model_of(family, *likelihoods.large_problem(family, rng))
    posterior = smx.sample(model, draws=500, chains=2, cores=1, random_seed=rng, progressbar=False)
    return _inside(smx.with_predictions(posterior, model, random_seed=rng))


def _loo_gap(task: tuple[int, int]) -> float:
    """Between the sums over people of the log predictive density."""
    rng = generator("loo", *task)
    X = rng.normal(size=(_PEOPLE, 12)).cumsum(axis=1)
    y = (
        0.5 * stats.zscore(X[:, 4])
        + stats.zscore(X) @ rng.normal(0, 0.1, 12)
        + rng.normal(size=_PEOPLE)
    )
    data, prior = smx.IndividualData(X, y, saddlepoint=False), smx.Prior(L=2, background_ratio=0.01)
    posterior = smx.sample(data, prior, draws=2000, cores=1, random_seed=rng)
    loo = az.loo(smx.with_predictions(posterior, data, random_seed=rng))
    refitted = sum(_held_out(X, y, person, prior, rng) for person in range(_PEOPLE))
    return abs(float(loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) - refitted)


def _held_out(
    X: Floats, y: Floats, person: int, prior: smx.Prior, rng: np.random.Generator
) -> float:
    """From a fit to the others, with the intercept and b₀ integrated out by dense algebra."""
    others = np.arange(len(y)) != person
    data = smx.IndividualData(X[others], y[others], saddlepoint=False)
    draws = smx.sample(data, prior, draws=500, cores=1, random_seed=rng).draws["posterior"]
    Z = (X - X[others].mean(axis=0)) / X[others].std(axis=0, ddof=1)
    sizes = (draws["effect_size"] * draws["active"]).to_numpy()
    left = y - np.einsum("icdl,cdl->cdi", Z[:, draws["gamma"]], sizes)
    precision = np.linalg.inv(np.eye(len(y)) + prior.background_ratio * Z @ Z.T + 1e6)[person]
    sds = np.sqrt(draws["residual_variance"].to_numpy() / precision[person])
    logs = stats.norm.logpdf(left @ precision / precision[person], scale=sds)
    return float(logsumexp(logs) - np.log(logs.size))
