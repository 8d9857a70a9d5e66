import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.model.whitening import complete_likelihood

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")


def with_a_carrier(kind):
    """A null trait whose most extreme person happens to carry the last variant."""
    rng = np.random.default_rng(1)
    X = rng.binomial(2, 0.3, (1000, 400)).astype(float)
    y = {
        "binary": np.arange(1000) < 10,
        "log-normal": rng.lognormal(size=1000),
        "outlier": np.append(9.3, rng.normal(size=999)),
    }[kind].astype(float)
    X[:, -1] = np.arange(1000) == y.argmax()
    return X, y


def test_an_outlier_is_no_signal_where_the_variants_span_every_person():
    rng = np.random.default_rng(1)
    X, y = rng.binomial(2, 0.3, (300, 1500)), np.append(12.3, rng.normal(size=299))
    X[:, 0], X[:, 1] = np.arange(300) == 0, X[:, 2] + (np.arange(300) == 0)
    assert smx.fit(smx.IndividualData(X, y, saddlepoint=False)).credible_sets
    assert smx.sample(smx.IndividualData(X, y), draws=300, random_seed=1).pip.max() < 0.5


@pytest.mark.parametrize("kind", ["binary", "log-normal", "outlier"])
@pytest.mark.parametrize(
    "engine",
    [
        smx.fit,
        lambda data: smx.sample(data, draws=300, random_seed=1),
        lambda data: smx.exact(data, smx.Prior(L=1, background_ratio=0)),
    ],
    ids=["fit", "sample", "exact"],
)
def test_one_extreme_carrier_is_no_signal(kind, engine):
    X, y = with_a_carrier(kind)
    assert twins.members(engine(smx.IndividualData(X, y, saddlepoint=False))) == [[399]]
    result = engine(smx.IndividualData(X, y))
    assert not result.credible_sets
    assert "saddlepoint" in " ".join(result.diagnostics.notes)


def test_the_corrected_p_is_that_of_permutations():
    rng = np.random.default_rng(1)
    y = np.minimum(rng.exponential(size=300), 3.9)
    X = np.column_stack(
        [np.isin(np.arange(300), np.argsort(-y)[[1, 5, 9, 30, 90]]), rng.random(300)]
    )
    sums = rng.choice(y - y.mean(), (1_000_000, 5)).sum(axis=1)
    expected = np.mean(np.abs(sums) >= X[:, 0] @ (y - y.mean()))
    p = [
        smx.IndividualData(X, y, saddlepoint=each).locus.variants["p"][0] for each in (True, False)
    ]
    assert p[0] == pytest.approx(expected, rel=0.3)
    assert p[1] < expected / 10


def test_a_real_effect_on_a_rare_disease_is_still_found():
    rng = np.random.default_rng(2)
    X = rng.binomial(2, 0.2, (10_000, 50))
    y = rng.random(10_000) < 0.005 * 3.0 ** X[:, 7]
    assert twins.members(smx.fit(smx.IndividualData(X, y))) == [[7]]


def test_a_gaussian_trait_is_left_alone_even_if_a_large_effect_skews_it():
    rng = np.random.default_rng(3)
    X = rng.binomial(2, 0.04, (1000, 30))
    y = 4 * X[:, 3] + rng.normal(size=1000)
    assert_allclose(smx.IndividualData(X, y).locus.variants["z"], twins.z_scores(X, y))


def test_a_dosage_that_barely_varies_is_no_signal(shared):
    folder = shared / "data" / "pitfalls" / "statistics" / "dosage_invariant"
    data = smx.read_individual_data(folder / "g.vcf.gz", folder / "y.tsv")
    assert not smx.finemap(data).credible_sets
    assert smx.fit(data).pip["rs1060"] < 0.5


def test_two_variants_that_differ_in_one_case_are_not_told_apart():
    rng = np.random.default_rng(0)
    X, y = rng.binomial(2, 0.02, (4000, 30)).astype(float), 1.0 * (np.arange(4000) < 20)
    X[:, 1] = X[:, 0]
    X[0, :2] = 0, 1

    def z_of_the_difference(**options):
        moments = smx.IndividualData(X, y, **options).locus.cohorts[0].moments
        likelihood = complete_likelihood(moments)
        difference = np.diff(likelihood.spectrum.loadings[:2], axis=0)[0]
        length = np.linalg.norm(difference) * np.sqrt(moments.trait_variance)
        return difference @ likelihood.rotated / length

    assert z_of_the_difference(saddlepoint=False) > 10
    assert 0 < z_of_the_difference() < 4


def test_the_correction_sets_in_without_a_jump():
    rng = np.random.default_rng(4)
    X = smx.simulate.genotypes(500, 60, random_seed=4)
    y = smx.simulate.trait(X, n_effects=2, sparse_share=0.3, random_seed=rng).y
    y, data = (y - y.mean()) / y.std(), smx.IndividualData(X, y)
    plain, corrected = 3.0, 8.0
    for _ in range(9):
        middle = (plain + corrected) / 2
        is_corrected = data.with_trait(np.append(middle, y[1:])).locus.notes
        plain, corrected = (plain, middle) if is_corrected else (middle, corrected)
    before, after, far = (
        smx.fit(data.with_trait(np.append(first, y[1:]))).pip for first in (plain, corrected, 8)
    )
    assert 3 < plain < corrected < 8
    assert (after - before).abs().max() < 0.002 < (far - before).abs().max() < 0.02


def test_the_carriers_of_a_large_effect_are_not_taken_for_outliers():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (1000, 20))
    X[:, 0] = np.arange(1000) < 10
    result = smx.fit(smx.IndividualData(X, 20 * X[:, 0] + rng.standard_t(3, 1000)))
    assert "saddlepoint" in str(result)
    assert result.effects()["effect"].tolist() == pytest.approx([20], abs=1.5)
