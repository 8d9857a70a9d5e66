import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx


@pytest.mark.parametrize("R", [np.eye(100), None])
def test_the_noise_of_a_small_sample_is_not_scaled_into_a_signal(R):
    z, n = np.zeros(100), np.full(100, 100_000)
    z[10], z[50], n[50] = 6.7, 2.5, 2000
    assert twins.members(smx.fit(smx.SummaryStats(z, R, n))) == [[10]]


def test_a_signal_is_kept_where_most_variants_have_a_small_n():
    z, n = np.zeros(100), np.full(100, 2000)
    z[10], n[10] = 8, 100_000
    assert twins.members(smx.fit(smx.SummaryStats(z, np.eye(100), n))) == [[10]]


def test_missing_people_give_the_dense_likelihood():
    R = 0.8 ** np.abs(np.subtract.outer(range(6), range(6)))
    z, share = np.array([3.0, 5, 4, 1, 0, -1]), np.array([1, 1, 0.4, 1, 1, 1])
    data = smx.SummaryStats(z, R, 10**6 * share, statistic="score", in_sample=True)
    precision = np.linalg.inv(R + np.diag(1 / share - 1))
    g, r = np.diagonal(R @ precision @ R), R @ precision @ (z / np.sqrt(share))
    prior = smx.Prior(L=1, background_ratio=0, effect_variance=25e-6)
    expected = 0.5 * (25 * r**2 / (1 + 25 * g) - np.log1p(25 * g))
    assert_allclose(smx.fit(data, prior).lbf_variable[0], expected, atol=0.01)


def test_the_evidence_of_a_small_sample_has_no_jump():
    def evidence(top):
        z, n = np.append(top, [6.5, *[0] * 48]), np.append(10_000, np.full(49, 100_000))
        signals = smx.fit(smx.SummaryStats(z, np.eye(50), n), smx.Prior(background_ratio=0)).signals
        return next(s.log_bayes_factor for s in signals if s.probabilities.argmax() == 0)

    assert 0 < evidence(5.46) - evidence(5.44) < 0.2


def test_variants_that_lack_the_same_people_do_not_confirm_each_other():
    def evidence(count):
        R = np.eye(60 + count)
        R[:count, :count] = 1
        z, n = np.repeat([3.5, 0], [count, 60]), np.repeat([5000, 100_000], [count, 60])
        fit = smx.fit(smx.SummaryStats(z, R, n), smx.Prior(background_ratio=0))
        return fit.signals[0].log_bayes_factor - np.log(count / (60 + count))

    assert evidence(40) < evidence(1) + 1
