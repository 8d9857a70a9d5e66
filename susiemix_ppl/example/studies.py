"""A small GWAS in two ancestries, and a small QTL study, over the same four loci."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from susiemix_ppl import simulate
from susiemix_ppl.arrays import Floats
from susiemix_ppl.example.locus import write_bed

_LOCI, _PER_LOCUS = 4, 400
_GWAS_PEOPLE, _PANEL_PEOPLE, _QTL_PEOPLE = 10_000, 2_000, 500
# Each chromosome is one locus. A causal variant is (chromosome, how far along it lies).
_CAUSAL = {
    "trait": [(1, 0.5), (2, 0.4), (3, 0.3), (3, 0.7)],
    "GENE1": [(1, 0.5)],
    "GENE2": [(2, 0.6)],
    "GENE3": [],
}
# The last locus has many small effects on the trait, and no large one.
_BACKGROUND_SHARE = 0.025
# In standard deviations of the phenotype per standard deviation of the genotype.
_TRAIT_EFFECT, _GENE_EFFECT = 0.1, 0.5
_TISSUE_EFFECTS = {
    "blood": (0.19, 0.4, 0),
    "liver": (0.19, 0, 0),
    "lung": (0.19, 0, 0),
    "skin": (0.19, 0, 0),
}


def write_studies(folder: Path, random_seed: int) -> None:
    """GENE1 shares the trait's causal variant, GENE2 has another nearby, and GENE3 has none."""
    rng = np.random.default_rng(random_seed)
    variants = _variants(rng)
    first, second = (_population(rng) for _ in range(2))
    variance = np.minimum(*(X[:_PANEL_PEOPLE].var(axis=0) for X in (first, second)))
    causal = {
        name: [_common_variant(variance, *place) for place in places]
        for name, places in _CAUSAL.items()
    }
    gwas, qtl = folder / "gwas", folder / "qtl"
    for study in (gwas, qtl):
        study.mkdir(exist_ok=True)

    for suffix, X in {"": first, "2": second}.items():
        write_bed(gwas / f"panel{suffix}.bed", X[:_PANEL_PEOPLE], variants)
        statistics = _association(X[-_GWAS_PEOPLE:], causal["trait"], rng)
        _write(gwas / f"sumstats{suffix}.tsv", variants.join(statistics))
    cohorts = [("first", "sumstats.tsv", "panel.bed"), ("second", "sumstats2.tsv", "panel2.bed")]
    _write(gwas / "cohorts.tsv", pd.DataFrame(cohorts, columns=["name", "sumstats", "panel"]))
    is_coding = (rng.random(len(variants)) < 0.05) | variants.index.isin(causal["trait"])
    _write(gwas / "annotations.tsv", variants[["variant"]].assign(coding=is_coding.astype(int)))
    _write(gwas / "truth.tsv", variants.iloc[causal.pop("trait")])
    _write_qtl(qtl, first[_PANEL_PEOPLE:-_GWAS_PEOPLE], variants, causal, rng)
    _write_tissues(qtl, first[_PANEL_PEOPLE:-_GWAS_PEOPLE], causal, rng)


def _variants(rng: np.random.Generator) -> pd.DataFrame:
    count = _LOCI * _PER_LOCUS
    pairs = rng.choice(["AG", "GA", "CT", "TC", "AC"], count)
    steps = rng.integers(1, 2000, (_LOCI, _PER_LOCUS))
    return pd.DataFrame(
        {
            "variant": [f"var{j + 1}" for j in range(count)],
            "chromosome": np.repeat(np.arange(1, _LOCI + 1), _PER_LOCUS).astype(str),
            "position": 5_000_000 + steps.cumsum(axis=1).ravel(),
            "effect_allele": [pair[0] for pair in pairs],
            "other_allele": [pair[1] for pair in pairs],
        }
    )


def _population(rng: np.random.Generator) -> np.ndarray:
    """People with their own frequencies and LD: the panel's, the QTL study's, then the GWAS's."""
    n = _PANEL_PEOPLE + _QTL_PEOPLE + _GWAS_PEOPLE
    return np.hstack([simulate.genotypes(n, _PER_LOCUS, random_seed=rng) for _ in range(_LOCI)])


def _common_variant(variance: Floats, chromosome: int, along: float) -> int:
    start = int((chromosome - 1 + along) * _PER_LOCUS) - 10
    return start + int(variance[start : start + 20].argmax())


def _genetic_values(X: np.ndarray, causal: list[int]) -> Floats:
    counts = X[:, causal]
    return ((counts - counts.mean(axis=0)) / counts.std(axis=0)).sum(axis=1)


def _association(X: np.ndarray, causal: list[int], rng: np.random.Generator) -> pd.DataFrame:
    """Simulate the trait, and test each variant alone."""
    y = simulate.trait(
        X[:, -_PER_LOCUS:], n_effects=0, background_share=_BACKGROUND_SHARE, random_seed=rng
    ).y
    y = y + _TRAIT_EFFECT * _genetic_values(X, causal)
    y, n = y - y.mean(), len(y)
    squares, products = np.array([(n * x.var(), x @ y) for x in X.T]).T
    beta = products / squares
    se = np.sqrt((y @ y - beta * products) / (n - 2) / squares)
    p = 2 * ndtr(-np.abs(beta / se))
    return pd.DataFrame(
        {"effect_allele_frequency": X.mean(axis=0) / 2, "beta": beta, "se": se, "p": p, "n": n}
    )


def _write_qtl(
    folder: Path,
    X: np.ndarray,
    variants: pd.DataFrame,
    causal: dict[str, list[int]],
    rng: np.random.Generator,
) -> None:
    people = write_bed(folder / "genotypes.bed", X, variants)
    batch = rng.choice(["b1", "b2", "b3"], len(X))
    expression = [
        _GENE_EFFECT * _genetic_values(X, own) + 0.5 * (batch == "b2") + rng.normal(size=len(X))
        for own in causal.values()
    ]
    genes = pd.DataFrame(
        [(k + 1, 5_200_000, 5_200_001, name) for k, name in enumerate(causal)],
        columns=["#chr", "start", "end", "phenotype_id"],
    )
    _write(folder / "expression.bed", genes.join(pd.DataFrame(expression, columns=people["IID"])))
    _write(folder / "covariates.tsv", people.assign(batch=batch))
    truth = [variants.iloc[own].assign(phenotype_id=name) for name, own in causal.items() if own]
    _write(folder / "truth.tsv", pd.concat(truth))


def _write_tissues(
    folder: Path, X: np.ndarray, causal: dict[str, list[int]], rng: np.random.Generator
) -> None:
    """GENE1's variant acts weakly in every tissue, and GENE2's in the first alone."""
    table = pd.read_csv(folder / "expression.bed", sep="\t")
    genes, people = table.iloc[:, :4], table.columns[4:]
    values = np.array([_genetic_values(X, own) for own in causal.values()])
    of_donor = rng.normal(size=values.shape)
    for tissue, sizes in _TISSUE_EFFECTS.items():
        noise = 0.4 * of_donor + 0.9 * rng.normal(size=values.shape)
        expression = pd.DataFrame(np.array(sizes)[:, None] * values + noise, columns=people)
        _write(folder / f"{tissue}.bed", genes.join(expression))


def _write(path: Path, table: pd.DataFrame) -> None:
    table.to_csv(path, sep="\t", index=False, float_format="%.7g")
