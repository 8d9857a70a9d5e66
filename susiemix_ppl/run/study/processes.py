"""Running tasks in local processes, within the memory there is."""

import os
import threading
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from dataclasses import dataclass

import loky
import psutil

from susiemix_ppl.machine import available_memory
from susiemix_ppl.run.study.job import Advance, Chunk, Job, work


@dataclass(frozen=True)
class Processes:
    workers: int

    def run(self, job: Job, chunks: list[Chunk], advance: Advance) -> list[Chunk]:
        if job.settings.method != "fit":
            from susiemix_ppl.engines.gibbs.compiled import dispatcher

            # This settles where the compiled sampler is kept, so that the workers share it.
            dispatcher()
        queue, cut_off = deque(chunks), []
        while queue:
            cut_off += _until_a_worker_dies(job, queue, min(self.workers, len(queue)), advance)
        return cut_off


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
