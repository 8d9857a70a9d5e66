"""Running tasks: in this process, in local processes, or on a Dask cluster."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress

import loky
import psutil
from tqdm import tqdm

from susiemix_ppl import arrays
from susiemix_ppl.machine import available_memory
from susiemix_ppl.run.study import cluster
from susiemix_ppl.run.study.job import WORKER_DIED, Job, Task, record_failure, work

Chunk = list[Task]
Advance = Callable[[int], object]

_LONGEST_CHUNK = 24


def run_tasks(job: Job, tasks: list[Task], cores: int, scheduler: str | None) -> None:
    """Give every unfinished task a part."""
    waiting = [task for task in tasks if not job.has_finished(task)]
    done, interval = len(tasks) - len(waiting), 0.5 if sys.stderr.isatty() else 30
    with tqdm(
        desc=job.purpose, total=len(tasks), initial=done, unit="locus", mininterval=interval
    ) as bar:
        workers = min(cores, len(waiting))
        if scheduler:
            with cluster.connect(scheduler) as client:
                chunks = _chunks(waiting, max(len(client.nthreads()), 1))
                cluster.run_chunks(client, job, chunks, bar.update)
        elif workers > 1:
            if job.settings.method != "fit":
                from susiemix_ppl.engines.gibbs.compiled import dispatcher

                # This settles where the compiled sampler is kept, so that the workers share it.
                dispatcher()
            _in_processes(job, _chunks(waiting, workers), workers, bar.update)
        else:
            for chunk in (waiting[part] for part in arrays.chunks(len(waiting), _LONGEST_CHUNK)):
                work(job, chunk)
                bar.update(len(chunk))


def _chunks(tasks: list[Task], workers: int) -> list[Chunk]:
    """Runs of neighbours, which get shorter towards the end so that workers finish together."""
    chunks, start = [], 0
    while start < len(tasks):
        size = min(max((len(tasks) - start) // (4 * workers), 1), _LONGEST_CHUNK)
        chunks.append(tasks[start : start + size])
        start += size
    return chunks


def _in_processes(job: Job, chunks: list[Chunk], workers: int, advance: Advance) -> None:
    queue = deque(chunks)
    while queue:
        interrupted = _until_a_worker_dies(job, queue, workers, advance)
        # Any of these may be what killed it, so each gets one more try, on its own.
        alone = deque([task] for chunk in interrupted for task in chunk)
        while alone:
            for (task,) in _until_a_worker_dies(job, alone, 1, advance):
                record_failure(job, task, WORKER_DIED)
                advance(1)


def _until_a_worker_dies(
    job: Job, queue: deque[Chunk], workers: int, advance: Advance
) -> list[Chunk]:
    """Work through the queue within the memory there is. Returns the chunks that were cut off."""
    budget = 0.8 * available_memory()
    running: dict[Future, tuple[Chunk, float]] = {}
    # Unlike the standard pool, loky's does not run the user's script again in every worker.
    with loky.ProcessPoolExecutor(workers, initializer=_end_with, initargs=(os.getpid(),)) as pool:
        try:
            while queue or running:
                while queue and len(running) < workers:
                    need = max(map(job.source.memory, queue[0]))
                    if running and need + sum(taken for _, taken in running.values()) > budget:
                        break
                    future = pool.submit(work, job, queue[0])
                    running[future] = queue.popleft(), need
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()
                    advance(len(running.pop(future)[0]))
        except BrokenExecutor:
            pass
    return [chunk for chunk, _ in running.values()]


def _end_with(parent: int) -> None:
    """Otherwise the workers of a killed run would wait for ever."""

    def watch() -> None:
        # The run may be gone already, if it was killed while this worker was starting.
        with suppress(psutil.NoSuchProcess):
            run = psutil.Process(parent)
            while run.is_running() and run.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
