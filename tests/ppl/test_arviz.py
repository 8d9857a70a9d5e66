"""ArviZ's and PyMC's usual calls on our draws."""

from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import susiemix_ppl as smx

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

RNG = np.random.default_rng(5)
X, AGE = RNG.normal(size=(200, 8)).cumsum(axis=1), RNG.normal(size=200)
Y = 5 + AGE + 0.4 * X[:, 2] + stats.zscore(X) @ RNG.normal(0, 0.2, 8) + RNG.normal(size=200)
DATA = smx.IndividualData(X, pd.Series(Y, [f"p{i}" for i in range(200)]), AGE, saddlepoint=False)
CHAINS = {"draws": 300, "chains": 2, "cores": 1, "random_seed": 1}
plot_predictions = getattr(az, "plot_ppc", None) or az.plot_ppc_dist


@pytest.fixture(scope="module")
def own():
    with pm.Model(coords={"person": [f"p{i}" for i in range(200)]}) as model:
        mean = pm.Normal("a", 0, 10) + pm.Normal("b") * AGE + smx.genetic_value(X, smx.Prior(L=2))
        pm.Normal("y", mean, pm.HalfNormal("sd", initval=1), observed=Y, dims="person")
    return model, smx.sample(model, **CHAINS)


def test_the_usual_calls_work_on_every_kind_of_posterior(own):
    priors = {"mixture": smx.Prior(L=2), "none": smx.Prior(L=0, background_ratio=0)}
    fitted = {name: (DATA, smx.sample(DATA, prior, **CHAINS)) for name, prior in priors.items()}
    predictions = {}
    for name, (data, posterior) in (fitted | {"own": own}).items():
        rows = az.summary(posterior.idata).index
        assert "n_effects" in rows and not any("[" in row for row in rows)
        az.plot_trace(posterior.idata)
        with pytest.raises(TypeError, match=r"(?i)log.likelihood"):
            az.loo(posterior.idata)
        predictions[name] = idata = smx.with_predictions(posterior, data)
        assert idata["log_likelihood"]["y"]["person"][7] == "p7"
        assert_allclose(idata["observed_data"]["y"], Y)
        plot_predictions(idata)
        plt.close("all")
    table = az.compare(predictions)
    elpd = table["elpd" if "elpd" in table else "elpd_loo"].astype(float)
    assert elpd["none"] < elpd["mixture"] - 20
    assert elpd["own"] == pytest.approx(elpd["mixture"], abs=2)


def test_predictive_draws_have_the_dense_mean_and_variance():
    weights = np.arange(8.0)
    prior = smx.Prior(
        L=1,
        effect_variance=0.5,
        background_ratio=0.02,
        residual_variance=1,
        weights=np.eye(8)[2],
        background_weights=weights,
    )
    posterior = smx.sample(DATA, prior, **CHAINS | {"draws": 4000})
    drawn = smx.with_predictions(posterior, DATA)["posterior_predictive"]["y"]
    covariates = np.column_stack([np.ones(200), AGE])
    design = stats.zscore(X - covariates @ np.linalg.lstsq(covariates, X)[0], ddof=1)
    explained = (
        design * (0.02 * weights + 0.5 * np.eye(8)[2]) @ design.T + 1e6 * covariates @ covariates.T
    )
    hat = np.eye(200) - np.linalg.inv(np.eye(200) + explained)
    assert_allclose(drawn.mean(["chain", "draw"]), hat @ Y, atol=0.05)
    assert drawn.var(["chain", "draw"]).mean() == pytest.approx(1 + np.diag(hat).mean(), abs=0.004)


def test_predictions_follow_noise_that_differs_with_a_covariate():
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(2000, 3)), np.arange(2000) % 2
    y = 0.2 * X[:, 0] + (1 + 3 * group) * rng.normal(size=2000)
    data = smx.IndividualData(X, y, group)
    idata = smx.with_predictions(smx.sample(data, **CHAINS), data)
    sds = idata["posterior_predictive"]["y"].std(["chain", "draw"]).to_numpy()
    assert_allclose([sds[group == 0].mean(), sds[group == 1].mean()], [1, 4], rtol=0.06)
    true = stats.norm.logpdf(y, 0.2 * X[:, 0], 1 + 3 * group).mean()
    assert idata["log_likelihood"]["y"].mean() == pytest.approx(true, abs=0.01)


def test_pymc_finds_the_effects_or_is_refused(tmp_path):
    with pm.Model() as model:
        pm.Normal("y", 5 + AGE + smx.genetic_value(X, smx.Prior(L=2)), 1, observed=Y)
    posterior = smx.sample(model, **CHAINS)
    ours = smx.with_predictions(posterior, model)
    with model:
        drawn = pm.sample_posterior_predictive(posterior.idata, random_seed=1, progressbar=False)
        pm.compute_log_likelihood(posterior.idata, progressbar=False)
    assert_allclose(posterior.idata["log_likelihood"]["y"], ours["log_likelihood"]["y"])
    means = [each["posterior_predictive"]["y"].mean(["chain", "draw"]) for each in (drawn, ours)]
    assert_allclose(*means, atol=0.25)

    posterior.idata.to_netcdf(tmp_path / "idata.nc", engine="h5netcdf")
    reloaded = az.from_netcdf(tmp_path / "idata.nc")
    with model, pytest.raises(smx.InputError, match="take new ones from the prior"):
        pm.sample_posterior_predictive(reloaded, progressbar=False)
    assert_allclose(smx.summarise(model, reloaded).pip, posterior.pip)
    for genotypes, y in [(pd.DataFrame(X).iloc[:, ::-1], Y), (X, Y + 1)]:
        with pm.Model() as other:
            pm.Normal("y", smx.genetic_value(genotypes, smx.Prior(L=2)), 1, observed=y)
        with pytest.raises(smx.InputError, match="another model"):
            smx.with_predictions(posterior, other)

    collapsed = smx.sample(DATA, **CHAINS).idata
    for call in (pm.sample_posterior_predictive, pm.compute_log_likelihood):
        with smx.build_model(DATA), pytest.raises(smx.InputError, match="Call with_predictions"):
            call(collapsed)


def test_predictions_that_would_be_wrong_are_refused(own):
    posterior = smx.sample(DATA, **CHAINS)
    cases = smx.IndividualData(X, Y > 5)
    for result, data, advice in [
        (smx.fit(DATA), DATA, "result of sample"),
        (posterior, DATA.with_trait(Y[::-1].copy()), "not of these data"),
        (posterior, smx.SummaryStats([1, 2], np.eye(2), 100), "need the IndividualData"),
        (smx.sample(cases, **CHAINS), cases, "genetic_value"),
        (own[1], DATA, "that model"),
        (posterior, smx.build_model(DATA), "give its IndividualData"),
        (posterior, own[0], "must be of this model"),
    ]:
        with pytest.raises(smx.InputError, match=advice):
            smx.with_predictions(result, data)


def test_a_released_result_has_its_effects_apart_and_keeps_what_is_added(tmp_path):
    old = smx.load(Path(__file__).parents[1] / "results" / "format1" / "posterior.nc")
    assert {*old.idata["posterior"].data_vars, *old.idata["effects"].data_vars} == {
        *old.draws["posterior"]
    }
    assert "gamma" in old.idata["effects"]
    assert [*old.idata["sample_stats"].data_vars] == ["marginal_log_likelihood"]
    old.idata["posterior"]["twice"] = 2 * old.idata["posterior"]["n_effects"]
    smx.save(old, tmp_path / "again.nc")
    assert {"twice", "gamma"} <= {*smx.load(tmp_path / "again.nc").draws["posterior"]}
