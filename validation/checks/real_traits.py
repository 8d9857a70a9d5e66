"""On real traits, sets from part of the people keep their support in all, and predict the rest.

The causal variants are unknown, so this stands in for false sets and power. Losing support is the
replication failure of Cui and others (2024), applied to sets.
"""

import sys
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.thresholds import SIGNIFICANT_Z
from validation import real, scoring
from validation.peers import susie_inf
from validation.scoring import Answer
from validation.session import Session, Verdict, generator
from validation.study import FINEMAP, PLAIN, plain_susie

YEAST, GEUVADIS = "yeast", "GEUVADIS"
# How many people the loci are found and fine-mapped in: a quarter of yeast, and half of GEUVADIS.
_PART = {YEAST: 1080, GEUVADIS: 179}
_REACH = 100_000
# A set has lost its support if its members' PIPs in the whole sample sum to less than this.
_SUPPORT = 0.1


class Locus(NamedTuple):
    """`people` are all those with the trait, and the first `_PART` of them are the part."""

    source: str
    trait: int
    people: Ints
    variants: Ints


def run(session: Session) -> list[Verdict]:
    if not real.available():
        sys.stderr.write(real.MISSING + "\n")
        return []
    if not susie_inf.available():
        sys.stderr.write(susie_inf.MISSING + "\n")
    counts = {YEAST: session.size(20, 13), GEUVADIS: session.size(608, 150)}
    traits = [(source, trait) for source, count in counts.items() for trait in range(count)]
    loci = [one for some in session.map(partial(_loci, session.seed), traits, 4) for one in some]
    table = pd.concat(session.map(_scores, loci), keys=range(len(loci)))
    session.save("loci", table)
    rates = pd.concat({name: _rates(own) for name, own in table.groupby("source", sort=False)})
    session.save("rates", rates)

    verdicts = []
    for source in counts:
        ours, plain = (rates.loc[source, method] for method in (FINEMAP, PLAIN))
        is_lost = np.arange(ours["sets"]) < round(ours["sets"] * ours["lost"])
        verdicts.append(scoring.share(f"sets that lose support, {source}", is_lost, at_most=0.1))
        lead, error = plain["finemap_r2_over_this"], plain["finemap_r2_over_this_se"]
        claim = f"held-out R² over plain SuSiE's, {source}"
        verdicts.append(Verdict(claim, lead, at_least=0.98, error=error))
    return verdicts


def _study(source: str) -> real.Study:
    return real.yeast() if source == YEAST else real.geuvadis()[0]


def _loci(seed: int, task: tuple[str, int]) -> list[Locus]:
    """Windows that are significant in the part: about a chromosome's peak, or a gene's start."""
    (source, trait), study = task, _study(task[0])
    people = generator("split", seed, *task).permutation(np.flatnonzero(study.Y[:, trait] < np.inf))
    part, loci = people[: _PART[source]], []
    if source == YEAST:
        searched: list[Ints] = [
            np.flatnonzero(study.chromosome == name) for name in np.unique(study.chromosome)
        ]
    else:
        searched = [study.around("22", real.geuvadis()[1][trait], _REACH)]
    for variants in filter(len, searched):
        X = study.X[np.ix_(part, variants)]
        size = np.abs(real.marginal_z(X, study.Y[part, trait], study.covariates[part]))
        if size.max() > SIGNIFICANT_Z:
            top = variants[size.argmax()]
            if source == YEAST:
                variants = study.around(study.chromosome[top], study.position[top], _REACH)
            varies = np.ptp(study.X[np.ix_(part, variants)], axis=0) > 0
            loci.append(Locus(source, trait, people, variants[varies]))
    return loci


def _scores(locus: Locus) -> pd.DataFrame:
    """A row for each method."""
    part, rest = np.split(locus.people, [_PART[locus.source]])
    in_part, in_all = _answers(locus, part), _answers(locus, locus.people)
    X, y = _adjusted(locus, rest)
    rows = {
        method: {
            "source": locus.source,
            "sets": len(answer.sets),
            "members": sum(map(len, answer.sets)),
            "lost": sum(in_all[method][0].pip[found].sum() < _SUPPORT for found in answer.sets),
            "r2": 1 - np.sum((y - X @ effects) ** 2) / (y @ y),
        }
        for method, (answer, effects) in in_part.items()
    }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("method")


def _arrays(locus: Locus, people: Ints) -> tuple[Floats, Floats, Floats]:
    study = _study(locus.source)
    X = study.X[np.ix_(people, locus.variants)].astype(float)
    return X, study.Y[people, locus.trait], study.covariates[people]


def _adjusted(locus: Locus, people: Ints) -> tuple[Floats, Floats]:
    """Genotypes and trait, less the covariates as fitted in these people alone."""
    X, y, covariates = _arrays(locus, people)
    return real.residuals(X, covariates), real.residuals(y, covariates)


def _answers(locus: Locus, people: Ints) -> dict[str, tuple[Answer, Floats]]:
    """Each method's answer, and its effects per allele with the background's."""
    data = smx.IndividualData(*_arrays(locus, people))
    answers = {
        name: (Answer.of(result), result.variants.eval("sparse_mean + background_mean").to_numpy())
        for name, result in {FINEMAP: smx.finemap(data, cores=1), PLAIN: plain_susie(data)}.items()
    }
    if susie_inf.available():
        X, y = _adjusted(locus, people)
        answer, effects = susie_inf.with_effects({"X": X, "y": y})
        answers[susie_inf.NAME] = answer, effects * y.std() / X.std(axis=0)
    return answers


def _rates(table: pd.DataFrame) -> pd.DataFrame:
    """By method, with standard errors over loci."""
    rows, ours = {}, table.xs(FINEMAP, level="method")
    for method, own in table.groupby("method", sort=False):
        ones = pd.Series(np.ones(len(own)))
        ratios = {
            "with_a_set": (own["sets"] > 0, ones),
            "lost": (own["lost"], own["sets"]),
            "set_size": (own["members"], own["sets"]),
            "r2": (own["r2"], ones),
            "finemap_r2_over_this": (ours["r2"], own["r2"]),
        }
        row = {"loci": len(own), "sets": own["sets"].sum()}
        for name, pair in ratios.items():
            row[name], row[f"{name}_se"] = scoring.ratio(*pair)
        rows[method] = row
    return pd.DataFrame.from_dict(rows, "index")
