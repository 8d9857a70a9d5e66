"""SuSiE-inf, imported from a checkout."""

import os
import runpy
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from susiemix_ppl.arrays import Floats
from validation.peers import Arrays, as_answer
from validation.scoring import Answer

NAME = "SuSiE-inf"
MISSING = "SuSiE-inf is skipped: set SUSIEMIX_SUSIE_INF to a checkout of fine-mapping-inf."


def available() -> bool:
    return "SUSIEMIX_SUSIE_INF" in os.environ


@cache
def _module() -> dict[str, Any]:
    return runpy.run_path(str(Path(os.environ["SUSIEMIX_SUSIE_INF"], "susieinf", "susieinf.py")))


def run(arrays: Arrays) -> dict[str, Answer]:
    return {NAME: with_effects(arrays)[0]}


def with_effects(arrays: Arrays) -> tuple[Answer, Floats]:
    """Fit X and y, or z, R and n, with its default moment estimates and a standardised y.

    The effects include the background's, and are for standardised X and y.
    """
    if "X" in arrays:
        X, y = ((a - a.mean(axis=0)) / a.std(axis=0) for a in (arrays["X"], arrays["y"]))
        n, R, z = len(y), X.T @ X / len(y), X.T @ y / np.sqrt(len(y))
    else:
        n, R = arrays["n"], arrays["R"]
        z = arrays["z"] * np.sqrt(n / (arrays["z"] ** 2 + n - 2))
    module, started = _module(), time.perf_counter()
    with np.errstate(all="ignore"):
        fitted = module["susie"](z, 1, n, 10, LD=R, verbose=False)
        alpha = np.nan_to_num(fitted["PIP"])
        sets = module["cred"](alpha, coverage=0.95, purity=0.5, LD=R) if alpha.any() else []
    seconds = time.perf_counter() - started
    effects = np.nan_to_num((alpha * fitted["mu"]).sum(axis=1) + fitted["alpha"])
    return as_answer(1 - np.prod(1 - alpha, axis=1), sets, seconds), effects
