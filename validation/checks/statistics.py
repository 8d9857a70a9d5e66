"""Score and Wald statistics give the same sets, even where one variant explains much of a trait."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from validation import genotypes, scoring
from validation.scoring import Answer, Outcome, Truth
from validation.session import Session, Verdict, generator

_N, _P, _PANEL = 9000, 300, 500
_LEAD_SHARES = (0.1, 0.2, 0.3, 0.45, 0.6)
# What the others are compared with: Wald statistics that are declared to be so.
_DECLARED = "declared"
_HEADERS = {
    "BOLT-LMM": "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ BETA SE P_BOLT_LMM_INF",
    "fastGWA": "SNP CHR POS N A1 A2 AF1 BETA SE P",
    "REGENIE": "ID CHROM GENPOS N ALLELE1 ALLELE0 A1FREQ BETA SE LOG10P",
    "GWAS Catalog": "rsid chromosome base_pair_location n effect_allele other_allele "
    "effect_allele_frequency beta standard_error p_value",
}
# The Catalog holds both kinds under one header, and so does fastGWA, which has a linear mode.
_INPUTS = [
    *(("arrays", kind) for kind in ("wald", "score")),
    *((header, "score") for header in _HEADERS),
    *((header, "wald") for header in ("fastGWA", "GWAS Catalog")),
]


def run(session: Session) -> list[Verdict]:
    answer = partial(_locus, _INPUTS[: session.size(len(_INPUTS), 3)])
    results = session.map(answer, [(session.seed, k) for k in range(session.size(50, 10))])
    outcomes = [outcome for some in results for outcome in some]
    session.save("rates", scoring.summarise(outcomes))
    same = pd.DataFrame([_has_same_sets(o) for o in outcomes], [o.scenario for o in outcomes])
    session.save("same_sets", same.groupby(level=0).mean().T)

    verdicts = []
    for ld, own in same.groupby(level=0):
        some = [outcome for outcome in outcomes if outcome.scenario == ld]
        for name in own:
            claim = f"{name}, {ld}"
            verdicts.append(scoring.share(f"the same sets, {claim}", own[name], at_least=0.95))
            verdicts.append(scoring.false_sets(f"false sets, {claim}", some, name, at_most=0.05))
    return verdicts


def _has_same_sets(outcome: Outcome) -> dict[str, bool]:
    """Each side has every firm set of the other. Those near the line come and go with the seed."""

    def has_those_of(one: Answer, other: Answer) -> bool:
        held = [variant for members in one.sets for variant in members]
        firm = (
            s for s, presence in zip(other.sets, other.presences, strict=True) if presence > 0.9
        )
        return all(np.isin(members, held).any() for members in firm)

    answers = dict(outcome.answers)
    declared = answers.pop(_DECLARED)
    return {k: has_those_of(a, declared) and has_those_of(declared, a) for k, a in answers.items()}


def _locus(sources: list[tuple[str, str]], task: tuple[int, int]) -> list[Outcome]:
    """A lead that explains 10 to 60% of the trait, and two effects of |z| 6 to 12."""
    rng, lead_share = generator("statistics", *task), _LEAD_SHARES[task[1] % len(_LEAD_SHARES)]
    everyone = genotypes.coalescent(_N + _PANEL, _P, int(rng.integers(2**31))).astype(float)
    X, panel = np.split(everyone[:, np.ptp(everyone[_N:], axis=0) > 0], [_N])
    causal = rng.choice(X.shape[1], 3, replace=False)
    sizes = np.append(np.sqrt(lead_share), rng.choice([-1, 1], 2) * rng.uniform(6, 12, 2) / _N**0.5)
    y = X[:, causal] @ (sizes / X[:, causal].std(axis=0))
    y += np.sqrt(1 - sizes @ sizes) * rng.normal(size=_N)
    r = (y - y.mean()) @ X / (_N * X.std(axis=0) * y.std())
    z = {"score": r * np.sqrt(_N), "wald": r * np.sqrt((_N - 2) / (1 - r**2))}
    beta, outcomes = r * y.std() / X.std(axis=0), []

    for ld, people in {"in-sample LD": X, "a panel": panel}.items():
        R = np.corrcoef(people.T)
        inputs = {_DECLARED: smx.SummaryStats(z["wald"], R, _N, statistic="wald")}
        for source, kind in sources:
            inputs[f"{source}, {kind}"] = (
                smx.SummaryStats(z[kind], R, _N)
                if source == "arrays"
                else _from_file(_HEADERS[source], beta, z[kind], X.mean(axis=0) / 2, R)
            )
        answers = {name: Answer.of(smx.finemap(data, cores=1)) for name, data in inputs.items()}
        outcomes.append(Outcome(ld, Truth(causal), answers))
    return outcomes


def _from_file(
    header: str, beta: Floats, z: Floats, frequency: Floats, R: Floats
) -> smx.SummaryStats:
    places, log_p = 1 + np.arange(len(z)), np.log(2) + log_ndtr(-np.abs(z))
    p = -log_p / np.log(10) if "LOG10P" in header else np.exp(log_p)
    size = 0 if "BOLT" in header else _N
    columns = [f"rs{k}" for k in places], 1, places, size, "A", "G", frequency, beta, beta / z, p
    with TemporaryDirectory() as folder:
        table, ld = Path(folder, "statistics.tsv"), Path(folder, "ld.npy")
        rows = pd.DataFrame(dict(zip(header.split(), columns, strict=True)))
        rows.to_csv(table, sep="\t", index=False, float_format="%.6g")
        np.save(ld, R)
        return smx.read_summary_stats(table, ld=ld, n=_N, assume_aligned=True)
