import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import susiemix_ppl as smx

RNG = np.random.default_rng(0)
X, Y = RNG.binomial(2, 0.4, (40, 4)).astype(float), RNG.normal(size=40)
R, Z = np.corrcoef(X.T), np.ones(4)


def changed(array, at, value):
    copy = array.copy()
    copy[at] = value
    return copy


def named(matrix, names="abcd"):
    return pd.DataFrame(matrix, list(names), list(names))


HUGE = np.broadcast_to(np.float32(1), (10**6, 10**6))
REFUSED = [
    ("y has 1 NaN", lambda: smx.IndividualData(X, changed(Y, 3, np.nan))),
    ("infinite", lambda: smx.IndividualData(changed(X, (0, 0), np.inf), Y)),
    ("holds -127", lambda: smx.IndividualData(changed(X, (0, 0), -127), Y)),
    ("holds -1 ", lambda: smx.IndividualData(changed(X, (0, 0), -1), Y)),
    ("holds -999", lambda: smx.IndividualData(X, changed(Y, 3, -999))),
    ("length 39", lambda: smx.IndividualData(X, Y[1:])),
    ("must be a matrix", lambda: smx.IndividualData(X[:, 0], Y)),
    ("numbers only", lambda: smx.IndividualData(pd.DataFrame(X).assign(id="x"), Y)),
    ("y is constant", lambda: smx.IndividualData(X, np.full(40, 0.1))),
    ("once the covariates", lambda: smx.IndividualData(X, Y, Y)),
    ("missing", lambda: smx.IndividualData(X, Y, changed(X[:, 0], 0, np.nan))),
    ("degrees of freedom", lambda: smx.IndividualData(X, Y, RNG.normal(size=(40, 39)))),
    ("No column of X varies", lambda: smx.IndividualData(0 * X, Y)),
    (
        "labels of y",
        lambda: smx.IndividualData(pd.DataFrame(X, range(1, 41)), pd.Series(Y, range(2, 42))),
    ),
    ("too large for memory", lambda: smx.IndividualData(HUGE, np.arange(10**6))),
    ("too large for memory", lambda: smx.SummaryStats(np.ones(10**6), HUGE, 1000)),
    ("z has 1 NaN", lambda: smx.SummaryStats(changed(Z, 0, np.nan), R, 100)),
    ("R has 1 NaN", lambda: smx.SummaryStats(Z, changed(R, (0, 1), np.nan), 100)),
    ("not symmetric", lambda: smx.SummaryStats(Z, changed(R, (0, 1), 0.9), 100)),
    ("triangular", lambda: smx.SummaryStats(Z, np.tril(R), 100)),
    ("outside −1 to 1", lambda: smx.SummaryStats([1, 1], [[1, 2], [2, 1]], 100)),
    ("ones on its diagonal", lambda: smx.SummaryStats(Z, 2 * R, 100)),
    ("z has 3 variants", lambda: smx.SummaryStats(Z[1:], R, 100)),
    ("labels of R", lambda: smx.SummaryStats(pd.Series(Z, list("abce")), named(R), 100)),
    ("at least 3", lambda: smx.SummaryStats(Z, R, 1)),
    ("n is needed", lambda: smx.SummaryStats(Z, R)),
    ("impossibly small", lambda: smx.SummaryStats(9 * Z, R, 50, statistic="score")),
    ("se must be positive", lambda: smx.SummaryStats.from_effects(Z, 0 * Z, R, 100)),
    ("more than all", lambda: smx.SufficientStats(R, 5 * Z, 1, 100)),
    ("more than all", lambda: smx.fit(smx.SufficientStats(np.eye(4), 0.9 * Z, 1, 100))),
    ("yty is 0", lambda: smx.SufficientStats(R, Z, 0, 100)),
    ("L must be", lambda: smx.Prior(L=-1)),
    ("background_ratio must be", lambda: smx.Prior(background_ratio=-1)),
    ("weights has length", lambda: smx.fit(smx.IndividualData(X, Y), smx.Prior(weights=[1]))),
    ("not be negative", lambda: smx.fit(smx.IndividualData(X, Y), smx.Prior(weights=-Z))),
    ("LogNormal", lambda: smx.Prior(effect_chi_square=25)),
    ("mean_effects", lambda: smx.Prior(L=2, mean_effects=3)),
    ("coverage", lambda: smx.fit(smx.IndividualData(X, Y), coverage=95)),
    ("data must be", lambda: smx.fit(X, Y)),
]


@pytest.mark.parametrize(("cause", "call"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_bad_input_is_refused_with_its_cause(cause, call):
    with pytest.raises(smx.InputError, match=cause):
        call()


def pips(data):
    return smx.fit(data).pip.to_numpy()


def test_every_kind_of_matrix_gives_the_same_answer_and_is_left_alone(locus):
    X, y = locus[0], locus[1].y
    expected, before = pips(smx.IndividualData(X, y)), (X.copy(), y.copy())
    for form in (sparse.csc_matrix(X), X.astype(np.int8), np.asfortranarray(X), X.tolist()):
        assert_allclose(pips(smx.IndividualData(form, y)), expected, atol=1e-8)
    R = np.corrcoef(X.T)
    smx.fit(smx.SummaryStats(twins.z_scores(X, y), R, len(y)))
    assert_array_equal(R, np.corrcoef(X.T))
    for now, then in zip((X, y), before, strict=True):
        assert_array_equal(now, then)


def test_pandas_inputs_are_matched_by_label(locus):
    X, y = pd.DataFrame(locus[0]).add_prefix("v"), pd.Series(locus[1].y)
    expected = smx.fit(smx.IndividualData(X, y)).pip
    assert expected.index.tolist() == X.columns.tolist()
    assert_allclose(pips(smx.IndividualData(X, y[::-1])), expected)
    assert_allclose(pips(smx.IndividualData(X[::-1], y)), expected, atol=1e-8)
    z = pd.Series(twins.z_scores(*[locus[0], locus[1].y]), X.columns)[::-1]
    assert_allclose(pips(smx.SummaryStats(z, X.corr(), len(y))), expected[::-1], atol=1e-4)


@pytest.mark.parametrize("n", [60, 1500])
def test_missing_genotypes_take_the_mean_and_constant_columns_are_set_aside(locus, n):
    X, y = locus[0][:n].copy(), locus[1].y[:n]
    X[::7, 5], X[:, 9], X[:, 10] = np.nan, 0.1, np.nan
    fit = smx.fit(smx.IndividualData(X, y))
    X[::7, 5] = np.nanmean(X[:, 5])
    assert_allclose(
        fit.pip.drop([9, 10]), pips(smx.IndividualData(np.delete(X, [9, 10], 1), y)), atol=1e-7
    )
    assert fit.pip[9] == 0
    assert ("9", "does not vary") in fit.diagnostics.set_aside


def test_a_covariate_removes_a_confounded_signal(locus):
    X, rng = locus[0], np.random.default_rng(1)
    group = np.where(X[:, 30] + 0.2 * rng.normal(size=len(X)) > 0.5, "north", "south")
    y = (group == "north") + rng.normal(size=len(X))
    assert smx.fit(smx.IndividualData(X, y)).credible_sets
    adjusted = smx.fit(smx.IndividualData(X, y, pd.DataFrame({"group": group, "again": group})))
    assert not adjusted.credible_sets
    assert adjusted.provenance["degrees_of_freedom"] == len(X) - 2


def test_data_that_were_residualised_beforehand_are_counted_rightly():
    rng = np.random.default_rng(2)
    X, y, covariates = rng.normal(size=(50, 400)), rng.normal(size=50), rng.normal(size=(50, 20))
    design = np.column_stack([np.ones(50), covariates])
    hat = design @ np.linalg.pinv(design)
    before, within = (
        smx.fit(smx.IndividualData(X - hat @ X, y - hat @ y)),
        smx.fit(smx.IndividualData(X, y, covariates)),
    )
    assert before.provenance["degrees_of_freedom"] == 29
    assert_allclose(before.pip, within.pip, atol=1e-6)


def test_another_trait_shares_the_decomposition(locus):
    X, y = locus[0], locus[1].y
    first = smx.IndividualData(X, y[::-1])
    second = first.with_trait(y)
    assert second.locus.cohorts[0].moments.gram is first.locus.cohorts[0].moments.gram
    assert_allclose(pips(second), pips(smx.IndividualData(X, y)))


def test_wide_genotypes_never_become_a_square_matrix():
    X = np.random.default_rng(3).integers(3, size=(30, 100_000), dtype=np.int8)
    fit = smx.fit(smx.IndividualData(X, X[:, 7] + 0.1 * np.cos(np.arange(30))))
    assert fit.pip.idxmax() == 7


def test_negative_codings_are_not_taken_for_missing_genotypes():
    rare = np.column_stack([X, np.arange(40) < 5])
    expected = smx.IndividualData(rare, Y).locus.variants["z"].abs()
    for coded in (rare - 1, rare * [1, 1, 1, 1, -1]):
        assert_allclose(smx.IndividualData(coded, Y).locus.variants["z"].abs(), expected)


@pytest.mark.parametrize("column", ["variant", "rsid"])
def test_a_table_of_variants_is_matched_by_its_column_of_names(column):
    table = pd.DataFrame({column: list("dcba"), "position": [4, 3, 2, 1]})
    data = smx.IndividualData(pd.DataFrame(X, columns=list("abcd")), Y, variants=table)
    assert data.locus.variants["position"].to_dict() == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert "variant" not in data.locus.variants


def test_a_table_of_variants_without_names_keeps_those_of_the_data():
    table = pd.DataFrame({"position": [1, 2, 3, 4]})
    data = smx.IndividualData(pd.DataFrame(X, columns=list("abcd")), Y, variants=table)
    assert list(data.locus.variants.index) == list("abcd")
