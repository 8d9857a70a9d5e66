from dataclasses import replace

import numpy as np
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.report.tables import COLUMNS
from susiemix_ppl.results.leftovers import leftovers


def written(tmp_path, z, prior=None):
    data = smx.SummaryStats(z, np.eye(len(z)), 1_000_000)
    smx.analyse(data, tmp_path, smx.Settings(prior=prior or smx.Prior()))
    names = "credible_sets", "tentative_sets", "loci"
    return [twins.table(tmp_path / f"{name}.tsv") for name in names]


def test_a_tentative_signal_has_the_columns_of_a_set_and_a_reason(tmp_path):
    sets, tentative, loci = written(tmp_path, np.append([9, 3.5], np.zeros(298)))
    assert list(tentative) == [*COLUMNS["credible_sets"], "reason"]
    assert (sets["variant"].tolist(), tentative["variant"].tolist()) == ([0], [1])
    assert (
        f"presence {np.floor(100 * tentative['presence'][0]) / 100:.2f}" in tentative["reason"][0]
    )
    claim = sets["presence"][0] * sets["coverage"][0]
    assert loci["expected_false_sets"][0] == pytest.approx(1 - claim, abs=1e-5)


@pytest.mark.parametrize("other", [0, 60])
def test_what_the_background_takes_is_listed_with_or_without_another_set(tmp_path, other):
    z = np.append([other, 7], np.zeros(298))
    sets, tentative, _ = written(tmp_path, z, smx.Prior(background_ratio=5e-5))
    assert sets["variant"].tolist() == [0] * bool(other)
    assert tentative["variant"].tolist() == [1]
    assert "no background" in tentative["reason"][0]
    assert tentative["presence"][0] < 0.2


def test_a_significant_variant_that_nothing_accounts_for_is_listed(tmp_path):
    _, tentative, _ = written(tmp_path, np.array([0.5, 8, 7]), smx.Prior(L=0))
    assert tentative[["set", "variant"]].to_numpy().tolist() == [["top", 1]]


def test_a_null_locus_lists_nothing(tmp_path):
    assert written(tmp_path, np.zeros(50))[1].empty


@pytest.mark.filterwarnings("ignore:Sets L1, L2 may be one signal")
def test_a_signal_is_not_listed_again_as_a_set_without_a_background():
    R = np.eye(200)
    R[0, 1] = R[1, 0] = 0.3
    data = smx.SummaryStats(np.append([40, 30], np.zeros(198)), R, 10**8)
    result = smx.fit(data, smx.Prior(background_ratio=0))
    short = replace(result, signals=result.signals[:1], plain_signals=result.signals)
    assert [each.found.variants for each in leftovers(short)] == [[1]]
