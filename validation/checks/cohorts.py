"""Several cohorts give few false sets, as many effects as peers, and smaller sets than one."""

import sys

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import ancestries, figures, genotypes, scoring
from validation.panels import wald_z
from validation.peers import remembered, sushie, xmap
from validation.scoring import Answer, Outcome
from validation.session import Session, Verdict, generator

OURS, ALONE, _PLAIN = "finemap", "one population", "no background"
_ALL = list(ancestries.SCENARIOS)
_QUICK = [_PLAIN, "panels, background", "not measured in one"]
# They take seconds a locus, so they get the first loci only.
_LOCI_FOR_PEERS = 100
_SAME = smx.Prior(effect_correlation=1, background_correlation=1)


def run(session: Session) -> list[Verdict]:
    sys.stderr.writelines(f"{peer.MISSING}\n" for peer in (sushie, xmap) if not peer.available())
    # Set sizes vary widely, so a quick run needs more of the loci on which they are compared.
    tasks = [
        (session.seed, number, _ALL if not session.quick else _QUICK if number < 15 else [_PLAIN])
        for number in range(session.size(150, 55))
    ]
    outcomes = [outcome for some in session.map(_answers, tasks, chunksize=5) for outcome in some]
    summary = scoring.summarise(outcomes)
    session.save("rates", summary)
    session.save("rates", figures.rates(summary))

    verdicts = []
    for name in _QUICK if session.quick else _ALL:
        own = [outcome for outcome in outcomes if outcome.scenario == name]
        most = 0.06 if ancestries.SCENARIOS[name].most_cohorts > 3 else 0.05
        verdicts.append(scoring.false_sets(f"false sets, {name}", own, OURS, most))
    plain = [outcome for outcome in outcomes if outcome.scenario == _PLAIN]
    size, error = scoring.relative_size(plain, OURS, ALONE)
    verdicts.append(Verdict("set size over one population's", size, at_most=0.8, error=error))
    for peer in (each.NAME for each in (sushie, xmap) if each.available()):
        both = [outcome for outcome in plain if peer in outcome.answers]
        session.save(f"beside_{peer}", scoring.summarise(both))
        power, error = scoring.relative_power(both, OURS, peer)
        verdicts.append(Verdict(f"effects found over {peer}'s", power, at_least=1, error=error))
        size, error = scoring.relative_size(both, OURS, peer)
        verdicts.append(Verdict(f"set size over {peer}'s", size, at_most=1.1, error=error))

    gaps = session.map(_split_in_four, [(session.seed, k) for k in range(session.size(150, 4))], 5)
    session.save("split", pd.DataFrame({"largest_pip_difference": gaps}))
    return [*verdicts, Verdict("PIP difference, one cohort split in four", max(gaps), at_most=0.05)]


def _answers(task: tuple[int, int, list[str]]) -> list[Outcome]:
    outcomes = []
    for name in task[2]:
        own = ancestries.Task(task[0], name, task[1])
        locus = ancestries.simulate(own)
        answers = {OURS: Answer.of(smx.finemap(smx.Cohorts(locus.data), cores=1))}
        if name == _PLAIN:
            answers[ALONE] = Answer.of(smx.finemap(ancestries.one_population(own, locus), cores=1))
            answers |= _of_peers(locus) if own.number < _LOCI_FOR_PEERS else {}
        # A variant that no cohort can use is still in the union, so indices are the simulation's.
        outcomes.append(Outcome(name, locus.truth, answers))
    return outcomes


def _of_peers(locus: ancestries.Locus) -> dict[str, Answer]:
    X, y, answers = locus.genotypes, locus.traits, dict[str, Answer]()
    if sushie.available():
        answers |= remembered(sushie.run, {"X": X, "y": y})
    if xmap.available():
        R = np.stack([np.corrcoef(each.T) for each in X], axis=2)
        arrays = {
            "z": np.transpose(list(map(wald_z, X, y, strict=True))),
            "R": R,
            "n": list(map(len, y)),
        }
        answers |= remembered(xmap.run, arrays)
    return answers


def _split_in_four(task: tuple[int, int]) -> float:
    """20,000 people. Every other locus has a background."""
    seed, number = task
    region = int(generator("split", seed, number // 5).integers(2**31))
    X, rng = genotypes.coalescent(20_000, 200, region), generator("split", "locus", *task)
    share = 0.002 * (number % 2)
    y = smx.simulate.trait(
        X, n_effects=2, sparse_share=0.004, background_share=share, random_seed=rng
    ).y
    parts = {str(k): smx.IndividualData(X[k::4], y[k::4]) for k in range(4)}
    # Long chains, so that the difference is not that of chance.
    whole, split = (
        smx.sample(data, _SAME, draws=3000, cores=1, random_seed=rng, progressbar=False).pip
        for data in (smx.IndividualData(X, y), smx.Cohorts(parts))
    )
    return float(np.abs(whole.to_numpy() - split.to_numpy()).max())
