"""A set from MCMC holds what it claims, however many variants are tied or nearly so."""

from itertools import product

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import genotypes
from validation.session import Session, Verdict, generator

_N, _OTHERS, _SEEDS = 1000, 200, 3
# The noise in each copy of the causal variant, in its standard deviations: r² of 1, 0.998 and 0.98.
_BLURS = (0.0, 0.03, 0.1)


def run(session: Session) -> list[Verdict]:
    sizes = (30, 600) if session.quick else (30, 100, 300, 700, 1500)
    tasks = list(product([session.seed], range(session.size(4, 1)), sizes, _BLURS))
    table = pd.DataFrame(session.map(_block, tasks))
    session.save("blocks", table)
    identical = table[table["blur"] == 0]
    return [
        Verdict("least share of identical variants in their set", identical["held"].min(), 0.95),
        Verdict("least probability that the fit gives to such a set", table["mass"].min(), 0.92),
        Verdict("plausible variants of a block with a PIP of 0", table["zeros"].sum(), at_most=0),
        Verdict("blocks whose lead changes with the seed", (table["leads"] > 1).sum(), at_most=0),
    ]


def _block(task: tuple[int, int, int, float]) -> dict[str, float]:
    """An effect of z = 12 on one of a block of copies, and one of z = 7 elsewhere."""
    *_, size, blur = task
    rng = generator("ties", *task)
    x, others = rng.binomial(2, 0.3, _N), genotypes.window(_OTHERS, rng, _N)
    X = np.hstack([x[:, None] + blur * x.std() * rng.normal(size=(_N, size)), others])
    causal = X[:, [rng.integers(size), size + rng.integers(_OTHERS)]]
    y = causal @ ([12, 7] / causal.std(axis=0)) / np.sqrt(_N) + rng.normal(size=_N)
    data = smx.IndividualData(X, y)

    results = [smx.finemap(data, random_seed=seed, cores=1) for seed in range(_SEEDS)]
    fitted = max(
        smx.fit(data).signals, key=lambda s: s.presence * s.probabilities[:size].sum()
    ).probabilities
    sets = [
        max(r.credible_sets + r.tentative_sets, key=lambda s: s.presence * fitted[s.indices].sum())
        for r in results
    ]
    is_plausible = fitted[:size] > 1e-5
    return {
        "size": size,
        "blur": blur,
        "held": min(np.sum(found.indices < size) / size for found in sets),
        "mass": min(float(fitted[found.indices].sum()) for found in sets),
        "zeros": sum(np.sum(result.pip[:size][is_plausible] == 0) for result in results),
        "leads": len({found.lead for found in sets}),
    }
