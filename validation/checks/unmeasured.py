"""A causal variant that some statistics lack gives neither false sets nor several."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from validation import ancestries, scoring
from validation.ancestries import PANEL, N, large_study_z
from validation.scoring import Answer, Outcome, Truth, share
from validation.session import Session, Verdict, generator

_P, _STUDY, _OURS = 400, 200_000, "finemap"


class Scenario(NamedTuple):
    """The last cohort's statistics lack the first causal variant, whose |z| is within `sizes`."""

    has_others: bool
    is_in_ld: bool
    has_panel: bool
    sizes: tuple[float, float]


_LD = {(True, True): "its panel has it", (False, True): "its panel lacks it"}
_LD |= {(True, False): "its own LD has it", (False, False): "its own LD lacks it"}
SCENARIOS = {f"cohorts, {words}": Scenario(True, *ld, (8, 40)) for ld, words in _LD.items()}
SCENARIOS |= {f"alone, {words}": Scenario(False, *ld, (15, 100)) for ld, words in _LD.items()}


def run(session: Session) -> list[Verdict]:
    tasks = [(session.seed, number) for number in range(session.size(150, 20))]
    done = [each for some in session.map(_answers, tasks, chunksize=5) for each in some]
    outcomes = [outcome for outcome, _ in done]
    loci = pd.DataFrame(
        (o.scenario, len(o.answers[_OURS].sets) > 1, is_told) for o, is_told in done
    ).set_axis(["scenario", "several", "told"], axis=1)
    told = loci[loci["several"]].groupby("scenario")["told"].mean().rename("of those, told")
    rates = scoring.summarise(outcomes).droplevel("method")
    session.save("rates", rates.join([loci.groupby("scenario")["several"].mean(), told]))

    verdicts = []
    for name, scenario in SCENARIOS.items():
        own, sets = loci[loci["scenario"] == name], [o for o in outcomes if o.scenario == name]
        if scenario.has_others:
            verdicts.append(scoring.false_sets(f"false sets, {name}", sets, _OURS, 0.06))
        elif scenario.is_in_ld:
            verdicts.append(share(f"loci with several sets, {name}", own["several"], at_most=0.1))
        else:
            is_silent = own["several"] & ~own["told"]
            verdicts.append(share(f"several sets and no word, {name}", is_silent, at_most=0.05))
    return verdicts


def _answers(task: tuple[int, int]) -> list[tuple[Outcome, bool]]:
    """For each scenario, the outcome, and whether the result says that its signals may be one."""
    seed, number = task
    region = int(generator("region", seed, number // 5).integers(2**31))
    everyone, done = ancestries.populations(2 + number // 5 % 2, N + PANEL, _P, region), []
    for name, scenario in SCENARIOS.items():
        rng = generator("unmeasured", seed, name, number)
        causal = rng.choice(_P, rng.integers(1, 4) if scenario.has_others else 1, replace=False)
        sizes = np.append(rng.uniform(*scenario.sizes), rng.uniform(4, 8, len(causal) - 1))
        sizes *= rng.choice([-1, 1], len(causal))
        cohorts = everyone if scenario.has_others else everyone[:1]
        data = {}
        for c, people in enumerate(cohorts):
            expected = np.bincount(causal, sizes * rng.uniform(0.8, 1.2, len(causal)), _P).astype(
                float
            )
            lacked = causal[:1] if c == len(cohorts) - 1 else causal[:0]
            data[f"P{c}"] = _statistics(people, expected, lacked, scenario, rng)
        result = smx.finemap(smx.Cohorts(data), cores=1)
        answer, names = Answer.of(result), result.variants.index.str[1:].astype(int).to_numpy()
        answer = answer._replace(
            pip=np.bincount(names, answer.pip, _P).astype(float),
            sets=[names[each] for each in answer.sets],
        )
        outcome = Outcome(name, Truth(np.sort(causal)), {_OURS: answer})
        done.append((outcome, "may be one" in str(result.diagnostics)))
    return done


def _statistics(
    people: Ints, expected: Floats, lacked: Ints, scenario: Scenario, rng: np.random.Generator
) -> smx.SummaryStats:
    names = pd.Index([f"v{j}" for j in range(_P)])
    z = pd.Series(large_study_z(people[:N], expected, rng), names).drop(names[lacked])
    panel = pd.DataFrame(people[N:] if scenario.has_panel else people[:N], columns=names)
    panel = panel if scenario.is_in_ld else panel[z.index]
    return smx.SummaryStats(z, n=_STUDY, panel=panel, statistic="score")
