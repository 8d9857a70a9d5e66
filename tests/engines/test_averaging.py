import numpy as np
import pytest
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.engines.hyperprior import ratio_prior
from susiemix_ppl.model.whitening import problem_for


def with_weak_background(seed):
    X = smx.simulate.genotypes(500, 150, random_seed=seed)
    trait = smx.simulate.trait(
        X, n_effects=2, sparse_share=0.08, background_share=0.08, random_seed=seed
    )
    return smx.IndividualData(X, trait.y)


def at_best_ratio(fit):
    return 1 - np.prod(1 - fit.alpha[fit.effect_variances > 0], axis=0)


def integrated_over_ratio(data):
    """The slow twin: a full fit at zero and at each of many quantiles of the prior."""
    prior = ratio_prior(problem_for(data.locus.moments, 0))
    steps = np.linspace(-3, 3, 31)
    masses = np.exp(-(steps**2) / 2) / np.exp(-(steps**2) / 2).sum()
    ratios = [0, *prior.median * np.exp(prior.log_sd * steps)]
    fits = [smx.fit(data, smx.Prior(background_ratio=ratio)) for ratio in ratios]
    elbos = np.array([fit.elbo[-1] for fit in fits])
    weights = np.r_[1, masses] * np.exp(elbos - elbos.max())
    return np.average([fit.pip for fit in fits], axis=0, weights=weights)


def test_pips_are_nearer_the_integral_over_the_ratio_than_those_of_its_best_value():
    gaps = []
    for data in map(with_weak_background, range(12)):
        fit, integral = smx.fit(data), integrated_over_ratio(data)
        gaps.append([np.abs(pip - integral).max() for pip in (fit.pip, at_best_ratio(fit))])
    averaged, best = np.mean(gaps, axis=0)
    assert averaged < 0.6 * best


@pytest.mark.parametrize(
    ("prior", "refine"), [(smx.Prior(), False), (smx.Prior(background_ratio=1e-4), True)]
)
def test_one_run_or_a_known_ratio_is_not_averaged(prior, refine):
    fit = smx.fit(with_weak_background(0), prior, refine=refine)
    assert fit.pip.max() > 0.1
    assert_allclose(fit.pip, at_best_ratio(fit), atol=1e-12)


def test_a_check_at_fixed_variances_compares_the_pips_at_those_variances():
    data = with_weak_background(0)
    fit = smx.fit(data)
    compared = smx.check(data, result=fit, variances="fixed", cores=1, random_seed=1).fit
    assert np.abs(fit.pip - at_best_ratio(fit)).max() > 0.01
    assert_allclose(compared.pip, at_best_ratio(fit), atol=1e-3)


def test_a_lone_variant_is_not_given_to_the_background():
    assert smx.fit(smx.SummaryStats([8], [[1]], 10_000)).pip[0] == 1
