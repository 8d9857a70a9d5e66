"""Simulated studies of many loci, from which a prior can be learned."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.run.loci import LocusRules, find_loci
from validation import genotypes, loci
from validation.scoring import Truth
from validation.session import generator

MIXED = "a mix of all"
ENRICHMENT, _ANNOTATED_SHARE = 7, 0.1


class Member(NamedTuple):
    data: smx.IndividualData | smx.SummaryStats
    truth: Truth
    is_selected: bool


def regions(seed: int, scenario: str) -> Iterator[Member]:
    """Endless regions of a scenario. In the mix, each has any of the false discovery study's."""
    names = [name for name in loci.SCENARIOS if name != "3 to 6 effects"]
    for number in count():
        name = names[number % len(names)] if scenario == MIXED else scenario
        locus = loci.SCENARIOS[name].simulate(generator("study", seed, scenario, number))
        data = locus.data()
        yield Member(data, locus.truth, is_selected(data))


def is_selected(data: smx.IndividualData | smx.SummaryStats) -> bool:
    """Whether `gwas` would make a locus of it."""
    z = data.locus.variants["z"].to_numpy()
    table = pd.DataFrame({"z": z, "position": np.arange(1, len(z) + 1)})
    return bool(find_loci(table.assign(chromosome="1", fault=""), LocusRules()))


def annotated_study(
    seed: int, size: int, n_useless: int = 100
) -> tuple[list[Member], pd.DataFrame]:
    """Significant loci at n = 20,000, whose effects are enriched in the annotation "real".

    Of the other annotations, half are binary, and half are collinear continuous ones.
    """
    rng, tables = generator("annotated", seed), []

    def member(number: int) -> Member:
        factor, ld = _region(int(rng.integers(40)))
        p = factor.shape[1]
        is_real = rng.random(p) < _ANNOTATED_SHARE
        weights = np.where(is_real, ENRICHMENT, 1)
        causal = rng.choice(p, rng.integers(1, 4), replace=False, p=weights / weights.sum())
        sizes = rng.choice([-1, 1], len(causal)) * rng.uniform(4, 10, len(causal))
        z = (factor[:, causal] @ sizes + rng.normal(size=len(factor))) @ factor
        names = pd.Index([f"{number}:{j}" for j in range(p)])
        half = n_useless // 2
        others = (
            rng.random((p, half)) < 0.1,
            rng.normal(size=(p, 5)) @ np.cos(np.outer(range(1, 6), range(half))),
        )
        table = pd.DataFrame(np.hstack(others).astype("f4"), names).add_prefix("useless ")
        tables.append(table.assign(real=is_real))
        data = smx.SummaryStats(z, ld, 20_000, in_sample=True, statistic="score", variants=names)
        return Member(data, Truth(np.sort(causal)), is_selected(data))

    members = list(islice((m for m in map(member, count()) if m.is_selected), size))
    return members, pd.concat(tables)


@lru_cache(maxsize=40)
def _region(number: int) -> tuple[np.ndarray, smx.LD]:
    X = genotypes.window(300, generator("annotated region", number))
    factor = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    return factor, smx.LD(factor.T @ factor)
