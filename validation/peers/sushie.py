"""sushie, in an environment of its own. Run as a script, this file is the other end."""

import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

NAME = "sushie"
MISSING = "sushie is skipped: set SUSIEMIX_SUSHIE to the Python of an environment that has it."


def available() -> bool:
    return "SUSIEMIX_SUSHIE" in os.environ


@cache
def _server() -> subprocess.Popen[str]:
    """JAX takes seconds to start and to compile, so one process serves every locus."""
    command, pipe = [os.environ["SUSIEMIX_SUSHIE"], "-P", __file__], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)


def run(arrays: dict[str, Any]) -> dict[str, Any]:
    """Fit (cohort, person, variant) X and (cohort, person) y, with its default settings."""
    from validation.peers import as_answer

    with TemporaryDirectory() as folder:
        np.savez(Path(folder, "arrays.npz"), **arrays)
        server = _server()
        assert server.stdin and server.stdout
        server.stdin.write(folder + "\n")
        if "done\n" not in server.stdout:
            raise RuntimeError("sushie stopped. Is it installed in that environment?")
        return {NAME: as_answer(**json.loads(Path(folder, "answer.json").read_text()))}


def _serve() -> None:
    import jax
    from sushie.infer import infer_sushie

    jax.config.update("jax_enable_x64", True)
    for line in sys.stdin:
        folder = Path(line.strip())
        with np.load(folder / "arrays.npz") as arrays:
            X, y = list(arrays["X"]), list(arrays["y"])
        started = time.perf_counter()
        result = infer_sushie(X, y)
        seconds = time.perf_counter() - started
        sets: dict[int, list[int]] = {}
        for name, variant in zip(result.cs["CSIndex"], result.cs["SNPIndex"], strict=True):
            sets.setdefault(int(name), []).append(int(variant))
        answer = {"pip": result.pip_all.tolist(), "sets": list(sets.values()), "seconds": seconds}
        (folder / "answer.json").write_text(json.dumps(answer))
        sys.stdout.write("done\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
