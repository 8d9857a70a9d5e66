"""Any method's answer, scored against the truth."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from validation.session import Verdict


class Answer(NamedTuple):
    pip: Floats
    sets: list[Ints]
    seconds: float = np.nan
    # (set, trait) local false sign rates, with several traits.
    lfsr: Floats = np.empty((0, 0))
    converged: bool = True
    # Whether a significant variant has neither a set nor a warning.
    is_silent: bool = False
    # By set, for our own methods.
    presences: tuple[float, ...] = ()
    chances_false: tuple[float, ...] = ()

    @classmethod
    def of(cls, result: smx.Result) -> Answer:
        sets = [found.indices for found in result.credible_sets]
        is_heard = bool(sets or result.diagnostics.warnings)
        is_silent = bool(result.variants["z"].abs().max() > 5.5 and not is_heard)
        presences = tuple(found.presence for found in result.credible_sets)
        chances = tuple(found.chance_false for found in result.credible_sets)
        pip = result.pip.to_numpy()
        names = result.provenance["effect_units"]
        lfsr = result.effects()["lfsr"].to_numpy(float).reshape(len(sets), len(names))
        return cls(pip, sets, np.nan, lfsr, result.converged, is_silent, presences, chances)


class Truth(NamedTuple):
    """The effects to be found, and minor ones that it is not wrong to report."""

    causal: Ints
    minor: Ints = np.empty(0, dtype=int)


class Outcome(NamedTuple):
    """Every method's answer at one locus."""

    scenario: str
    truth: Truth
    answers: dict[str, Answer]


def counts(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """A row for each locus and method."""
    rows = []
    for locus, (scenario, truth, answers) in enumerate(outcomes):
        real = np.union1d(truth.causal, truth.minor)
        for method, (pip, sets, *_) in answers.items():
            confident = np.flatnonzero(pip > 0.9)
            row = {
                "sets": len(sets),
                "false_sets": sum(not np.isin(members, real).any() for members in sets),
                "confident": len(confident),
                "false_confident": np.isin(confident, real, invert=True).sum(),
                "effects": len(truth.causal),
                "found": sum(any(j in members for members in sets) for j in truth.causal),
                "members": sum(map(len, sets)),
            }
            rows.append({"locus": locus, "scenario": scenario, "method": method, **row})
    return pd.DataFrame(rows)


def ratio(above: pd.Series, below: pd.Series) -> tuple[float, float]:
    """Σabove / Σbelow and its standard error, with loci as the independent units."""
    if not below.sum():
        return np.nan, np.nan
    value = above.sum() / below.sum()
    return value, np.linalg.norm(above.to_numpy() - value * below.to_numpy()) / below.sum()


def pooled(outcomes: Iterable[Outcome], method: str) -> tuple[Floats, Floats]:
    """Every variant's PIP, and whether it is causal. Minor effects count neither way."""
    pips, causal = [], []
    for _, truth, answers in outcomes:
        variants = np.arange(len(answers[method].pip))
        scored = np.setdiff1d(variants, np.setdiff1d(truth.minor, truth.causal))
        pips.append(answers[method].pip[scored])
        causal.append(np.isin(scored, truth.causal))
    return np.concatenate(pips), np.concatenate(causal)


def average_precision(outcomes: Iterable[Outcome], method: str) -> float:
    pips, causal = pooled(outcomes, method)
    ranked, of_causal = np.sort(pips), np.sort(pips[causal == 1])
    called = len(ranked) - np.searchsorted(ranked, of_causal)
    return float(np.mean((len(of_causal) - np.searchsorted(of_causal, of_causal)) / called))


def jackknife(statistic: Callable[[list[Outcome]], float], outcomes: list[Outcome]) -> float:
    """The standard error of a statistic, from leaving out each tenth of the loci."""
    k = min(10, len(outcomes))
    parts = [statistic([o for i, o in enumerate(outcomes) if i % k != left]) for left in range(k)]
    return float(np.std(parts) * np.sqrt(k - 1))


def summarise(outcomes: list[Outcome]) -> pd.DataFrame:
    """Rates and their standard errors, by scenario and method."""
    rates = {
        "false_sets": ("false_sets", "sets"),
        "false_confident": ("false_confident", "confident"),
        "power": ("found", "effects"),
        "set_size": ("members", "sets"),
    }
    rows = {}
    for (scenario, method), group in counts(outcomes).groupby(["scenario", "method"], sort=False):
        row = {"loci": len(group), "sets": group["sets"].sum()}
        for name, (above, below) in rates.items():
            row[name], row[f"{name}_se"] = ratio(group[above], group[below])
        same = [outcomes[locus] for locus in group["locus"]]
        row["average_precision"] = average_precision(same, method)
        row["average_precision_se"] = jackknife(partial(average_precision, method=method), same)
        rows[scenario, method] = row
    return pd.DataFrame(rows).T.rename_axis(["scenario", "method"])


def sets_of(outcomes: Iterable[Outcome], method: str) -> pd.DataFrame:
    """A row for each of our sets: whether it is false, and what it claims."""
    rows = [
        (not np.isin(members, np.union1d(*truth)).any(), *claims)
        for _, truth, answers in outcomes
        for answer in [answers[method]]
        for members, *claims in zip(answer.sets, *answer[-2:], strict=True)
    ]
    return pd.DataFrame(rows, columns=["is_false", "presence", "chance_false"])


def false_sets(claim: str, outcomes: list[Outcome], method: str, at_most: float) -> Verdict:
    return share(claim, sets_of(outcomes, method)["is_false"], at_most=at_most)


def share(claim: str, flags: ArrayLike, **limit: float) -> Verdict:
    """The error is that of a share at the limit, so a bad result cannot widen its own margin."""
    (line,), values = limit.values(), np.asarray(flags, dtype=float)
    if not len(values):
        return Verdict(claim, np.nan, error=np.inf, **limit)
    return Verdict(claim, values.mean(), error=np.sqrt(line * (1 - line) / len(values)), **limit)


def relative_power(outcomes: list[Outcome], method: str, other: str) -> tuple[float, float]:
    """The effects that one method finds over those that another does, and the standard error."""
    found = counts(outcomes).groupby("method")["found"]
    return ratio(found.get_group(method), found.get_group(other))


def relative_size(outcomes: list[Outcome], method: str, other: str) -> tuple[float, float]:
    """The mean size of one method's sets over another's, and its standard error."""

    def relative(some: list[Outcome]) -> float:
        ours, theirs = ([len(s) for o in some for s in o.answers[m].sets] for m in (method, other))
        return float(np.mean(ours) / np.mean(theirs))

    return relative(outcomes), jackknife(relative, outcomes)
