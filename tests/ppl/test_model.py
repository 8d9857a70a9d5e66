"""The step, the collapsed model and the explicit model are one distribution."""

import numpy as np
import pymc as pm
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

import susiemix_ppl as smx
from susiemix_ppl.engines import kernels

RNG = np.random.default_rng(3)
X = RNG.normal(size=(50, 4)).cumsum(axis=1)
Y = 0.3 * X[:, 1] + RNG.normal(size=50)
DATA = {
    "genotypes": smx.IndividualData(X, Y),
    "wide": smx.IndividualData(RNG.normal(size=(6, 9)), Y[:6]),
    "panel": smx.SummaryStats(
        twins.z_scores(X, Y), n=[50, 50, 40, 50], panel=X[:20], in_sample=False
    ),
}


@pytest.mark.parametrize(
    ("name", "ratio"), [("genotypes", 0), ("genotypes", 0.02), ("wide", 0.02), ("panel", 0.02)]
)
def test_the_steps_conditionals_are_differences_of_the_models_density(name, ratio):
    p = len(DATA[name].locus.kept)
    prior = smx.Prior(L=3, weights=np.arange(1, p + 1), background_ratio=ratio)
    model = smx.build_model(DATA[name], prior, collapsed=True)
    step, logp = smx.CollapsedGibbs(model=model), model.compile_logp()
    sampler = step.sampler
    draw = sampler.from_prior(np.random.default_rng(0))
    draw.variants[:] = [0, 2, kernels.OFF]
    point = step.write(draw)
    densities = [logp(point | {"gamma": np.array([j, 2, 1])}) for j in range(p)]
    on = kernels.conditional(sampler.data, sampler.priors, sampler.ladder, draw, 0).probabilities[
        :-1
    ]
    assert_allclose(on / on.sum(), softmax(densities), atol=1e-10)


def test_the_steps_likelihood_is_the_models_and_the_dense_one():
    model = smx.build_model(DATA["genotypes"], smx.Prior(L=3), collapsed=True)
    step = smx.CollapsedGibbs(model=model)
    likelihood, point = (
        model.compile_fn(model.potentiallogp, inputs=model.value_vars, on_unused_input="ignore"),
        model.initial_point(),
    )
    design, y = twins.reduced(X, Y)
    for _ in range(20):
        point, [stats] = step.step(point)
        residual = np.exp(point["residual_variance_log__"])
        ratio = point["has_background"] * np.exp(point["ratio_if_background_log__"])
        sparse = np.bincount(
            point["gamma"], point["active"] * np.exp(point["effect_variance_log__"]), 4
        )
        covariance = residual * np.eye(49) + design * (sparse + ratio * residual) @ design.T
        dense = multivariate_normal.logpdf(y, cov=covariance)
        assert_allclose([stats["log_likelihood"], likelihood(point)], dense, rtol=1e-9)


@pytest.mark.parametrize("name", ["genotypes", "panel"])
def test_the_collapsed_density_is_the_explicit_one_integrated(name):
    prior = smx.Prior(L=2)
    explicit, collapsed = (smx.build_model(DATA[name], prior, collapsed=c) for c in (False, True))
    step, rng = smx.CollapsedGibbs(model=collapsed), np.random.default_rng(1)
    whole, marginal = explicit.compile_logp(), collapsed.compile_logp()

    def integrated(point):
        """The density is Gaussian in the six effects, so differences give it exactly."""

        def at(b):
            return whole(point | {"effect_size": b[:2], "background_standardised": b[2:]})

        unit, zero = np.eye(6), at(np.zeros(6))
        slope = np.array([(at(e) - at(-e)) / 2 for e in unit])
        precision = -np.array([[at(e + f) - at(e) - at(f) + zero for e in unit] for f in unit])
        return (
            zero + (slope @ np.linalg.solve(precision, slope) - np.linalg.slogdet(precision)[1]) / 2
        )

    points = [step.write(step.sampler.from_prior(rng)) for _ in range(8)]
    assert np.ptp([integrated(point) - marginal(point) for point in points]) < 1e-6


@pytest.mark.filterwarnings("ignore:All L")
def test_stock_samplers_agree_with_ours_when_every_variance_is_free():
    data, prior = DATA["genotypes"], smx.Prior(L=2)
    with smx.build_model(data, prior):
        trace = pm.sample(
            4000,
            chains=2,
            cores=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
        before = pm.sample_prior_predictive(5, random_seed=1)
        after = pm.sample_posterior_predictive(trace, random_seed=1, progressbar=False)
    ours, stock = smx.sample(data, prior, draws=5000, cores=1, random_seed=1), trace["posterior"]
    assert_allclose((stock["sparse"] != 0).mean(["chain", "draw"]), ours.pip, atol=0.05)
    assert_allclose(stock["residual_variance"].mean(), ours.residual_variance, rtol=0.03)
    assert_allclose(
        stock["has_background"].mean(), ours.idata["posterior"]["has_background"].mean(), atol=0.05
    )
    assert before["prior_predictive"]["y"].shape == (1, 5, 4)
    assert after["posterior_predictive"]["y"].shape == (2, 4000, 4)


def test_the_step_refuses_a_model_that_it_cannot_see():
    with smx.build_model(DATA["genotypes"], collapsed=True) as model:
        pm.Deterministic("harmless", model["active"].sum())
        smx.CollapsedGibbs()
        intervened = pm.do(model, {"residual_variance": 1.0})
        pm.Potential("penalty", -model["active"].sum())
    for changed in (model, intervened, smx.build_model(DATA["genotypes"])):
        with pytest.raises(smx.InputError, match="stock samplers"):
            smx.CollapsedGibbs(model=changed)
