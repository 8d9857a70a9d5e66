import shutil

import pytest

from susiemix_ppl.run import analysis
from susiemix_ppl.run.manifest import MANIFEST, manifest_of, results_in, write_manifest


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def fit(files):
    return "fit", "--sumstats", files / "sumstats.tsv", "--ld", files / "ld.npy"


def test_every_file_of_a_run_is_known_as_ours(susiemix, fit, tmp_path):
    assert susiemix("check", *fit[1:], "--draws", 50, "--cores", 1, "--out", tmp_path)[0] == 0
    assert {*results_in(tmp_path), tmp_path / MANIFEST} == set(tmp_path.iterdir())
    assert susiemix(*fit, "--overwrite", "--out", tmp_path)[0] == 0
    assert not (tmp_path / "posterior.nc").exists()


@pytest.mark.parametrize("name", ["variants.tsv", "loci.tsv", "report.html", "result.nc"])
def test_a_users_file_with_a_results_name_is_not_replaced(susiemix, files, fit, tmp_path, name):
    shutil.copy(files / "sumstats.tsv", tmp_path / name)
    before = contents(tmp_path)
    status, printed = susiemix(*fit, "--overwrite", "--out", tmp_path)
    assert (status, f"{name} has the name of a result" in printed) == (2, True)
    assert contents(tmp_path) == before


def test_a_result_that_the_user_has_edited_is_theirs(susiemix, fit, tmp_path):
    assert susiemix(*fit, "--out", tmp_path)[0] == 0
    page = tmp_path / "report.html"
    page.write_bytes(page.read_bytes()[:-1] + b"!")
    before = contents(tmp_path)
    assert susiemix(*fit, "--overwrite", "--out", tmp_path)[0] == 2
    assert contents(tmp_path) == before


def test_a_manifest_reaches_no_file_outside_its_folder(susiemix, fit, tmp_path):
    (tmp_path / "mine").write_text("mine")
    (out := tmp_path / "out").mkdir()
    write_manifest(out, manifest_of(out, ["../mine", str(tmp_path / "mine")]))
    assert susiemix(*fit, "--overwrite", "--out", out)[0] == 0
    assert (tmp_path / "mine").exists()


def test_a_users_file_that_is_not_in_the_way_is_kept(susiemix, fit, tmp_path):
    (tmp_path / "comparison.tsv").write_text("mine")
    for _ in range(2):
        assert susiemix(*fit, "--overwrite", "--out", tmp_path)[0] == 0
    assert (tmp_path / "comparison.tsv").read_text() == "mine"


def test_a_result_that_is_the_input_is_not_replaced(susiemix, fit, tmp_path):
    assert susiemix(*fit, "--out", tmp_path / "out")[0] == 0
    (tmp_path / "link").symlink_to(tmp_path / "out" / "variants.tsv")
    before = contents(tmp_path)
    again = "fit", "--sumstats", tmp_path / "link", "--no-ld", "--n", 1500
    status, printed = susiemix(*again, "--overwrite", "--out", tmp_path / "out")
    assert (status, "is an input of this run" in printed) == (2, True)
    assert contents(tmp_path) == before


def test_the_demo_spares_a_users_input_folder(susiemix, tmp_path):
    (tmp_path / "input").mkdir()
    (tmp_path / "input" / "genotypes.bed").write_text("mine")
    assert susiemix("demo", "--overwrite", "--out", tmp_path)[0] == 2
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_of_two_fits_into_one_folder_one_is_refused(susiemix, fit, tmp_path, monkeypatch):
    arguments, run, second = (*fit, "--overwrite", "--out", tmp_path), analysis.analysed, []

    def with_a_rival(*inputs):
        monkeypatch.undo()
        second.extend(susiemix(*arguments))
        return run(*inputs)

    monkeypatch.setattr(analysis, "analysed", with_a_rival)
    assert susiemix(*arguments)[0] == 0
    assert (second[0], "Another run is writing" in second[1]) == (2, True)
