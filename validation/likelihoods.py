"""Likelihoods for a genetic value, each written once in PyMC and once in SciPy."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import expit, logsumexp, ndtri, softmax
from scipy.stats.qmc import Sobol

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes


class Family(NamedTuple):
    """Both take the linear predictor and a positive parameter. `variance` is a trait's scale."""

    in_pymc: Callable[..., Any]
    in_scipy: Callable[[Floats, Any], Any]
    variance: float

    def log_density(self, y: Floats, linear: Floats, spread: Any) -> Floats:
        frozen = self.in_scipy(linear, spread)
        return frozen.logpmf(y) if hasattr(frozen, "logpmf") else frozen.logpdf(y)


FAMILIES = {
    "logistic": Family(
        lambda x, s, y: pm.Bernoulli("y", logit_p=x, observed=y),
        lambda x, s: stats.bernoulli(expit(x)),
        4.0,
    ),
    "Student t": Family(
        lambda x, s, y: pm.StudentT("y", nu=3, mu=x, sigma=s, observed=y),
        lambda x, s: stats.t(3, x, s),
        1.5,
    ),
    "negative binomial": Family(
        lambda x, s, y: pm.NegativeBinomial("y", mu=pm.math.exp(x), alpha=3 * s, observed=y),
        lambda x, s: stats.nbinom(3 * s, 3 * s / (3 * s + np.exp(x))),
        1.3,
    ),
    "Laplace": Family(
        lambda x, s, y: pm.Laplace("y", x, s, observed=y), lambda x, s: stats.laplace(x, s), 1.0
    ),
    "Gaussian": Family(
        lambda x, s, y: pm.Normal("y", x, s, observed=y), lambda x, s: stats.norm(x, s), 1.0
    ),
}
# The prior SDs of the intercept, and of the log of the positive parameter.
INTERCEPT_SD, SPREAD_SD = 0.4, 0.25
_EFFECT, _BACKGROUND = smx.LogNormal(6, 0.7), smx.LogNormal(0.5, 0.7)


def model_of(family: Family, X: np.ndarray, y: Any, prior: smx.Prior | None = None) -> pm.Model:
    with pm.Model() as model:
        linear = pm.Normal("intercept", 0, INTERCEPT_SD) + smx.genetic_value(X, prior)
        family.in_pymc(linear, pm.LogNormal("spread", 0, SPREAD_SD), y)
    return model


def small_prior(family: Family) -> smx.Prior:
    """Every variance is free. Zero, one and two effects are equally likely."""
    return smx.Prior(
        L=2,
        mean_effects=1,
        count_shape=1,
        effect_chi_square=_EFFECT,
        background_chi_square=_BACKGROUND,
        background_probability=0.5,
        residual_variance=family.variance,
    )


def small_problem(family: Family, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """50 people and four variants in LD, one of which has an effect of about z = 3."""
    X = rng.normal(size=(50, 4)).cumsum(axis=1)
    linear = 3 * np.sqrt(family.variance / 50) * stats.zscore(X[:, 1])
    return X, family.in_scipy(linear, 1).rvs(random_state=rng)


def enumerated(family: Family, X: Floats, y: Floats, points: int) -> tuple[Floats, float]:
    """PIPs and the probability of a background under `small_prior`.

    It sums over every placement, and integrates all else over so many Sobol points of the prior.
    """
    (n, p), X = X.shape, stats.zscore(X, ddof=1)
    normal = ndtri(Sobol(7 + p, rng=0).random(points)).T
    intercept, spread = INTERCEPT_SD * normal[0], np.exp(SPREAD_SD * normal[1])

    def sd(quantity: smx.LogNormal, standard: Floats) -> Floats:
        chi_square = quantity.median * np.exp(quantity.log_sd * standard)
        return np.sqrt(chi_square * family.variance / (n - 1))

    sizes, background = (
        sd(_EFFECT, normal[2:4]) * normal[4:6],
        sd(_BACKGROUND, normal[6]) * normal[7:],
    )
    logs, rows = [], []
    for has_background, *placed in product((0, 1), *[range(-1, p)] * 2):
        on = [(j, size) for j, size in zip(placed, sizes, strict=True) if j >= 0]
        linear = intercept + has_background * X @ background + sum(X[:, [j]] * b for j, b in on)
        evidence = logsumexp(family.log_density(y[:, None], linear, spread).sum(axis=0))
        logs.append(evidence + np.log([1 / 3, 1 / 6, 1 / 3][len(on)] / p ** len(on)))
        rows.append([*np.isin(range(p), placed), has_background])
    *pips, chance = softmax(logs) @ np.array(rows)
    return np.array(pips), float(chance)


def large_problem(family: Family, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """2,000 people drawn from 500 real variants, with three effects and a background."""
    regions = [X for X in genotypes.real_regions() if X.shape[1] >= 500]
    if regions:
        region = regions[rng.integers(len(regions))]
        start = rng.integers(region.shape[1] - 499)
        X = region[rng.integers(len(region), size=2000), start : start + 500]
    else:
        X = genotypes.window(500, rng, 2000)
    b = rng.normal(0, np.sqrt(0.02 / 500), 500)
    b[rng.choice(500, 3, replace=False)] += (
        rng.choice([-1, 1], 3) * rng.uniform(5, 8, 3) / 2000**0.5
    )
    linear = np.sqrt(family.variance) * stats.zscore(X) @ b
    return X, family.in_scipy(linear, 1).rvs(random_state=rng)
