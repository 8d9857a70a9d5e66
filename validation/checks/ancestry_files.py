"""Three ancestries, through `gwas`, from files that each lack the variants that are rare there."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msprime
import numpy as np
import pandas as pd
from bed_reader import to_bed

import susiemix_ppl as smx
from susiemix_ppl.arrays import Ints
from validation import scoring
from validation.ancestries import PANEL, large_study_z
from validation.scoring import Answer, Outcome, Truth
from validation.session import Session, Verdict, generator

SIZES = {"EUR": 200_000, "EAS": 60_000, "AFR": 25_000}
_PEOPLE, _LENGTH, _SPACING, _LOCI_PER_REGION, _LEAST_MAF = 2000, 200_000, 2_000_000, 5, 0.01
# A panel lists every site if all ancestries were called together. Otherwise it has only its own.
_TOGETHER = {"together": "all", "together, panels cut at 1%": "cut"}


class Locus(NamedTuple):
    """Each ancestry's statistics, and its (person, variant) panel."""

    statistics: list[pd.DataFrame]
    panels: list[Ints]
    causal: Ints


def run(session: Session) -> list[Verdict]:
    tasks = [(session.seed, number) for number in range(session.size(150, 10))]
    loci = session.map(_simulated, tasks, chunksize=_LOCI_PER_REGION)
    with TemporaryDirectory() as scratch:
        folder, found = Path(scratch), {}
        _write(folder, loci)
        batch = smx.Batch(cores=session.cores)
        common: dict[str, Any] = {"regions": folder / "loci.bed", "batch": batch}
        for method, kind in _TOGETHER.items():
            smx.gwas(cohorts=folder / f"{kind}.tsv", out=folder / kind, **common)
            found[method] = _answers(folder / kind, loci)
        for name in SIZES:
            smx.gwas(folder / f"{name}.tsv", folder / f"{name}.all.bed", folder / name, **common)
            found[name] = _answers(folder / name, loci)
    outcomes = [
        Outcome("files", Truth(locus.causal), {method: own[k] for method, own in found.items()})
        for k, locus in enumerate(loci)
    ]
    rates = scoring.summarise(outcomes)
    session.save("rates", rates)
    best, verdicts = rates.loc["files"].loc[list(SIZES), "power"].idxmax(), []
    for method in _TOGETHER:
        power, error = scoring.relative_power(outcomes, method, best)
        size, size_error = scoring.relative_size(outcomes, method, best)
        verdicts += [
            scoring.false_sets(f"false sets, {method}", outcomes, method, 0.05),
            Verdict(f"effects found over {best}'s, {method}", power, at_least=1, error=error),
            Verdict(f"set size over {best}'s, {method}", size, at_most=1, error=size_error),
        ]
    # A few loci say too little about power and size.
    return verdicts[::3] if session.quick else verdicts


@lru_cache(maxsize=1)
def _ancestries(seed: int) -> list[Ints]:
    """A rough out-of-Africa history. Only variants that reach 1% somewhere are kept."""
    demography = msprime.Demography()
    for name, size in {
        "EUR": 8000,
        "EAS": 6000,
        "AFR": 15_000,
        "out": 2500,
        "first": 12_000,
    }.items():
        demography.add_population(name=name, initial_size=size)
    demography.add_population_split(1000, derived=["EUR", "EAS"], ancestral="out")
    demography.add_population_split(2500, derived=["out", "AFR"], ancestral="first")
    ancestry = msprime.sim_ancestry(
        dict.fromkeys(SIZES, _PEOPLE + PANEL),
        demography=demography,
        sequence_length=_LENGTH,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    mutated = msprime.sim_mutations(ancestry, rate=1.5e-8, model="binary", random_seed=seed)
    alleles = mutated.genotype_matrix().astype(np.int8)
    everyone = np.split((alleles[:, ::2] + alleles[:, 1::2]).T, len(SIZES))
    is_common = np.any([_is_common(people[:_PEOPLE]) for people in everyone], axis=0)
    return [people[:, is_common] for people in everyone]


def _is_common(people: Ints) -> np.ndarray:
    return np.abs(people.mean(axis=0) / 2 - 0.5) < 0.5 - _LEAST_MAF


def _simulated(task: tuple[int, int]) -> Locus:
    """One to three effects, with a |z| of 5 to 15 in all ancestries together.

    Per allele they differ by 20% between ancestries. Each is common in one at least.
    """
    seed, number = task
    everyone = _ancestries(
        int(generator("files", seed, number // _LOCI_PER_REGION).integers(1, 2**31))
    )
    rng, sizes = generator("files", "locus", *task), np.array(list(SIZES.values()))
    sds = np.array([people[:_PEOPLE].std(axis=0) for people in everyone])
    information = sizes @ sds**2
    # Most associations that a GWAS finds are at variants that are common in much of it.
    chances = np.sqrt(information) / np.sqrt(information).sum()
    causal = np.sort(rng.choice(len(chances), rng.integers(1, 4), replace=False, p=chances))
    effects = rng.choice([-1, 1], len(causal)) * rng.uniform(5, 15, len(causal))
    effects /= np.sqrt(information[causal])
    statistics = []
    for people, n, sd in zip(everyone, sizes, sds, strict=True):
        own = np.bincount(causal, effects * rng.normal(1, 0.2, len(causal)), len(sd))
        z, se = (
            large_study_z(people[:_PEOPLE], own * sd * np.sqrt(n), rng),
            1 / (sd * np.sqrt(n) + 1e-9),
        )
        table = _variants(number, len(sd)).assign(BETA=z * se, SE=se, N=n)
        statistics.append(table[_is_common(people[:_PEOPLE])])
    return Locus(statistics, [people[_PEOPLE:] for people in everyone], causal)


def _variants(number: int, count: int) -> pd.DataFrame:
    names, positions = [f"v{number}_{j}" for j in range(count)], 100 * np.arange(1, count + 1)
    table = {"SNP": names, "CHR": "1", "BP": _SPACING * number + positions}
    return pd.DataFrame(table).assign(effect_allele="A", other_allele="G")


def _write(folder: Path, loci: list[Locus]) -> None:
    listed = pd.concat(_variants(k, locus.panels[0].shape[1]) for k, locus in enumerate(loci))
    fields = ["sid", "chromosome", "bp_position", "allele_1", "allele_2"]
    for c, name in enumerate(SIZES):
        statistics = pd.concat(locus.statistics[c] for locus in loci)
        statistics.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
        panel = np.hstack([locus.panels[c] for locus in loci])
        for kind, has in {"all": np.full(len(listed), True), "cut": _is_common(panel)}.items():
            properties = dict(zip(fields, listed[has].to_numpy().T.tolist(), strict=True))
            to_bed(folder / f"{name}.{kind}.bed", np.asfortranarray(panel[:, has]), properties)
    for kind in _TOGETHER.values():
        rows = (f"{name}\t{name}.tsv\t{name}.{kind}.bed\n" for name in SIZES)
        (folder / f"{kind}.tsv").write_text("name\tsumstats\tpanel\n" + "".join(rows))
    rows = (f"1\t{_SPACING * k}\t{_SPACING * (k + 1)}\tlocus{k}\n" for k in range(len(loci)))
    (folder / "loci.bed").write_text("".join(rows))


def _answers(out: Path, loci: list[Locus]) -> list[Answer]:
    answers = []
    for number, locus in enumerate(loci):
        result = smx.load(out, f"locus{number}")
        answer, at = (
            Answer.of(result),
            result.variants["position"].to_numpy(int) % _SPACING // 100 - 1,
        )
        pip = np.bincount(at, answer.pip, locus.panels[0].shape[1]).astype(float)
        answers.append(answer._replace(pip=pip, sets=[at[members] for members in answer.sets]))
    return answers
