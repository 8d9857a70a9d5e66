"""In real LD, a signal keeps its set whether the LD is long or the window is narrow."""

import sys

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from validation import genotypes, real, scoring
from validation.scoring import Answer, Outcome, Truth, share
from validation.session import Session, Verdict, generator
from validation.study import FINEMAP, PLAIN, plain_susie

_SEGREGANTS, _NARROW, _WIDE = 1080, 100_000, 500_000
_LEAST_FOUND = {7: 0.7, 12: 0.95}
# The top variant of the LDL locus, and widths about it. The last region is off its centre.
_LDL_PEAK = 25_768_937
_LDL_REGIONS = [
    *(
        f"1:{_LDL_PEAK - 500 * kilobases}-{_LDL_PEAK + 500 * kilobases}"
        for kilobases in (*range(120, 500, 20), *range(500, 1001, 100))
    ),
    "1:25650000-25900000",
]


def run(session: Session) -> list[Verdict]:
    if not real.available():
        sys.stderr.write(real.MISSING + "\n")
        return []
    return [*_in_yeast(session), _in_ldl(session), *_in_geuvadis(session)]


def _in_yeast(session: Session) -> list[Verdict]:
    tasks = [(session.seed, z, k) for z in _LEAST_FOUND for k in range(session.size(300, 40))]
    outcomes = session.map(_lone_effect, tasks)
    session.save("yeast", scoring.summarise(outcomes))
    found = scoring.counts(outcomes).query("method == @FINEMAP").groupby("scenario")["found"]
    return [
        share(f"lone effects found in yeast, z = {z}", found.get_group(f"z = {z}"), at_least=least)
        for z, least in _LEAST_FOUND.items()
    ]


def _lone_effect(task: tuple[int, int, int]) -> Outcome:
    rng, yeast, z = generator("lone effect", *task), real.yeast(), task[1]
    causal = rng.integers(len(yeast.position))
    variants = yeast.around(yeast.chromosome[causal], yeast.position[causal], _NARROW)
    people = rng.permutation(len(yeast.X))[:_SEGREGANTS]
    x = yeast.X[people, causal]
    y = z * x / x.std() / np.sqrt(_SEGREGANTS) + rng.normal(size=_SEGREGANTS)
    data = smx.IndividualData(yeast.X[np.ix_(people, variants)], y)
    answers = {FINEMAP: Answer.of(smx.finemap(data, cores=1)), PLAIN: Answer.of(plain_susie(data))}
    return Outcome(f"z = {z}", Truth(np.flatnonzero(variants == causal)), answers)


def _in_ldl(session: Session) -> Verdict:
    regions = _LDL_REGIONS[:: session.size(1, 5)]
    presences = pd.Series(session.map(_ldl_presence, regions), regions, name="presence")
    session.save("ldl", presences.to_frame())
    return Verdict("windows of the LDL locus without a set", presences.isna().sum(), at_most=0)


def _ldl_presence(region: str) -> float:
    folder = genotypes.DATA / "gwas_ldl"
    data = smx.read_summary_stats(folder / "ldl.txt", panel=folder / "panel.bed", region=region)
    return max((s.presence for s in smx.finemap(data, cores=1).credible_sets), default=np.nan)


def _in_geuvadis(session: Session) -> list[Verdict]:
    genes = generator(session.seed, "genes").permutation(len(real.geuvadis()[1]))
    table = pd.DataFrame(
        filter(None, session.map(_windows, genes[: session.size(608, 110)].tolist()))
    )
    session.save("geuvadis", table)
    return [
        share(f"genes whose sure sets at {claim}", table[column].dropna(), at_least=0.9)
        for column, claim in (
            ("kept_when_widened", "±100 kb are there at ±500 kb"),
            ("kept_when_narrowed", "±500 kb are there at ±100 kb"),
        )
    ]


def _windows(gene: int) -> dict[str, float]:
    """Nothing for a gene that has no variant near significance."""
    study, starts = real.geuvadis()
    narrow, wide = (study.around("22", starts[gene], reach) for reach in (_NARROW, _WIDE))
    y = study.Y[:, gene]
    top = np.abs(real.marginal_z(study.X[:, narrow], y, study.covariates)).max(initial=0)
    if top < 4.5:
        return {}
    near, far = (
        smx.finemap(
            smx.IndividualData(study.X[:, own], y, study.covariates, variants=own), cores=1
        ).credible_sets
        for own in (narrow, wide)
    )

    def are_kept(sets: list[smx.CredibleSet], others: list[smx.CredibleSet]) -> float:
        # A signal that lies outside the narrow window cannot be found in it.
        sure = [found for found in sets if found.presence > 0.95 and found.lead in narrow]
        held = {variant for found in others for variant in found.variants}
        return all(held & set(found.variants) for found in sure) if sure else np.nan

    return {
        "gene": gene,
        "top_z": top,
        "narrow_sets": len(near),
        "wide_sets": len(far),
        "sure_sets_outside": sum(s.presence > 0.95 and s.lead not in narrow for s in far),
        "kept_when_widened": are_kept(near, far),
        "kept_when_narrowed": are_kept(far, near),
    }
