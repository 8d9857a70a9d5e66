"""susieR, through Rscript."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from validation.peers import Arrays, as_answer
from validation.scoring import Answer

MISSING = "susieR is skipped: set SUSIEMIX_RSCRIPT to an Rscript that has susieR 0.16."


def available() -> bool:
    return "SUSIEMIX_RSCRIPT" in os.environ


def rscript(*arguments: object) -> str:
    command = [os.environ["SUSIEMIX_RSCRIPT"], *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def _server() -> "subprocess.Popen[str]":
    """R takes seconds to start, so one process serves every locus. It ends when we do."""
    command = [os.environ["SUSIEMIX_RSCRIPT"], str(Path(__file__).with_suffix(".R"))]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)


def version() -> str:
    return rscript("-e", 'cat(format(packageVersion("susieR")))')


def run(arrays: Arrays, *modes: str) -> dict[str, Answer]:
    """Fit X and y, or XtX, Xty, yty and n, or z, R, n and the panel's size B.

    The modes are those of susier.R. A mode in which susieR stops with an error finds nothing.
    """
    with TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.asarray(array, dtype=float).T.tofile(Path(folder, name))
        server = _server()
        assert server.stdin and server.stdout
        server.stdin.write("\t".join([folder, *modes]) + "\n")
        if "done\n" not in server.stdout:
            raise RuntimeError("R stopped. Is susieR 0.16 installed there?")
        answers = json.loads(Path(folder, "answers.json").read_text())
    return {f"susieR {mode}": as_answer(**answer) for mode, answer in answers.items()}
