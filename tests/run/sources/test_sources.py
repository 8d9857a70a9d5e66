"""Every way into a study gives what the others do."""

import shutil

import numpy as np
import pandas as pd
import pytest
import twins
from scipy import sparse
from scipy.special import ndtr

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.table import layout
from susiemix_ppl.run.sources import slices
from susiemix_ppl.run.sources.references import blocks
from susiemix_ppl.run.sources.references.stitching import stitched

FIT = "--method", "fit", "--cores", 1
CAUSAL = {"rs60", "rs200", "rs330"}


def marginals(X, y, variants):
    z = twins.z_scores(X, y)
    se = y.std() / X.std(axis=0) / np.sqrt(len(y) - 2 + z**2)
    return variants.assign(beta=z * se, se=se, n=len(y))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """400 variants 10 kb apart with three effects, and PolyFun's 1.5 Mb blocks every 500 kb."""
    folder, rng = tmp_path_factory.mktemp("routes"), np.random.default_rng(0)
    X = smx.simulate.genotypes(1200, 400, ld_length=10, min_maf=0.1, random_seed=1).astype(float)
    y = (X / X.std(axis=0))[:, [60, 200, 330]] @ np.full(3, 0.3) + rng.normal(size=len(X))
    variants = pd.DataFrame({"variant": [f"rs{j}" for j in range(400)], "chromosome": "1"}).assign(
        position=10_000 * np.arange(1, 401), effect_allele="A", other_allele="G"
    )
    people = write_bed(folder / "g.bed", X, variants)
    people.assign(y=y).to_csv(folder / "y.tsv", sep="\t", index=False)
    marginals(X, y, variants).to_csv(folder / "s.tsv", sep="\t", index=False)
    for name, rows in {"a": slice(600), "b": slice(600, None)}.items():
        people[rows].to_csv(folder / f"{name}.txt", sep=" ", index=False, header=False)
        marginals(X[rows], y[rows], variants).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    # The blocks count the other allele of every third variant.
    is_swapped = np.arange(400) % 3 == 0
    R = np.corrcoef(np.where(is_swapped, -X, X), rowvar=False)
    listed = variants.set_axis(["rsid", "chromosome", "position", "allele1", "allele2"], axis=1)
    listed.loc[is_swapped, ["allele1", "allele2"]] = "G", "A"
    (folder / "blocks").mkdir()
    for start in range(0, 300, 50):
        rows = slice(start, start + 150)
        stem = folder / "blocks" / f"chr1_{start * 10_000 + 1}_{start * 10_000 + 1_500_001}"
        half = np.tril(R[rows, rows]) - np.eye(150) / 2
        sparse.save_npz(f"{stem}.npz", sparse.coo_matrix(half.astype(np.float32)))
        listed[rows].to_csv(f"{stem}.gz", sep="\t", index=False)
    (folder / "r.bed").write_text("1 200000 1000000\n1 1600000 2400000\n1 2900000 3700000\n")
    return folder


@pytest.fixture
def run(susiemix, study, tmp_path, monkeypatch):
    monkeypatch.chdir(study)

    def tables(command, *more, status=0):
        out = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
        found, printed = susiemix(*command.split(), *more, *FIT, "--out", out)
        assert found == status, printed
        names = "loci.tsv", "credible_sets.tsv", "variants.tsv.gz"
        return [twins.table(out / name) for name in names] if status < 2 else printed

    return tables


def assert_same(one, other):
    members = ["locus", "set", "variant"]
    assert set(one[1][members].itertuples(False)) == set(other[1][members].itertuples(False))
    assert one[2]["variant"].tolist() == other[2]["variant"].tolist()
    assert np.allclose(one[2]["pip"], other[2]["pip"], atol=0.02)


def test_blocks_and_genotypes_give_what_the_panel_does(run):
    panel = run("gwas --sumstats s.tsv --panel g.bed --regions r.bed")
    assert set(panel[1]["variant"]) >= CAUSAL
    assert_same(panel, run("gwas --sumstats s.tsv --ld blocks/* --regions r.bed"))
    assert_same(panel, run("gwas --genotypes g.bed --phenotype y.tsv --regions r.bed"))
    assert "--regions" in run("gwas --genotypes g.bed --phenotype y.tsv", status=2)


def test_a_locus_wider_than_a_block_is_whole(run):
    wide = "--window", 800_000, "--max-width", 5_000_000
    loci, sets, _ = run("gwas --sumstats s.tsv --ld blocks/*.npz", *wide)
    assert loci[["n_variants", "n_sets"]].to_numpy().tolist() == [[400, 3]]
    assert set(sets["variant"]) >= CAUSAL


def test_stitching_recovers_ld_that_the_overlap_explains():
    R = 0.9 ** np.abs(np.subtract.outer(range(9), range(9)))
    listed = pd.DataFrame({"position": range(9)})
    whole, variants = stitched([(R[s, s].copy(), listed[s]) for s in np.s_[:4, 2:7, 5:]])
    assert variants["position"].tolist() == [*range(9)]
    assert np.allclose(whole, R, atol=1e-4)


def test_a_block_is_the_best_centred_and_is_read_once(run, tmp_path, monkeypatch):
    read, names = blocks.read_ld_parts, []
    monkeypatch.setattr(blocks, "read_ld_parts", lambda p, *a: names.append(p.name) or read(p, *a))
    (tmp_path / "r.bed").write_text("1 1050000 1250000\n1 1250000 1450000\n")
    loci, *_ = run("gwas --sumstats s.tsv --ld blocks/*.npz --regions", tmp_path / "r.bed")
    assert (loci["status"].tolist(), names) == (["ok", "ok"], ["chr1_500001_2000001.npz"])


@pytest.mark.parametrize("suffix", ["npz", "gz"])
def test_a_bad_block_fails_its_own_locus(run, study, tmp_path, suffix):
    victim = shutil.copytree(study / "blocks", tmp_path / "b") / f"chr1_1_1500001.{suffix}"
    victim.write_bytes(victim.read_bytes()[:300])
    loci, *_ = run("gwas --sumstats s.tsv --regions r.bed --ld", tmp_path / "b/*.npz", status=1)
    assert loci["status"].tolist() == ["failed", "ok", "ok"]
    assert victim.name in loci["reason"][0]


def write_blocks(study, folder, *spans):
    bim = (study / "g.bim").read_text().splitlines(keepends=True)
    file = open_genotypes(study / "g.bed")
    R = np.corrcoef(file.dosages(file.variants()), rowvar=False)
    for number, rows in enumerate(spans):
        np.save(folder / f"{number}.npy", R[rows, rows])
        (folder / f"{number}.bim").write_text("".join(bim[rows]))
    return folder / "*.npy"


def test_a_seam_that_no_association_reaches_is_crossed(run, study, tmp_path):
    pattern = write_blocks(study, tmp_path, *np.s_[:130, 130:])
    (tmp_path / "r.bed").write_text("1 200000 2400000\n")
    loci, sets, _ = run("gwas --sumstats s.tsv --regions", tmp_path / "r.bed", "--ld", pattern)
    assert loci[["n_variants", "n_sets"]].to_numpy().tolist() == [[220, 2]]
    assert set(sets["variant"]) >= {"rs60", "rs200"}


@pytest.mark.parametrize("overlap", [0, 3])
def test_ld_that_was_guessed_makes_no_set(run, study, tmp_path, overlap):
    file = open_genotypes(study / "g.bed")
    X = file.dosages(file.variants())[:].astype(float)
    r = np.abs(np.corrcoef(X, rowvar=False))
    causal = 150 + np.argmax(
        [r[j, j + 5 : j + 15].max() * (r[j, j + 1 : j + 15].max() < 0.95) for j in range(150, 250)]
    )
    y = X[:, causal] / X[:, causal].std() + np.random.default_rng(1).normal(size=len(X))
    variants = twins.table(study / "s.tsv").drop(columns=["beta", "se"])
    marginals(X, y, variants).to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    pattern = write_blocks(study, tmp_path, slice(causal + 1 + overlap), slice(causal + 1, None))
    loci, sets, _ = run("gwas --sumstats", tmp_path / "s.tsv", "--ld", pattern)
    assert sets.groupby("set")["variant"].agg(lambda own: f"rs{causal}" in set(own)).tolist() == [1]
    assert "significant variant(s) are not covered" in loci["warnings"].item()


def test_significant_variants_outside_every_block_are_reported(run, study, tmp_path):
    pattern = write_blocks(study, tmp_path, slice(130))
    (tmp_path / "r.bed").write_text("1 200000 2400000 both\n1 1000000 2400000 outside\n")
    loci, sets, _ = run("gwas --sumstats s.tsv --regions", tmp_path / "r.bed", "--ld", pattern)
    assert loci["status"].tolist() == ["ok", "not covered"]
    assert "rs60" in set(sets["variant"])
    assert all(
        "are not covered, such as rs" in said for said in loci["warnings"].fillna(loci["reason"])
    )
    dropped = twins.table(tmp_path / "out0" / "dropped.tsv").set_index("variant")["reason"]
    assert dropped["rs200"] == "not covered by the LD blocks"


def test_plink2s_blocks_take_their_places_from_the_pvar(run, study, tmp_path):
    file = open_genotypes(study / "g.bed")
    listed, rows = file.variants(), np.arange(20, 100)
    matrix = tmp_path / "block7.unphased.vcor1.bin"
    np.corrcoef(file.dosages(listed.iloc[rows]), rowvar=False).astype("f4").tofile(matrix)
    listed["variant"].iloc[rows].to_csv(f"{matrix}.vars", index=False, header=False)
    pvar = listed[["chromosome", "position", "variant", "other_allele", "effect_allele"]]
    pvar.to_csv(
        tmp_path / "block7.pvar",
        sep="\t",
        index=False,
        header=["#CHROM", "POS", "ID", "REF", "ALT"],
    )
    loci, sets, _ = run("gwas --sumstats s.tsv --regions r.bed --ld", tmp_path / "*.vcor1.bin")
    assert (loci["n_variants"][0], "rs60" in set(sets["variant"])) == (80, True)


@pytest.mark.parametrize("order", ["position", "beta"])
def test_a_file_of_many_blocks_is_cut_as_one(run, study, tmp_path, monkeypatch, order):
    whole = run("gwas --sumstats s.tsv --panel g.bed --window 200000")
    twins.table(study / "s.tsv").sort_values(order).to_csv(tmp_path / "s.csv", index=False)
    monkeypatch.setattr(layout, "_BLOCK_CHARACTERS", 4000)
    monkeypatch.setattr("susiemix_ppl.io.sumstats.survey._SAMPLED_PER_BATCH", 2)
    monkeypatch.setattr("susiemix_ppl.io.sumstats.survey._BLOCKS_PER_BATCH", 2)
    monkeypatch.setattr(slices, "_MOST_HELD_ROWS", 30)
    assert_same(whole, run("gwas --panel g.bed --window 200000 --sumstats", tmp_path / "s.csv"))


def test_the_panel_chooses_the_build_and_other_tests_make_no_loci(run, study, tmp_path):
    table = twins.table(study / "s.tsv")
    builds = table.rename(columns={"position": "POS38"}).assign(POS19=table["position"] + 777_777)
    builds.to_csv(tmp_path / "builds.csv", index=False)
    names = {"variant": "ID", "effect_allele": "A1", "other_allele": "OMITTED", "n": "OBS_CT"}
    plink = pd.concat([table.assign(TEST="ADD"), table.assign(TEST="age", beta=9.0)])
    plink.rename(columns=names).to_csv(tmp_path / "plink.csv", index=False)
    flags = "gwas --panel g.bed --window 200000 --sumstats"
    for name in ("builds.csv", "plink.csv"):
        assert_same(run(flags, "s.tsv"), run(flags, tmp_path / name))


def test_pairs_that_cannot_be_used_are_not_lost_in_silence(susiemix, study, tmp_path):
    table = twins.table(study / "s.tsv").drop(columns=["chromosome", "position"])[:100]
    far = table.assign(phenotype_id="far", variant=table["variant"] + "0000")
    pd.concat([table.assign(phenotype_id="near"), far]).to_csv(tmp_path / "all.csv")
    table.assign(phenotype_id="near", beta=table["beta"] + 9).to_csv(tmp_path / "top.csv")
    odd = table.assign(phenotype_id="near", variant=[*map("1:{}:G:A".format, range(99)), "typo"])
    odd.to_csv(tmp_path / "odd.csv")
    odd.drop(columns="variant").to_csv(tmp_path / "bare.csv")
    causes = {"all": "such as far, are left out", "top": "only significant"}
    for name, cause in (causes | {"odd": "ID 'typo'", "bare": "need places"}).items():
        files = "--sumstats", tmp_path / f"{name}.csv", "--panel", study / "g.bed"
        assert cause in susiemix("qtl", *files, *FIT, "--out", tmp_path / name)[1]


def test_warnings_about_the_file_reach_each_locus(run, study, tmp_path):
    table = twins.table(study / "s.tsv").assign(p=np.linspace(0.01, 1, 400))
    table.assign(info=np.where(table["position"] > 2_800_000, 0.3, 1)).to_csv(tmp_path / "s.csv")
    flags = "gwas --panel g.bed --se-column se --min-info 0.8 --window 200000 --sumstats"
    loci, *_ = run(flags, tmp_path / "s.csv")
    assert loci["warnings"].str.contains("p contradicts").tolist() == [True, True]


@pytest.mark.parametrize("kind", ["tensorQTL", "GTEx", "Catalogue"])
def test_all_pairs_give_what_genotypes_do(run, study, tmp_path, kind):
    table, y = twins.table(study / "s.tsv"), twins.table(study / "y.tsv")
    genes = pd.DataFrame({"#chr": 1, "start": [609_999, 999_999], "end": [610_000, 1_000_000]})
    genes = genes.assign(id=["near", "far"]).join(
        pd.DataFrame([y["y"]] * 2, [0, 1]).set_axis(y["IID"], axis=1)
    )
    genes.to_csv(tmp_path / "y.bed", sep="\t", index=False)
    pairs = table.merge(genes[["id", "end"]], how="cross").query("abs(position - end) <= 500_000")
    slopes = {"slope": pairs["beta"], "slope_se": pairs["se"]}
    columns, flags = {
        "tensorQTL": (
            {"phenotype_id": pairs["id"], "variant_id": pairs["variant"], **slopes},
            "--n 1200 --assume-aligned",
        ),
        "GTEx": (
            {"gene_id": pairs["id"], "variant_id": pairs["position"].map("chr1_{}_G_A_b38".format)}
            | slopes,
            "--n 1200",
        ),
        "Catalogue": (
            {"molecular_trait_id": pairs["id"], **pairs[["chromosome", "position", "beta", "se"]]}
            | {"rsid": pairs["variant"], "ref": "G", "alt": "A", "ac": 900, "an": 2400},
            "",
        ),
    }[kind]
    name = "pairs.{}.parquet" if kind == "tensorQTL" else "pairs.{}.csv.gz"
    write = pd.DataFrame.to_parquet if kind == "tensorQTL" else pd.DataFrame.to_csv
    write(pd.DataFrame(columns), tmp_path / name.format("chr1"), index=False)
    ours = run(f"qtl --panel g.bed {flags} --sumstats", tmp_path / name.format("{chrom}"))
    theirs = run("qtl --genotypes g.bed --window 500000 --phenotypes", tmp_path / "y.bed")
    for tables in (ours, theirs):
        for each in tables[1:]:
            each["variant"] = each["position"]
    assert ours[0][["locus", "n", "n_sets"]].to_numpy().tolist() == [
        ["near", 1200, 1],
        ["far", 1200, 1],
    ]
    assert_same(ours, theirs)


def test_cohorts_find_loci_together_and_survive_a_gap(run, study, tmp_path):
    """Neither half reaches the threshold by itself, and the second has the other alleles."""
    a, b = (twins.table(study / f"{name}.tsv") for name in "ab")
    b.assign(beta=-b["beta"], effect_allele="G", other_allele="A").to_csv(tmp_path / "b.csv")
    b[:280].to_csv(tmp_path / "short.csv")
    for name in ("b", "short"):
        (tmp_path / f"{name}.tsv").write_text(
            f"name\tsumstats\tkeep\nA\t{study}/a.tsv\t{study}/a.txt\nB\t{name}.csv\t{study}/b.txt\n"
        )
    most = max((each["beta"] / each["se"]).abs().max() for each in (a, b))
    threshold = 2 * ndtr(-most - 0.1)
    flags = "gwas --panel g.bed --window 200000"
    _, sets, _ = run(flags, "--threshold", threshold, "--cohorts", tmp_path / "b.tsv")
    assert set(sets["variant"]) & CAUSAL
    assert (sets["z_A"] * sets["z_B"] > 0).all()
    loci, sets, _ = run(flags, "--cohorts", tmp_path / "short.tsv")
    assert loci["n"].tolist() == [1200, 1200, 600]
    assert "Cohort B: The summary statistics have no variants" in loci["warnings"][2]


HEADER = "name,sumstats,panel,genotypes,phenotype,keep\n"


def test_one_locus_from_a_mix_of_cohorts(susiemix, study, tmp_path):
    table = shutil.copytree(study, tmp_path / "in") / "c.csv"
    table.write_text(HEADER + "A,a.tsv,g.bed,,,a.txt\nB,,,g.bed,y.tsv,b.txt\n")
    locus = smx.read_cohorts(table, region="1:400000-800000").locus
    assert [(c.name, c.n, c.ld.agrees) for c in locus.cohorts] == [(n, 600, True) for n in "AB"]
    flags = "--region", "1:400000-800000", "--min-maf", 0.01, "--out", tmp_path / "out"
    assert susiemix("fit", "--cohorts", table, *flags)[0] == 0
    assert "rs60" in set(twins.table(tmp_path / "out" / "credible_sets.tsv")["variant"])


@pytest.mark.parametrize(
    ("content", "shared", "cause"),
    [
        (HEADER + "A,,,{0}/g.bed,{0}/y.tsv,\nB,,,{0}/g.bed,{0}/y.tsv,{0}/b.txt", {}, "same people"),
        (HEADER + "A,a.tsv,g.bed,,,\nB,a.tsv,h.bed,,,", {}, "same people"),
        (HEADER + "A,a.tsv,g.bed,,,\nA,b.tsv,g.bed,,,", {}, "name of its own"),
        (HEADER + "A,a.tsv,g.bed,,y.tsv,", {}, "Cohort A: --phenotype has no effect"),
        (HEADER + "A,a.tsv,g.bed,,,", {"covariates": "c"}, "--covariates has no effect"),
        (HEADER + "A,a.tsv,g.bed,,,", {}, "Cohort A: .*a.tsv does not exist"),
        ("name,sumstat\nA,a.tsv", {}, "'sumstat', which is no input flag"),
    ],
)
def test_a_bad_table_of_cohorts_is_refused(study, tmp_path, content, shared, cause):
    (tmp_path / "c.csv").write_text(content.format(study))
    with pytest.raises(smx.InputError, match=cause):
        smx.read_cohorts(tmp_path / "c.csv", **shared)


@pytest.mark.parametrize(
    "flags", ["--sumstats s.tsv --panel g.bed", "--genotypes g.bed --phenotype y.tsv"]
)
def test_a_lone_locus_is_a_study_of_one_task(run, susiemix, tmp_path, flags):
    """Its region ends at the peak, so that both have something to warn of."""
    (tmp_path / "r.bed").write_text("1 200000 610000\n")
    loci, _, variants = run(f"gwas {flags} --regions", tmp_path / "r.bed")
    name, out = "1:200001-610000", tmp_path / "lone"
    assert susiemix("fit", *flags.split(), "--region", name, "--name", name, "--out", out)[0] == 0
    pd.testing.assert_frame_equal(twins.table(out / "variants.tsv"), variants)
    assert twins.table(out / "loci.tsv")["warnings"].item() == loci["warnings"].item()
    assert "edge of the region" in loci["warnings"].item()


def test_covariates_can_be_named_by_a_tables_own_columns(files):
    paths = [files / name for name in ("genotypes.bed", "phenotype.tsv", "covariates.tsv")]
    chosen = smx.read_individual_data(*paths, covariate_names=twins.table(paths[2]).columns[2:3])
    assert chosen.locus.cohorts[0].moments.degrees_of_freedom == 1500 - 2
