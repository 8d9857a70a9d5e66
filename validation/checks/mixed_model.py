"""With L = 0 the model is a linear mixed model, and its variance ratio is GEMMA's."""

import shutil
import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import susiemix_ppl as smx
from validation.peers import gemma
from validation.session import Session, Verdict, generator


def run(session: Session) -> list[Verdict]:
    if not shutil.which("gemma") or not gemma.EXAMPLES.exists():
        sys.stderr.write(gemma.MISSING + "\n")
        return []
    X, traits = gemma.mice()
    # Two mice with the same genotypes and trait are one degree of freedom to us and two to GEMMA.
    traits[pd.DataFrame(X).duplicated()] = np.nan
    rows = {}
    for name, trait in list(traits.items())[: session.size(6, 1)]:
        measured = generator(session.seed, name).permutation(np.flatnonzero(trait.notna()))[:1000]
        genotypes, y = X[measured], trait.to_numpy()[measured]
        genotypes = genotypes[:, np.ptp(genotypes, axis=0) > 0]
        # Some of these traits are binary, and GEMMA's model is linear.
        data = smx.IndividualData(genotypes, y, saddlepoint=False)
        fit = smx.fit(data, smx.Prior(L=0), refine=False)
        rows[f"trait {name + 1}"] = fit.background_ratio, gemma.variance_ratio(genotypes, y)
    table = pd.DataFrame(rows, ["ours", "gemma"]).T
    figure = Figure(figsize=(4, 3.6), layout="constrained")
    table.plot.scatter("gemma", "ours", ax=figure.subplots(), title="σ₀²/σ²")
    session.save("ratios", table)
    session.save("ratios", figure)
    gap = (table["ours"] / table["gemma"] - 1).abs().max()
    return [Verdict("largest relative difference from GEMMA's ratio", gap, at_most=0.001)]
