"""The mixture keeps false sets at 5%, and loses little power where it was not needed."""

from validation import figures, loci, scoring, study
from validation.loci import WITH_BACKGROUND
from validation.session import Session, Verdict
from validation.study import LEARNED, MCMC, PLAIN

GROUPS = {
    "no background": ["no background"],
    "with a background": WITH_BACKGROUND,
    "small n": ["n = 50 to 100"],
}


def run(session: Session) -> list[Verdict]:
    outcomes = study.outcomes(session, loci.tasks(session.seed, 0.05 if session.quick else 1))
    groups = {name: [o for o in outcomes if o.scenario in some] for name, some in GROUPS.items()}
    pooled = [o._replace(scenario="any background") for o in groups["with a background"]]
    summary = scoring.summarise(outcomes + pooled)
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))
    session.save("calibration", figures.calibration(groups))

    verdicts = [
        scoring.false_sets(f"false sets of the fit, {name}", some, LEARNED, at_most=0.05)
        for name, some in groups.items()
    ]
    verdicts.append(scoring.false_sets("false sets of MCMC", outcomes, MCMC, at_most=0.05))
    found = scoring.counts(groups["no background"]).groupby("method")["found"]
    power, error = scoring.ratio(found.get_group(LEARNED), found.get_group(PLAIN))
    claim = "effects found without a background, over plain SuSiE's"
    return [*verdicts, Verdict(claim, power, at_least=0.92, error=error)]
