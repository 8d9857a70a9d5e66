"""Our own methods on the loci of the false discovery study. Several checks read the answers."""

from functools import partial
from typing import Any

import susiemix_ppl as smx
from susiemix_ppl.data.locus import Data
from validation import loci
from validation.scoring import Answer, Outcome
from validation.session import Session, generator

PLAIN, FIT, FINEMAP, LONG = "plain SuSiE", "fit", "finemap", "long MCMC"
SHORT_CHAINS: dict[str, Any] = {"draws": 500, "tune": 100, "cores": 1, "progressbar": False}
# The reference has at least this many draws a chain, and three times those of `finemap`.
_LONG_DRAWS = 1250

_outcomes: dict[loci.Task, Outcome] = {}


def outcomes(session: Session, tasks: list[loci.Task]) -> list[Outcome]:
    """In a quick run, only every tenth locus gets the long chains."""
    new = [task for task in tasks if task not in _outcomes]
    answer = partial(_answer, long_every=session.size(1, 10))
    _outcomes.update(zip(new, session.map(answer, new) if new else [], strict=True))
    return [_outcomes[task] for task in tasks]


def plain_susie(data: Data) -> smx.Fit:
    """One run from zero with no background, as in susieR."""
    return smx.fit(data, smx.Prior(background_ratio=0), refine=False, tol=1e-3)


def _answer(task: loci.Task, long_every: int) -> Outcome:
    locus = loci.simulate(task)
    data = locus.data()
    results: dict[str, smx.Result] = {
        PLAIN: plain_susie(data),
        FIT: smx.fit(data),
        FINEMAP: smx.finemap(data, cores=1, progressbar=False),
    }
    if task.number % long_every == 0:
        draws = max(_LONG_DRAWS, 3 * results[FINEMAP].provenance.get("draws", 0))
        options: dict[str, Any] = SHORT_CHAINS | {"draws": draws}
        results[LONG] = smx.sample(data, random_seed=generator("chains", *task), **options)
    return Outcome(task.scenario, locus.truth, {name: Answer.of(r) for name, r in results.items()})
