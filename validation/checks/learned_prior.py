"""A study's own prior keeps false sets at 5%, restores SuSiE's power, and finds enrichments."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import loci, scoring, studies
from validation.scoring import Answer, Outcome, share
from validation.session import Session, Verdict
from validation.studies import ENRICHMENT, MIXED, Member
from validation.study import plain_susie

LEARNED, PLAIN, UNSELECTED, DEFAULT = "learned", "plain SuSiE", "learned from all", "default"
REAL, USELESS, FEW = "real annotation", "useless annotations", "learned from 50"
KNOWN = "true enrichment"
_LEAST_POWER = {"no background": 0.97, "n = 20,000": 1.0}


def run(session: Session) -> list[Verdict]:
    size = session.size(300, 20)
    names = [*loci.SCENARIOS, MIXED][::-1] if not session.quick else ["n = 20,000"]
    results = session.map(_study, [(session.seed, name, size) for name in [REAL, *names]])
    annotated, outcomes = results[0], dict(zip(names, results[1:], strict=True))
    session.save("rates", scoring.summarise([outcome for some in results for outcome in some]))

    verdicts = [
        scoring.false_sets(f"false sets, {name}", some, LEARNED, at_most=0.05)
        for name, some in outcomes.items()
    ]
    for name in _LEAST_POWER.keys() & outcomes.keys():
        power, error = scoring.relative_power(outcomes[name], LEARNED, PLAIN)
        claim = f"effects found over plain SuSiE's, {name}"
        verdicts.append(Verdict(claim, power, at_least=_LEAST_POWER[name], error=error))

    shrinkage = {
        f"{one} over {other}": scoring.ratio(*_sizes_for_the_same_effects(annotated, one, other))
        for one, other in ((REAL, KNOWN), (REAL, LEARNED), (KNOWN, LEARNED))
    }
    session.save("set_sizes", pd.DataFrame(shrinkage, ["ratio", "error"]))
    sizes, error = shrinkage[f"{REAL} over {KNOWN}"]
    claim = "set size with the learned enrichment over that with the true one"
    verdicts.append(Verdict(claim, sizes, at_most=1.03, error=error))
    verdicts.append(scoring.false_sets("false sets with an enrichment", annotated, REAL, 0.05))
    tasks = [(session.seed + 1000 * k, size // 2) for k in range(1, 1 + session.size(40, 20))]
    intervals = pd.DataFrame(session.map(_enrichment, tasks))
    session.save("enrichments", intervals)
    covers = (intervals["lower"] < np.log(ENRICHMENT)) & (intervals["upper"] > np.log(ENRICHMENT))
    # Of forty exact 95% intervals, fewer than 35 cover the truth once in 70 runs.
    return [*verdicts, share("intervals that cover the enrichment", covers, at_least=0.875)]


def _study(task: tuple[int, str, int]) -> list[Outcome]:
    """Loci are those that `gwas` would select, and half of them are learned from, as it does."""
    seed, name, size = task
    if name == REAL:
        members, annotations = studies.annotated_study(seed, size)
        sample = [member.data for member in members[::2]]
        priors = {
            DEFAULT: smx.Prior(),
            LEARNED: smx.learn_prior(sample),
            FEW: smx.learn_prior(sample[:50]),
            REAL: smx.learn_prior(sample, annotations),
            USELESS: smx.learn_prior(sample, annotations.drop(columns="real")),
        }
        weights = annotations["real"].map({True: ENRICHMENT, False: 1})

        def known(member: Member) -> dict[str, smx.Prior]:
            own = weights[member.data.locus.variants.index].to_numpy()
            return {KNOWN: replace(priors[LEARNED], weights=own)}

        return [_outcome(name, member, priors | known(member)) for member in members]

    members = list(islice((m for m in studies.regions(seed, name) if m.is_selected), size))
    priors = {LEARNED: smx.learn_prior(member.data for member in members[::2])}
    if name == "Gaussian, 10%":
        regions = islice(studies.regions(seed, name), size // 2)
        priors[UNSELECTED] = smx.learn_prior(region.data for region in regions)
    return [_outcome(name, member, priors) for member in members]


def _outcome(name: str, member: Member, priors: dict[str, smx.Prior]) -> Outcome:
    answers = {key: Answer.of(smx.finemap(member.data, p, cores=1)) for key, p in priors.items()}
    if name in _LEAST_POWER:
        answers[PLAIN] = Answer.of(plain_susie(member.data))
    return Outcome(name, member.truth, answers)


def _sizes_for_the_same_effects(
    outcomes: Sequence[Outcome], *methods: str
) -> tuple[pd.Series, pd.Series]:
    """An enrichment also finds weaker effects, whose larger sets would hide its gain."""
    pairs = []
    for _, truth, answers in outcomes:
        for effect in truth.causal:
            sizes = [[len(s) for s in answers[m].sets if effect in s] for m in methods]
            if all(sizes):
                pairs.append([found[0] for found in sizes])
    table = pd.DataFrame(pairs)
    return table[0], table[1]


def _enrichment(task: tuple[int, int]) -> pd.Series:
    members, annotations = studies.annotated_study(*task, n_useless=0)
    return smx.learn_prior([member.data for member in members], annotations).enrichment.loc["real"]
