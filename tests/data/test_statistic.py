import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, t

import susiemix_ppl as smx
from susiemix_ppl.data.statistic import z_per_r
from validation import genotypes

N = 1200


@pytest.fixture(scope="module")
def strong():
    """A variant explains 40% of the trait. Returns X, beta, and z of each kind."""
    X = smx.simulate.genotypes(N, 150, min_maf=0.1, random_seed=2).astype(float)
    lead = np.argmax(np.sum(np.corrcoef(X.T) ** 2, axis=0))
    y = 0.8 * X[:, lead] / X[:, lead].std() + np.random.default_rng(0).normal(size=N)
    r = np.corrcoef(X.T, y)[-1, :-1]
    wald = r * np.sqrt((N - 2) / (1 - r**2))
    lrt = np.sign(r) * norm.isf(t.sf(np.abs(wald), N - 2))
    return X, r * y.std() / X.std(axis=0), {"wald": wald, "score": r * np.sqrt(N), "lrt": lrt}


@given(st.floats(0.01, 0.8), st.integers(30, 900))
def test_z_from_the_p_of_a_t_test_gives_its_correlation(r, n):
    z = norm.isf(t.sf(r * np.sqrt((n - 2) / (1 - r**2)), n - 2))
    assert z / z_per_r("lrt", z, np.array(n)) == pytest.approx(r, rel=2e-3)


@pytest.mark.parametrize("kind", ["wald", "score", "lrt"])
def test_the_ld_shows_the_kind(strong, kind):
    X, _, z = strong
    data = smx.SummaryStats(z[kind], np.corrcoef(X.T), N)
    assert (data.statistic, data.locus.ld.status) == (kind, "agrees")
    assert kind == "lrt" or "the LD shows it" in data.locus.notes[0]
    declared = smx.SummaryStats(z["wald"], np.corrcoef(X.T), N, statistic="wald")
    assert np.allclose(smx.fit(data).pip, smx.fit(declared).pip, atol=0.01)


def test_exact_ld_shows_even_a_slight_bend():
    """Leads of |z| 13 to 16 in 5,000 people, where the kinds differ by 0.2 to 0.4."""
    n, kinds = 5000, []
    for seed in range(4, 8):
        X = genotypes.coalescent(n, 900, seed).astype(float)
        y = smx.simulate.trait(X, sparse_share=0.08, background_share=0, random_seed=seed).y
        R = np.corrcoef(X.T, y)
        kinds.append(smx.SummaryStats(R[-1, :-1] * n**0.5, R[:-1, :-1].round(6), n).statistic)
    assert kinds == ["score"] * 4


@pytest.mark.parametrize("kind", ["wald", "score"])
def test_standard_errors_and_frequencies_show_it_without_ld(strong, kind):
    X, beta, z = strong
    variants = pd.DataFrame({"frequency": X.mean(axis=0) / 2})
    data = smx.SummaryStats.from_effects(beta, beta / z[kind], n=N, variants=variants)
    assert data.statistic == kind


def test_what_cannot_be_decided_is_said(strong):
    data = smx.SummaryStats(strong[2]["score"], n=N)
    assert "neither the LD nor the columns can show" in data.locus.notes[0]
    assert not smx.SummaryStats(strong[2]["score"], n=N, statistic="score").locus.notes
    assert not smx.SummaryStats(strong[2]["score"], n=10**7).locus.notes


HEADERS = {
    "SNP CHR BP ALLELE1 ALLELE0 A1FREQ BETA SE P_BOLT_LMM_INF GENPOS": ["score"],
    "SNP CHR POS A1 A2 AF1 BETA SE P N": ["score", "wald"],
    "rsid chromosome base_pair_location effect_allele other_allele effect_allele_frequency beta "
    "standard_error p_value n": ["score", "wald"],
}


@pytest.mark.parametrize(("header", "kind"), [(h, k) for h in HEADERS for k in HEADERS[h]])
def test_a_file_gives_the_share_that_its_lead_explains(susiemix, strong, tmp_path, header, kind):
    X, beta, z = strong
    places, p = np.arange(1, len(beta) + 1), 2 * norm.sf(np.abs(z[kind]))
    columns = places, 1, places, "A", "G", X.mean(axis=0) / 2, beta, beta / z[kind], p, N
    table = pd.DataFrame(dict(zip(header.split(), columns, strict=True)))
    table.to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    np.save(tmp_path / "ld.npy", np.corrcoef(X.T))
    command = "fit", "--sumstats", tmp_path / "s.tsv", "--ld", tmp_path / "ld.npy", "--n", N
    status, printed = susiemix(*command, "--out", tmp_path / "found")
    assert (status, f"z was read as {kind}" in printed.replace("Wald", "wald")) == (0, True)
    share = np.max(z["score"] ** 2) / N
    assert smx.load(tmp_path / "found").sparse_share == pytest.approx(share, abs=0.02)
    if kind == "score":
        assert susiemix(*command, "--statistic", "wald", "--out", tmp_path / "told")[0] == 0
        assert smx.load(tmp_path / "told").sparse_share < share - 0.05
