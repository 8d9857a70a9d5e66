"""The genetic value under a user's own likelihood."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import susiemix_ppl as smx
from susiemix_ppl.ppl.conditional import Conditional, Regression
from susiemix_ppl.ppl.scale import value_of
from susiemix_ppl.ppl.site import sites_in
from validation import likelihoods
from validation.likelihoods import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

RNG = np.random.default_rng(3)
X = RNG.normal(size=(60, 5)).cumsum(axis=1)
Y = 0.3 * X[:, 1] + RNG.normal(size=60)
CHAINS = {"draws": 1500, "tune": 100, "chains": 2, "cores": 1, "random_seed": 1}


@given(st.integers(0, 2**32), st.sampled_from([0, 0.1, 3]))
def test_innovations_give_the_effects_their_dense_conditional(seed, background_sd):
    rng = np.random.default_rng(seed)
    design, y, weights = rng.normal(size=(6, 4)), rng.normal(size=6), rng.random(4)
    gamma, sds = rng.integers(4, size=3), rng.random(3) * [1, 1, 0]
    regression = Regression(design.T, None, None, y, 2.0).reweighted(weights)
    conditional = Conditional(regression, gamma, sds, background_sd)
    columns = np.hstack([design[:, gamma] * sds, design * background_sd * np.sqrt(weights)])
    covariance = np.linalg.inv(np.eye(7) + columns.T @ columns / 2)
    mean = conditional.effects(np.zeros(7))
    root = np.array([conditional.effects(unit) - mean for unit in np.eye(7)])
    assert_allclose(mean, covariance @ columns.T @ y / 2, atol=1e-9)
    assert_allclose(root.T @ root, covariance, atol=1e-9)
    assert_allclose(conditional.innovations(mean + root[3]), np.eye(7)[3], atol=1e-9)
    assert conditional.log_likelihood(mean) == pytest.approx(-np.sum((y - columns @ mean) ** 2) / 4)


def test_a_logistic_likelihood_matches_enumeration():
    family = FAMILIES["logistic"]
    X, y = likelihoods.small_problem(family, np.random.default_rng(1))
    posterior = smx.sample(
        likelihoods.model_of(family, X, y, likelihoods.small_prior(family)), **CHAINS
    )
    pips, chance = likelihoods.enumerated(family, X, y, 2**12)
    assert_allclose(posterior.pip, pips, atol=0.035)
    assert posterior.background_probability == pytest.approx(chance, abs=0.04)


@pytest.mark.slow
def test_a_gaussian_likelihood_gives_the_gaussian_answer_in_the_traits_units(tmp_path):
    y, weights = 1000 + 40 * (Y + 0.8 * X[:, 1]), np.array([0, 1, 2, 1, 5.0])
    prior = smx.Prior(L=2, background_weights=weights, background_chi_square=smx.LogNormal(2, 1))
    with pm.Model() as model:
        noise = pm.LogNormal("noise", np.log(y.var()), 1)
        eta = smx.genetic_value(X, replace(prior, residual_variance=noise))
        pm.Normal("y", pm.Flat("intercept") + eta, noise**0.5, observed=y)
    posterior, exact = smx.sample(model, **CHAINS), smx.exact(smx.IndividualData(X, y), prior)
    assert posterior.idata["sample_stats"]["acceptance"].min() == 1
    assert_allclose(posterior.pip, exact.pip, atol=0.04)
    for column in ("sparse_mean", "background_mean"):
        assert_allclose(posterior.variants[column], exact.variants[column], atol=1)
    sizes = [each.effects()[["effect", "lower", "upper"]] for each in (posterior, exact)]
    assert len(sizes[0]) == 1
    assert_allclose(*sizes, atol=4)
    assert smx.compare(smx.fit(smx.IndividualData(X, y), prior), posterior).agrees
    smx.save(posterior, tmp_path / "own.nc")
    assert smx.load(tmp_path / "own.nc").idata["effects"]["background"].shape == (2, 1500, 5)


@pytest.mark.slow
def test_unequal_noise_and_estimated_background_weights_match_dense_algebra():
    sds, annotation = np.exp(np.linspace(-1, 1, 60)), np.array([1.0, 0, 0, 0, -1])
    design = stats.zscore(X, ddof=1)
    y = design @ [1.2, 0, 0.3, 0, 0] + sds * RNG.normal(size=60)
    with pm.Model() as model:
        weights = pt.exp(2 * pm.Normal("theta") * annotation)
        prior = smx.Prior(
            L=1, effect_variance=0.1, background_ratio=0.03, background_weights=weights
        )
        pm.Normal("y", smx.genetic_value(X, prior), sds, observed=y)
    posterior, thetas = smx.sample(model, **CHAINS | {"draws": 2500}), np.linspace(-4, 4, 41)

    def density(theta, variant):
        variances = 0.03 * np.exp(2 * theta * annotation) + 0.1 * np.eye(5)[variant]
        covariance = np.diag(sds**2) + design * variances @ design.T
        return stats.multivariate_normal.pdf(y, cov=covariance) * stats.norm.pdf(theta)

    joint = np.array([[density(theta, j) for j in range(5)] for theta in thetas])
    assert_allclose(posterior.pip, joint.sum(axis=0) / joint.sum(), atol=0.04)
    mean = np.average(thetas, weights=joint.sum(axis=1))
    assert mean > 0.5
    assert posterior.idata["posterior"]["theta"].mean() == pytest.approx(mean, abs=0.15)


@pytest.mark.slow
def test_chains_do_not_stick_where_the_approximation_is_poor():
    X = smx.simulate.genotypes(800, 100, random_seed=1)
    counts = np.random.default_rng(0).poisson(
        np.exp(3 + stats.zscore(X)[:, [20, 70]] @ [0.9, -0.75])
    )
    with pm.Model() as model:
        pm.Poisson("y", pt.exp(pm.Normal("a", 0, 5) + smx.genetic_value(X)), observed=counts)
    posterior = smx.sample(model, **CHAINS | {"draws": 150, "tune": 300, "chains": 4})
    assert posterior.pip[[20, 70]].min() > 0.99
    assert_allclose(posterior.idata["posterior"]["a"].mean("draw"), 3, atol=0.03)


def test_the_hyperpriors_take_their_scale_from_the_likelihood():
    cases = np.arange(60) < 6
    with pm.Model() as model:
        eta = smx.genetic_value(X)
        pm.Bernoulli("y", logit_p=pm.Flat("intercept") + eta, observed=pm.Data("cases", cases))
    (found,) = sites_in(model)
    assert value_of(found.site.scale) == pytest.approx(60 / 59 / (0.1 * 0.9), rel=1e-3)
    model.set_data("cases", np.arange(60) < 30)
    assert value_of(found.site.scale) == pytest.approx(60 / 59 / 0.25, rel=1e-3)


def test_what_is_not_supported_is_refused_with_what_to_do():
    with pytest.raises(smx.InputError, match="inside a model"):
        smx.genetic_value(X)
    with pm.Model() as model:
        with pytest.raises(smx.InputError, match="as an array or a DataFrame"):
            smx.genetic_value(pm.Data("X", X))
        with pytest.raises(smx.InputError, match="give background_weights"):
            smx.Prior(background_ratio=pm.HalfNormal("ratios", shape=5))
        with pytest.raises(smx.InputError, match="around genetic_value"):
            smx.Prior(residual_variance=np.ones(60))
        with pytest.raises(smx.InputError, match="use genetic_value"):
            prior = smx.Prior(background_weights=model["ratios"])
            smx.build_model(smx.IndividualData(X, Y), prior, collapsed=True)
        eta = smx.genetic_value(X, smx.Prior(L=2))
        with pytest.raises(smx.InputError, match="its own name"):
            smx.genetic_value(X)
        with pytest.raises(smx.InputError, match="under a likelihood"):
            smx.sample(model)
        pm.Normal("y", eta, 100)
    observed = pm.observe(model, {"y": 100 * Y})
    with pytest.raises(smx.InputError, match="all together"):
        smx.CollapsedGibbs([observed["gamma"]], model=observed)
    with pytest.raises(smx.InputError, match=r"give Prior\(residual_variance="):
        smx.sample(observed)
    other = smx.sample(smx.IndividualData(X, Y), draws=50)
    with pytest.raises(smx.InputError, match="must be of this model"):
        smx.summarise(observed, other.idata)
    with pytest.raises(smx.InputError, match="posterior group"):
        smx.summarise(observed, other)


def test_the_step_limits_blas_and_leaves_the_callers_threads_as_they_were(monkeypatch):
    def threads():
        return {
            lib["num_threads"] for lib in threadpool_info() if lib["internal_api"] == "openblas"
        }

    model = smx.build_model(smx.IndividualData(X, Y), smx.Prior(L=1), collapsed=True)
    step, seen = smx.CollapsedGibbs(model=model), []
    monkeypatch.setattr(step.moves[0], "step", lambda point, *_: (point, seen.append(threads())))
    with threadpool_limits(2):
        step.step({})
        seen.append(threads())
        monkeypatch.setattr("os.getpid", lambda: -1)
        step.step({})
        seen.append(threads())
    assert seen == [{1}, {2}, {1}, {1}]


@pytest.mark.slow
def test_a_script_without_a_main_guard_samples_on_two_cores(tmp_path):
    (tmp_path / "script.py").write_text(
        "import numpy as np, pymc as pm, susiemix_ppl as smx\n"
        "X = np.random.default_rng(0).normal(size=(80, 4))\n"
        "with pm.Model() as model:\n"
        "    pm.Normal('y', smx.genetic_value(X), 1, observed=X[:, 2])\n"
        "print(smx.sample(model, draws=50, tune=20, chains=2, cores=2).pip.idxmax())\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr
