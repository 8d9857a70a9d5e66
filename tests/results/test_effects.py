import json

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.stats import norm

import susiemix_ppl as smx

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

ENDS = ["effect", "lower", "upper"]
FIXED = smx.Prior(L=1, effect_variance=0.02, background_ratio=0, residual_variance=1)


@pytest.mark.parametrize("engine", [smx.fit, smx.exact, smx.finemap])
def test_a_lone_effect_has_the_conjugate_posterior(engine):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (1000, 5))
    y = -0.4 * X[:, 2] + rng.normal(size=1000)
    x = X[:, 2] - X[:, 2].mean()
    variance = 1 / (x @ x + x.var(ddof=1) / 0.02)
    expected = norm(variance * x @ y, np.sqrt(variance))
    row = engine(smx.IndividualData(X, y), FIXED).effects().iloc[0]
    assert_allclose(row[ENDS].tolist(), expected.ppf([0.5, 0.025, 0.975]), rtol=1e-4)
    assert row["lfsr"] == pytest.approx(expected.sf(0), rel=0.01)
    assert row[["set", "name", "lead", "unit"]].tolist() == ["L1", "", 2, "per allele"]


@pytest.mark.parametrize("engine", [smx.fit, smx.finemap])
def test_copies_of_a_variant_neither_dilute_nor_cancel_its_effect(locus, engine):
    X, trait = locus
    alone = engine(smx.IndividualData(X, trait.y)).effects()
    x = X[:, [alone["lead"][0]]]
    result = engine(smx.IndividualData(np.hstack([X, 2 - x, x, 2 - x]), trait.y))
    row = result.effects().iloc[0]
    sign = 1 if row["lead"] in {alone["lead"][0], 121} else -1
    assert len(result.credible_sets[0]) >= 4
    assert sign * row["effect"] == pytest.approx(alone["effect"][0], rel=0.03)


def test_two_effects_in_ld_get_their_joint_sizes_and_errors():
    rng = np.random.default_rng(1)
    X = rng.binomial(2, 0.3, (4000, 6)).astype(float)
    X[:1800, 1] = X[:1800, 0]
    y = X[:, 0] - 0.6 * X[:, 1] + rng.normal(size=4000)
    both = X[:, :2] - X[:, :2].mean(axis=0)
    table = smx.fit(smx.IndividualData(X, y), smx.Prior(background_ratio=0)).effects()
    table = table.sort_values("lead")
    assert_allclose(table["effect"], np.linalg.lstsq(both, y, rcond=None)[0], rtol=0.01)
    errors = np.sqrt(np.diagonal(np.linalg.inv(both.T @ both)))
    assert_allclose(table["upper"] - table["lower"], 3.92 * errors, rtol=0.04)


def test_a_background_widens_the_interval(locus):
    data = smx.IndividualData(locus[0], locus[1].y)
    tables = [smx.fit(data, smx.Prior(background_ratio=ratio)).effects() for ratio in (0, 3e-4)]
    plain, wider = ((table["upper"] - table["lower"])[0] for table in tables)
    assert wider > 1.2 * plain


def test_every_kind_of_input_gives_the_same_effects(locus):
    X, y = locus[0], locus[1].y
    expected = smx.fit(smx.IndividualData(X, y)).effects()
    beta, se = twins.marginal(X, y)
    for data in (
        twins.sufficient(X, y),
        smx.SummaryStats.from_effects(beta, se, np.corrcoef(X.T), len(y)),
    ):
        assert_allclose(smx.fit(data).effects()[ENDS], expected[ENDS], rtol=0.01)
    standard = smx.fit(twins.summary(X, y)).effects()
    per_sd = X.std(axis=0)[expected["lead"]] / y.std()
    assert_allclose(standard["effect"], expected["effect"] * per_sd, rtol=0.03)
    assert set(standard["unit"]) == {"per SD of genotype"}
    without_ld = smx.fit(smx.SummaryStats.from_effects(beta, se, n=len(y))).effects()
    assert without_ld["effect"][0] == pytest.approx(beta[without_ld["lead"][0]], rel=0.05)


def test_each_cohort_has_a_row_in_its_own_units():
    rng = np.random.default_rng(2)
    X = rng.binomial(2, 0.3, (3, 3000, 8)).astype(float)
    X[2, :, 3] = 0
    cohorts = {
        "grams": smx.IndividualData(X[0], 1000 * (0.3 * X[0, :, 3] + rng.normal(size=3000))),
        "cases": smx.IndividualData(X[1], rng.logistic(size=3000) < 0.6 * X[1, :, 3] - 1),
        "lacking": smx.IndividualData(X[2], rng.normal(size=3000)),
    }
    table = smx.finemap(smx.Cohorts(cohorts)).effects().set_index("name")
    assert table["lower"]["grams"] < 300 < table["upper"]["grams"] < 400
    assert table["lower"]["cases"] < 0.6 < table["upper"]["cases"] < 0.8
    assert table["unit"]["cases"] == "log odds ratio per allele"
    assert table.loc["lacking", ENDS].isna().all()


def test_effects_are_written_and_saved(locus, tmp_path):
    result = smx.analyse(smx.IndividualData(locus[0], locus[1].y), tmp_path).result
    assert len(result.effects()) == 2
    assert smx.load(tmp_path).effects().equals(result.effects())
    assert_allclose(twins.table(tmp_path / "effects.tsv")[ENDS], result.effects()[ENDS], rtol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_released_results_have_effects_without_intervals(shared, version, tmp_path):
    folder = shared / "reference" / f"format{version}"
    results = [smx.load(path) for path in sorted(folder.glob("*.nc"))]
    if version == 2:
        loci = json.loads((folder / "expected.json").read_text())["study"]
        results += [smx.load(folder / "study", locus=name) for name in loci]
    for result in results:
        table = result.effects()
        assert len(table) >= len(result.credible_sets)
        assert table["lower"].isna().all()
        if "sparse_mean" in result.variants and len(table):
            lead = result.variants.loc[table["lead"][0]]
            assert table["effect"][0] == pytest.approx(lead["sparse_mean"] / lead["pip"], rel=0.25)
        smx.save(result, tmp_path / "again.nc")
        assert smx.load(tmp_path / "again.nc").effects().equals(table)
