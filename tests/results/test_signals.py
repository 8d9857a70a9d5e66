import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import susiemix_ppl as smx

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


@pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")
@pytest.mark.parametrize("engine", ENGINES)
def test_several_effects_in_real_ld_are_not_lost(shared, engine):
    folder = shared / "data" / "pitfalls" / "lost_signals"
    result = engine(smx.read_summary_stats(folder / "lost15.tsv", panel=folder / "z14.bed"))
    plain = [found.indices for found in result.sets_without_background]
    assert [any(j in members for members in plain) for j in (599, 1172, 1587)] == [True] * 3
    assert any(599 in found.indices for found in result.tentative_sets)
    assert "Many small effects" in " ".join(result.diagnostics.warnings)
