"""Compiling the sampler: once on a machine, however many processes want it, and not in silence."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from susiemix_ppl.engines.gibbs import kernels
from susiemix_ppl.files import locked

_NOTICE = "Compiling the sampler. This takes about 20 seconds, once for each installation.\n"


class _Announcer(event.Listener):
    def __init__(self) -> None:
        self.has_spoken = False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            sys.stderr.write(_NOTICE)
        self.has_spoken = True

    def on_end(self, _: Any) -> None:
        pass


def kernel_for(*arguments: Any) -> Callable[..., None]:
    """`kernels.run`, compiled for arguments like these. Other processes wait, and then load it."""
    kernel = dispatcher()
    if not kernel.signatures:
        lock = locked(Path(kernel.stats.cache_path), wait=True)
        # If the cache's disk is full, this process has the compiled code all the same.
        with lock, event.install_listener("numba:compile", _Announcer()), suppress(OSError):
            kernel.compile(tuple(map(numba.typeof, arguments)))
    return kernel


@cache
def dispatcher() -> Any:
    """numba caches beside the source, or else in the user's own cache folder."""
    decorate = numba.njit(cache=True, nogil=True, **kernels.OPTIONS)
    try:
        return decorate(kernels.run)
    except RuntimeError:
        # Neither can be written. Workers that start from here share a folder of this run's own.
        folder = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="susiemix-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        numba.core.config.reload_config()
        return decorate(kernels.run)
