"""On the same loci, MCMC ranks variants better than any peer, and the fit is closer to it."""

import sys
from functools import partial

import numpy as np
import pandas as pd

from validation import figures, loci, scoring, study
from validation.peers import remembered, susie_inf, susier
from validation.scoring import Answer, Outcome
from validation.session import Session, Verdict
from validation.study import FINEMAP, FIT, PLAIN


def run(session: Session) -> list[Verdict]:
    peers = (susier, susie_inf)
    sys.stderr.writelines(f"{peer.MISSING}\n" for peer in peers if not peer.available())
    if not any(peer.available() for peer in peers):
        return []
    # susieR takes several seconds a locus, so the peers get the first tenth of the study.
    tasks = loci.tasks(session.seed, 0.03 if session.quick else 0.1)
    outcomes = [
        ours._replace(answers={name: ours.answers[name] for name in (FIT, FINEMAP, PLAIN)} | theirs)
        for ours, theirs in zip(
            study.outcomes(session, tasks), session.map(_peers, tasks), strict=True
        )
    ]
    summary = scoring.summarise(outcomes + [o._replace(scenario="all") for o in outcomes])
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))
    gaps = pd.DataFrame(
        {
            name: np.abs(answer.pip - o.answers[FINEMAP].pip).max()
            for name, answer in o.answers.items()
        }
        for o in outcomes
    )
    session.save("share_far_from_mcmc", (gaps > 0.2).groupby([o.scenario for o in outcomes]).mean())

    verdicts = []
    for peer in gaps.columns.drop([FIT, FINEMAP, PLAIN]):
        lead = partial(_lead_over, peer)
        claim = f"average precision of finemap less that of {peer}"
        verdicts.append(Verdict(claim, lead(outcomes), 0, error=scoring.jackknife(lead, outcomes)))
    if susie_inf.available():
        ratio, error = scoring.ratio(gaps[FIT] > 0.2, gaps[susie_inf.NAME] > 0.2)
        claim = "loci with a PIP over 0.2 from MCMC's, the fit's over SuSiE-inf's"
        verdicts.append(Verdict(claim, ratio, at_most=0.5, error=error))
    return verdicts


def _peers(task: loci.Task) -> dict[str, Answer]:
    arrays = loci.simulate(task).arrays
    answers: dict[str, Answer] = {}
    if susier.available():
        answers |= remembered(susier.run, arrays, "plain", "inf")
    if susie_inf.available():
        answers |= remembered(susie_inf.run, arrays)
    return answers


def _lead_over(peer: str, outcomes: list[Outcome]) -> float:
    return scoring.average_precision(outcomes, FINEMAP) - scoring.average_precision(outcomes, peer)
