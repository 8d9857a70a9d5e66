"""Several traits together give few false sets and calls, and more calls than apart."""

import sys

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import traits
from validation.peers import mvsusier, remembered
from validation.scoring import Answer, ratio
from validation.session import Session, Verdict

OURS, APART = "finemap", "trait by trait"
_LFSR, _BACKGROUND = 0.05, 0.01
# With 20 traits a locus takes the other methods long, so they get the first loci only.
_MOST_LOCI = 50


def run(session: Session) -> list[Verdict]:
    if not mvsusier.available():
        sys.stderr.write(mvsusier.MISSING + "\n")
    tasks = [
        traits.Task(session.seed, count, share, number)
        for number in range(session.size(300, 20))
        for count in ((6,) if session.quick else (2, 6, 20))
        for share in (0.0, _BACKGROUND)
    ]
    table = pd.DataFrame(
        [row for rows in session.map(_scores, tasks, chunksize=12) for row in rows]
    )
    totals = table.drop(columns="locus").groupby(["traits", "background", "method"]).sum()
    session.save("counts", totals)
    verdicts = []
    for (count, share), loci in table.groupby(["traits", "background"]):
        by_method = {name: own.set_index("locus") for name, own in loci.groupby("method")}
        own = _verdicts(f"{count} traits, {'a' if share else 'no'} background", share, by_method)
        # A few loci say too little about power.
        verdicts += own[:2] if session.quick else own
    return verdicts


def _verdicts(name: str, share: float, by_method: dict[str, pd.DataFrame]) -> list[Verdict]:
    ours = by_method[OURS]

    def over(column: str, other: str) -> Verdict:
        theirs = by_method[other][column]
        value, error = ratio(ours.loc[theirs.index, column], theirs)
        return Verdict(f"{column} over {other}, {name}", value, at_least=1, error=error)

    def false(kind: str, most: float) -> Verdict:
        value, error = ratio(ours[f"false {kind}"], ours[kind])
        return Verdict(f"false {kind}, {name}", value, at_most=most, error=error)

    verdicts = [false("sets", 0.07 if share else 0.05), false("calls", 0.07)]
    if share:
        theirs = by_method[APART]["right calls"]
        value, error = ratio(theirs, ours.loc[theirs.index, "right calls"])
        claim = f"right calls {APART} over ours, {name}"
        verdicts.append(Verdict(claim, value, at_most=1 / 1.3, error=error))
    elif mvsusier.NAME in by_method:
        verdicts += [over(column, mvsusier.NAME) for column in ("effects found", "right calls")]
    if ours["traits"].iloc[0] == 6:
        lost = by_method[APART]["lone effects found"] - ours["lone effects found"]
        value, error = ratio(lost, ours["lone effects"])
        verdicts.append(Verdict(f"lone effects lost, {name}", value, at_most=0.1, error=error))
    return verdicts


def _scores(task: traits.Task) -> list[dict[str, object]]:
    locus = traits.simulate(task)
    data = locus.apart()
    answers = {OURS: Answer.of(smx.finemap(smx.Traits(data), cores=1))}

    is_compared = task.traits < 20 or task.number < _MOST_LOCI
    if is_compared and (task.background_share or task.traits == 6):
        answers[APART] = _side_by_side([Answer.of(smx.finemap(e, cores=1)) for e in data.values()])
    if is_compared and mvsusier.available() and not task.background_share:
        answers |= remembered(mvsusier.run, locus.cross_products())
    about = {"locus": task.number, "traits": task.traits, "background": task.background_share}
    return [about | {"method": name} | _counts(each, locus) for name, each in answers.items()]


def _side_by_side(answers: list[Answer]) -> Answer:
    """Each trait's sets, as calls for that trait alone."""
    lfsr = [
        1 - row for row, each in zip(np.eye(len(answers)), answers, strict=True) for _ in each.sets
    ]
    return Answer(answers[0].pip, [s for each in answers for s in each.sets], lfsr=np.array(lfsr))


def _counts(answer: Answer, locus: traits.Locus) -> dict[str, object]:
    """A call of a set for a trait is right if the set holds a variant that touches that trait."""
    causal, touches = locus.truth.causal, locus.effects != 0
    holds = np.reshape([np.isin(causal, members) for members in answer.sets], (-1, len(causal))) > 0
    calls = np.reshape(answer.lfsr, (-1, touches.shape[1])) < _LFSR
    is_found, is_lone = holds.any(axis=0), touches.sum(axis=1) == 1
    return {
        "sets": len(holds),
        "false sets": np.sum(~holds.any(axis=1)),
        "calls": calls.sum(),
        "false calls": np.sum(calls & ~(holds @ touches)),
        "effects": len(causal),
        "effects found": is_found.sum(),
        "possible calls": touches.sum(),
        "right calls": np.sum(touches & (holds.T @ calls)),
        "lone effects": is_lone.sum(),
        "lone effects found": np.sum(is_found & is_lone),
    }
