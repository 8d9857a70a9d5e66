"""Each variant's z is GEMMA's among relatives, and SPAtest's for a binary trait."""

import shutil
import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import people, real
from validation.peers import gemma, spatest
from validation.session import Session, Verdict, generator

_LEAST_Z = 3


def run(session: Session) -> list[Verdict]:
    tables = []
    if shutil.which("gemma") and real.available():
        tables += session.map(_mice, [(session.seed, k) for k in range(session.size(19, 1))])
    else:
        sys.stderr.write((gemma.MISSING if real.available() else real.MISSING) + "\n")
    if spatest.available():
        tables += session.map(_cases, [(session.seed, k) for k in range(session.size(20, 2))])
    else:
        sys.stderr.write(spatest.MISSING + "\n")
    if not tables:
        return []
    table = pd.concat(tables).query("abs(theirs) > @_LEAST_Z")
    table["gap"] = (table["ours"] / table["theirs"] - 1).abs()
    session.save("variants", table)
    gaps = table.groupby("peer", sort=False)["gap"]
    session.save("gaps", gaps.describe(percentiles=[0.5, 0.99]))
    return [
        Verdict(f"largest relative difference from {peer}", gap, at_most=0.02)
        for peer, gap in gaps.max().items()
    ]


def _compared(peer: str, ours: Floats, theirs: Floats) -> pd.DataFrame:
    return pd.DataFrame({"peer": peer, "ours": ours, "theirs": theirs})


def _mice(task: tuple[int, int]) -> pd.DataFrame:
    """A real trait, and a simulated one with an effect of 6%, on a whole autosome."""
    rng, study, tables = generator("marginal z", *task), real.mice()[0], []
    rows = rng.permutation(np.flatnonzero(study.Y[:, task[1]] < np.inf))[:1000]
    chromosome, covariates = str(task[1] + 1), study.covariates[rows]
    X = study.X[np.ix_(rows, study.chromosome == chromosome)]
    elsewhere = study.X[np.ix_(rows, study.elsewhere(chromosome))].astype(np.float32)
    elsewhere -= elsewhere.mean(axis=0)
    matrix = (elsewhere @ elsewhere.T).astype(float) / elsewhere.shape[1]
    kinship = smx.Kinship(matrix)
    simulated = 0.35 * people.common_variant(X, rng)[1] + people.polygenic(elsewhere, rng)
    traits = {"real": study.Y[rows, task[1]], "simulated": simulated + rng.normal(size=len(rows))}
    for name, y in traits.items():
        # GEMMA takes every trait to be Gaussian with one variance, which real ones are not.
        data = smx.IndividualData(X, y, covariates, kinship=kinship, saddlepoint=name != "real")
        theirs, _ = gemma.mixed_model(X, y, matrix, covariates)
        tables.append(_compared(f"GEMMA, {name} traits", data.locus.variants["z"], theirs))
    return pd.concat(tables)


def _cases(task: tuple[int, int]) -> pd.DataFrame:
    """Two groups that differ in risk, with effects at a common variant and at ten private ones."""
    rng = generator("marginal z of cases", *task)
    X = people.two_groups(4000, 200, 300, rng)
    covariates = np.column_stack([people.minority(len(X)), rng.normal(size=len(X))])
    genetic = 0.4 * people.common_variant(X, rng)[1] + X[:, -10:] @ rng.normal(size=10)
    base = logit(0.01 * 30 ** rng.random()) + covariates @ [2, 0.5]
    y = 1.0 * (rng.random(len(X)) < expit(base + genetic))
    ours = smx.IndividualData(X, y, covariates).locus.variants["z"].abs()
    return _compared("SPAtest", ours, spatest.z_sizes(X, y, covariates))
