import numpy as np
import pandas as pd
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed


def variant_table(chromosome, positions):
    names = [f"v{chromosome}_{position}" for position in positions]
    columns = {"variant": names, "chromosome": str(chromosome), "position": positions}
    return pd.DataFrame(columns).assign(effect_allele="A", other_allele="G")


@pytest.fixture(scope="session")
def qtl_study(tmp_path_factory):
    """Arguments for 40 genes in overlapping windows. Gene g has an effect at variant 10g + 5."""
    folder, rng = tmp_path_factory.mktemp("qtl"), np.random.default_rng(0)
    X = smx.simulate.genotypes(200, 400, ld_length=10, min_maf=0.1, random_seed=1)
    people = write_bed(folder / "g.bed", X, variant_table(1, 1000 * np.arange(1, 401)))["IID"]
    batch = rng.normal(size=200)
    values = (
        X[:, 5::10].T / X[:, 5::10].T.std(axis=1, keepdims=True)
        + batch
        + rng.normal(size=(40, 200))
    )
    values[3, :5] = np.nan
    ends = 10_000 * np.arange(40) + 6000
    genes = pd.DataFrame(
        {"#chr": "chr1", "start": ends - 1, "end": ends, "id": [f"g{k}" for k in range(40)]}
    )
    genes.join(pd.DataFrame(values, columns=people).iloc[:, ::-1]).to_csv(
        folder / "y.bed", sep="\t", index=False
    )
    pd.DataFrame([batch], ["batch"], people).to_csv(folder / "c.txt", sep="\t")
    files = (
        "--genotypes",
        folder / "g.bed",
        "--phenotypes",
        folder / "y.bed",
        "--covariates",
        folder / "c.txt",
    )
    return "qtl", *files, "--window", 30_000


@pytest.fixture(scope="session")
def gwas_study(tmp_path_factory):
    """One signal on each of chromosomes 1, 2, 3 (which has no panel) and in the MHC."""
    folder, parts = tmp_path_factory.mktemp("gwas"), []
    for chromosome in (1, 2, 3, 6):
        X = smx.simulate.genotypes(2000, 150, min_maf=0.1, random_seed=chromosome)
        y = 0.4 * X[:, 75] / X[:, 75].std() + np.random.default_rng(chromosome).normal(size=2000)
        variants = variant_table(chromosome, 30_000_000 + 1000 * np.arange(150))
        parts.append(variants.assign(z=twins.z_scores(X, y)))
        if chromosome != 3:
            write_bed(folder / f"panel.{chromosome}.bed", X[:800], variants)
    pd.concat(parts).to_csv(folder / "gwas.tsv.gz", sep="\t", index=False)
    return (
        "gwas",
        "--sumstats",
        folder / "gwas.tsv.gz",
        "--panel",
        folder / "panel.{chrom}.bed",
        "--n",
        2000,
    )
