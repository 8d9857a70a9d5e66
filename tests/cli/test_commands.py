import subprocess
import sys

import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.report import locus

HOSTILE = '=cmd|<img/src=x/onerror=alert(1)>$\\bad{$"../é'


@pytest.fixture
def with_ld(files):
    return "--sumstats", files / "sumstats.tsv", "--ld", files / "ld.npy"


def test_the_demo_finds_its_effects(susiemix, tmp_path):
    assert susiemix("demo", "--out", tmp_path)[0] == 0
    sets, truth = (
        twins.table(tmp_path / "credible_sets.tsv"),
        twins.table(tmp_path / "input" / "truth.tsv"),
    )
    assert sets["variant"].isin(truth["variant"]).groupby(sets["set"]).any().tolist() == [True] * 3
    variants = twins.table(tmp_path / "variants.tsv")
    assert (
        " ".join(variants.columns[:8])
        == "locus variant chromosome position effect_allele other_allele z pip"
    )
    result = smx.load(tmp_path / "result.nc")
    assert_allclose(variants["pip"], result.pip, rtol=1e-5)
    lbf = twins.table(tmp_path / "lbf.tsv").set_index("variant")
    for name, members in sets.groupby("set"):
        assert lbf[name.replace("L", "lbf_variable")].idxmax() == members["lead"].iloc[0]
        assert members["presence"].min() > 0.7


@pytest.mark.parametrize(
    ("command", "method"), [("finemap", "MCMC"), ("sample", "MCMC"), ("check", "variational")]
)
def test_mcmc_commands(susiemix, with_ld, tmp_path, command, method):
    status, _ = susiemix(command, *with_ld, "--random-seed", 1, "--cores", 1, "--out", tmp_path)
    (row,) = twins.table(tmp_path / "loci.tsv").itertuples()
    assert (status, row.method) == (0, method)
    assert (row.check == "agree") == (command == "check") == (tmp_path / "comparison.tsv").exists()


def test_a_result_is_replaced_only_on_request_and_only_by_a_whole_one(
    susiemix, with_ld, tmp_path, monkeypatch
):
    (tmp_path / "mine.txt").write_text("keep")
    arguments = "fit", *with_ld, "--out", tmp_path
    assert susiemix(*arguments)[0] == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert susiemix(*arguments) == (
        2,
        f"susiemix: {tmp_path} already holds loci.tsv. Use another --out, or --overwrite.\n",
    )

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(locus, "report_html", full_disk)
        assert susiemix(*arguments, "--overwrite", "--L", 3)[0] == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert susiemix(*arguments, "--overwrite", "--L", 3)[0] == 0
    assert twins.table(tmp_path / "lbf.tsv").columns[-1] == "lbf_variable3"
    assert (tmp_path / "mine.txt").read_text() == "keep"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--sumstats sumstats.tsv", "one of --ld, --panel and --no-ld"),
        ("--sumstats absent --no-ld", "does not exist"),
        ("--sumstats sumstats.tsv --ld sumstats.tsv", "not an LD matrix"),
        ("--sumstats ld.npy --no-ld", "not UTF-8"),
        ("--sumstats sumstats.tsv --panel panel.bim", "not a genotype file"),
        ("--sumstats sumstats.tsv --panel panel --region 2:1-9", "no variants"),
        ("--sumstats sumstats.tsv --panel panel --region 1:9", "CHR:START-END"),
        ("--sumstats sumstats.tsv --no-ld --z-column Q", "no column 'Q'"),
        ("--sumstats sumstats.tsv --no-ld --cases 5", "both --cases and --controls"),
        ("--genotypes genotypes.bed --phenotype sumstats.tsv", "No sample ID"),
        ("--genotypes genotypes.bed --phenotype phenotype.tsv --L 999", "L must be"),
    ],
)
def test_mistakes_end_in_a_message(susiemix, files, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(files)
    status, printed = susiemix("fit", *arguments.split(), "--out", tmp_path / "out")
    assert (status, cause in printed) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def hostile_result(susiemix, files, tmp_path):
    table = twins.table(files / "sumstats.tsv")
    table.assign(variant=HOSTILE + table["variant"]).to_csv(
        tmp_path / "s.tsv", sep="\t", index=False
    )
    inputs = (
        "--sumstats",
        tmp_path / "s.tsv",
        "--panel",
        files / "genotypes.bed",
        "--no-in-sample",
        "--name",
        HOSTILE,
    )
    assert (
        susiemix("check", *inputs, "--cores", 1, "--random-seed", 1, "--out", tmp_path / "out")[0]
        == 0
    )
    return tmp_path / "out"


def test_users_text_is_never_a_formula(hostile_result):
    for name in ("variants", "credible_sets", "lbf", "comparison"):
        table = twins.table(hostile_result / f"{name}.tsv")
        assert (table["locus"] == "'" + HOSTILE).all()
        assert table["variant"].str.startswith("'" + HOSTILE).all()


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "susiemix_ppl", "fit", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--sumstats" in finished.stdout
    assert "numpy" not in finished.stderr
