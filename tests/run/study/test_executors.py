import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import psutil
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.cli import main
from susiemix_ppl.io.genotypes.plink import Bed
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study import executors as runner
from susiemix_ppl.run.study.job import Job, work
from susiemix_ppl.variants.region import Region

TABLES = ("loci.tsv", "credible_sets.tsv", "dropped.tsv", "variants.tsv.gz", "lbf.tsv.gz")
TABLES += ("results.zip",)


def tables(folder):
    return {name: (folder / name).read_bytes() for name in TABLES}


def parts(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("parts/*/[!.]*.zip")}


@pytest.fixture(scope="module")
def serial(qtl_study, tmp_path_factory):
    out = tmp_path_factory.mktemp("serial")
    assert main([*map(str, qtl_study), "--cores", "1", "--out", str(out)]) == 0
    return out


def test_each_gene_gets_its_own_effect(serial):
    loci, sets = twins.table(serial / "loci.tsv"), twins.table(serial / "credible_sets.tsv")
    assert loci["locus"].tolist() == [f"g{k}" for k in range(40)]
    assert loci["n"].tolist() == [200] * 3 + [195] + [200] * 36
    assert loci["n_variants"].max() == 61
    assert (sets["position"] == 10_000 * sets["locus"].str[1:].astype(int) + 6000).sum() >= 38


@pytest.mark.slow
def test_processes_and_shards_give_the_same_tables(susiemix, qtl_study, serial, tmp_path):
    assert susiemix(*qtl_study, "--cores", 2, "--out", tmp_path / "two")[0] == 0
    for shard in ("2/3", "1/3", "3/3"):
        assert (
            susiemix(*qtl_study, "--cores", 1, "--shard", shard, "--out", tmp_path / "shards")[0]
            == 0
        )
    finished = parts(tmp_path / "shards")
    assert susiemix(*qtl_study, "--out", tmp_path / "shards")[0] == 0
    assert parts(tmp_path / "shards") == finished
    assert tables(tmp_path / "two") == tables(tmp_path / "shards") == tables(serial)


def test_dask_gives_the_same_tables(susiemix, qtl_study, serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert (
            susiemix(*qtl_study, "--scheduler", cluster.scheduler_address, "--out", tmp_path)[0]
            == 0
        )
    assert tables(tmp_path) == tables(serial)


def ends(process):
    for _ in range(600):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize("victim", ["run", "worker"])
@pytest.mark.slow
def test_a_killed_run_resumes_and_redoes_nothing(susiemix, qtl_study, serial, tmp_path, victim):
    arguments = [*map(str, qtl_study), "--cores", "2", "--out", str(tmp_path)]
    run = psutil.Popen(
        [sys.executable, "-m", "susiemix_ppl", *arguments], stderr=subprocess.DEVNULL
    )
    while not parts(tmp_path):
        assert run.poll() is None
        time.sleep(0.005)
    workers = [child for child in run.children() if "LokyProcess" in " ".join(child.cmdline())]
    (run if victim == "run" else workers[0]).kill()
    finished = parts(tmp_path)
    assert 0 < len(finished) < 40
    assert (run.wait() == 0) == (victim == "worker")
    assert all(map(ends, workers))
    assert susiemix(*arguments)[0] == 0
    assert finished.items() <= parts(tmp_path).items()
    assert tables(tmp_path) == tables(serial)


def test_other_inputs_or_settings_are_never_mixed_in(susiemix, qtl_study, serial, tmp_path):
    out = shutil.copytree(serial, tmp_path / "out")
    edited = tmp_path / "c.txt"
    edited.write_text(qtl_study[6].read_text().replace("0.", "1.", 1))
    changes = {"prior": (*qtl_study, "--L", 3), "inputs": (*qtl_study[:6], edited, *qtl_study[7:])}
    for what, arguments in changes.items():
        status, printed = susiemix(*arguments, "--out", out)
        assert (status, f"differs in its {what}" in printed) == (2, True)
    assert tables(out) == tables(serial)
    assert susiemix(*qtl_study, "--L", 3, "--cores", 1, "--overwrite", "--out", out)[0] == 0
    assert twins.table(out / "lbf.tsv.gz").columns[-1] == "lbf_variable3"
    assert len(parts(out)) == 40


@pytest.mark.parametrize("finished", ["1/2", "1/1"], ids=["in a part", "in the merge"])
@pytest.mark.slow
def test_a_full_disk_leaves_nothing_half_written(susiemix, qtl_study, serial, tmp_path, finished):
    """A limit on the size of files makes writes fail as a full disk does."""
    resource = pytest.importorskip("resource")
    arguments = [*map(str, qtl_study), "--cores", "1", "--out", str(tmp_path)]
    assert susiemix(*arguments, "--shard", finished)[0] == 0
    before = sorted(tmp_path.rglob("*"))
    cut = subprocess.run(
        [sys.executable, "-B", "-m", "susiemix_ppl", *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (cut.returncode, "Traceback" in cut.stderr) == (1, False)
    assert sorted(tmp_path.rglob("*")) == before
    assert susiemix(*arguments)[0] == 0
    assert tables(tmp_path) == tables(serial)


def test_a_bad_gene_is_a_status_row_and_a_name_is_no_path(susiemix, qtl_study, tmp_path):
    genes = twins.table(qtl_study[4])[:4].copy().assign(id=["../../up", "flat", "far", "=x"])
    genes.iloc[1, 4:], genes.iloc[2, 0] = 1.0, "chr9"
    genes.insert(4, "strand", "+")
    genes.insert(4, "gid", "group")
    genes.to_csv(tmp_path / "y.bed", sep="\t", index=False)
    out = tmp_path / "deep" / "out"
    status, _ = susiemix(
        *qtl_study[:4],
        tmp_path / "y.bed",
        *qtl_study[5:],
        "--cores",
        1,
        "--report",
        "../../up",
        "--out",
        out,
    )
    loci = twins.table(out / "loci.tsv").set_index("locus")
    assert status == 1
    assert loci["status"].to_dict() == {
        "../../up": "ok",
        "flat": "failed",
        "'=x": "ok",
        "far": "not covered",
    }
    assert "constant" in loci.loc["flat", "reason"]
    assert [page.parent.parent for page in tmp_path.glob("**/result.nc")] == [out / "reports"]


def test_neighbouring_genes_share_their_reading(susiemix, qtl_study, tmp_path, monkeypatch):
    read, counts = Bed._read, []
    monkeypatch.setattr(
        Bed, "_read", lambda self, v, people: counts.append(len(v)) or read(self, v, people)
    )
    assert susiemix(*qtl_study, "--cores", 1, "--out", tmp_path)[0] == 0
    assert 400 <= sum(counts) < 0.25 * twins.table(tmp_path / "loci.tsv")["n_variants"].sum()


@dataclass(frozen=True)
class Troublesome:
    """A source of tasks that each want all the memory, and of which one kills its worker."""

    folder: Path

    def load(self, task):
        if task.name == "fatal":
            psutil.Process().kill()
        started = time.time()
        time.sleep(0.3)
        (self.folder / f"{task.name}.span").write_text(f"{started} {time.time()}")
        return smx.SummaryStats([9], [[1]], 1000)

    def memory(self, task):
        return psutil.virtual_memory().total


@pytest.mark.slow
def test_large_loci_take_turns_and_a_fatal_one_fails_alone(tmp_path):
    job = Job(Troublesome(tmp_path), smx.Settings(), tmp_path)
    tasks = [Task(name, Region("1", 1, 2)) for name in ("a", "b", "c", "fatal", "d")]
    runner.run_tasks(job, tasks, cores=2, scheduler=None)
    assert [job.status(task) for task in tasks] == ["ok", "ok", "ok", "failed", "ok"]
    spans = sorted(np.loadtxt(path).tolist() for path in tmp_path.glob("*.span"))
    assert (np.diff(np.ravel(spans)) > 0).all()


@pytest.mark.slow
def test_real_expression(susiemix, shared, tmp_path):
    folder = shared / "data" / "qtl_geuvadis"
    names = {
        "genotypes": "genotypes.vcf.gz",
        "phenotypes": "expression.bed.gz",
        "covariates": "covariates.txt",
    }
    assert (
        susiemix(
            "qtl", *(f"--{flag}={folder / name}" for flag, name in names.items()), "--out", tmp_path
        )[0]
        == 0
    )
    sets = twins.table(tmp_path / "credible_sets.tsv")
    assert len(twins.table(tmp_path / "loci.tsv")) == 80
    assert "chr17_35244527_G_A" in set(sets["variant"][sets["locus"] == "ENSG00000166750"])


@dataclass
class Dying:
    """One worker that dies at every task whose name starts with x."""

    workers = 1

    def run(self, job, chunks, advance):
        cut_off = []
        for chunk in chunks:
            safe = list(takewhile(lambda task: task.name[0] != "x", chunk))
            work(job, safe)
            cut_off.append(chunk) if safe != chunk else advance(len(chunk))
        return cut_off


def test_the_loci_behind_a_death_are_still_done(tmp_path):
    names, done = ["a", "x1", "b", "x2", *"cdefghijklmnopq"], []
    tasks = [Task(name, Region("1", 1, 2), excluded="It is.") for name in names]
    job = Job(Troublesome(tmp_path), smx.Settings(), tmp_path)
    runner.run_with_retries(Dying(), job, tasks, done.append)
    assert [task.name for task in tasks if job.status(task) != "excluded"] == ["x1", "x2"]
    assert (job.status(tasks[1]), sum(done)) == ("failed", len(tasks))


def test_workers_that_die_at_every_locus_end_the_run(tmp_path):
    job = Job(Troublesome(tmp_path), smx.Settings(), tmp_path)
    tasks = [Task(f"x{k}", Region("1", 1, 2)) for k in range(50)]
    with pytest.raises(OSError, match="keep dying"):
        runner.run_with_retries(Dying(), job, tasks, int)
    assert sum(job.status(task) == "failed" for task in tasks) < 10


def test_loci_that_always_kill_their_worker_do_not_stop_a_resumed_run(tmp_path):
    job = Job(Troublesome(tmp_path), smx.Settings(), tmp_path)
    tasks = [
        Task(name, Region("1", 1, 2), excluded="It is.")
        for name in ("a", *map("x{}".format, range(9)))
    ]
    for _ in range(2):
        runner.run_with_retries(Dying(), job, tasks, int)
    assert [job.status(task) for task in tasks] == ["excluded"] + ["failed"] * 9
