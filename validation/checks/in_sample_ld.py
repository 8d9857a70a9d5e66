"""z-scores with the study's own LD, even from six-digit text, give the genotypes' answer."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes
from validation.panels import wald_z
from validation.session import Session, Verdict, generator


def run(session: Session) -> list[Verdict]:
    tasks = [(session.seed, number) for number in range(session.size(120, 10))]
    table = pd.DataFrame(session.map(_gaps, tasks))
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    table.plot.scatter("n", "six digits", logx=True, logy=True, ax=figure.subplots())
    session.save("gaps", table)
    session.save("gaps", figure)
    return [
        Verdict(f"largest PIP difference, {column}", table[column].max(), at_most=0.02)
        for column in ("exact", "six digits")
    ]


def _gaps(task: tuple[int, int]) -> dict[str, object]:
    rng = generator("in-sample", *task)
    n, p = int(rng.choice([200, 480, 5000])), int(rng.choice([100, 500, 900]))
    X = genotypes.window(p, rng, n)
    sparse, background = rng.uniform(0.05, 0.3), float(rng.choice([0, 0.1]))
    y = smx.simulate.trait(
        X, sparse_share=sparse, background_share=background, n_background=None, random_seed=rng
    ).y
    pip = smx.fit(smx.IndividualData(X, y)).pip
    z, R = wald_z(X, y), np.atleast_2d(np.corrcoef(X.T))
    exact = smx.fit(smx.SummaryStats(z, R, n))
    rounded = smx.fit(smx.SummaryStats(_six_digits(z), _six_digits(R), n))
    return {
        "n": n,
        "p": p,
        "verdict": rounded.diagnostics.ld.status,
        "exact": (exact.pip - pip).abs().max(),
        "six digits": (rounded.pip - pip).abs().max(),
    }


def _six_digits(values: Floats) -> Floats:
    return np.array([float(f"{value:.6g}") for value in values.flat]).reshape(values.shape)
