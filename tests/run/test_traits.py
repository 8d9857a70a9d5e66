"""Several traits or cohorts through the commands."""

import numpy as np
import pandas as pd
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.cli import main
from susiemix_ppl.example.studies import write_studies
from susiemix_ppl.io.genotypes import open_genotypes

TISSUES = ["blood", "liver", "lung", "skin"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_studies(folder, 1)
    genes = {tissue: twins.table(folder / "qtl" / f"{tissue}.bed") for tissue in TISSUES}
    people = twins.table(folder / "qtl" / "covariates.tsv")[["FID", "IID"]]
    values = {tissue: table.iloc[0, 4:].to_numpy(float) for tissue, table in genes.items()}
    people.assign(**values).to_csv(folder / "people.tsv", sep="\t", index=False)
    # Skin lacks a gene and a fifth of the donors.
    genes["skin"].iloc[[0, 2], :404].to_csv(folder / "qtl" / "skin.bed", sep="\t", index=False)
    return folder


def run(*words):
    return main([str(word) for word in words])


def called(out):
    return twins.table(out / "effects.tsv").query("lfsr < 0.05").groupby("locus")["name"].agg(list)


def test_columns_of_one_file(inputs, tmp_path):
    genotypes = "--genotypes", inputs / "qtl" / "genotypes.bed", "--region", "1:1-9000000"
    given = (
        *genotypes,
        "--phenotype",
        inputs / "people.tsv",
        "--traits",
        "blood,liver",
        "lung",
        "skin",
    )
    assert run("finemap", *given, "--out", tmp_path) == 0
    assert called(tmp_path).item() == TISSUES
    assert list(twins.table(tmp_path / "variants.tsv").filter(regex="blood")) == ["z_blood"]
    assert smx.load(tmp_path).effects()["name"].tolist() == TISSUES


def test_a_file_for_each_tissue_in_shards(inputs, tmp_path):
    files = [inputs / "qtl" / f"{tissue}.bed" for tissue in TISSUES]
    given = "--genotypes", inputs / "qtl" / "genotypes.bed", "--traits", *files, "--out", tmp_path
    for shard in (["--shard", "2/2"], ["--shard", "1/2"], []):
        assert run("qtl", *given, "--cores", 1, *shard) == 0
    assert called(tmp_path).to_dict() == {"GENE1": TISSUES, "GENE2": ["blood"]}
    loci = twins.table(tmp_path / "loci.tsv").set_index("locus")
    assert "Only blood, liver, lung could be used" in loci["warnings"]["GENE2"]


@pytest.fixture(scope="module")
def two_gwas(inputs):
    """The second is noise that follows the panel's LD, and it lacks a few variants."""
    first = twins.table(inputs / "gwas" / "sumstats.tsv")
    X = open_genotypes(inputs / "gwas" / "panel.bed")
    X = X.dosages(X.variants(), np.arange(X.n_people))[:]
    z = twins.z_scores(X.astype(float), np.random.default_rng(0).normal(size=len(X)))
    second = first.assign(beta=z * first["se"]).drop(columns="p")
    second.loc[5, "beta"] = np.nan
    for name, table in {"LDL": first, "HDL": second}.items():
        table.to_csv(inputs / f"{name}.tsv", sep="\t", index=False)
    return [inputs / "LDL.tsv", inputs / "HDL.tsv"], inputs / "gwas" / "panel.bed"


def test_summary_statistics_of_a_whole_study(two_gwas, tmp_path):
    files, panel = two_gwas
    assert run("gwas", "--traits", *files, "--panel", panel, "--cores", 1, "--out", tmp_path) == 0
    assert set(called(tmp_path).sum()) == {"LDL"}
    assert twins.table(tmp_path / "dropped.tsv")[["variant", "name"]].to_numpy().tolist() == [
        ["var6", "HDL"]
    ]


def test_traits_with_the_same_variants_share_their_decomposition(two_gwas):
    files, panel = two_gwas
    data = smx.read_traits(files, panel=panel, region="2:1-9000000")
    first, second = (cohort.moments.gram._source[0] for cohort in data.locus.cohorts)
    assert first is second


def test_a_study_of_cohorts_that_share_people_is_refused_whole(two_gwas, tmp_path):
    (first, _), panel = two_gwas
    table = twins.table(first)
    table.assign(beta=1.05 * table["beta"]).drop(columns="p").to_csv(
        tmp_path / "b.csv", index=False
    )
    cohorts = pd.DataFrame({"name": ["a", "b"], "sumstats": [first, tmp_path / "b.csv"]})
    cohorts.to_csv(tmp_path / "cohorts.csv", index=False)
    with pytest.raises(smx.InputError, match=r"overlapping people.*--traits"):
        smx.gwas(panel=panel, cohorts=tmp_path / "cohorts.csv", out=tmp_path / "out")


@pytest.mark.parametrize(
    ("traits", "more", "cause"),
    [
        ("blood,blood", {}, "blood is in --traits twice"),
        ("blood,brain", {}, "Trait brain: Choose one of the 4"),
        ("blood,lung", {"covariates": "people.tsv"}, "Give --covariate-names"),
        ("blood,lung", {"trait": "skin"}, "--trait has no effect"),
    ],
)
def test_what_cannot_be_meant_is_refused(inputs, traits, more, cause):
    files = {"genotypes": inputs / "qtl" / "genotypes.bed", "phenotype": inputs / "people.tsv"}
    more = {flag: inputs / value if flag == "covariates" else value for flag, value in more.items()}
    with pytest.raises(smx.InputError, match=cause):
        smx.read_traits(traits, region="1:1-9000000", **files, **more)
