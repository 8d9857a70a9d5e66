"""GEMMA's restricted maximum likelihood, and the mice that come with it (Valdar et al. 2006)."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats

EXAMPLES = Path("/usr/share/doc/gemma/example")
MISSING = "GEMMA is skipped: install Debian's gemma and gemma-doc."


def mice() -> tuple[Floats, pd.DataFrame]:
    """Genotypes of 1,940 mice at every fourth variant, and six traits."""
    genotypes, traits = (
        next(EXAMPLES.glob(f"mouse_hs1940.{kind}.txt*")) for kind in ("geno", "pheno")
    )
    X = pd.read_csv(genotypes, header=None, skipinitialspace=True).iloc[::4, 3:]
    return X.to_numpy(dtype=float).T, pd.read_csv(traits, sep="\t", header=None)


def variance_ratio(X: Floats, y: Floats) -> float:
    """σ₀²/σ² for the standardised columns of X."""
    p = X.shape[1]
    standardised = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    with TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "kinship"), standardised @ standardised.T / p, "%.10g")
        np.savetxt(Path(folder, "trait"), y)
        Path(folder, "variant").write_text("v, A, G, " + ", ".join(map(str, X[:, 0])) + "\n")
        command = ["gemma", "-g", "variant", "-p", "trait", "-k", "kinship", "-lmm", "-maf", "0"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        log = Path(folder, "output", "result.log.txt").read_text()
    genetic, residual = map(float, re.findall(r"## v[ge] estimate in the null model = (\S+)", log))
    return genetic / residual / p
