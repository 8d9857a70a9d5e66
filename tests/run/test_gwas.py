from itertools import pairwise

import pandas as pd
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st

import susiemix_ppl as smx
from susiemix_ppl.run.loci import find_loci


@given(st.lists(st.integers(1, 60_000_000), min_size=1, max_size=200), st.sampled_from("16"))
def test_loci_cover_every_peak_once_and_respect_the_cap(positions, chromosome):
    table = pd.DataFrame({"position": positions}).assign(chromosome=chromosome, z=6.0, fault="")
    tasks = find_loci(table, smx.LocusRules())
    assert (sum(task.region.holds(table) for task in tasks) == 1).all()
    assert all(a.region.end < b.region.start for a, b in pairwise(tasks))
    assert all(task.excluded or task.region.end - task.region.start <= 3_000_000 for task in tasks)


@pytest.mark.parametrize(
    ("flags", "column", "expected"),
    [
        ((), "method", "MCMC"),
        (("--method", "fit"), "method", "variational"),
        (("--check",), "check", "agree"),
        (("--method", "sample"), "method", "MCMC"),
    ],
)
def test_a_study_from_files_to_tables(susiemix, gwas_study, tmp_path, flags, column, expected):
    assert susiemix(*gwas_study, *flags, "--cores", 1, "--out", tmp_path)[0] == 0
    loci, sets = twins.table(tmp_path / "loci.tsv"), twins.table(tmp_path / "credible_sets.tsv")
    assert loci["status"].tolist() == ["ok", "ok", "not covered", "excluded"]
    assert loci[column][:2].tolist() == [expected] * 2
    assert {"v1_30075000", "v2_30075000"} <= set(sets["variant"])
    assert any(sets["lead"][0] in page.read_text() for page in tmp_path.glob("pages/*.html"))


@pytest.mark.parametrize(
    "second", ["30050000 30150000", "30075000 30150000"], ids=["overlap", "shadow"]
)
def test_a_signal_is_reported_once(susiemix, gwas_study, tmp_path, second):
    (tmp_path / "loci.bed").write_text(f"chr1 30000000 30075000 left\nchr1 {second} right\n")
    assert (
        susiemix(*gwas_study, "--regions", tmp_path / "loci.bed", "--cores", 1, "--out", tmp_path)[
            0
        ]
        == 0
    )
    loci = twins.table(tmp_path / "loci.tsv")
    assert loci["n_sets"].sum() == 1
    assert "same signal" in " ".join(loci["warnings"].dropna())
    for name in ("credible_sets.tsv", "variants.tsv.gz"):
        assert twins.table(tmp_path / name).dropna(subset="set")["locus"].nunique() == 1


def test_a_study_without_a_peak(susiemix, gwas_study, tmp_path):
    assert susiemix(*gwas_study, "--threshold", 1e-300, "--out", tmp_path)[0] == 0
    assert twins.table(tmp_path / "loci.tsv").empty


@pytest.mark.slow
def test_a_real_study(susiemix, shared, tmp_path):
    folder = shared / "data" / "gwas_bolt"
    inputs = "--sumstats", folder / "bolt.sumstats.txt.gz", "--panel", folder / "panel.{chrom}.bed"
    assert susiemix("gwas", *inputs, "--n", 400_000, "--out", tmp_path)[0] == 0
    assert {"rs4239436", "rs52826764"} <= set(
        twins.table(tmp_path / "credible_sets.tsv")["variant"]
    )


def test_a_panel_that_covers_no_locus_is_a_failure(susiemix, gwas_study, tmp_path):
    (tmp_path / "loci.bed").write_text("3 30000000 30150000\n")
    status, printed = susiemix(*gwas_study, "--regions", tmp_path / "loci.bed", "--out", tmp_path)
    assert (status, "No locus was analysed" in printed) == (1, True)


def test_a_peak_at_the_edge_of_a_given_region_is_doubted(susiemix, gwas_study, tmp_path):
    (tmp_path / "r.bed").write_text("1 30000000 30075000 cut\n2 30000000 30150000 whole\n")
    susiemix(*gwas_study, "--regions", tmp_path / "r.bed", "--cores", 1, "--out", tmp_path)
    warnings = twins.table(tmp_path / "loci.tsv")["warnings"].fillna("")
    assert warnings.str.contains("edge of the region").tolist() == [True, False]
