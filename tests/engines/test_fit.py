import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import susier_loci
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.model import whitening


@pytest.mark.parametrize(
    ("case", "tolerance"),
    [
        ("plain_fixed", 1e-5),
        ("whitened_2e-05", 1e-5),
        ("whitened_2e-04", 1e-5),
        ("plain_learned", 0.02),
    ],
)
def test_one_run_gives_susiers_answer(shared, regression, case, tolerance):
    stored = json.loads((shared / "reference" / "three_effects.json").read_text())
    expected, arrays = stored.get("cases", stored)[case], regression("three_effects")
    data = smx.IndividualData(arrays["X"], arrays["y"])
    fit = smx.fit(data, smx.Prior(**expected["settings"]), refine=False)
    assert_allclose(fit.pip, expected["pip"], atol=tolerance, rtol=0)


@pytest.mark.filterwarnings("ignore:All L")
@pytest.mark.parametrize(
    ("case", "tolerance"), [("fixed", 1e-5), ("whitened", 1e-5), ("learned", 0.01)]
)
def test_one_run_gives_susiers_answer_on_a_simulated_locus(case, tolerance):
    expected = json.loads(Path(__file__).with_name("susier_answers.json").read_text())[case]
    data, prior = smx.IndividualData(*susier_loci.locus()), smx.Prior(**susier_loci.SETTINGS[case])
    assert max(expected) > 0.25
    assert_allclose(smx.fit(data, prior, refine=False, tol=1e-9).pip, expected, atol=tolerance)


@pytest.mark.parametrize(("name", "n_true"), [("three_effects", 3), ("polygenic", 1)])
def test_real_ld_gives_only_true_sets(regression, name, n_true):
    arrays = regression(name)
    fit = smx.fit(smx.IndividualData(arrays["X"], arrays["y"]))
    causal = np.flatnonzero(arrays["true_coef"])
    found = fit.credible_sets_at(min_presence=0.5)
    assert [bool(np.isin(each.indices, causal).any()) for each in found] == [True] * n_true


@pytest.mark.parametrize("ratio", [None, 0])
def test_the_search_leaves_a_local_optimum(regression, ratio):
    arrays = regression("local_optimum")
    causal = np.flatnonzero(arrays.pop("true_coef"))
    fit = smx.fit(smx.SufficientStats(**arrays), smx.Prior(background_ratio=ratio))
    assert twins.true_sets(fit, causal) == [True, True]


def decoy_locus():
    """The third variant is a tag for the sum of the first two, which are causal."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.35 * X[:, 2]
    return X, 0.16 * (X[:, 0] + X[:, 1]) + rng.normal(size=3000)


def test_refinement_finds_what_one_run_misses():
    data, plain = smx.IndividualData(*decoy_locus()), smx.Prior(background_ratio=0)
    once = smx.fit(data, plain, refine=False)
    assert twins.members(once) == [[2]]
    X, y = decoy_locus()
    stronger = smx.IndividualData(X, y + 0.3 * (X[:, 0] + X[:, 1]))
    assert [2] in twins.members(smx.fit(stronger, plain, refine=False))
    assert twins.members(smx.fit(stronger, plain)) == [[0], [1]]


def test_real_residualised_data_lose_their_false_sets(regression):
    arrays = regression("residualised")
    fit = smx.fit(smx.IndividualData(arrays["X"], arrays["y"]))
    assert not fit.credible_sets
    assert fit.provenance["degrees_of_freedom"] == 24
    miscounted = smx.IndividualData(arrays["X"], arrays["y"], degrees_of_freedom=46)
    with pytest.warns(smx.FitWarning):
        assert (
            len(smx.fit(miscounted, smx.Prior(background_ratio=0), refine=False).credible_sets) > 5
        )


@pytest.mark.parametrize("shape", [(60, 25), (30, 70)])
@pytest.mark.parametrize("ratio", [0, 0.01])
def test_the_fast_algebra_matches_a_dense_cholesky(shape, ratio):
    rng = np.random.default_rng(1)
    X, covariates = rng.normal(size=shape).cumsum(axis=1), rng.normal(size=(shape[0], 2))
    y = X[:, 3] / 2 + covariates[:, 0] + rng.normal(size=len(X))
    prior = smx.Prior(L=2, background_ratio=ratio, effect_variance=0.5, residual_variance=1.2)
    fit = smx.fit(smx.IndividualData(X, y, covariates), prior, refine=False, tol=1e-11)
    X, y = twins.reduced(X, y, covariates)
    alpha, mu = twins.dense_susie(X, y, prior)
    assert_allclose(fit.alpha, alpha, atol=1e-8)
    assert_allclose(fit.mu, mu, atol=1e-7)


def test_the_background_alone_is_ridge_regression(locus):
    X, trait = locus
    fit = smx.fit(smx.IndividualData(X, trait.y), smx.Prior(L=0), refine=False)
    centred, y = twins.reduced(X, trait.y)
    covariance = np.linalg.inv(centred.T @ centred + np.eye(120) / fit.background_ratio)
    table, sds = fit.summary(), X.std(axis=0, ddof=1)
    assert_allclose(table["background_mean"] * sds, covariance @ centred.T @ y, atol=1e-9)
    variances = fit.residual_variance * np.diagonal(covariance)
    assert_allclose(table["background_sd"] * sds, np.sqrt(variances))
    assert not fit.pip.any()


def test_a_background_removes_false_sets():
    X = smx.simulate.genotypes(3000, 300, random_seed=5)
    trait = smx.simulate.trait(X, n_effects=0, background_share=0.15, random_seed=6)
    data = smx.IndividualData(X, trait.y)
    with pytest.warns(smx.FitWarning, match="All L = 3 effects are in use"):
        assert smx.fit(data, smx.Prior(L=3, background_ratio=0)).credible_sets
    fit = smx.fit(data)
    assert not fit.credible_sets
    assert fit.background_share == pytest.approx(0.15, abs=0.06)


def test_twin_variants_share_their_effect():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1000, 20))
    X[:, 1], X[:, 3] = X[:, 0], X[:, 2]
    fit = smx.fit(smx.IndividualData(X, X[:, 0] + X[:, 3] + rng.normal(size=1000)))
    assert twins.members(fit) == [[0, 1], [2, 3]]
    assert_allclose(fit.pip[:4], 0.5, atol=0.01)


def test_weights_split_twins_and_can_rule_a_variant_out():
    data = smx.SummaryStats([8, 8, 8], np.ones((3, 3)), 10_000)
    fit = smx.fit(data, smx.Prior(weights=[3, 1, 0]))
    assert_allclose(fit.signals[0].probabilities, [0.75, 0.25, 0], atol=0.02)
    assert fit.pip[2] == 0


def test_one_variant_and_more_effects_than_variants(locus):
    X, trait = locus
    for columns in (trait.causal[:1], trait.causal):
        fit = smx.fit(smx.IndividualData(X[:, columns], trait.y))
        assert twins.members(fit) == [[j] for j in range(len(columns))]


def test_a_z_of_200(locus):
    R = np.corrcoef(locus[0].T)
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(120), R)
    fit = smx.fit(smx.SummaryStats(200 * R[40] + noise, R, 10**7))
    assert twins.true_sets(fit, [40]) == [True]
    assert fit.converged


def test_a_pure_null(locus):
    fit = smx.fit(smx.IndividualData(locus[0], np.random.default_rng(1).normal(size=1500)))
    assert not fit.credible_sets
    assert fit.pip.max() < 0.2


def test_a_fit_that_is_cut_short_says_so(locus):
    with pytest.warns(smx.FitWarning, match="did not converge"):
        fit = smx.fit(smx.IndividualData(locus[0], locus[1].y), refine=False, max_iter=1)
    assert not fit.converged


def test_a_warm_start_needs_fewer_sweeps(locus):
    data = smx.IndividualData(locus[0], locus[1].y)
    cold = smx.fit(data, refine=False)
    warm = smx.fit(data, refine=False, warm_start=cold)
    assert len(warm.elbo) < len(cold.elbo)
    assert_allclose(warm.pip, cold.pip, atol=1e-4)


@pytest.mark.parametrize("background", [0.02, 0.5])
def test_part_of_the_spectrum_gives_the_answer_of_the_whole(monkeypatch, background):
    X = smx.simulate.genotypes(3000, 800, ld_length=150, random_seed=7)
    y = smx.simulate.trait(X, sparse_share=0.1, background_share=background, random_seed=8).y
    data = smx.IndividualData(X, y)
    leading = smx.fit(data)
    gram = data.locus.cohorts[0].moments.gram
    assert "spectrum" not in vars(gram)
    assert ("whole" in vars(gram._leading)) == (background > 0.1)
    monkeypatch.setattr(whitening, "_FEW_VARIANTS", 800)
    assert_allclose(leading.pip, smx.fit(data).pip, atol=0.02)


def test_fitting_loads_no_heavy_library():
    code = (
        "import sys, susiemix_ppl as smx; smx.fit(smx.SummaryStats([6, 1], [[1, 0], [0, 1]], 999));"
        "assert not {'pymc', 'arviz', 'matplotlib', 'dask', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
