"""With LD from other people, `finemap` still gives few false sets."""

import sys

import pandas as pd

import susiemix_ppl as smx
from validation import figures, panels, scoring
from validation.peers import remembered, susier
from validation.scoring import Answer, Outcome
from validation.session import Session, Verdict, generator
from validation.study import SHORT_CHAINS

OURS = "finemap"
MOST_FALSE = {
    "panel of 500": 0.05,
    "panel of 5,000": 0.05,
    "500, background": 0.07,
    "5,000, background": 0.07,
    "drifted panel": 0.1,
    "meta-analysis": 0.1,
    "1% flipped": 0.05,
}
# The slower methods get only the first loci of each scenario.
_LOCI_FOR_SUSIER, _LOCI_FOR_MCMC = 20, 40


def run(session: Session) -> list[Verdict]:
    if not susier.available():
        sys.stderr.write(susier.MISSING + "\n")
    # A drifted panel gives few sets, so a quick run needs more of its loci to judge them.
    tasks = [
        task
        for task in panels.tasks(session.seed, session.size(160, 50))
        if not session.quick or task.number < 12 or task.scenario == "drifted panel"
    ]
    outcomes, checks = zip(*session.map(_answer, tasks), strict=True)
    summary = scoring.summarise(list(outcomes))
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))
    session.save("check_agrees", pd.DataFrame(filter(None, checks)).agg(["mean", "sem", "count"]))

    verdicts = []
    for scenario, limit in MOST_FALSE.items():
        some = [outcome for outcome in outcomes if outcome.scenario == scenario]
        verdicts.append(scoring.false_sets(f"false sets, {scenario}", some, OURS, limit))
        if scenario.startswith("panel of"):
            power, error = summary.loc[(scenario, OURS), ["power", "power_se"]]
            verdicts.append(Verdict(f"effects found, {scenario}", power, 0.85, error=error))
    return verdicts


def _answer(task: panels.Task) -> tuple[Outcome, dict[str, bool]]:
    z, R, n, truth, X, y = panels.simulate(task)
    data = smx.SummaryStats(z, R, n)
    answers, agrees = {OURS: Answer.of(smx.finemap(data, cores=1))}, {}
    if susier.available() and task.number < _LOCI_FOR_SUSIER:
        size = panels.SCENARIOS[task.scenario].panel_size
        arrays = {"z": z, "R": R, "n": panels.N_STUDY, "B": size}
        answers |= remembered(susier.run, arrays, "plain", "finite", "eb")
    if task.scenario == "panel of 500" and task.number < _LOCI_FOR_MCMC:
        for name, given in (("panel", data), ("in-sample", smx.IndividualData(X, y))):
            agrees[name] = smx.check(given, random_seed=generator(*task), **SHORT_CHAINS).agrees
    return Outcome(task.scenario, truth, answers), agrees
