"""Variants that the LD has, and the statistics lack."""

import pickle

import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.corrections.unmeasured import with_imputed
from susiemix_ppl.example.locus import write_bed

N, NAMES = 20_000, [f"v{j}" for j in range(40)]


@pytest.fixture(scope="module")
def study():
    """v20 is causal, and is the sum of three others that are each only a third of it."""
    rng = np.random.default_rng(0)
    X = smx.simulate.genotypes(N, 40, min_maf=0.1, random_seed=0).astype(float)
    carriers = rng.integers(7, size=(2, N))
    X[:, 17:20] = (carriers[..., None] == np.arange(3)).sum(axis=0)
    X[:, 20] = X[:, 17:20].sum(axis=1)
    X = pd.DataFrame(X, columns=NAMES)
    beta, se = twins.marginal(X.to_numpy(), 0.5 * X["v20"].to_numpy() + rng.normal(size=N))
    return X, pd.DataFrame({"beta": beta, "se": se}, NAMES).drop("v20")


def test_an_imputed_column_is_its_projection_on_the_measured_ones():
    rng = np.random.default_rng(0)
    raw, trait = rng.normal(size=(30, 6)).cumsum(axis=1), rng.normal(size=30)
    X, y = twins.reduced(raw, trait)
    moments = smx.IndividualData(raw[:, :4], trait, saddlepoint=False).locus.cohorts[0].moments
    X[:, 4:] = X[:, :4] @ np.linalg.lstsq(X[:, :4], X[:, 4:], rcond=None)[0]
    extended = with_imputed(moments, np.corrcoef(raw.T)[4:, :4])
    assert_allclose(extended.gram.rows(np.arange(6)), X.T @ X)
    assert_allclose(extended.xty, X.T @ y)


@pytest.mark.parametrize("people", [N, 2000])
def test_a_causal_variant_that_only_the_ld_has_is_named(study, people):
    X, table = study
    data = smx.SummaryStats.from_effects(table["beta"], table["se"], n=N, panel=X[:people])
    result = smx.finemap(data, smx.Prior(weights=np.ones(39)))
    assert [found.variants for found in result.credible_sets] == [["v20"]]
    assert list(result.pip.index) == [*table.index, "v20"]
    assert np.isnan(result.variants["z"]["v20"])
    assert result.effects()["effect"].item() == pytest.approx(0.5, rel=0.1)


def test_without_it_in_the_ld_the_signals_are_said_to_be_perhaps_one(study):
    X, table = study
    with pytest.warns(smx.FitWarning, match="L1, L2, L3 may be one signal"):
        smx.finemap(smx.SummaryStats(table["beta"] / table["se"], X[table.index].corr(), N))


def test_other_variants_that_cannot_matter_change_nothing(study):
    X, _ = study
    z = (12 * X.corr()["v5"]).drop(["v30", "v31"])
    alone, beside = (smx.fit(smx.SummaryStats(z, R, N)) for R in (X[z.index].corr(), X.corr()))
    pd.testing.assert_series_equal(beside.pip, alone.pip)


@pytest.mark.parametrize("reference", ["panel", "ld"])
def test_files_give_it_its_place_and_alleles(study, tmp_path, reference):
    X, table = study
    variants = pd.DataFrame({"variant": NAMES, "chromosome": "1", "position": np.arange(1, 41)})
    variants = variants.assign(effect_allele="A", other_allele="G")
    write_bed(tmp_path / "panel.bed", X[:2000].to_numpy(), variants)
    np.save(tmp_path / "ld.npy", X.corr())
    swapped = variants.assign(effect_allele="G", other_allele="A").join(table, "variant", "inner")
    swapped.assign(beta=-swapped["beta"]).to_csv(tmp_path / "stats.csv", index=False)
    options = {"panel": {"panel": tmp_path / "panel.bed"}}
    options["ld"] = {"ld": tmp_path / "ld.npy", "ld_variants": tmp_path / "panel.bim"}
    data = smx.read_summary_stats(tmp_path / "stats.csv", n=N, **options[reference])
    # Users send their data to other processes.
    result = smx.analyse(pickle.loads(pickle.dumps(data)), tmp_path / "out").result
    sets = twins.table(tmp_path / "out" / "credible_sets.tsv")
    assert sets[["variant", "position", "effect_allele"]].to_numpy().tolist() == [["v20", 21, "A"]]
    assert twins.table(tmp_path / "out" / "tentative_sets.tsv").empty
    assert reference == "ld" or result.effects()["effect"].item() > 0.4
