"""Running tasks on a Dask cluster, whose workers may die or run out."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.run.study.job import Job, Task, work

_TRIES, _MOST_IDLE_SETBACKS = 2, 5
_POLL_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 600
_RESUME = "Finished loci are kept: run the same command to resume."


def connect(address: str) -> Any:
    distributed = optional("distributed", extra="dask")
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def run_chunks(
    client: Any, job: Job, chunks: list[list[Task]], advance: Callable[[int], object]
) -> None:
    """Dask blames a death on all that the worker had been given, so such chunks are sent again."""
    for task in (task for chunk in chunks for task in chunk):
        job.starts(task).unlink(missing_ok=True)

    def submit(index: int) -> Any:
        return client.submit(work, job, chunks[index], _TRIES, pure=False)

    running = {index: submit(index) for index in range(len(chunks))}
    workers = _WorkerWatch(client)
    # Of each chunk, while no file in the working folder came or went.
    setbacks: Counter[tuple[int, int]] = Counter()
    while running:
        workers.check()
        time.sleep(_POLL_SECONDS)
        for index, future in list(running.items()):
            if future.status == "finished":
                del running[index]
                advance(len(chunks[index]))
            elif future.status == "cancelled":
                raise OSError(f"the Dask scheduler stopped, or cancelled the work. {_RESUME}")
            elif future.status == "error":
                if not isinstance(future.exception(), optional("distributed").KilledWorker):
                    raise future.exception()
                state = index, job.parts.stat().st_mtime_ns
                setbacks[state] += 1
                if setbacks[state] > _MOST_IDLE_SETBACKS:
                    raise OSError(f"Dask workers keep dying before they start a locus. {_RESUME}")
                running[index] = submit(index)


class _WorkerWatch:
    """The first workers may be queued for hours. Those that have left may never be replaced."""

    def __init__(self, client: Any) -> None:
        self._client, self._deadline, self._is_waiting = client, float("inf"), False

    def check(self) -> None:
        was_waiting, self._is_waiting = self._is_waiting, not self._client.nthreads()
        if not self._is_waiting:
            self._deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        elif not was_waiting:
            tqdm.write("The Dask cluster has no workers. Waiting for one.", file=sys.stderr)
        elif time.monotonic() > self._deadline:
            raise OSError(f"the Dask cluster has no workers left. {_RESUME}")
