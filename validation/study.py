"""Our own methods on the loci of the false discovery study. Several checks read the answers."""

from typing import Any

import susiemix_ppl as smx
from validation import loci
from validation.scoring import Answer, Outcome
from validation.session import Session, generator

PLAIN, FIT, FINEMAP, LONG = "plain SuSiE", "fit", "finemap", "long MCMC"
SHORT_CHAINS: dict[str, Any] = {"draws": 500, "tune": 100, "cores": 1, "progressbar": False}
# The reference has at least this many draws a chain, and three times those of `finemap`.
_LONG_DRAWS = 1250

_outcomes: dict[loci.Task, Outcome] = {}


def outcomes(session: Session, tasks: list[loci.Task]) -> list[Outcome]:
    new = [task for task in tasks if task not in _outcomes]
    _outcomes.update(zip(new, session.map(_answer, new) if new else [], strict=True))
    return [_outcomes[task] for task in tasks]


def _answer(task: loci.Task) -> Outcome:
    locus = loci.simulate(task)
    data = locus.data()
    results: dict[str, smx.Result] = {
        PLAIN: smx.fit(data, smx.Prior(background_ratio=0), refine=False, tol=1e-3),
        FIT: smx.fit(data),
        FINEMAP: smx.finemap(data, cores=1, progressbar=False),
    }
    draws = max(_LONG_DRAWS, 3 * results[FINEMAP].provenance.get("draws", 0))
    options: dict[str, Any] = SHORT_CHAINS | {
        "draws": draws,
        "random_seed": generator("chains", *task),
    }
    results[LONG] = smx.sample(data, **options)
    return Outcome(task.scenario, locus.truth, {name: Answer.of(r) for name, r in results.items()})
