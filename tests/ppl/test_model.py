"""The step, the collapsed model and the explicit model are one distribution."""

import numpy as np
import pymc as pm
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import susiemix_ppl as smx
from susiemix_ppl.model.whitening import complete_likelihood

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


@pytest.mark.parametrize(("name", "ratio"), [("genotypes", 0), ("wide", 0.02), ("panel", None)])
def test_the_steps_likelihood_is_the_models_for_every_kind_of_problem(name, ratio):
    model = smx.build_model(DATA[name], smx.Prior(L=3, background_ratio=ratio), collapsed=True)
    step, point = smx.CollapsedGibbs(model=model), model.initial_point()
    likelihood = model.compile_fn(
        model.potentiallogp, inputs=model.value_vars, on_unused_input="ignore"
    )
    for _ in range(20):
        point, [stats] = step.step(point)
        assert_allclose(stats["marginal_log_likelihood"], likelihood(point), rtol=1e-9)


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
        assert_allclose([stats["marginal_log_likelihood"], likelihood(point)], dense, rtol=1e-9)


@pytest.mark.parametrize("name", ["genotypes", "panel"])
def test_the_collapsed_density_is_the_explicit_one_integrated(name):
    prior = smx.Prior(L=2, background_weights=[0, 0.5, 1, 3])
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

    state = step.moves[0].state
    points = [state.write(state.sampler.from_prior(rng), rng) for _ in range(8)]
    assert np.ptp([integrated(point) - marginal(point) for point in points]) < 1e-6


@pytest.mark.filterwarnings("ignore:All L")
@pytest.mark.slow
def test_stock_samplers_agree_with_ours_when_every_variance_is_free():
    data, prior = DATA["genotypes"], smx.Prior(L=2)
    with smx.build_model(data, prior) as model:
        trace = pm.sample(
            4000,
            chains=2,
            cores=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
        after = pm.sample_posterior_predictive(trace, random_seed=1, progressbar=False)
    ours, stock = smx.sample(data, prior, draws=5000, cores=1, random_seed=1), trace["posterior"]
    assert_allclose((stock["sparse"] != 0).mean(["chain", "draw"]), ours.pip, atol=0.05)
    summary = smx.summarise(model, trace)
    assert_allclose(summary.pip, (stock["sparse"] != 0).mean(["chain", "draw"]))
    for column in ("sparse_mean", "background_mean"):
        assert_allclose(summary.variants[column], ours.variants[column], atol=0.02)
    assert smx.compare(smx.fit(data, prior), summary).max_pip_difference < 0.15
    assert_allclose(stock["residual_variance"].mean(), ours.residual_variance, rtol=0.03)
    assert_allclose(
        stock["has_background"].mean(), ours.idata["posterior"]["has_background"].mean(), atol=0.05
    )
    loadings = complete_likelihood(data.locus.cohorts[0].moments).spectrum.loadings
    fitted = (stock["sparse"] + stock["background"]).to_numpy() @ loadings
    noise = after["posterior_predictive"]["y"].to_numpy() - fitted
    noise /= np.sqrt(stock["residual_variance"].to_numpy())[..., None]
    assert_allclose(noise.mean(axis=(0, 1)), 0, atol=0.05)
    assert_allclose(noise.std(axis=(0, 1)), 1, atol=0.05)


def test_the_prior_predictive_has_the_models_covariance():
    prior = smx.Prior(L=2, effect_variance=0.1, background_ratio=0.05, residual_variance=0.5)
    with smx.build_model(DATA["genotypes"], prior):
        y = pm.sample_prior_predictive(4000, random_seed=1)["prior_predictive"]["y"].to_numpy()[0]
    eigenvalues = np.linalg.svd(twins.reduced(X, Y)[0], compute_uv=False) ** 2
    # Each of the two effects is on any of the four variants.
    assert_allclose(y.var(axis=0), 0.5 + (0.05 * 0.5 + 2 * 0.1 / 4) * eigenvalues, rtol=0.12)


def test_an_effects_sizes_in_two_cohorts_have_the_priors_correlation():
    other = smx.IndividualData(RNG.normal(size=X.shape) * X.std(axis=0), RNG.normal(size=50))
    data = smx.Cohorts({"a": DATA["genotypes"], "b": other})
    model = smx.build_model(data, smx.Prior(L=1, effect_variance=1, effect_correlation=0.6))
    a, b = pm.draw([model["sparse_a"], model["sparse_b"]], 3000, random_seed=1)
    assert_allclose(np.cov(a.sum(axis=1), b.sum(axis=1)), [[1, 0.6], [0.6, 1]], atol=0.08)


def test_the_step_alone_samples_the_stock_model_through_pymc():
    prior = smx.Prior(L=2)
    with smx.build_model(DATA["genotypes"], prior, collapsed=True) as model:
        trace = pm.sample(
            1500,
            step=smx.CollapsedGibbs(),
            chains=2,
            cores=2,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    gamma, active = (trace["posterior"][name].to_numpy() for name in ("gamma", "active"))
    pips = [((gamma == j) & (active == 1)).any(axis=2).mean() for j in range(4)]
    assert_allclose(pips, smx.exact(DATA["genotypes"], prior).pip, atol=0.04)
    assert_allclose(smx.summarise(model, trace).pip, pips)
    narrow = smx.build_model(smx.IndividualData(X[:, :2], Y), prior, collapsed=True)
    with pytest.raises(smx.InputError, match="those of another model"):
        smx.summarise(narrow, trace)
    assert "log_likelihood" not in trace["sample_stats"]


@pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")
@pytest.mark.parametrize("kind", [smx.Cohorts, smx.Traits])
def test_draws_of_an_explicit_joint_model_are_summarised_as_they_are(kind):
    rng = np.random.default_rng(0)
    other = X if kind is smx.Traits else rng.normal(size=X.shape) * X.std(axis=0)
    data = kind({"a": DATA["genotypes"], "b": smx.IndividualData(other, rng.normal(size=50))})
    with smx.build_model(data, smx.Prior(L=2)) as model:
        drawn = pm.sample_prior_predictive(
            60, random_seed=1, compile_kwargs={"mode": "FAST_COMPILE"}
        )["prior"]
    drawn = drawn.to_dataset() if hasattr(drawn, "children") else drawn
    table = smx.summarise(model, drawn).variants
    for name, cohort in zip("ab", data.locus.cohorts, strict=True):
        for part in ("sparse", "background"):
            mean = drawn[f"{part}_{name}"].mean(["chain", "draw"]) * cohort.per_allele
            assert_allclose(table[f"{part}_mean_{name}"], mean, atol=1e-12)
