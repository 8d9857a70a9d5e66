"""XMAP, through Rscript."""

import os

from validation.peers import Arrays, as_answer, r
from validation.scoring import Answer

NAME, _SETTING = "XMAP", "SUSIEMIX_XMAP"
MISSING = f"XMAP is skipped: set {_SETTING} to the Rscript of an R that has it."


def available() -> bool:
    return _SETTING in os.environ


def run(arrays: Arrays) -> dict[str, Answer]:
    """Fit (variant, cohort) z, (variant, variant, cohort) R and each cohort's n."""
    return {NAME: as_answer(**r.answers(_SETTING, "xmap.R", arrays, "plain")["plain"])}
