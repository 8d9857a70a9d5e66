"""Simulation-based calibration of a user's own hyperparameter, under the composed sampler."""

import logging

import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import chisquare

import susiemix_ppl as smx
from validation.session import Session, Verdict, generator

_P, _L, _N, _VARIANCE = 30, 6, 10_000, 25e-4
_IS_ANNOTATED = np.arange(_P) % 3 == 0
_DRAWS, _THINNING, _BINS = 19, 8, 5


def run(session: Session) -> list[Verdict]:
    ranks = session.map(_rank, [(session.seed, k) for k in range(session.size(100, 20))])
    counts = np.bincount(np.array(ranks) * _BINS // (_DRAWS + 1), minlength=_BINS)
    session.save("ranks", pd.DataFrame({"traits": counts}))
    return [Verdict("p-value of uniform ranks", chisquare(counts).pvalue, at_least=0.001)]


def _rank(task: tuple[int, int]) -> int:
    """Of an enrichment that is drawn from its prior, among its posterior's draws."""
    logging.getLogger("pymc").setLevel(logging.ERROR)
    rng = generator("own models", *task)
    R = 0.8 ** np.abs(np.subtract.outer(range(_P), range(_P)))
    truth = rng.normal(0, 1.5)
    weights = np.exp(truth * _IS_ANNOTATED)
    places = rng.choice(_P, _L, p=weights / weights.sum())
    effects = np.bincount(places, rng.normal(0, np.sqrt(_N * _VARIANCE), _L), _P)
    z = rng.multivariate_normal(R @ effects, R)
    with pm.Model() as model:
        prior = smx.Prior(
            L=_L,
            weights=pm.math.exp(pm.Normal("enrichment", 0, 1.5) * _IS_ANNOTATED),
            effect_variance=_VARIANCE,
            background_ratio=0,
            residual_variance=1,
        )
        data = smx.SummaryStats(z, R, _N, in_sample=True, statistic="score")
        smx.build_model(data, prior, collapsed=True)
    options = {"tune": 100, "chains": 1, "cores": 1, "draws": _DRAWS * _THINNING}
    posterior = smx.sample(model, random_seed=rng, progressbar=False, **options)  # type: ignore[arg-type]
    draws = posterior.idata["posterior"]["enrichment"].to_numpy()[0, ::_THINNING]
    return int(np.sum(draws < truth))
