"""susieR, through Rscript."""

import os
import subprocess

from validation.peers import Arrays, as_answer, r
from validation.scoring import Answer

MISSING = "susieR is skipped: set SUSIEMIX_RSCRIPT to an Rscript that has susieR 0.16."


def available() -> bool:
    return "SUSIEMIX_RSCRIPT" in os.environ


def rscript(*arguments: object) -> str:
    command = [os.environ["SUSIEMIX_RSCRIPT"], *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def version() -> str:
    return rscript("-e", 'cat(format(packageVersion("susieR")))')


def run(arrays: Arrays, *modes: str) -> dict[str, Answer]:
    """Fit X and y, or XtX, Xty, yty and n, or z, R, n and the panel's size B.

    The modes are those of susier.R. A mode in which susieR stops with an error finds nothing.
    """
    answers = r.answers("SUSIEMIX_RSCRIPT", "susier.R", arrays, *modes)
    return {f"susieR {mode}": as_answer(**answer) for mode, answer in answers.items()}
