import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import susiemix_ppl as smx
from susiemix_ppl.results import signals

ENGINES = [smx.fit, smx.finemap]


@pytest.mark.parametrize("engine", [*ENGINES, smx.exact])
def test_a_faint_signal_is_tentative_with_its_presence(engine):
    z = np.append(3.7, np.zeros(299))
    data = smx.SummaryStats(z, np.eye(300), 10_000)
    result = engine(data, smx.Prior(L=1, background_ratio=0, residual_variance=1))
    (found,) = result.tentative_sets
    assert not result.credible_sets
    assert 0.2 < found.presence < 0.5
    assert found.presence == pytest.approx(result.pip[0], abs=0.03)
    assert f"presence {found.presence:.2f}" in result.no_set_reason
    assert result.credible_sets_at(min_presence=0.2)[0].variants == [0]


@pytest.mark.parametrize("engine", ENGINES)
def test_bayes_factors_belong_to_the_set_that_they_are_named_for(locus, engine):
    result = engine(smx.IndividualData(locus[0], locus[1].y))
    assert len(result.credible_sets) == 2
    for found, signal in zip(result.credible_sets, result.signals, strict=False):
        assert found.name == signal.name
        assert np.isfinite(signal.lbf_variable).all()
        assert_allclose(softmax(signal.lbf_variable), signal.probabilities, atol=2e-3)
        assert found.log_bayes_factor > 5


@pytest.mark.parametrize("engine", ENGINES)
def test_a_significant_variant_without_a_set_is_never_passed_over(engine):
    z = 2.8 * np.random.default_rng(1).normal(size=300)
    z[np.abs(z) > 6] /= 2
    z[7] = 7
    with pytest.warns(smx.FitWarning, match=r"no credible set, although \|z\| reaches 7.0"):
        result = engine(smx.SummaryStats(z, np.eye(300), 100_000))
    assert result.background_probability > 0.99
    assert "Many small effects" in result.no_set_reason
    assert [7] in [found.variants for found in result.sets_without_background]
    assert "With no background, the sets would be 7 " in result.no_set_reason
    assert "With no background" in smx.report_html(result)


@pytest.mark.filterwarnings("ignore:All L")
def test_a_missing_weight_is_the_typical_one():
    data = smx.SummaryStats([8, 8, 8, 8], np.ones((4, 4)), 10_000)
    fit = smx.fit(data, smx.Prior(L=1, weights=[1, np.nan, 2, 5], background_ratio=0))
    assert_allclose(fit.pip, [0.1, 0.2, 0.2, 0.5], atol=1e-6)
    assert "1 variant(s) have no prior weight" in " ".join(fit.diagnostics.notes)


def opens_whole(folder, tmp_path):
    for kind, expected in json.loads((folder / "expected.json").read_text()).items():
        old = smx.load(folder / f"{kind}.nc")
        smx.save(old, tmp_path / "again.nc")
        for result in (old, smx.load(tmp_path / "again.nc")):
            assert_allclose(result.pip, expected["pip"], atol=1e-9)
            assert [s.indices.tolist() for s in result.credible_sets] == expected["sets"]
            at_99 = [s.indices.tolist() for s in result.credible_sets_at(0.99)]
            assert at_99 == expected["sets_at_99"]
            assert result.residual_variance == expected["residual_variance"]
            assert "credible set" in smx.report_html(result) + repr(result)


def test_results_of_format_1_open_whole(tmp_path):
    opens_whole(Path(__file__).with_name("format1"), tmp_path)


def test_the_released_samples_of_format_1_open_whole(shared, tmp_path):
    opens_whole(shared / "reference" / "format1", tmp_path)


def test_the_released_samples_of_format_2_open_whole(shared):
    folder = shared / "reference" / "format2"
    expected = json.loads((folder / "expected.json").read_text())
    results = {name: smx.load(folder / f"{name}.nc") for name in expected["results"]}
    results |= {name: smx.load(folder / "study", locus=name) for name in expected["study"]}
    for name, known in (expected["results"] | expected["study"]).items():
        assert_allclose(results[name].pip, known["pip"], atol=1e-8)
        assert [s.indices.tolist() for s in results[name].credible_sets] == known["sets"]
        assert_allclose([s.presence for s in results[name].credible_sets], known["presence"])
    prior = smx.load_prior(folder / "prior.json")
    assert (prior.background_inflation, round(prior.background_chi_square.median, 2)) == (
        None,
        0.26,
    )
    assert smx.LD.load(folder / "ld.npz").gram.typical_eigenvalue > 1


@pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")
@pytest.mark.parametrize("engine", ENGINES)
def test_several_effects_in_real_ld_are_not_lost(shared, engine):
    folder = shared / "data" / "pitfalls" / "lost_signals"
    result = engine(smx.read_summary_stats(folder / "lost15.tsv", panel=folder / "z14.bed"))
    plain = [found.indices for found in result.sets_without_background]
    assert [any(j in members for members in plain) for j in (599, 1172, 1587)] == [True] * 3
    assert any(599 in found.indices for found in result.tentative_sets)
    assert "Many small effects" in " ".join(result.diagnostics.warnings)


def block_of(size, blur):
    """An effect on one of so many copies of a variant, beside 100 others."""
    rng = np.random.default_rng(size)
    x = rng.binomial(2, 0.3, (600, 1))
    X = np.hstack([x + blur * rng.normal(size=(600, size)), rng.binomial(2, 0.3, (600, 100))])
    return smx.IndividualData(X, 0.6 * X[:, 7] + rng.normal(size=600))


@pytest.mark.parametrize("size", [30, 300, 1500])
def test_a_sampled_set_holds_all_identical_variants(size):
    result = smx.finemap(block_of(size, blur=0))
    (found,) = result.credible_sets
    assert found.indices.tolist() == [*range(size)]
    assert result.pip[:size].max() < 1.05 * result.pip[:size].min()


def test_near_ties_keep_their_lead_and_their_coverage_at_any_seed():
    data = block_of(700, blur=0.02)
    fitted = smx.fit(data).signals[0].probabilities
    sets = [smx.finemap(data, random_seed=seed).credible_sets[0] for seed in range(3)]
    assert {found.lead for found in sets} == {fitted.argmax()}
    for found in sets:
        best_of_its_size = np.sort(fitted)[-len(found) :].sum()
        assert len(found) < 680
        assert fitted[found.indices].sum() > max(0.94, best_of_its_size - 0.002)


@pytest.mark.filterwarnings("ignore:Sets L1, L2 may be one signal")
def test_a_faint_signal_takes_nothing_from_a_strong_neighbour():
    R = 0.9 ** np.abs(np.subtract.outer(range(60), range(60)))
    z = R[:, [30, 33]] @ [25, 6.5]
    first, second = smx.finemap(smx.SummaryStats(z, R, 10**6, statistic="score")).signals[:2]
    assert first.probabilities[30] > 0.99
    assert second.probabilities[30] < 0.05


def test_a_fringe_in_weak_ld_costs_a_signal_presence_and_not_its_set():
    R = np.array([[1, 0.55, 0.55], [0.55, 1, 0.1], [0.55, 0.1, 1]])
    locus = smx.SummaryStats(6 * R[0], R, 10**6).locus

    def purified(*place):
        group = signals.Group(np.array(place), 0.99, 0.0, R[0], np.ones(3, dtype=bool))
        return signals._purified(group, locus)

    assert purified(0.88, 0.06, 0.06).place.tolist() == [1, 0, 0]
    assert purified(0.88, 0.06, 0.06).presence == pytest.approx(0.99 * 0.88)
    assert purified(0.6, 0.2, 0.2).presence == purified(0.88, 0.12, 0).presence == 0.99


def test_advice_fits_the_cause():
    def reason(R, z, **options):
        prior = smx.Prior(background_ratio=0.01)
        return smx.fit(smx.SummaryStats(z, R, 10_000, **options), prior).no_set_reason

    wide, narrow = (r ** np.abs(np.subtract.outer(range(90), range(90))) for r in (0.7, 0.99))
    assert "widen the region" in reason(narrow, 7 * narrow[45])
    assert "Many small effects" in reason(wide, 6 * wide[45])
    assert "widen" not in reason(wide, 6 * wide[45])
    noise = 0.15 * np.random.default_rng(0).normal(size=90)
    with_a_panel = reason(narrow, 7 * narrow[45] + noise)
    assert "usual for a panel" in with_a_panel
    assert "alleles" not in with_a_panel
