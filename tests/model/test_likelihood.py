"""The likelihood and its short cuts, against algebra person by person."""

from dataclasses import replace

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import susiemix_ppl as smx
from susiemix_ppl.model.sketch import Truncated, sketched
from susiemix_ppl.model.whitening import complete_likelihood

RNG = np.random.default_rng(0)
RAW_X, RAW_Y = RNG.normal(size=(40, 8)).cumsum(axis=1), RNG.normal(size=40)
X, Y = twins.reduced(RAW_X, RAW_Y)
MOMENTS = smx.IndividualData(RAW_X, RAW_Y, saddlepoint=False).locus.cohorts[0].moments
RATIO = 0.03


@pytest.fixture(params=["exact", "truncated"])
def pair(request):
    """A likelihood, and the n × n H⁻¹ that it stands for."""
    exact = complete_likelihood(MOMENTS)
    if request.param == "exact":
        return exact, np.linalg.inv(np.eye(39) + RATIO * X @ X.T)
    head = replace(exact.spectrum.head(3), complete=False, tail=1.0)
    rotated = exact.rotated[:3]
    U, singular, _ = np.linalg.svd(X)
    values = np.append(singular[:3] ** 2, np.full(36, np.sum(singular[3:] ** 2) / 36))
    return Truncated(MOMENTS, head, rotated, Y @ Y - rotated @ rotated, 36), U / (
        1 + RATIO * values
    ) @ U.T


def test_whitening_is_the_dense_algebra(pair):
    likelihood, inverse = pair
    G, c, b = X.T @ inverse @ X, X.T @ inverse @ Y, np.arange(8) / 10
    whitened, some = likelihood.whitened(likelihood.precisions(RATIO)), np.array([6, 1])
    assert_allclose(whitened.diagonal[0], np.diagonal(G))
    assert_allclose(whitened.rows(some)[0], G[some])
    assert_allclose(whitened.score(likelihood.project(b))[0], c - G @ b)
    drawn = likelihood.project_draws(some, b[None, None, some])
    assert_allclose(whitened.score(drawn)[0, 0], c - G[:, some] @ b[some])
    (block,) = likelihood.blocks(some, likelihood.precisions(np.array([RATIO])))
    assert_allclose(block, G[np.ix_(some, some)])


def test_a_sketch_is_exact_for_small_effects_along_its_spectrum(pair):
    likelihood, inverse = pair
    sketch, b = sketched(likelihood), 1e-6 * likelihood.spectrum.loadings[:, 0]
    whitened = sketch.whitened(sketch.precisions(RATIO))
    change = whitened.score(sketch.project(0 * b)) - whitened.score(sketch.project(b))
    assert_allclose(change[0], X.T @ inverse @ X @ b, rtol=1e-6)


def test_densities_are_the_dense_ones(pair):
    likelihood, inverse = pair
    dense = multivariate_normal.logpdf(Y, cov=0.7 * np.linalg.inv(inverse))
    assert likelihood.null_log_density(0.7, RATIO) == pytest.approx(dense)

    means = np.random.default_rng(1).normal(size=(2, 8)) / 10
    squares, G, left = 3 * means**2, X.T @ inverse @ X, Y - X @ means.sum(axis=0)
    expected = (
        left @ inverse @ left + squares.sum(axis=0) @ np.diagonal(G) - np.sum(means @ G * means)
    )
    projections = np.array(list(map(likelihood.project, means)))
    rss = likelihood.expected_rss(means[:, None], squares.sum(axis=0)[None], projections)
    assert rss @ likelihood.precisions(RATIO) == pytest.approx(expected)


@pytest.mark.parametrize("engine", [smx.fit, smx.exact])
def test_the_background_alone_is_a_ridge_regression(engine):
    prior = smx.Prior(L=0, background_ratio=RATIO, residual_variance=0.7)
    table = engine(smx.IndividualData(RAW_X, RAW_Y, saddlepoint=False), prior).summary()
    inverse, sds = np.linalg.inv(X.T @ X + np.eye(8) / RATIO), RAW_X.std(axis=0, ddof=1)
    assert_allclose(table["background_mean"] * sds, inverse @ X.T @ Y)
    assert_allclose(table["background_sd"] * sds, np.sqrt(0.7 * np.diagonal(inverse)))
