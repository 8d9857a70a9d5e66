import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import expit, logit, ndtr, ndtri

import susiemix_ppl as smx
from susiemix_ppl.corrections.people import kinship as kinships

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

FAMILY = np.arange(300) // 10
SIBLINGS = (np.eye(300) + (FAMILY[:, None] == FAMILY)) / 2


def family_trait(p=40, seed=0):
    """Variants that run in families, as does the trait."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.05, 0.95, (30, p))[FAMILY]).astype(float)
    return X, 1.2 * rng.normal(size=30)[FAMILY] + rng.normal(size=300), rng.normal(size=300)


def generalised(x, y, design, covariance):
    """The Wald z of x, and the restricted deviance without it."""
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    basis, upper = np.linalg.qr(white @ design)
    x, y = (white @ v - basis @ (basis.T @ white @ v) for v in (x, y))
    r, dof = x @ y / np.sqrt((x @ x) * (y @ y)), len(y) - design.shape[1]
    logs = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(upper.T @ upper)[1]
    return r * np.sqrt((dof - 1) / (1 - r**2)), logs + dof * np.log(y @ y)


@pytest.mark.parametrize("p", [40, 400])
def test_z_among_relatives_is_that_of_a_dense_mixed_model(p):
    X, y, age = family_trait(p)
    design = np.column_stack([np.ones(300), age])

    def at(share, j=0):
        return generalised(X[:, j], y, design, share * SIBLINGS + (1 - share) * np.eye(300))

    share = minimize_scalar(lambda share: at(share)[1], bounds=(0, 0.99)).x
    data = smx.IndividualData(X, y, age, kinship=SIBLINGS)
    assert_allclose(data.locus.variants["z"][:5], [at(share, j)[0] for j in range(5)], atol=0.02)
    result = smx.fit(data)
    assert result.provenance["kinship_share"] == pytest.approx(share, abs=0.02)
    assert "Kinship explains" in str(result)
    assert data.locus.variants["z"].std() < 0.7 * twins.z_scores(X, y).std()


@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(0, 1))
def test_the_order_scale_and_offset_of_a_kinship_change_nothing(seed, scale, offset):
    X, y, _ = family_trait(5)
    names = pd.Index([f"p{k}" for k in range(300)])
    table = pd.DataFrame(scale * (SIBLINGS + offset), names, names)
    shuffled = np.random.default_rng(seed).permutation(names)
    kinship = table.loc[shuffled, shuffled]
    given = smx.IndividualData(
        X, pd.Series(y, names), kinship=smx.Kinship(kinship) if seed % 2 else kinship
    )
    plain = smx.IndividualData(X, y, kinship=SIBLINGS)
    assert_allclose(given.locus.variants["z"], plain.locus.variants["z"], atol=1e-4)


@pytest.mark.parametrize("kind", [pd.DataFrame, smx.Kinship])
def test_a_labelled_kinship_may_have_more_people(kind):
    X, y, _ = family_trait(5)
    table = pd.DataFrame(SIBLINGS, *[[f"p{k}" for k in range(300)]] * 2)
    some = smx.IndividualData(X[50:], pd.Series(y, table.index)[50:], kinship=kind(table))
    alone = smx.IndividualData(X[50:], y[50:], kinship=SIBLINGS[50:, 50:])
    assert_allclose(some.locus.variants["z"], alone.locus.variants["z"], atol=1e-4)
    with pytest.raises(smx.InputError, match="lacks 50"):
        smx.IndividualData(X, pd.Series(y, table.index), kinship=kind(table.iloc[50:, 50:]))


def test_what_cannot_be_a_kinship_is_refused(monkeypatch):
    X, y, _ = family_trait(5)
    for kinship, why in [(SIBLINGS[1:, 1:], "299 people"), (1 - SIBLINGS, "distances")]:
        with pytest.raises(smx.InputError, match=why):
            smx.IndividualData(X, y, kinship=kinship)
    monkeypatch.setattr(kinships, "MOST_PEOPLE", 299)
    with pytest.raises(smx.InputError, match=r"up to 299 people.*REGENIE"):
        smx.IndividualData(X, y, kinship=SIBLINGS)


def test_gaussian_traits_of_unrelated_people_are_left_exactly_as_they_are():
    rng = np.random.default_rng(0)
    X, covariates = rng.binomial(2, 0.05, (200, 20)), rng.normal(size=(200, 5))
    kinship = smx.Kinship.from_genotypes(rng.binomial(2, 0.3, (200, 1000)))
    modelled = smx.IndividualData(X, X[:, 0] + covariates[:, 0], covariates, kinship=kinship)
    plain = smx.IndividualData(X, X[:, 0] + covariates[:, 0], covariates, saddlepoint=False)
    for size in np.linspace(0, 4, 40):
        y = size * X[:, 3] + covariates[:, 0] + rng.normal(size=200)
        ours, theirs = (data.with_trait(y).locus.cohorts[0].moments for data in (modelled, plain))
        assert np.array_equal(ours.xty, theirs.xty)
        assert ours.corrected is None


def two_groups(n=3000, p=30, seed=0):
    """A tenth of the people are a minority, and all variants but the first are theirs alone."""
    rng, is_minority = np.random.default_rng(seed), np.arange(n) < n / 10
    X = rng.binomial(2, 0.1, (n, p)) * is_minority[:, None]
    X[:, 0] = rng.binomial(2, 0.3, n)
    return rng, X.astype(float), is_minority


@pytest.mark.parametrize(("n", "p"), [(3000, 300), (600, 700)])
@pytest.mark.parametrize("kind", ["risk", "SD"])
def test_variants_private_to_a_noisier_group_have_standard_z(kind, n, p):
    rng, X, is_minority = two_groups(n, p)
    y = rng.normal(size=n) * (1 + 2 * is_minority)
    y = 1.0 * (rng.random(n) < np.where(is_minority, 0.4, 0.03)) if kind == "risk" else y
    for saddlepoint, (low, high) in {True: (0.85, 1.15), False: (1.6, 9)}.items():
        locus = smx.IndividualData(X, y, is_minority, saddlepoint=saddlepoint).locus
        moments = locus.cohorts[0].moments
        assert low < locus.variants["z"].std() < high
        assert (
            low
            < np.std(moments.xty / np.sqrt(moments.gram.diagonal * moments.trait_variance))
            < high
        )


@pytest.mark.parametrize("quiet_sd", [0, 0.1])
def test_a_quiet_group_does_not_hide_an_effect_in_the_others(quiet_sd):
    rng, X, _ = two_groups()
    is_woman = np.arange(3000) % 2 == 0
    y = is_woman * (5 + 0.5 * X[:, 0] + rng.normal(size=3000)) + quiet_sd * rng.normal(size=3000)
    assert twins.members(smx.fit(smx.IndividualData(X, y, is_woman))) == [[0]]


def test_an_even_effect_keeps_its_size_whatever_the_variances():
    rng, X, _ = two_groups()
    is_woman = np.arange(3000) % 2 == 0
    y = 0.6 * X[:, 0] + rng.normal(size=3000) * np.where(is_woman, 2, 0.4)
    result = smx.fit(smx.IndividualData(X, y, is_woman))
    assert result.effects()["effect"][0] == pytest.approx(0.6, abs=0.07)
    assert "SD follows the covariates, by a factor of" in str(result)


def test_an_effect_that_is_private_to_a_noisy_group_keeps_its_size():
    rng, X, is_minority = two_groups(10_000)
    y = 2 * X[:, 5] + rng.normal(size=10_000) * (1 + is_minority)
    (row,) = smx.fit(smx.IndividualData(X, y, is_minority)).effects().itertuples()
    assert 1.5 < row.lower < 2 < row.upper < 2.5


def test_counts_with_a_low_rate_in_half_of_the_people_keep_their_signal():
    rng, X, _ = two_groups(4000)
    smokes = np.arange(4000) % 2 == 0
    y = rng.poisson(np.where(smokes, 3, 0.1) * np.exp(0.2 * X[:, 0]))
    ours, plain = (smx.IndividualData(X, y, smokes, saddlepoint=each) for each in (True, False))
    assert ours.locus.variants["z"][0] > 0.75 * plain.locus.variants["z"][0] > 6


@pytest.mark.parametrize("is_binary", [False, True])
def test_copies_of_a_person_are_counted_once(is_binary):
    rng, line = np.random.default_rng(0), np.arange(400) // 4
    X, y = rng.binomial(2, 0.3, (100, 90))[line], rng.normal(size=100)[line]
    data = smx.IndividualData(X, y > 0 if is_binary else y, kinship=1.0 * (line[:, None] == line))
    assert 0.8 < data.locus.variants["z"].std() < 1.2
    assert "300 people repeat others" in " ".join(data.locus.notes)


def test_kinship_alone_lets_risk_follow_ancestry():
    rng, is_minority = np.random.default_rng(0), np.arange(600) < 120
    X = rng.binomial(2, np.where(is_minority, 0.3, 0.01)[:, None], (600, 200))
    elsewhere = rng.binomial(2, rng.uniform(0.1, 0.9, (2, 500))[1 * is_minority])
    y = rng.random(600) < np.where(is_minority, 0.4, 0.02)
    data = smx.IndividualData(X, y, kinship=smx.Kinship.from_genotypes(elsewhere))
    assert 0.75 < np.mean(data.locus.variants["z"] ** 2) < 1.3


def test_more_covariates_than_the_cases_can_bear_get_a_warning():
    rng = np.random.default_rng(0)
    X, y, covariates = (
        rng.binomial(2, 0.3, (300, 5)),
        np.arange(300) < 20,
        rng.normal(size=(300, 11)),
    )
    assert "too many for 20 cases" in smx.IndividualData(X, y, covariates).locus.warnings[0]
    assert not smx.IndividualData(X, y, covariates[:, :4]).locus.warnings


@pytest.mark.parametrize("columns", [None, "as text"])
def test_a_kinship_is_matched_by_its_rows_alone(columns):
    (X, y, _), ids = family_trait(5), np.arange(300) + 1000
    order = np.random.default_rng(0).permutation(300)
    table = pd.DataFrame(
        SIBLINGS[np.ix_(order, order)], ids[order], columns and ids[order].astype(str)
    )
    z = [
        smx.IndividualData(X, pd.Series(y, ids), kinship=K).locus.variants["z"]
        for K in (table, SIBLINGS)
    ]
    assert_allclose(*z, atol=1e-4)


def logistic(design, y):
    def loss(b):
        return np.logaddexp(0, design @ b).sum() - y @ design @ b

    fitted = minimize(
        loss, np.zeros(design.shape[1]), jac=lambda b: (expit(design @ b) - y) @ design
    )
    risk = expit(design @ fitted.x)
    return fitted.x, risk, np.linalg.inv((design.T * (risk * (1 - risk))) @ design)


def test_z_for_a_binary_trait_is_the_saddlepoint_test_with_each_ones_own_risk():
    rng, X, is_minority = two_groups(p=3)
    age = rng.normal(size=3000)
    y = 1.0 * (rng.random(3000) < expit(-4.5 + 2.5 * is_minority + age))
    X[:, 2] = np.isin(np.arange(3000), [*np.flatnonzero(y)[-4:], *range(1000, 1020)])
    design = np.column_stack([np.ones(3000), is_minority, age])
    _, risk, covariance = logistic(design, y)
    x = X[:, 2] - design @ covariance @ (design.T @ (risk * (1 - risk) * X[:, 2]))

    def tail(score):
        t = brentq(lambda t: x @ (expit(logit(risk) + t * x) - risk) - score, -500, 500)
        tilted = expit(logit(risk) + t * x)
        w = np.sqrt(2 * (t * score - np.sum(np.log1p(risk * np.expm1(t * x)) - t * x * risk)))
        return ndtr(-w - np.log(abs(t) * np.sqrt(x**2 @ (tilted * (1 - tilted))) / w) / w)

    expected = -ndtri((tail(x @ y - x @ risk) + tail(x @ risk - x @ y)) / 2)
    z = smx.IndividualData(X, y, design[:, 1:]).locus.variants["z"][2]
    assert z == pytest.approx(expected, rel=0.005)
    assert 3 < z < 0.8 * (x @ (y - risk)) / np.sqrt(x**2 @ (risk * (1 - risk)))


@pytest.mark.parametrize("size", [1.0, -0.8])
@pytest.mark.parametrize("labels", [(0, 1), (-3, 7)])
def test_a_large_effect_is_the_log_odds_ratio_of_a_logistic_regression(size, labels):
    rng = np.random.default_rng(1)
    X, age = rng.binomial(2, 0.2, (12_000, 10)), rng.normal(size=12_000)
    y = 1.0 * (rng.random(12_000) < expit(-2.8 + 0.5 * age + size * X[:, 4]))
    slopes, _, covariance = logistic(np.column_stack([X[:, 4], np.ones(12_000), age]), y)
    data = smx.IndividualData(X, np.where(y, labels[1], labels[0]), age)
    result, se = smx.fit(data, smx.Prior(background_ratio=0)), np.sqrt(covariance[0, 0])
    assert result.variants["beta"][4] == pytest.approx(slopes[0], rel=0.005)
    (effect,) = result.effects().itertuples()
    assert effect.effect == pytest.approx(slopes[0], abs=0.3 * se)
    assert effect.upper - effect.lower == pytest.approx(3.92 * se, rel=0.05)
    assert effect.unit == "log odds ratio per allele"
    predicted = result.predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.01)
    assert predicted[X[:, 4] == 1].mean() == pytest.approx(y[X[:, 4] == 1].mean(), rel=0.1)


def test_a_variant_whose_carriers_are_all_cases_keeps_its_set():
    rng = np.random.default_rng(2)
    X, y = rng.binomial(2, 0.3, (2000, 20)), 1.0 * (np.arange(2000) < 1000)
    X[:, 5] = np.arange(2000) < 50
    has_no_cases = np.arange(2000) >= 1980
    assert twins.members(smx.fit(smx.IndividualData(X, y, has_no_cases))) == [[5]]


def test_a_binary_trait_that_runs_in_families_has_standard_z():
    X, y, _ = family_trait(200)
    z = [smx.IndividualData(X, y > 0.5, kinship=K).locus.variants["z"] for K in (SIBLINGS, None)]
    assert z[0].std() < 1.15 < 1.3 < z[1].std()
