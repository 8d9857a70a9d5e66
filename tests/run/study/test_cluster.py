import os
from dataclasses import dataclass

import pytest

import susiemix_ppl as smx
from susiemix_ppl.errors import NotCoveredError
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study import cluster
from susiemix_ppl.run.study.executors import run_with_retries
from susiemix_ppl.run.study.job import Job
from susiemix_ppl.variants.region import Region

distributed = pytest.importorskip("distributed")

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "silence_logs": 100}


def job_in(folder):
    # Defined here so that it is sent whole, since workers cannot import this module.
    @dataclass(frozen=True)
    class Fatal:
        def load(self, task):
            if task.name == "fatal":
                os._exit(1)
            raise NotCoveredError("")

    return Job(Fatal(), smx.Settings(), folder)


def test_a_death_fails_only_the_locus_that_caused_it(tmp_path):
    job, done = job_in(tmp_path), []
    tasks = [Task(name, Region("1", 1, 2)) for name in ("a", "fatal", "b", "c", "d")]
    with (
        distributed.LocalCluster(
            **LOCAL, threads_per_worker=2, scheduler_kwargs={"allowed_failures": 0}
        ) as local,
        cluster.connect(local.scheduler_address) as client,
    ):
        run_with_retries(cluster.Cluster(client), job, tasks, done.append)
    assert [job.has_finished(task) for task in tasks] == [True, False, True, True, True]
    assert (job.status(tasks[1]), sum(done)) == ("failed", 5)


def test_a_run_without_workers_says_so_and_ends(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "_LONGEST_WAIT_SECONDS", 0)
    job, tasks = job_in(tmp_path), [Task(name, Region("1", 1, 2)) for name in "ab"]
    with (
        distributed.LocalCluster(**LOCAL, processes=False, protocol="tcp://") as local,
        cluster.connect(local.scheduler_address) as client,
    ):
        submit = client.submit
        # No worker has this resource, so the second chunk is still waiting when the worker leaves.
        needs = iter([None, {"absent": 1}])
        client.submit = lambda *args, **options: submit(*args, **options, resources=next(needs))
        with pytest.raises(OSError, match="no workers left"):
            cluster.Cluster(client).run(job, [tasks[:1], tasks[1:]], lambda _: local.scale(0))
    assert "has no workers" in capsys.readouterr().err
    assert [job.status(task) for task in tasks] == ["not covered", None]
