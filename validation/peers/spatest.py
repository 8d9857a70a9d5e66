"""SPAtest's saddlepoint score test for a binary trait (Dey and others, 2017)."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import ndtri_exp

from susiemix_ppl.arrays import Floats

MISSING = "SPAtest is skipped: set SUSIEMIX_SPATEST to the Rscript of an R that has it."


def available() -> bool:
    return "SUSIEMIX_SPATEST" in os.environ


def z_sizes(X: Floats, y: Floats, covariates: Floats) -> Floats:
    """The |z| that has each variant's p."""
    with TemporaryDirectory() as folder:
        asked, answered = Path(folder, "in"), Path(folder, "out")
        np.savetxt(asked, np.column_stack([y, covariates, X]), "%.8g")
        arguments = Path(__file__).with_suffix(".R"), asked, answered, str(covariates.shape[1])
        subprocess.run(
            [os.environ["SUSIEMIX_SPATEST"], *arguments], check=True, capture_output=True
        )
        return -ndtri_exp(np.log(np.genfromtxt(answered) / 2))
