"""pysusie, if it is installed."""

import time
from importlib import import_module
from importlib.util import find_spec

from validation.peers import Arrays, as_answer
from validation.scoring import Answer

MISSING = "pysusie is skipped: it is not installed."


def available() -> bool:
    return find_spec("pysusie") is not None


def run(arrays: Arrays) -> dict[str, Answer]:
    """Fit XtX, Xty, yty and n."""
    module, started = import_module("pysusie"), time.perf_counter()
    fit = module.susie_suff_stat(**arrays)
    return {"pysusie": as_answer(fit["pip"], [], time.perf_counter() - started)}
