import os
import subprocess
import sys

import arviz as az
import numpy as np
import pytest
import twins
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import susiemix_ppl as smx
from susiemix_ppl.engines.gibbs import sampler
from susiemix_ppl.engines.gibbs.convergence import judge, rhat_and_ess

FIXED = {"background_ratio": 0.01, "residual_variance": 0.8}
WEIGHTS = np.array([1, 3, 1, 2, 0.5, 1, 1])


@pytest.fixture(scope="module")
def small():
    """Seven variants in strong LD, of which the first two are identical."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 7)).cumsum(axis=1)
    X[:, 1] = X[:, 0]
    return X, 0.4 * X[:, 0] - 0.2 * X[:, 5] + rng.normal(size=60)


def test_enumeration_matches_dense_brute_force(small):
    prior = smx.Prior(L=3, weights=WEIGHTS, effect_variance=[0.3, 0.1, 0.02], **FIXED)
    exact = smx.exact(smx.IndividualData(*small), prior)
    pips, means = twins.brute_force(*twins.reduced(*small), prior, WEIGHTS)
    assert_allclose(exact.pip, pips, atol=1e-8, rtol=0)
    assert_allclose(exact.summary()["sparse_mean"] * small[0].std(axis=0, ddof=1), means, atol=1e-8)


def test_a_large_problem_is_not_enumerated(locus):
    with pytest.raises(smx.InputError, match="too large a problem"):
        smx.exact(smx.IndividualData(locus[0], locus[1].y))


@pytest.mark.filterwarnings("ignore:All L")
@pytest.mark.parametrize(
    "prior",
    [
        smx.Prior(L=3, weights=WEIGHTS, effect_variance=[0.3, 0.1, 0.02], **FIXED),
        smx.Prior(L=2, effect_variance=0.2, background_ratio=0),
        smx.Prior(L=2, weights=WEIGHTS),
        smx.Prior(L=0),
    ],
    ids=["fixed", "plain", "free", "background only"],
)
@pytest.mark.parametrize("in_sample", [True, False])
def test_the_sampler_matches_enumeration(small, prior, in_sample):
    data = smx.IndividualData(*small) if in_sample else twins.summary(*small, in_sample=False)
    # With no effect to take up the signal, the mean of ρ rests on rare draws from its far tail.
    draws = 20_000 if prior.L else 150_000
    exact = smx.exact(data, prior)
    sampled = smx.sample(data, prior, draws=draws, cores=1, random_seed=1)
    assert_allclose(sampled.pip, exact.pip, atol=0.015)
    assert_allclose(sampled.n_effects, exact.n_effects, atol=0.02)
    assert_allclose(sampled.variances["estimate"], exact.variances["estimate"], rtol=0.12)
    for column in ("sparse_mean", "sparse_sd", "background_sd"):
        assert_allclose(sampled.summary()[column], exact.summary()[column], atol=0.02)


def test_a_seed_fixes_the_draws_on_any_number_of_cores(locus):
    data = smx.IndividualData(locus[0], locus[1].y)
    one, two = (smx.sample(data, cores=cores, random_seed=5, progressbar=True) for cores in (1, 2))
    xr.testing.assert_equal(one.draws["posterior"], two.draws["posterior"])
    assert_array_equal(one.pip, two.pip)
    other = smx.sample(data, cores=1)
    assert 0 < (one.pip - other.pip).abs().max() < 0.05
    assert_array_equal(
        smx.sample(data, cores=1, random_seed=other.provenance["random_seed"]).pip, other.pip
    )


@pytest.mark.parametrize(("n", "z"), [(80, 7), (400_000, 100)])
@pytest.mark.parametrize("seed", range(4))
def test_the_hyperpriors_suit_small_and_large_studies(locus, n, z, seed):
    X = locus[0][:n]
    R = np.corrcoef(X[:, np.ptp(X, axis=0) > 0].T)
    if n > len(X):
        noise = np.random.default_rng(0).multivariate_normal(np.zeros(len(R)), R)
        data = smx.SummaryStats(z * R[40] + noise, R, n)
    else:
        X = X[:, np.ptp(X, axis=0) > 0]
        data = smx.IndividualData(
            X, X[:, 40] / X[:, 40].std() * z / 9 + np.random.default_rng(0).normal(size=n)
        )
    posterior = smx.sample(data, cores=1, random_seed=seed)
    assert posterior.pip[np.abs(R[40]) > 0.8].sum() > 0.85
    share = z**2 / (z**2 + (81 if n == 80 else n))
    assert posterior.variances.loc["sparse_share", "lower"] < share
    assert posterior.variances.loc["sparse_share", "upper"] > share


def test_a_leading_spectrum_and_no_ld_can_be_sampled():
    X = smx.simulate.genotypes(3000, 700, ld_length=150, random_seed=7)
    trait = smx.simulate.trait(X, n_effects=1, background_share=0.02, random_seed=8)
    for data in (
        smx.IndividualData(X, trait.y),
        smx.SummaryStats(twins.z_scores(X, trait.y), n=3000),
    ):
        assert smx.check(data, cores=1, draws=500, random_seed=1).agrees


def test_every_chain_leaves_the_false_mode(regression):
    arrays = regression("local_optimum")
    causal = np.flatnonzero(arrays.pop("true_coef"))
    data, plain = smx.SufficientStats(**arrays), smx.Prior(background_ratio=0)
    stuck = smx.fit(data, plain, refine=False)
    false_mode = [found.indices[0] for found in stuck.credible_sets]
    posterior = smx.sample(data, plain, initial_variants=[false_mode], cores=1, random_seed=1)
    assert twins.true_sets(posterior, causal) == [True, True]
    draws = posterior.draws["posterior"]
    for found in posterior.credible_sets:
        there = np.isin(draws["gamma"], found.indices) & (draws["active"].values == 1)
        assert there.any(axis=2).mean(axis=1).min() > 0.9
    assert smx.check(data, plain, result=stuck, cores=1, random_seed=1).verdict == "disagree"


@pytest.mark.parametrize("variances", ["free", "fixed"])
def test_check_agrees_on_an_easy_locus_and_not_with_a_wrong_fit(locus, variances):
    X, trait = locus
    data, options = smx.IndividualData(X, trait.y), {"cores": 1, "random_seed": 1}
    comparison = smx.check(data, variances=variances, **options)
    assert comparison.verdict == "agree"
    assert comparison.variances.loc["residual_variance", "inside"]
    blind = smx.fit(data, smx.Prior(weights=comparison.fit.pip < 0.01))
    assert smx.compare(blind, comparison.posterior).verdict == "disagree"
    with pytest.raises(smx.InputError, match="same variants and trait"):
        smx.compare(smx.fit(data.with_trait(trait.y[::-1])), comparison.posterior)


def test_chains_that_are_stuck_apart_do_not_pass():
    pips = np.zeros((4, 10, 2))
    pips[:2, :, 0] = pips[2:, :, 1] = 1
    failure, _ = judge([np.ones((4, 1000))], pips)
    assert "chains differ by 1.00" in failure


def test_a_run_that_is_too_short_is_inconclusive(locus):
    data = smx.IndividualData(locus[0], locus[1].y)
    with pytest.warns(smx.FitWarning, match="did not converge"):
        assert smx.check(data, draws=20, tune=0, cores=1, random_seed=1).verdict == "inconclusive"


def test_a_fit_is_checked_under_its_own_prior():
    data = smx.SummaryStats([8, 8, 0], [[1, 1, 0], [1, 1, 0], [0, 0, 1]], 10_000)
    fit = smx.fit(data, smx.Prior(L=2, weights=[99, 1, 1], background_ratio=0))
    comparison = smx.check(data, result=fit, cores=1, random_seed=1)
    assert comparison.agrees
    assert comparison.posterior.provenance["prior"] == fit.provenance["prior"]


@pytest.mark.filterwarnings("ignore:All L")
def test_variants_that_are_not_candidates_are_still_sampled_exactly(small, monkeypatch):
    monkeypatch.setattr(sampler.Sampler.__init__, "__defaults__", (3,))
    data, prior = smx.IndividualData(*small), smx.Prior(L=2, weights=WEIGHTS)
    sampled = smx.sample(data, prior, draws=10_000, random_seed=1)
    assert_allclose(sampled.pip, smx.exact(data, prior).pip, atol=0.015)


def test_every_chain_leaves_a_variant_that_stands_in_for_two():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.35 * X[:, 2]
    data = smx.IndividualData(X, 0.46 * (X[:, 0] + X[:, 1]) + rng.normal(size=3000))
    plain = smx.Prior(L=2, background_ratio=0)
    with pytest.warns(smx.FitWarning, match="All L"):
        posterior = smx.sample(data, plain, initial_variants=[[2]] * 4, random_seed=1)
    assert twins.members(posterior) == [[0], [1]]


def test_chains_run_on_until_they_have_converged(locus, monkeypatch):
    data = smx.IndividualData(locus[0], locus[1].y)
    assert smx.finemap(data).provenance["draws"] < 1000
    monkeypatch.setattr("susiemix_ppl.engines.gibbs.convergence.LEAST_ESS", 2000)
    longer = smx.finemap(data)
    assert longer.converged and longer.provenance["draws"] > 1000
    assert az.ess(longer.idata["posterior"]["n_effects"].to_numpy()) > 1800


@pytest.mark.parametrize(("memory", "last_spread"), [(0, 1), (0.9, 1), (0, 4)])
def test_convergence_is_judged_as_arviz_judges_it(memory, last_spread):
    trace = np.random.default_rng(1).normal(size=(4, 500))
    trace[-1] *= last_spread
    for t in range(1, 500):
        trace[:, t] += memory * trace[:, t - 1]
    rhat, ess = rhat_and_ess(trace)
    assert rhat == pytest.approx(az.rhat(trace), abs=1e-3)
    assert ess == pytest.approx(az.ess(trace), rel=0.05)


@pytest.mark.slow
def test_two_processes_compile_once_between_them_and_never_import_pymc(tmp_path):
    code = (
        "import sys, susiemix_ppl as smx;"
        "smx.finemap(smx.SummaryStats([9, 1], [[1, 0], [0, 1]], 999));"
        "assert not {'pymc', 'arviz'} & set(sys.modules)"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stderr": subprocess.PIPE}
    runs = [subprocess.Popen([sys.executable, "-c", code], text=True, **options) for _ in range(2)]
    printed = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert printed.count("Compiling the sampler") == 1
