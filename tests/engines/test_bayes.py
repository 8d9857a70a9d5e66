"""The default fit is variational Bayes for the model that enumeration sums over."""

import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.engines.variational.noise import Profile
from susiemix_ppl.engines.variational.placement import placement_for
from susiemix_ppl.engines.variational.sweep import State, ascend

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")


def small(seed, effect=0.4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 6)).cumsum(axis=1)
    return smx.IndividualData(X, effect * (X[:, 0] - X[:, 4] / 2) + rng.normal(size=80))


@given(st.integers(0, 999), st.sampled_from([0, 0.2, 0.6]), st.sampled_from([0, 0.01]))
def test_the_bound_rises_towards_the_enumerated_evidence_and_stays_below_it(seed, effect, ratio):
    data, prior = small(seed, effect), smx.Prior(L=2, background_ratio=ratio)
    model = data.locus.model(prior)
    placement = placement_for(model.hyperprior, model.log_weights)
    noise = Profile(model, np.array([ratio])).best_noise
    trace = ascend(State.empty(model, ratio), model, placement, noise, 1e-9, 200).trace
    evidence = smx.exact(data, prior).diagnostics.convergence["log_evidence"]
    assert np.diff(trace).min() > -1e-9
    assert evidence - 3 < trace[-1] <= smx.fit(data, prior, tol=1e-9).elbo[-1] + 1e-4 <= evidence


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mean_effects": 0.05},
        {"background_probability": 0.95, "background_chi_square": smx.LogNormal(5, 0.5)},
        {"effect_chi_square": smx.LogNormal(2, 0.3)},
        {"residual_share": smx.LogNormal(2, 0.05)},
    ],
)
def test_every_engine_reads_the_same_hyperpriors(settings):
    data, prior = small(1, 0.3), smx.Prior(L=1, **settings)
    exact = smx.exact(data, prior)
    for other in (smx.fit(data, prior), smx.sample(data, prior, draws=4000, random_seed=1)):
        assert_allclose(other.pip, exact.pip, atol=0.04)
        assert other.background_probability == pytest.approx(exact.background_probability, abs=0.04)
        assert other.residual_variance == pytest.approx(exact.residual_variance, rel=0.04)
    stock = smx.exact(data, smx.Prior(L=1))
    assert (np.abs(stock.pip - exact.pip).max() > 0.01) == bool(settings)


def test_the_grid_finds_a_sharp_posterior_of_the_ratio():
    X = smx.simulate.genotypes(3000, 400, ld_length=5, random_seed=1)
    y = smx.simulate.trait(X, n_effects=0, background_share=0.5, random_seed=2).y
    data = smx.IndividualData(X, y)
    best = smx.fit(data, smx.Prior(L=0), refine=False).background_ratio
    assert smx.fit(data, smx.Prior(L=0)).background_ratio == pytest.approx(best, rel=0.05)
    assert smx.fit(data).background_probability > 0.999


@pytest.mark.parametrize("engine", [smx.fit, smx.finemap])
def test_a_narrow_locus_keeps_its_one_signal(engine):
    R = 0.97 ** np.abs(np.subtract.outer(range(20), range(20)))
    for seed, size in enumerate((7, 12, 40)):
        z = size * R[8] + np.random.default_rng(seed).multivariate_normal(np.zeros(20), R)
        assert twins.true_sets(engine(smx.SummaryStats(z, R, 50_000)), [8]) == [True]


def test_a_lone_variant_is_not_given_to_the_background():
    assert smx.fit(smx.SummaryStats([8], [[1]], 10_000)).pip[0] > 0.95


def test_finemap_samples_only_where_there_is_something_to_find(locus):
    X, trait = locus
    data = smx.IndividualData(X, trait.y)
    first, again, other = smx.finemap(data), smx.finemap(data), smx.finemap(data, random_seed=1)
    assert isinstance(first, smx.Posterior) and first.converged
    assert twins.true_sets(first, trait.causal) == [True, True]
    assert first.pip.equals(again.pip) and not first.pip.equals(other.pip)
    assert first.pip_mcse.max() <= 0.02
    null = smx.finemap(smx.SummaryStats(np.zeros(50), np.eye(50), 1000))
    assert isinstance(null, smx.Fit)
    assert "No variant is genome-wide significant" in null.no_set_reason
