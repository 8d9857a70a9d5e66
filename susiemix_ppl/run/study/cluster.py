"""Running tasks on a Dask cluster, whose workers may die or run out."""

import sys
import time
from typing import Any

from tqdm import tqdm

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.run.study.job import Advance, Chunk, Job, work

_POLL_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 600
_RESUME = "Finished loci are kept: run the same command to resume."


def connect(address: str) -> Any:
    distributed = optional("distributed", extra="dask")
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client, self._watch = client, _WorkerWatch(client)

    @property
    def workers(self) -> int:
        return max(len(self.client.nthreads()), 1)

    def run(self, job: Job, chunks: list[Chunk], advance: Advance) -> list[Chunk]:
        running = {self.client.submit(work, job, chunk, pure=False): chunk for chunk in chunks}
        cut_off = []
        while running:
            self._watch.check()
            time.sleep(_POLL_SECONDS)
            for future in list(running):
                if future.status == "finished":
                    advance(len(running.pop(future)))
                elif future.status == "cancelled":
                    raise OSError(f"the Dask scheduler stopped, or cancelled the work. {_RESUME}")
                elif future.status == "error":
                    if not isinstance(future.exception(), optional("distributed").KilledWorker):
                        raise future.exception()
                    cut_off.append(running.pop(future))
        return cut_off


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
