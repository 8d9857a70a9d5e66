"""A simulated locus, written as the files that users have."""

from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

from susiemix_ppl import simulate
from susiemix_ppl.data.individual import IndividualData


def write_demo_files(folder: Path, random_seed: int = 1, n: int = 5000, p: int = 1000) -> None:
    """Genotypes, a phenotype and covariates; summary statistics, LD and a panel; the truth."""
    rng = np.random.default_rng(random_seed)
    everyone = simulate.genotypes(n + 500, p, random_seed=rng)
    X, panel = everyone[:n], everyone[n:]
    trait = simulate.trait(X, sparse_share=0.09, background_share=0.03, random_seed=rng)
    covariates = pd.DataFrame({"age": rng.integers(40, 70, n), "sex": rng.choice(["F", "M"], n)})
    y = trait.y + 0.02 * covariates["age"] + 0.3 * (covariates["sex"] == "M")

    alleles = np.array([list(pair) for pair in rng.choice(["AG", "GA", "CT", "TC", "AC"], p)])
    variants = pd.DataFrame(
        {
            "variant": [f"snp{j + 1}" for j in range(p)],
            "chromosome": "1",
            "position": 1_000_000 + np.cumsum(rng.integers(1, 800, p)),
            "effect_allele": alleles[:, 0],
            "other_allele": alleles[:, 1],
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    people = write_bed(folder / "genotypes.bed", X, variants)
    write_bed(folder / "panel.bed", panel, variants)

    data = IndividualData(X, y, covariates).locus
    (cohort,) = data.cohorts
    se = (
        cohort.per_allele
        * np.sqrt(cohort.moments.yty / (n - 1) / (data.variants["z"] ** 2 + n - 4)).to_numpy()
    )
    everything = np.arange(len(data.kept))
    sumstats = variants.assign(beta=data.variants["z"].to_numpy() * se, se=se, n=n).iloc[data.kept]
    np.save(folder / "ld.npy", data.correlation(everything, everything))
    for name, table in {
        "phenotype": people.assign(trait=y),
        "covariates": people.join(covariates),
        "sumstats": sumstats,
        "truth": variants.assign(effect=trait.sparse_effects).iloc[trait.causal],
    }.items():
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False, float_format="%.7g")


def write_bed(path: Path, X: np.ndarray, variants: pd.DataFrame) -> pd.DataFrame:
    """Write PLINK files, and return the FID and IID that the people were given."""
    people = pd.DataFrame({"FID": "0", "IID": [f"person{i + 1}" for i in range(len(X))]})
    keys = ("sid", "chromosome", "bp_position", "allele_1", "allele_2")
    properties = dict(zip(keys, (column.tolist() for _, column in variants.items()), strict=True))
    to_bed(path, np.asfortranarray(X), {"iid": people["IID"].tolist(), **properties})
    return people
