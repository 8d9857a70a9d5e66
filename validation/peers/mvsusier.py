"""mvsusieR 0.3, through Rscript."""

import os

from validation.peers import Arrays, as_answer, r
from validation.scoring import Answer

NAME, _SETTING = "mvsusieR", "SUSIEMIX_MVSUSIER"
MISSING = f"mvsusieR is skipped: set {_SETTING} to the Rscript of an R that has 0.3."


def available() -> bool:
    return _SETTING in os.environ


def run(arrays: Arrays) -> dict[str, Answer]:
    """Fit XtX, XtY, YtY and n, of standardised genotypes and traits."""
    return {NAME: as_answer(**r.answers(_SETTING, "mvsusier.R", arrays, "plain")["plain"])}
