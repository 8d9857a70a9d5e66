"""Clocks, for calls in this process and for whole processes."""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import susiemix_ppl as smx


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    """The median of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=smx.FitWarning):
            call()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def fit_seconds(kind: Any, arrays: dict[str, Any], *prior: smx.Prior, **options: Any) -> float:
    """From arrays to a result, with the checks of the input and of the LD."""
    return seconds(lambda: smx.fit(kind(**arrays), *prior, **options))


def peer_seconds(peer: Any, arrays: dict[str, Any], *mode: str, repeats: int = 1) -> float:
    """By the peer's own clock, which leaves out passing the data to it."""
    if not peer.available():
        return np.nan
    return float(
        np.median([a.seconds for _ in range(repeats) for a in peer.run(arrays, *mode).values()])
    )


def process(*arguments: object) -> tuple[float, float]:
    """The seconds and peak gigabytes of `python arguments`. Linux only."""
    # A fork would count this process's memory as its own, so a small one stands between.
    measure = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, resource.getrusage(-1).ru_maxrss * 1024 / 1e9)"
    )
    command = [sys.executable, "-c", measure, sys.executable, *map(str, arguments)]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    finished = subprocess.run(command, capture_output=True, text=True, env=environment)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    elapsed, peak = map(float, finished.stdout.split())
    return elapsed, peak


def susiemix(*arguments: object) -> tuple[float, float]:
    return process("-m", "susiemix_ppl", *arguments)
