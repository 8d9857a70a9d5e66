"""A background whose variance differs by variant, against dense algebra."""

import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx

FIXED = {"L": 1, "effect_variance": 0.05, "background_ratio": 0.004, "residual_variance": 1.0}
ENGINES = {
    "exact": smx.exact,
    "fit": smx.fit,
    "sample": lambda *given: smx.sample(*given, draws=3000, cores=1, random_seed=1),
}


def simulated(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, p // 3 + 1)).repeat(3, axis=1)[:, :p]
    weights = rng.exponential(size=p) * (np.arange(p) % 4 > 0)
    y = 0.15 * X[:, 1] + X @ rng.normal(0, np.sqrt(0.02 / p * weights)) + rng.normal(size=n)
    return X, y, weights


def one_effect(design, y, variances):
    """PIPs and E[b₀] under `FIXED`, for a background that has these variances."""
    precision = np.linalg.inv(np.eye(len(y)) + design * variances @ design.T)
    G, score = design.T @ precision @ design, design.T @ precision @ y
    shrunk = 1 / (np.diag(G) + 1 / 0.05)
    odds = np.sqrt(shrunk) * np.exp(shrunk * score**2 / 2)
    pips = odds / odds.sum()
    return pips, variances * (score - G @ (pips * shrunk * score))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("n", "p"), [(200, 12), (30, 60), (900, 700)])
def test_every_engine_matches_dense_algebra(engine, n, p):
    X, y, weights = simulated(n, p)
    weights *= 12 / p
    data = smx.IndividualData(X, y, saddlepoint=False)
    result = ENGINES[engine](data, smx.Prior(background_weights=5 * weights, **FIXED))
    pips, means = one_effect(*twins.reduced(X, y), 0.004 * 5 * weights)
    assert_allclose(result.pip, pips, atol=0.01)
    found = result.variants["background_mean"] * X.std(axis=0, ddof=1)
    # The sampler takes the background's moments from a hundred of its draws.
    assert_allclose(found, means, atol=(0.15 if engine == "sample" else 0.05) * np.abs(means).max())
    assert not result.variants["background_sd"][weights == 0].any()


@pytest.mark.parametrize("kind", ["panel", "cohorts", "traits"])
def test_equal_weights_are_a_larger_ratio_for_every_kind_of_data(kind):
    (X, y, weights), (other, second, _) = simulated(300, 12), simulated(300, 12, seed=1)
    data = {
        "panel": lambda: smx.SummaryStats(twins.z_scores(X, y), n=300, panel=other),
        "cohorts": lambda: smx.Cohorts(
            {"a": smx.IndividualData(X, y), "b": smx.IndividualData(other, second)}
        ),
        "traits": lambda: smx.Traits(
            {"a": smx.IndividualData(X, y), "b": smx.IndividualData(X, second)}
        ),
    }[kind]()

    def table(ratio, weights):
        prior = smx.Prior(
            L=1,
            effect_variance=0.05,
            background_ratio=ratio,
            background_weights=weights,
            background_correlation=0.5,
        )
        return smx.exact(data, prior).variants.filter(regex="pip$|background_mean")

    assert_allclose(table(0.002, np.full(12, 3.0)), table(0.006, None), atol=2e-3)
    unequal = table(0.006, weights)
    assert not unequal.filter(like="background")[weights == 0].any(axis=None)
    assert np.abs(unequal - table(0.006, None)).max(axis=None) > 0.005


def test_their_scale_does_not_matter_and_a_result_remembers_them(tmp_path):
    X, y, weights = simulated(200, 12)
    names = [f"v{j}" for j in range(12)]
    data = smx.IndividualData(X, y, variants=names)
    fit = smx.fit(data, smx.Prior(background_weights=weights))
    shuffled = smx.fit(data, smx.Prior(background_weights=pd.Series(1e4 * weights, names)[::-1]))
    assert_allclose(shuffled.pip, fit.pip, atol=1e-3)
    assert shuffled.background_share == pytest.approx(fit.background_share, rel=1e-2)
    smx.save(fit, tmp_path / "fit.nc")
    checked = smx.check(data, result=smx.load(tmp_path / "fit.nc"), random_seed=1)
    assert_allclose(checked.posterior.variants["background_weight"], weights)
    for bad, message in [(-weights, "not be negative"), (weights[:3], "has length 3")]:
        with pytest.raises(smx.InputError, match=f"background_weights.*{message}"):
            smx.fit(data, smx.Prior(background_weights=bad))


def test_they_are_not_dropped_in_silence(tmp_path):
    with pytest.raises(smx.InputError, match="give them again"):
        smx.save_prior(smx.Prior(background_weights=[1, 2]), tmp_path / "prior.json")
