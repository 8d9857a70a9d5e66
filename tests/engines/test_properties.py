import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")


@st.composite
def loci(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    X = smx.simulate.genotypes(
        draw(st.sampled_from([60, 250])), draw(st.integers(8, 90)), random_seed=rng
    )
    X = X[:, np.ptp(X, axis=0) > 0].astype(float)
    trait = smx.simulate.trait(
        X,
        n_effects=draw(st.integers(0, 3)),
        sparse_share=0.3,
        background_share=draw(st.sampled_from([0, 0.3])),
        random_seed=rng,
    )
    return X, trait.y


def pips(X, y, saddlepoint=True):
    return smx.fit(smx.IndividualData(X, y, saddlepoint=saddlepoint)).pip.to_numpy()


@given(loci(), st.sampled_from([None, 0, 0.01]), st.sampled_from([None, 0.1]), st.booleans())
def test_the_objective_never_falls(locus, ratio, variance, refine):
    prior = smx.Prior(L=4, background_ratio=ratio, effect_variance=variance)
    elbo = smx.fit(smx.IndividualData(*locus), prior, refine=refine, tol=1e-5).elbo
    assert np.diff(elbo).min() > -1e-8


@given(loci())
def test_the_objective_never_falls_with_a_panel(locus):
    X, y = locus
    data = smx.SummaryStats(twins.z_scores(X, y), n=len(y), panel=X[:40], in_sample=False)
    assert np.diff(smx.fit(data, refine=False).elbo).min() > -1e-8


@given(loci())
def test_the_answer_is_a_stationary_point(locus):
    fit = smx.fit(smx.IndividualData(*locus), refine=False, tol=1e-9)
    X, y = twins.reduced(*locus)
    for step in 1e-4 * np.eye(2):
        up, down = (
            twins.dense_elbo(
                X, y, fit, *np.exp(sign * step) * [fit.residual_variance, fit.background_ratio]
            )
            for sign in (1, -1)
        )
        assert abs(up - down) / 2e-4 < 1e-3


@given(loci(), st.integers(-6, 6), st.floats(-100, 100))
def test_the_units_of_y_do_not_matter(locus, power, shift):
    X, y = locus
    assert_allclose(pips(X, (y + shift) * 10.0**power), pips(X, y), atol=1e-4)


@given(loci(), st.integers(0, 99))
def test_the_order_of_variants_and_the_coding_of_alleles_do_not_matter(locus, seed):
    (X, y), rng = locus, np.random.default_rng(seed)
    order, swapped = rng.permutation(X.shape[1]), rng.random(X.shape[1]) < 0.5
    assert_allclose(pips(np.where(swapped, 2 - X, X)[:, order], y), pips(X, y)[order], atol=1e-4)


@given(loci())
def test_the_three_input_types_agree(locus):
    assert_allclose(smx.fit(twins.sufficient(*locus)).pip, pips(*locus, False), atol=1e-3)
    assert_allclose(smx.fit(twins.summary(*locus)).pip, pips(*locus, False), atol=1e-2)


@given(loci(), st.floats(0.5, 0.99))
def test_sets_have_the_coverage_and_purity_that_they_claim(locus, coverage):
    fit, R = smx.fit(smx.IndividualData(*locus)), np.corrcoef(locus[0].T)
    for found in fit.credible_sets_at(coverage, min_purity=0.1):
        assert coverage - 1e-9 <= found.probabilities.sum() <= 1 + 1e-9
        assert found.purity == pytest.approx(np.abs(R[np.ix_(found.indices, found.indices)]).min())


@given(loci(), st.floats(0.5, 0.99), st.booleans())
def test_sets_cover_their_effects_alpha(locus, coverage, refine):
    fit = smx.fit(smx.IndividualData(*locus), refine=refine)
    for found in fit.credible_sets_at(coverage, min_purity=0.1):
        assert fit.alpha[int(found.name[1:]) - 1, found.indices].sum() >= coverage - 1e-9
