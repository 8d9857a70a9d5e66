"""Rare variants give no false sets for a trait that is unbalanced, skewed or has outliers."""

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes, people, scoring
from validation.scoring import Answer, Outcome, Truth
from validation.session import Session, Verdict, generator

_N, _COMMON, _RARE = 4000, 300, 200
_CONTROLS_PER_CASE = {"binary, 1:10": 10, "binary, 1:100": 100, "binary, 1:200": 200}
TRAITS = (*_CONTROLS_PER_CASE, "log-normal", "outliers", "Gaussian")
CORRECTED, UNCORRECTED = "corrected", "uncorrected"


def run(session: Session) -> list[Verdict]:
    results = session.map(_region, [(session.seed, k) for k in range(session.size(100, 12))])
    null, with_effect = ([outcome for both in results for outcome in both[k]] for k in (0, 1))
    has_set = scoring.counts(null).assign(has_set=lambda table: table["sets"] > 0)
    session.save("null", has_set.pivot_table("has_set", "scenario", "method"))
    session.save("one_effect", scoring.summarise(with_effect))
    corrected: pd.DataFrame = has_set[has_set["method"] == CORRECTED]
    verdicts = [
        scoring.share(f"null loci with a set, {name}", rows["has_set"], at_most=0.05)
        for name, rows in corrected.groupby("scenario", sort=False)
    ]
    # If these loci did not fool an uncorrected fit, they would test nothing.
    fooled = has_set.query("method == @UNCORRECTED and scenario != 'Gaussian'")["has_set"]
    return [*verdicts, scoring.share("the same without the correction", fooled, at_least=0.4)]


def _region(task: tuple[int, int]) -> tuple[list[Outcome], list[Outcome]]:
    """Every kind of trait, null and with one common effect, on one region's genotypes."""
    rng = generator("skewed", *task)
    common = genotypes.coalescent(_N, _COMMON, int(rng.integers(2**31)))
    rare = np.zeros((_N, _RARE))
    for column, carriers in zip(rare.T, np.rint(20 ** rng.random(_RARE)), strict=True):
        column[rng.choice(_N, int(carriers), replace=False)] = 1
    X = np.column_stack([common, rare])
    ours = smx.IndividualData(X, rng.normal(size=_N))
    plain = smx.IndividualData(X, rng.normal(size=_N), saddlepoint=False)
    causal, x = people.common_variant(common, rng)

    def outcome(name: str, size: float) -> Outcome:
        y = _trait(name, size * x / np.sqrt(_N), rng)
        answers = {
            CORRECTED: Answer.of(smx.finemap(ours.with_trait(y), cores=1)),
            UNCORRECTED: Answer.of(smx.fit(plain.with_trait(y))),
        }
        return Outcome(name, Truth(causal[: bool(size)]), answers)

    return [outcome(name, 0) for name in TRAITS], [outcome(name, 7) for name in TRAITS]


def _trait(name: str, effect: Floats, rng: np.random.Generator) -> Floats:
    """`effect` is in standard deviations of the trait, to first order."""
    noise = rng.normal(size=_N)
    if name in _CONTROLS_PER_CASE:
        cases = round(_N / (1 + _CONTROLS_PER_CASE[name]))
        risk = np.exp(effect / np.sqrt(cases / _N * (1 - cases / _N)))
        return np.isin(np.arange(_N), rng.choice(_N, cases, False, risk / risk.sum())).astype(float)
    if name == "log-normal":
        return np.exp(noise + effect * np.sqrt(np.expm1(1)))
    if name == "outliers":
        noise[:8] = rng.choice([-1, 1], 8) * rng.uniform(6, 12, 8)
    return noise + effect * noise.std()
