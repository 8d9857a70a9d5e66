"""Few sets are false in any regime, the fit is close to MCMC, and no signal is lost in silence."""

import numpy as np
import pandas as pd

from validation import figures, loci, scoring, study
from validation.scoring import Outcome, share
from validation.session import Session, Verdict
from validation.study import FINEMAP, FIT, LONG

_WITH_BACKGROUND = {"Gaussian, 10%", "Gaussian, 30%", "30 small effects", "n = 20,000, 0.2%"}


def run(session: Session) -> list[Verdict]:
    outcomes = study.outcomes(session, loci.tasks(session.seed, 0.03 if session.quick else 1))
    summary = scoring.summarise(outcomes + [o._replace(scenario="all") for o in outcomes])
    groups = {
        "without a background": [o for o in outcomes if o.scenario not in _WITH_BACKGROUND],
        "with a background": [o for o in outcomes if o.scenario in _WITH_BACKGROUND],
    }
    flags = pd.DataFrame(map(_flags, outcomes))
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))
    session.save("calibration", figures.calibration(groups))
    session.save("shares_of_loci", flags.groupby([o.scenario for o in outcomes]).mean())

    verdicts = [scoring.false_sets("false sets of finemap", outcomes, FINEMAP, at_most=0.04)]
    for name in loci.SCENARIOS:
        some = [outcome for outcome in outcomes if outcome.scenario == name]
        verdicts.append(scoring.false_sets(f"false sets of finemap, {name}", some, FINEMAP, 0.06))
    narrow, error = summary.loc[("narrow", FIT), ["power", "power_se"]]
    return [
        *verdicts,
        scoring.false_sets("false sets of the fit", outcomes, FIT, at_most=0.05),
        Verdict("effects that the fit finds in narrow loci", narrow, at_least=0.97, error=error),
        Verdict("loci with a PIP of the fit over 0.2 off", **share(flags[FIT]), at_most=0.04),
        Verdict("loci with a PIP of finemap over 0.2 off", **share(flags[FINEMAP]), at_most=0.01),
        Verdict("loci at which finemap converged", **share(flags["converged"]), at_least=0.98),
        Verdict("loci with |z| over 5.5, no set and no warning", flags["silent"].sum(), at_most=0),
    ]


def _flags(outcome: Outcome) -> dict[str, bool]:
    answers = outcome.answers
    return {
        **{m: np.abs(answers[m].pip - answers[LONG].pip).max() > 0.2 for m in (FIT, FINEMAP)},
        "converged": answers[FINEMAP].converged,
        "silent": answers[FIT].is_silent or answers[FINEMAP].is_silent,
    }
