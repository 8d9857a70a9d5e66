"""Running tasks here, in processes or on a cluster, with one policy for dead workers."""

import sys
from typing import Protocol

from tqdm import tqdm

from susiemix_ppl import arrays
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study import cluster
from susiemix_ppl.run.study.job import Advance, Chunk, Job, record_failure, work
from susiemix_ppl.run.study.processes import Processes

_LONGEST_CHUNK = 24
# If workers die at so many loci and finish none, the fault is not in the loci.
_MOST_DEATHS_IN_VAIN = 5
_WORKER_DIED = "Its worker was killed or crashed. Did it run out of memory?"


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    def run(self, job: Job, chunks: list[Chunk], advance: Advance) -> list[Chunk]:
        """Work on every chunk, and return those that a worker's death cut off."""


def run_tasks(job: Job, tasks: list[Task], cores: int, scheduler: str | None) -> None:
    """Only those that are unfinished."""
    waiting = [task for task in tasks if not job.has_finished(task)]
    done, interval = len(tasks) - len(waiting), 0.5 if sys.stderr.isatty() else 30
    with tqdm(
        desc=job.purpose, total=len(tasks), initial=done, unit="locus", mininterval=interval
    ) as bar:
        if scheduler:
            with cluster.connect(scheduler) as client:
                run_with_retries(cluster.Cluster(client), job, tasks, bar.update)
        elif (workers := min(cores, len(waiting))) > 1:
            run_with_retries(Processes(workers), job, tasks, bar.update)
        else:
            for chunk in (waiting[part] for part in arrays.chunks(len(waiting), _LONGEST_CHUNK)):
                work(job, chunk)
                bar.update(len(chunk))


def run_with_retries(executor: Executor, job: Job, tasks: list[Task], advance: Advance) -> None:
    """A death cuts off other loci than its cause, so each that it stopped is tried again alone.

    One fails only if its worker dies then too. Those that were behind it are queued again.
    """
    waiting, deaths = [task for task in tasks if not job.has_finished(task)], 0
    while waiting:
        cut_off, waiting = executor.run(job, _chunks(waiting, executor.workers), advance), []
        for chunk in cut_off:
            unfinished = [task for task in chunk if not job.has_finished(task)]
            advance(len(chunk) - len(unfinished))
            waiting += unfinished[1:]
            if unfinished and executor.run(job, [unfinished[:1]], advance):
                record_failure(job, unfinished[0], _WORKER_DIED)
                advance(1)
                deaths += 1
            if deaths > _MOST_DEATHS_IN_VAIN and not any(map(job.has_finished, tasks)):
                raise OSError(
                    "workers keep dying, and have finished no locus. Do they lack memory?"
                )


def _chunks(tasks: list[Task], workers: int) -> list[Chunk]:
    """Runs of neighbours, which get shorter towards the end so that workers finish together."""
    chunks, start = [], 0
    while start < len(tasks):
        size = min(max((len(tasks) - start) // (4 * workers), 1), _LONGEST_CHUNK)
        chunks.append(tasks[start : start + size])
        start += size
    return chunks
