"""A user's own priors, with the fast step for the effects and NUTS for the rest."""

from itertools import product

import numpy as np
import pymc as pm
import pytest
import twins
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import susiemix_ppl as smx

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

RNG = np.random.default_rng(3)
X = RNG.normal(size=(60, 5)).cumsum(axis=1)
Y = 0.25 * X[:, 1] + RNG.normal(size=60)
DATA = smx.IndividualData(X, Y)
FIXED = {"L": 2, "background_ratio": 0.002, "residual_variance": 1.0}
ANNOTATION = np.array([0.0, 1, 1, 0, -1])
CHAINS = {"draws": 1500, "tune": 300, "chains": 2, "cores": 1, "random_seed": 1}


def summed(weights_at, variances_at):
    """PIPs and E[θ] for θ ~ N(0, 1), from the n × n likelihood of every placement on a grid."""
    design, y = twins.reduced(X, Y)
    pattern = DATA.locus.model(smx.Prior(**FIXED)).hyperprior.log_activity_probability
    logs, rows = [], []
    for theta, placed in product(np.linspace(-4, 4, 25), product(range(-1, 5), repeat=2)):
        on = [j for j in placed if j >= 0]
        variances = 0.002 + np.bincount(on, minlength=5) * variances_at(theta)
        density = stats.multivariate_normal.logpdf(
            y, cov=np.eye(59) + design * variances @ design.T
        )
        weights = weights_at(theta) / weights_at(theta).sum()
        logs.append(density + pattern[len(on)] + np.log(weights[on]).sum() - theta**2 / 2)
        rows.append([*np.isin(range(5), on), theta])
    *pips, mean = softmax(logs) @ np.array(rows)
    return np.array(pips), mean


@pytest.mark.parametrize("change", ["heavy tails", "by variant", "enrichment"])
@pytest.mark.slow
def test_a_changed_prior_matches_a_sum_over_every_placement(change):
    def parts(theta, exp):
        weights = exp(2 * theta * ANNOTATION * float(change == "enrichment"))
        scale = {"heavy tails": 4, "by variant": 3 * ANNOTATION[None], "enrichment": 0}[change]
        return weights, 0.05 * exp(theta * scale)

    with pm.Model() as model:
        weights, variance = parts(pm.Normal("theta"), pm.math.exp)
        prior = smx.Prior(weights=weights, effect_variance=variance, **FIXED)
        smx.build_model(DATA, prior, collapsed=True)
    posterior = smx.sample(model, **CHAINS)
    pips, mean = summed(lambda t: parts(t, np.exp)[0], lambda t: np.ravel(parts(t, np.exp)[1]))
    assert_allclose(posterior.pip, pips, atol=0.03)
    assert posterior.idata["posterior"]["theta"].mean() == pytest.approx(mean, abs=0.12)
    assert np.abs(pips - summed(lambda _: np.ones(5), lambda _: 0.05)[0]).max() > 0.04


def test_expressions_that_equal_the_stock_prior_give_the_stock_answer(tmp_path):
    stock = DATA.locus.model(smx.Prior(L=2)).hyperprior
    with pm.Model() as model:
        (median, sd), (residual, _) = stock.effect_variances[0], stock.residual
        prior = smx.Prior(
            L=2,
            effect_variance=pm.LogNormal("variance", np.log(median), sd, shape=2),
            residual_variance=pm.LogNormal("noise", np.log(residual), 1),
        )
        smx.build_model(DATA, prior, collapsed=True)
    posterior, exact = smx.sample(model, **CHAINS), smx.exact(DATA, smx.Prior(L=2))
    assert posterior.converged
    assert_allclose(posterior.pip, exact.pip, atol=0.03)
    assert posterior.residual_variance == pytest.approx(exact.residual_variance, rel=0.03)
    assert smx.compare(smx.fit(DATA, smx.Prior(L=2)), posterior).agrees
    smx.save(posterior, tmp_path / "own.nc")
    assert smx.load(tmp_path / "own.nc").idata["effects"]["variance"].shape == (2, 1500, 2)


def test_named_loci_share_a_variable():
    strong = smx.SummaryStats([0, 9, 0, 0, 0], np.eye(5), 10_000)
    twin = smx.SummaryStats([9, 9, 0, 0, 0], np.eye(5) + np.pad([[0, 1], [1, 0]], (0, 3)), 10_000)
    with pm.Model() as model:
        weights = pm.math.exp(pm.Normal("enrichment", 0, 3) * (np.arange(5) == 1))
        prior = smx.Prior(L=1, weights=weights, background_ratio=0, residual_variance=1)
        for name, data in {"a": strong, "b": strong, "twin": twin}.items():
            smx.build_model(data, prior, collapsed=True, name=name)
        with pytest.raises(smx.InputError, match="its own name"):
            smx.build_model(twin, prior, collapsed=True, name="a")
    posteriors = smx.sample(model, **CHAINS | {"draws": 300})
    assert list(posteriors) == ["a", "b", "twin"]
    assert posteriors["twin"].pip[1] > 0.85


def test_the_step_updates_what_it_is_asked_to_and_refuses_what_it_cannot_see():
    with smx.build_model(DATA, smx.Prior(L=2), collapsed=True) as model:
        pm.Deterministic("harmless", model["active"].sum())
        step, start = smx.CollapsedGibbs([model["gamma"]]), model.initial_point()
        start["active"] = np.array([1, 0])
        points = [step.step(start)[0] for _ in range(30)]
        changed = {key for key in start if any((p[key] != start[key]).any() for p in points)}
        assert changed == {"gamma"}

        pm.Potential("cost", -model["residual_variance"])
        assert "residual_variance_log__" not in [v.name for v in smx.CollapsedGibbs().vars]
        intervened = smx.CollapsedGibbs(model=pm.do(model, {"has_background": 0}))
        assert "gamma" in [variable.name for variable in intervened.vars]
        pm.Potential("penalty", -model["gamma"].sum())
        with pytest.raises(smx.InputError, match="cannot see penalty, which depends on gamma"):
            smx.CollapsedGibbs()
    with pytest.raises(smx.InputError, match="stock samplers"):
        smx.CollapsedGibbs(model=smx.build_model(DATA))


def test_an_expression_needs_a_model_and_the_right_shape():
    with pm.Model():
        prior = smx.Prior(effect_variance=pm.HalfNormal("v", shape=5))
        with pytest.raises(smx.InputError, match=r"has shape \(5,\)"):
            smx.build_model(DATA, prior)
    with pytest.raises(smx.InputError, match="PyMC expressions"):
        smx.fit(DATA, prior)
