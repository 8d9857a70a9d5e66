"""Few sets are false in any regime, the fit is close to MCMC, and no signal is lost in silence."""

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import figures, loci, scoring, study
from validation.scoring import Answer, Outcome, share
from validation.session import Session, Verdict
from validation.study import FINEMAP, FIT, LONG, PLAIN

# 300 of these loci give too few sets to tell 2.5% from 5%, so `finemap` alone gets further ones.
_WITH_FEW_SETS, _FURTHER_LOCI = ("Gaussian, 10%", "Gaussian, 30%"), range(300, 900)
_WITH_BACKGROUND = {*_WITH_FEW_SETS, "30 small effects", "n = 20,000, 0.2%"}


def run(session: Session) -> list[Verdict]:
    tasks = [
        loci.Task(session.seed, name, number)
        for name, scenario in loci.SCENARIOS.items()
        for number in range(session.size(scenario.loci, scenario.quick_loci))
    ]
    outcomes = study.outcomes(session, tasks)
    summary = scoring.summarise(outcomes + [o._replace(scenario="all") for o in outcomes])
    compared = [outcome for outcome in outcomes if LONG in outcome.answers]
    groups = {
        "without a background": [o for o in compared if o.scenario not in _WITH_BACKGROUND],
        "with a background": [o for o in compared if o.scenario in _WITH_BACKGROUND],
    }
    flags = pd.DataFrame(map(_is_far_from_long_chains, compared))
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))
    session.save("calibration", figures.calibration(groups))
    session.save("shares_of_loci", flags.groupby([o.scenario for o in compared]).mean())

    regimes = {name: [o for o in outcomes if o.scenario == name] for name in loci.SCENARIOS}
    sets = {name: scoring.sets_of(some, FINEMAP) for name, some in regimes.items()}
    for name in () if session.quick else _WITH_FEW_SETS:
        further = session.map(
            _finemapped, [loci.Task(session.seed, name, k) for k in _FURTHER_LOCI]
        )
        sets[name] = scoring.sets_of(regimes[name] + further, FINEMAP)
    session.save("claims", pd.concat(sets).groupby(level=0, sort=False).mean())
    power, power_error = scoring.relative_power(regimes["no background"], FINEMAP, PLAIN)
    narrow, error = summary.loc[("narrow", FIT), ["power", "power_se"]]
    answers = [outcome.answers[method] for outcome in outcomes for method in (FIT, FINEMAP)]
    converged = [outcome.answers[FINEMAP].converged for outcome in outcomes]
    silent = sum(answer.is_silent for answer in answers)
    return [
        scoring.false_sets("false sets of finemap", outcomes, FINEMAP, at_most=0.04),
        *(verdict for name, own in sets.items() for verdict in _of_regime(name, own)),
        Verdict("effects found over plain SuSiE's, no background", power, 0.92, error=power_error),
        scoring.false_sets("false sets of the fit", outcomes, FIT, at_most=0.05),
        Verdict("effects that the fit finds in narrow loci", narrow, at_least=0.97, error=error),
        share("loci with a PIP of the fit over 0.2 off", flags[FIT], at_most=0.04),
        share("loci with a PIP of finemap over 0.2 off", flags[FINEMAP], at_most=0.01),
        share("loci at which finemap converged", converged, at_least=0.98),
        Verdict("loci with |z| over 5.5, no set and no warning", silent, at_most=0),
    ]


def _finemapped(task: loci.Task) -> Outcome:
    locus = loci.simulate(task)
    answer = Answer.of(smx.finemap(locus.data(), cores=1, progressbar=False))
    return Outcome(task.scenario, locus.truth, {FINEMAP: answer})


def _of_regime(name: str, sets: pd.DataFrame) -> list[Verdict]:
    is_false, chances = sets["is_false"], sets["chance_false"]
    excess = (is_false.sum() - chances.sum()) / np.sqrt(chances @ (1 - chances))
    sure = is_false[sets["presence"] >= 0.95]
    return [
        share(f"false sets of finemap, {name}", is_false, at_most=0.1),
        Verdict(f"standard errors by which they exceed their own claim, {name}", excess, at_most=2),
        share(f"false sets among those of presence 0.95, {name}", sure, at_most=0.05),
    ]


def _is_far_from_long_chains(outcome: Outcome) -> dict[str, bool]:
    answers = outcome.answers
    return {m: np.abs(answers[m].pip - answers[LONG].pip).max() > 0.2 for m in (FIT, FINEMAP)}
