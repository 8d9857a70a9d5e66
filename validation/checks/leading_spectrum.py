"""Whitening with part of the spectrum gives the PIPs of the whole."""

from unittest.mock import patch

import pandas as pd
from matplotlib.figure import Figure

import susiemix_ppl as smx
from susiemix_ppl.model import whitening
from validation.scoring import share
from validation.session import Session, Verdict
from validation.speed import problems

_BACKGROUNDS = (0, 0.003, 0.01, 0.03, 0.1, 0.3)


def run(session: Session) -> list[Verdict]:
    sizes = [1000] if session.quick else [5000, 3000, 2000, 2000, 2000, 1000, 1000, 1000]
    tasks = [(p, session.seed + k, 3) for k, p in enumerate(sizes)]
    table = pd.concat(session.map(_gaps, tasks), ignore_index=True)
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    table.plot.scatter("background", "gap", ax=figure.subplots())
    session.save("gaps", table)
    session.save("gaps", figure)
    return [share("loci with every PIP within 0.02", table["gap"] <= 0.02, at_least=0.98)]


def _gaps(task: tuple[int, int, int]) -> pd.DataFrame:
    p, seed, traits = task
    study, rows = problems.region(p, seed)[0], []
    for background in _BACKGROUNDS:
        for trait in range(traits):
            data = study.with_trait(problems.trait(p, seed, background, trait))
            leading = smx.fit(data)
            with patch.object(whitening, "_FEW_VARIANTS", p):
                rows.append((p, background, (leading.pip - smx.fit(data).pip).abs().max()))
    return pd.DataFrame(rows, columns=["p", "background", "gap"])
