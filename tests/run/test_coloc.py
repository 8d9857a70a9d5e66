import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.errors import InputError
from susiemix_ppl.run.manifest import results_in
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study.job import Job, work
from susiemix_ppl.run.study.merge import merge
from susiemix_ppl.variants.region import Region


def data(region, causal):
    positions = np.arange(region.start, region.end + 1)
    names = [f"chr{region.chromosome}_{position}_G_A" for position in positions]
    variants = pd.DataFrame({"chromosome": region.chromosome, "position": positions}, names)
    variants = variants.assign(effect_allele="A", other_allele="G")
    return smx.SummaryStats(8 * (positions == causal), np.eye(len(names)), 9000, variants=variants)


@dataclass(frozen=True)
class Loci:
    """A task's index is the position of its effect."""

    def load(self, task):
        if task.name == "bad":
            raise InputError("It is constant.")
        return data(task.region, task.index)


def study(out, loci, repeats=None):
    job = Job(Loci(), smx.Settings(method="fit"), out / "parts")
    tasks = [Task(name, Region.parse(region), causal) for name, region, causal in loci]
    job.parts.mkdir(parents=True)
    work(job, tasks)
    merge(job, tasks, out, lambda _: repeats or {})
    shutil.rmtree(job.parts)
    return out


@pytest.fixture(scope="module")
def gwas(tmp_path_factory):
    loci = [("a", "1:1-40", 20), ("again", "1:1-30", 20), ("x", "23:1-40", 9), ("far", "5:1-9", 2)]
    return study(tmp_path_factory.mktemp("gwas"), loci, {"again": {"L1": "It repeats a's."}})


@pytest.fixture(scope="module")
def genes(tmp_path_factory):
    loci = [("=same", "1:11-50", 20), ("other", "1:1-30", 5), ("quiet", "1:35-60", 0)]
    loci += [("bad", "1:40-70", 0), ("beyond", "1:41-70", 50), ("on x", "X:1-40", 9)]
    return study(tmp_path_factory.mktemp("genes"), loci)


def test_every_locus_meets_every_gene_that_it_overlaps(susiemix, gwas, genes, tmp_path):
    status, printed = susiemix("coloc", gwas, genes, "--out", tmp_path)
    assert (status, "3 pair(s) of signals compared. H4 is over 0.9 for 2" in printed) == (0, True)
    table = twins.table(tmp_path / "coloc.tsv").fillna({"locus_2": ""})
    table = table.set_index(["locus_1", "locus_2"])
    assert table["H4"].dropna().round(2).to_dict() == {
        ("a", "'=same"): 1,
        ("a", "other"): 0,
        ("x", "on x"): 1,
    }
    notes = {
        ("a", "quiet"): "Trait 2 has no signal.",
        ("a", "bad"): "Trait 2 has no result (failed). It is constant.",
        ("again", "'=same"): "It repeats a's.",
        ("again", "other"): "It repeats a's.",
        ("far", ""): "No locus of trait 2 overlaps 5:1-9.",
    }
    assert set(table["note"].dropna().index) == set(notes)
    assert all(text in table["note"][pair] for pair, text in notes.items())
    statuses = {"compared": 3, "no signal": 3, "no result": 1, "no overlapping locus": 1}
    assert table["status"].value_counts().to_dict() == statuses
    assert all(notes[pair] in printed for pair in [("a", "bad"), ("far", "")])
    assert {path.name for path in results_in(tmp_path)} == {"coloc.tsv", "report.html"}


def test_folders_and_results_give_the_same_answer_either_way_round(gwas, genes, tmp_path):
    locus = data(Region("1", 1, 40), 20)
    result = smx.analyse(locus, tmp_path, smx.Settings(method="fit"), name="a").result
    wanted = smx.coloc(gwas, genes).query("locus_1 == 'a'").dropna(subset="H4")
    assert set(smx.coloc(tmp_path, genes)["locus_1"]) == {"a"}
    for table in (smx.coloc(tmp_path, genes), smx.coloc(result, genes), smx.coloc(genes, result)):
        assert_allclose(sorted(table["H4"].dropna()), sorted(wanted["H4"]), rtol=1e-6)
    with pytest.raises(InputError, match="needs chromosomes and positions"):
        smx.coloc(smx.fit(smx.SummaryStats([9], [[1]], 1000)), genes)


def test_a_study_with_no_loci_says_so(genes, tmp_path):
    assert smx.coloc(study(tmp_path, []), genes)["note"].tolist() == ["Study 1 has no loci."]


def test_no_result_is_lost_to_the_output(susiemix, gwas, genes, tmp_path):
    status, printed = susiemix("coloc", gwas, genes, "--out", genes, "--overwrite")
    assert (status, "is an input of this run" in printed) == (2, True)
    statuses = [
        susiemix("coloc", gwas, genes, "--out", tmp_path, *flags)[0]
        for flags in ([], [], ["--overwrite", "--p12", 1e-300])
    ]
    assert statuses == [0, 2, 0]
    assert twins.table(tmp_path / "coloc.tsv")["H4"].max() < 0.01


@pytest.fixture
def catalogue():
    """Gene g has a clear effect at 20, a weak one at 5, an unused one and an absent one."""
    positions = np.r_[1:41, 20]
    g = pd.DataFrame({"molecular_trait_id": "g", "region": "chr1:1-40", "position": positions})
    g = g.assign(variant=[f"chr1_{position}_G_A" for position in positions], chromosome=1)
    g = g.assign(lbf_variable1=30.5 * (positions == 20), lbf_variable2=4.5 * (positions == 5))
    g = g.assign(lbf_variable3=0.0, lbf_variable4=np.nan)
    return pd.concat([g, g.assign(molecular_trait_id="flat", lbf_variable1=0, lbf_variable2=0)])


@pytest.mark.parametrize("name", ["lbf.txt.gz", "by_position.parquet"])
def test_the_catalogues_files_are_read_in_any_order(gwas, catalogue, tmp_path, name):
    if name.endswith("parquet"):
        catalogue.sort_values("position").iloc[:, ::-1].to_parquet(tmp_path / name)
    else:
        catalogue.to_csv(tmp_path / name, sep="\t", index=False)
    table = smx.coloc(gwas, tmp_path / name).query("locus_1 == 'a'").set_index("locus_2")
    assert table.loc["g", ["signal_2", "lead_2", "n_variants", "tentative"]].values.tolist() == [
        ["L1", "chr1_20_G_A", 40, False],
        ["L2", "chr1_5_G_A", 40, True],
    ]
    assert table.loc["g", "H4"].round(1).tolist() == [1, 0]
    assert "has no signal" in table.loc["flat", "note"]


def test_a_trait_in_two_regions_is_two_loci(gwas, catalogue, tmp_path):
    catalogue["region"] = np.where(catalogue["molecular_trait_id"] == "g", "near", "far")
    catalogue.assign(molecular_trait_id="g").to_csv(tmp_path / "lbf.csv")
    assert set(smx.coloc(gwas, tmp_path / "lbf.csv")["locus_2"].dropna()) == {"g near", "g far"}


def test_a_bad_catalogue_file_is_refused(gwas, catalogue, tmp_path):
    for cause, table in {
        "which has the columns": catalogue.drop(columns="lbf_variable1"),
        "no rows": catalogue[:0],
        "row with no position": catalogue.replace({"position": {7: None}}),
        "not a plain number": catalogue.assign(lbf_variable2="high"),
    }.items():
        table.to_csv(tmp_path / "lbf.txt", sep="\t", index=False)
        with pytest.raises(InputError, match=cause):
            smx.coloc(gwas, tmp_path / "lbf.txt")


def test_a_real_catalogue_file(shared):
    """Two aptamers for one protein share their first signal, and only one has a second."""
    file = shared / "data" / "formats" / "QTD000584.lbf_variable.txt"
    table = smx.coloc(file, file).query("locus_1 < locus_2").set_index(["signal_1", "signal_2"])
    assert set(table["n_variants"]) == {31}
    assert table["H4"]["L1", "L1"] > 0.9
    assert table["H3"]["L2", "L1"] > 0.9
