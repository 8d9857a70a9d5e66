import shutil
import subprocess
import sys

import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.cli import main
from susiemix_ppl.errors import InputError
from susiemix_ppl.run import folder as outputs
from susiemix_ppl.run.sources.genotypes import GenotypeSource
from susiemix_ppl.run.study import merge
from susiemix_ppl.run.study import stages as study


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def small(qtl_study, tmp_path_factory):
    """Arguments for three genes."""
    genes = tmp_path_factory.mktemp("small") / "y.bed"
    twins.table(qtl_study[4])[:3].to_csv(genes, sep="\t", index=False)
    return *qtl_study[:4], genes, *qtl_study[5:], "--cores", 1


@pytest.fixture(scope="module")
def finished(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    assert main([*map(str, small), "--report", "g1", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.mark.parametrize(
    "mistake",
    ["--report TYPO", "--coverage 95", "--max-iter 0", "--check --draws 0", "--min-maf 5"],
)
def test_a_mistake_costs_no_finished_run(susiemix, small, out, mistake):
    before = contents(out)
    assert susiemix(*small, "--L", 3, *mistake.split(), "--overwrite", "--out", out)[0] == 2
    assert contents(out) == before


def test_only_the_runs_own_files_are_discarded(susiemix, small, out):
    shutil.copytree(out / "reports" / "g1", out / "reports" / "g1-for-the-paper")
    for name in ("reports/g1/notes.txt", "reports/g2/report.html", "parts/a/b", "variants.tsv"):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
    mine = {
        name: text for name, text in contents(out).items() if text == b"mine" or "paper" in name
    }
    assert susiemix(*small, "--L", 3, "--overwrite", "--out", out)[0] == 0
    assert mine.items() <= contents(out).items()
    assert [path.name for path in (out / "reports" / "g1").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("pattern", ["run.json", "*/*.zip", "*/*-phenotypes.npy"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b[:60] + bytes(200) + b[260:]],
    ids=["cut", "0"],
)
def test_a_run_recovers_from_damage(susiemix, small, finished, out, pattern, damage):
    victim, *_ = out.glob(f"parts/{pattern}")
    victim.write_bytes(damage(victim.read_bytes()))
    assert susiemix(*small, "--out", out)[0] == 0
    assert contents(out).keys() == contents(finished).keys()
    for name in ("loci.tsv", "variants.tsv.gz", "parts/run.json"):
        assert contents(out)[name] == contents(finished)[name]


def test_a_damaged_record_does_not_let_runs_mix(susiemix, small, out):
    (out / "parts" / "run.json").write_text("[")
    assert susiemix(*small, "--L", 3, "--out", out)[0] == 2
    assert susiemix(*small, "--L", 3, "--overwrite", "--out", out)[0] == 0
    assert len(list(out.glob("parts/*/*.zip"))) == 3


def test_a_gwas_recovers_from_a_damaged_slice(susiemix, gwas_study, tmp_path):
    arguments = *gwas_study, "--cores", 1, "--out", tmp_path
    assert susiemix(*arguments, "--shard", "4/4")[0] == 0
    next(tmp_path.glob("parts/*/input-0.cells")).write_text("PK")
    assert susiemix(*arguments)[0] == 0


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("", "", 2),
        ("", "--shard 1/2", 2),
        ("--shard 1/2", "", 2),
        ("--shard 1/2", "--shard 2/2 --L 3 --overwrite", 2),
        ("--shard 1/2 --overwrite", "--shard 2/2 --overwrite", 0),
    ],
)
def test_only_shards_share_a_folder(susiemix, small, tmp_path, monkeypatch, first, second, status):
    run_tasks, statuses = study.run_tasks, []

    def with_a_rival(*arguments):
        monkeypatch.undo()
        statuses.append(susiemix(*small, *second.split(), "--out", tmp_path)[0])
        run_tasks(*arguments)

    monkeypatch.setattr(study, "run_tasks", with_a_rival)
    assert susiemix(*small, *first.split(), "--out", tmp_path)[0] == 0
    assert statuses == [status]


def test_qtl_says_whom_it_drops(susiemix, small, tmp_path):
    genes = twins.table(small[4]).rename(columns={"person7": "Person-7", "person8": "Person-8"})
    genes.to_csv(tmp_path / "y.bed", sep="\t", index=False)
    twins.table(small[6]).drop(columns="person9").to_csv(tmp_path / "c", sep="\t", index=False)
    arguments = *small[:4], tmp_path / "y.bed", "--covariates", tmp_path / "c", *small[7:]
    _, printed = susiemix(*arguments, "--out", tmp_path / "out")
    assert "Dropped 2 sample(s) in the phenotypes" in printed
    assert "'Person-7'" in printed
    assert "Dropped 1 sample(s) whose IDs are not in the covariates" in printed
    assert twins.table(tmp_path / "out" / "loci.tsv")["n"].tolist() == [197] * 3


def published(folder):
    return {name: text for name, text in contents(folder).items() if not name.startswith("parts")}


STAGES = {
    "reading": (GenotypeSource, "stored"),
    "fitting": (study, "run_tasks"),
    "merging": (merge, "overview_html"),
    "setting aside": (outputs, "_link"),
    "swapping": (outputs, "remove_results"),
}


@pytest.mark.parametrize("error", [InputError("no"), OSError("disk full"), KeyboardInterrupt()])
@pytest.mark.parametrize("stage", STAGES)
def test_no_failure_at_any_stage_costs_the_old_run(susiemix, small, out, monkeypatch, stage, error):
    before, arguments = published(out), (*small, "--L", 3, "--overwrite", "--out", out)
    real, calls = getattr(*STAGES[stage]), []

    def failing(*inputs, **options):
        result = real(*inputs, **options)
        if not calls:
            calls.append(stage)
            raise error
        return result

    monkeypatch.setattr(*STAGES[stage], failing)
    assert susiemix(*arguments)[0] != 0
    assert (calls, published(out)) == ([stage], before)
    assert susiemix(*arguments)[0] == 0
    assert smx.load(out, locus="g1").provenance["prior"]["L"] == 3
    assert len(list(out.glob("parts/*/"))) == 1


@pytest.mark.parametrize("moves", [0, 2, 7])
def test_a_kill_in_the_middle_of_the_swap_leaves_the_old_run_whole(susiemix, small, out, moves):
    before = published(out)
    code = f"""if True:
        import itertools, os, pathlib, sys
        from susiemix_ppl.cli import main
        replace, count = os.replace, itertools.count()
        def dying(source, target):
            if "-draft-" in str(source) and "-draft-" not in str(target) and next(count) == {moves}:
                os._exit(9)
            replace(source, target)
        os.replace = dying
        main()"""
    arguments = map(str, (*small, "--L", 3, "--method", "fit", "--overwrite", "--out", out))
    assert subprocess.run([sys.executable, "-c", code, *arguments]).returncode == 9
    results = {name: text for name, text in before.items() if not name.startswith("reports")}
    assert contents(out / outputs.PREVIOUS) == results
    assert not (out / "loci.tsv").exists()
    # The next run puts it back first, even if that run is then refused.
    assert susiemix(*small, "--L", 4, "--out", out)[0] == 2
    assert published(out) == before


def test_shards_keep_the_old_run_until_the_merge(susiemix, small, out):
    before, arguments = published(out), (*small, "--L", 3, "--out", out)
    assert susiemix(*arguments, "--overwrite", "--shard", "1/2")[0] == 0
    assert susiemix(*arguments, "--shard", "2/2")[0] == 0
    assert published(out) == before
    assert susiemix(*small, "--out", out)[0] == 0
    assert susiemix(*arguments)[0] == 0
    assert smx.load(out, locus="g1").provenance["prior"]["L"] == 3
    assert not (out / "reports" / "g1").exists()


def test_a_run_in_which_every_locus_fails_replaces_nothing(susiemix, small, out):
    before = contents(out)
    status, printed = susiemix(*small, "--min-maf", 0.4999, "--overwrite", "--out", out)
    assert (status, "the earlier results were kept" in printed) == (2, True)
    assert published(out) == {k: v for k, v in before.items() if not k.startswith("parts")}
