"""Our own methods on the loci of the false discovery study. Two checks read the answers."""

from typing import Any

import susiemix_ppl as smx
from validation import loci
from validation.scoring import Answer, Outcome
from validation.session import Session, generator

PLAIN, KNOWN, LEARNED, MCMC = "plain SuSiE", "true ratio", "learned ratio", "MCMC"
# Half of the default draws, so that a thousand loci take minutes.
SHORT_CHAINS: dict[str, Any] = {"draws": 500, "tune": 100, "cores": 1, "progressbar": False}

_outcomes: dict[loci.Task, Outcome] = {}


def outcomes(session: Session, tasks: list[loci.Task]) -> list[Outcome]:
    new = [task for task in tasks if task not in _outcomes]
    _outcomes.update(zip(new, session.map(_answer, new) if new else [], strict=True))
    return [_outcomes[task] for task in tasks]


def _answer(task: loci.Task) -> Outcome:
    X, y, truth, ratio = loci.simulate(task)
    data = smx.IndividualData(X, y)
    results: dict[str, smx.Result] = {
        PLAIN: smx.fit(data, smx.Prior(background_ratio=0), refine=False),
        KNOWN: smx.fit(data, smx.Prior(background_ratio=ratio)),
        LEARNED: smx.fit(data),
        MCMC: smx.sample(data, random_seed=generator("chains", *task), **SHORT_CHAINS),
    }
    return Outcome(task.scenario, truth, {name: Answer.of(r) for name, r in results.items()})
