"""GEMMA's mixed model, and the mice that come with it (Valdar et al. 2006)."""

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
    _, log = mixed_model(X[:, :1], y, standardised @ standardised.T / p)
    genetic, residual = map(float, re.findall(r"## v[ge] estimate in the null model = (\S+)", log))
    return genetic / residual / p


def mixed_model(
    X: np.ndarray, y: Floats, kinship: Floats, covariates: Floats | None = None
) -> tuple[Floats, str]:
    """Each variant's Wald z, and GEMMA's log."""
    with TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "kinship"), kinship, "%.8g")
        np.savetxt(Path(folder, "trait"), y)
        columns = [np.ones(len(y))] + ([] if covariates is None else [covariates])
        np.savetxt(Path(folder, "covariates"), np.column_stack(columns))
        lines = (f"{j}, A, G, {', '.join(map(str, x))}\n" for j, x in enumerate(X.T))
        Path(folder, "variants").write_text("".join(lines))
        command = "gemma -g variants -p trait -k kinship -c covariates -lmm -maf 0"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        table = pd.read_csv(Path(folder, "output", "result.assoc.txt"), sep="\t", index_col="rs")
        z = (table["beta"] / table["se"]).reindex(range(X.shape[1])).to_numpy()
        return z, Path(folder, "output", "result.log.txt").read_text()
