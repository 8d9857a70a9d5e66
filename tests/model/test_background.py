"""The background's prior is on what it adds to the mean χ²."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import susiemix_ppl as smx
from susiemix_ppl.ld import gram
from susiemix_ppl.ld.gram import DenseGram, FactorGram

N = 10_000


def blocks(count, size):
    return np.kron(np.eye(count), np.full((size, size), 0.9) + 0.1 * np.eye(size))


def median_ratio(R, prior):
    return (
        smx.SummaryStats(np.zeros(len(R)), R, N)
        .locus.model(prior)
        .hyperprior.background.ratio.median
    )


@given(st.integers(1, 90), st.integers(2, 40), st.integers(0, 99))
def test_the_typical_eigenvalue_is_that_of_the_spectrum(p, n, seed):
    rng = np.random.default_rng(seed)
    X, scale = rng.normal(size=(p, n)), rng.uniform(0.5, 2, p)
    values = np.linalg.eigvalsh((X.T * scale**2) @ X)
    for stored in (DenseGram(X @ X.T, scale), FactorGram(X * scale[:, None])):
        assert stored.typical_eigenvalue == pytest.approx(values @ values / values.sum())


def test_many_people_need_only_the_leading_spectrum(monkeypatch):
    X = smx.simulate.genotypes(500, 900, random_seed=1).T.astype(float)
    X -= X.mean(axis=1, keepdims=True)
    exact = FactorGram(X).typical_eigenvalue
    monkeypatch.setattr(gram, "FEW_PEOPLE", 100)
    assert FactorGram(X).typical_eigenvalue == pytest.approx(exact, rel=0.03)


def test_the_default_follows_the_ld_and_not_the_window():
    ratio = median_ratio(blocks(2, 40), smx.Prior())
    assert (N - 1) * ratio * (1 + 39 * 0.81) == pytest.approx(4)
    assert median_ratio(blocks(20, 40), smx.Prior()) == pytest.approx(ratio)
    assert median_ratio(blocks(2, 80), smx.Prior()) == pytest.approx(ratio / 2, rel=0.01)


def test_either_scale_can_be_given_but_not_both():
    given = smx.LogNormal(3, 1)
    by_variant, in_all = (
        (N - 1) * median_ratio(blocks(3, 5), smx.Prior(**{name: given}))
        for name in ("background_chi_square", "background_inflation")
    )
    assert (by_variant, in_all) == pytest.approx((3, 3 / (1 + 4 * 0.81)))
    with pytest.raises(smx.InputError, match="None for the other"):
        smx.Prior(background_chi_square=given, background_inflation=given)


def test_a_study_learns_one_inflation_from_loci_of_unlike_ld():
    rng, loci = np.random.default_rng(0), []
    for size in [2, 6, 15] * 8:
        R = blocks(150 // size, size)
        effects = rng.normal(size=len(R)) * np.sqrt(3 / np.sum(R[0] ** 2))
        loci.append(smx.SummaryStats(rng.multivariate_normal(R @ effects, R), R, 10**6))
    start = smx.Prior(background_chi_square=smx.LogNormal(0.5, 1.5))
    learned = smx.learn_prior(loci, prior=start)
    assert learned.background_chi_square is None
    assert learned.background_inflation.median == pytest.approx(3, rel=0.25)
    assert learned.background_inflation.log_sd < 0.7


def test_a_prior_of_version_1_keeps_its_scale(tmp_path):
    saved = {"susiemix_prior": 1, "background_chi_square": {"median": 0.26, "log_sd": 1.0}}
    (tmp_path / "prior.json").write_text(json.dumps(saved | {"count_shape": 1.0}))
    prior = smx.load_prior(tmp_path / "prior.json")
    assert (N - 1) * median_ratio(blocks(2, 40), prior) == pytest.approx(0.26)
    assert prior.count_shape == 1


@pytest.mark.parametrize("region", ["1:25708937-25828937", "1:25650000-25900000", None])
def test_the_ldl_locus_has_a_set_in_any_window(shared, region):
    folder = shared / "data" / "gwas_ldl"
    data = smx.read_summary_stats(folder / "ldl.txt", panel=folder / "panel.bed", region=region)
    assert smx.finemap(data).credible_sets
