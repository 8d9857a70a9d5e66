"""Several cohorts give few false sets, as many effects as sushie, and smaller sets than one."""

import sys

import numpy as np

import susiemix_ppl as smx
from validation import ancestries, figures, scoring
from validation.peers import remembered, sushie
from validation.scoring import Answer, Outcome
from validation.session import Session, Verdict

OURS, ALONE = "finemap", "one population"
# sushie takes seconds a locus, so it gets the first loci of two scenarios.
_LOCI_FOR_SUSHIE = {"no background": 60, "1% background": 15}
_ALL = list(ancestries.SCENARIOS)


def run(session: Session) -> list[Verdict]:
    if not sushie.available():
        sys.stderr.write(sushie.MISSING + "\n")
    # Set sizes vary widely, so a quick run needs more of the loci on which they are compared.
    tasks = [
        (session.seed, number, ["no background"] if session.quick and number >= 15 else _ALL)
        for number in range(session.size(150, 55))
    ]
    outcomes = [outcome for some in session.map(_answers, tasks, chunksize=5) for outcome in some]
    summary = scoring.summarise(outcomes)
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))

    verdicts = [
        scoring.false_sets(
            f"false sets, {name}", [o for o in outcomes if o.scenario == name], OURS, 0.05
        )
        for name in ancestries.SCENARIOS
    ]
    plain = [outcome for outcome in outcomes if outcome.scenario == "no background"]
    size, error = _relative_size(plain, ALONE)
    verdicts.append(Verdict("set size over one population's", size, at_most=0.8, error=error))
    if both := [outcome for outcome in plain if sushie.NAME in outcome.answers]:
        session.save("beside_sushie", scoring.summarise(both))
        power, error = scoring.relative_power(both, OURS, sushie.NAME)
        verdicts.append(Verdict("effects found over sushie's", power, at_least=0.95, error=error))
        size, error = _relative_size(both, sushie.NAME)
        verdicts.append(Verdict("set size over sushie's", size, at_most=1.1, error=error))
    return verdicts


def _answers(task: tuple[int, int, list[str]]) -> list[Outcome]:
    outcomes = []
    for name in task[2]:
        own = ancestries.Task(task[0], name, task[1])
        locus = ancestries.simulate(own)
        data = smx.Cohorts(locus.data)
        answers = {OURS: Answer.of(smx.finemap(data, cores=1))}
        if name == "no background":
            answers[ALONE] = Answer.of(smx.finemap(ancestries.one_population(own, locus), cores=1))
        if sushie.available() and own.number < _LOCI_FOR_SUSHIE.get(name, 0):
            answers |= remembered(sushie.run, {"X": locus.genotypes, "y": locus.traits})
        # A variant that no cohort can use is still in the union, so indices are the simulation's.
        outcomes.append(Outcome(name, locus.truth, answers))
    return outcomes


def _relative_size(outcomes: list[Outcome], other: str) -> tuple[float, float]:
    """The mean size of our sets over another method's, and its standard error."""

    def relative(some: list[Outcome]) -> float:
        ours, theirs = ([len(s) for o in some for s in o.answers[m].sets] for m in (OURS, other))
        return float(np.mean(ours) / np.mean(theirs))

    return relative(outcomes), scoring.jackknife(relative, outcomes)
