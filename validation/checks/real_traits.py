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

YEAST, GEUVADIS, MICE = "yeast", "GEUVADIS", "mice"
UNRELATED = "finemap without kinship"
# How many people the loci are found and fine-mapped in: a quarter of yeast, and half of GEUVADIS.
_PART = {YEAST: 1080, GEUVADIS: 179}
_REACH = {YEAST: 100_000, GEUVADIS: 100_000, MICE: 5_000_000}
# Families make most chromosomes of a mouse trait significant. The strongest few are taken.
_MOST_LOCI = {YEAST: 16, GEUVADIS: 1, MICE: 3}
# A set has lost its support if its members' PIPs in the whole sample sum to less than this.
_SUPPORT = 0.1


class Locus(NamedTuple):
    """`people` are all those with the trait, and the first `in_part` of them are the part."""

    source: str
    trait: int
    people: Ints
    in_part: int
    variants: Ints


def run(session: Session) -> list[Verdict]:
    if not real.available():
        sys.stderr.write(real.MISSING + "\n")
        return []
    if not susie_inf.available():
        sys.stderr.write(susie_inf.MISSING + "\n")
    counts = {YEAST: session.size(20, 13), GEUVADIS: session.size(608, 150)}
    counts |= {} if session.quick else {MICE: 19}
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
        unit = "sets"
        if source == MICE:
            # Few of these loci are more than family resemblance, so there are few sets to count.
            own = table.xs(FINEMAP, level="method").query("source == @MICE")
            unit, is_lost = "loci with sets", own["lost"] > 0
        verdicts.append(scoring.share(f"{unit} that lose support, {source}", is_lost, at_most=0.1))
        # In other families plain SuSiE's R² is near 0, which a ratio cannot take.
        how, least = ("less", 0) if source == MICE else ("over", 0.98)
        lead, error = plain[f"finemap_r2_{how}_this"], plain[f"finemap_r2_{how}_this_se"]
        claim = f"held-out R² {how} plain SuSiE's, {source}"
        verdicts.append(Verdict(claim, lead, at_least=least, error=error))
    return verdicts


def _study(source: str) -> real.Study:
    if source == YEAST:
        return real.yeast()
    return (real.mice() if source == MICE else real.geuvadis())[0]


def _split(seed: int, task: tuple[str, int]) -> tuple[Ints, int]:
    """The people who have the trait, and how many of the first are the part.

    For mice that is half of the families, so that nobody is predicted from a sibling.
    """
    (source, trait), rng = task, generator("split", seed, *task)
    people = rng.permutation(np.flatnonzero(_study(source).Y[:, trait] < np.inf))
    if source != MICE:
        return people, _PART[source]
    family = real.mice()[1]
    is_held_out = (rng.permutation(family.max() + 1) % 2)[family[people]]
    return people[np.argsort(is_held_out, kind="stable")], int(np.sum(is_held_out == 0))


def _loci(seed: int, task: tuple[str, int]) -> list[Locus]:
    """Windows that are significant in the part: about a chromosome's peak, or a gene's start."""
    (source, trait), study, (people, in_part) = task, _study(task[0]), _split(seed, task)
    part, reach, loci = people[:in_part], _REACH[source], {}
    searched: list[Ints]
    if source == GEUVADIS:
        searched = [study.around("22", real.geuvadis()[1][trait], reach)]
    else:
        names = np.setdiff1d(study.chromosome, ["X"])
        searched = [np.flatnonzero(study.chromosome == name) for name in names]
    for variants in filter(len, searched):
        X = study.X[np.ix_(part, variants)]
        size = np.abs(real.marginal_z(X, study.Y[part, trait], study.covariates[part]))
        if size.max() > SIGNIFICANT_Z:
            top = variants[size.argmax()]
            if source != GEUVADIS:
                variants = study.around(study.chromosome[top], study.position[top], reach)
            varies = np.ptp(study.X[np.ix_(part, variants)], axis=0) > 0
            loci[size.max()] = Locus(source, trait, people, in_part, variants[varies])
    return [loci[size] for size in sorted(loci, reverse=True)[: _MOST_LOCI[source]]]


def _scores(locus: Locus) -> pd.DataFrame:
    """A row for each method."""
    part, rest = np.split(locus.people, [locus.in_part])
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
    arrays, study = _arrays(locus, people), _study(locus.source)
    results = {
        FINEMAP: smx.finemap(smx.IndividualData(*arrays), cores=1),
        PLAIN: plain_susie(smx.IndividualData(*arrays, saddlepoint=False)),
    }
    if locus.source == MICE:
        elsewhere = study.elsewhere(study.chromosome[locus.variants[0]])
        kinship = smx.Kinship.from_genotypes(study.X[np.ix_(people, elsewhere)])
        related = smx.finemap(smx.IndividualData(*arrays, kinship=kinship), cores=1)
        results |= {FINEMAP: related, UNRELATED: results[FINEMAP]}
    answers = {
        name: (Answer.of(result), result.variants.eval("sparse_mean + background_mean").to_numpy())
        for name, result in results.items()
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
            "finemap_r2_less_this": (ours["r2"] - own["r2"].to_numpy(), ones),
        }
        row = {"loci": len(own), "sets": own["sets"].sum()}
        for name, pair in ratios.items():
            row[name], row[f"{name}_se"] = scoring.ratio(*pair)
        rows[method] = row
    return pd.DataFrame.from_dict(rows, "index")
