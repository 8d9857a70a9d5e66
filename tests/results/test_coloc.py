import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.results.colocalisation.hypotheses import HYPOTHESES, ColocPrior, Pair, as_in_coloc
from susiemix_ppl.results.colocalisation.pairs import Finding, Findings, compared
from susiemix_ppl.variants.overlap import TraitVariants, shared

DEFAULTS = {"p1": 1e-4, "p2": 1e-4, "p12": 5e-6}


@pytest.mark.parametrize(
    "case", json.loads(Path(__file__).with_name("coloc_answers.json").read_text())
)
def test_the_answers_are_those_of_coloc_bf_bf(case):
    """R leaves out the pairs that overlap too little. We give them a row without an answer."""
    first, second = (
        Findings(
            TraitVariants(pd.DataFrame(index=trait["variants"])),
            [Finding(row + 1, "", False) for row in range(len(trait["lbf"]))],
            np.array(trait["lbf"]),
        )
        for trait in (case["first"], case["second"])
    )
    ours = pd.DataFrame(compared(first, second, ColocPrior(**DEFAULTS | case["prior"])))
    ours = ours.set_index(["signal_1", "signal_2"]).dropna(subset="H4")
    theirs = pd.DataFrame(case["answer"]).set_index(["idx1", "idx2"]).sort_index()
    assert list(ours.index) == list(theirs.index)
    assert list(ours["n_variants"]) == list(theirs["nsnps"])
    assert_allclose(ours[HYPOTHESES], theirs.filter(like="PP.H"), atol=1e-6, rtol=0)


@given(arrays(float, (2, 1, 4), elements=st.floats(-50, 5000)))
def test_swapping_the_traits_swaps_h1_and_h2(lbf):
    one = as_in_coloc(*lbf, ColocPrior(1e-3, 1e-4, 1e-6))
    other = as_in_coloc(*lbf[::-1], ColocPrior(1e-4, 1e-3, 1e-6))
    assert one.sum() == pytest.approx(1)
    assert_allclose(one, other[..., [0, 2, 1, 3, 4]], atol=1e-9)


def variants(*rows):
    columns = ["position", "effect_allele", "other_allele"][: len(rows[0])]
    return TraitVariants(pd.DataFrame(rows, columns=columns))


def test_alleles_match_in_any_order_and_on_either_strand():
    first = variants((1, "A", "G"), (2, "A", "G"), (3, "A", "G"), (4, "A", "AT"), (4, "AT", "A"))
    second = variants((4, "AT", "A"), (3, "A", "C"), (2, "c", "t"), (1, "G", "A"), (4, "A", "AT"))
    assert np.transpose(shared(first, second)).tolist() == [[0, 3], [1, 2], [3, 4], [4, 0]]
    # Without alleles, a position that two variants have is neither's.
    assert np.transpose(shared(first, variants((4,), (3,)))).tolist() == [[2, 1]]


def fit(z_at, start=0, prefix="rs", shift=0, chromosome="1", **options):
    """Forty variants in no LD, numbered from `start`."""
    numbers = start + np.arange(40)
    table = pd.DataFrame(
        {"chromosome": chromosome, "position": 1000 + 100 * numbers + shift},
        [f"{prefix}{j}" for j in numbers],
    ).assign(effect_allele="A", other_allele="G")
    z = [z_at.get(j, 0) for j in numbers]
    return smx.fit(smx.SummaryStats(z, np.eye(40), 10_000, variants=table), **options)


@pytest.fixture(scope="module")
def gwas():
    return fit({20: 9, 30: 8})


def test_each_pair_of_signals_is_judged_whatever_the_ids(gwas):
    table = smx.coloc(gwas, fit({30: -7}, start=10, prefix="x", chromosome="chr1"))
    assert table[["lead_1", "lead_2", "n_variants", "note"]].to_numpy().tolist() == [
        ["rs20", "x30", 30, ""],
        ["rs30", "x30", 30, ""],
    ]
    assert_allclose(table[["H3", "H4"]], np.eye(2), atol=0.01)
    assert table["shared_variant"][1] == "rs30"
    assert not table["tentative"].any()


def test_a_pair_with_a_tentative_signal_is_marked(gwas):
    weak = fit({20: 5}, min_presence=1)
    assert (len(weak.credible_sets), len(weak.tentative_sets)) == (0, 1)
    row = smx.coloc(gwas, weak).iloc[0]
    assert (row["H4"] > 0.9, row["tentative"], row["note"]) == (1, 1, "Signal 2 is tentative.")


@pytest.mark.parametrize(
    ("other", "note"),
    [
        ({"z_at": {}}, "Trait 2 has no signal. No variant is genome-wide significant"),
        ({"start": 25, "z_at": {50: 8}}, "hold 0% of signal 2"),
        ({"start": 45, "z_at": {50: 8}}, "share no variant"),
        ({"shift": 7}, "different genome builds: rs0 is at 1000 and at 1007"),
        ({"shift": 10**6}, "different genome builds"),
        ({"shift": 7, "prefix": "x"}, "Only 0 of 39 variants match.*genome build"),
        ({"chromosome": "2"}, "No locus of trait 2 overlaps 1:1000-4900"),
    ],
)
def test_what_cannot_be_compared_says_why(gwas, other, note):
    table = smx.coloc(gwas, fit(**{"z_at": {20: 8}} | other))
    assert table["note"].str.contains(note).tolist() in ([True], [True, True])
    assert table[HYPOTHESES].isna().all(axis=None)


def test_a_variant_that_was_set_aside_is_not_shared(locus):
    X, trait = locus
    whole = smx.fit(smx.IndividualData(X, trait.y))
    without = smx.fit(smx.IndividualData(np.where(np.arange(120) == 0, 1, X), trait.y))
    assert set(smx.coloc(whole, without)["n_variants"]) == {119}
    shorter = smx.fit(smx.IndividualData(X[:, 1:], trait.y))
    assert "no names or positions" in smx.coloc(whole, shorter)["note"].item()


def test_results_of_format_1_are_compared_if_they_have_bayes_factors():
    fit, posterior = (Path(__file__).with_name("format1") / n for n in ("fit.nc", "posterior.nc"))
    assert smx.coloc(fit, fit)["H4"].max() > 0.9
    assert "without Bayes factors" in smx.coloc(fit, posterior)["note"].item()


def test_h4_falls_with_presence_and_two_doubtful_signals_do_not_prove_each_other():
    def h4(first, second, backgrounds=0):
        return Pair(first, second, 0.1, 1000, backgrounds).hypotheses(5e-6)[4]

    assert h4(1, 1) > h4(1, 0.2) + 0.05 > h4(1, 0) + 0.05 == 0.05
    assert h4(0.3, 0.3, backgrounds=1) < 0.3 < 0.7 < h4(0.3, 0.3)


@pytest.mark.parametrize(("shared_in", "low", "high"), [(20, 1e-9, 2e-7), (1, 3e-6, 1e-3)])
def test_enough_pairs_learn_p12_and_say_so(shared_in, low, high):
    starts = range(0, 4000, 100)
    first = {f"a{k}": fit({k + 5: 8}, start=k) for k in starts}
    second = {f"b{k}": fit({k + 5 + bool(k // 100 % shared_in): 8}, start=k) for k in starts}
    table = smx.coloc(first, second)
    assert low < table["p12"][0] < high
    assert "learned from 40 pairs" in table.attrs["prior"]
    assert set(smx.coloc(first, second, p1=1e-4)["p12"]) == {5e-6}


def test_a_causal_variant_that_one_trait_lacks_is_seen_through_its_tag():
    R = np.eye(30)
    R[0, 1] = R[1, 0] = 0.93
    variants = pd.DataFrame({"chromosome": "1", "position": np.arange(1, 31)})

    def fitted(z, rows):
        return smx.fit(smx.SummaryStats(z[rows], R[rows, rows], 10**5, variants=variants[rows]))

    whole, rest = fitted(20 * R[0], slice(None)), slice(1, None)
    assert smx.coloc(whole, fitted(9 * R[0], rest))["H4"].item() > 0.95
    assert smx.coloc(whole, fitted(9 * R[5], rest))["H3"].item() > 0.95
    assert (
        smx.coloc(whole, fitted(9 * R[0], rest), p12=5e-6)["status"].item() == "too little overlap"
    )


def test_bad_arguments_are_refused(gwas):
    with pytest.raises(smx.InputError, match="p12 is a probability"):
        smx.coloc(gwas, gwas, p12=0)
    with pytest.raises(smx.InputError, match="not a Series"):
        smx.coloc(gwas, gwas.pip)
