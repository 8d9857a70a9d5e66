"""Coloc of 500 loci against 20,000 genes, each of 5,000 variants. It needs 5 GB of disk.

The stored results are a few real fits, repeated under other names along 22 chromosomes.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.results.storage import archive
from validation.genotypes import coalescent
from validation.speed.timing import susiemix

_N, _VARIANTS, _SPACING = 500, 5000, 400
_CHROMOSOMES, _LENGTH = 22, 135_000_000
# The effects of each real fit: two genes in three have some.
_STUDIES = {"loci": (500, (1, 2, 3)), "genes": (20_000, (0, 1, 2))}
# Loci start on a grid of this step, and the chromosomes are alike, so that few need to be packed.
_STEP = 500_000


def run(seed: int, out: Path) -> pd.DataFrame:
    X, rng = coalescent(_N, _VARIANTS, seed), np.random.default_rng(seed)
    alleles = np.array([rng.permutation(list("ACGT"))[:2] for _ in range(_STEP // _SPACING)])
    with TemporaryDirectory() as name:
        folder = Path(name)
        for study, (count, effects) in _STUDIES.items():
            traits = (
                smx.simulate.trait(X, n_effects=k, sparse_share=0.12 * k, random_seed=rng)
                for k in effects
            )
            fits = [smx.fit(smx.IndividualData(X, trait.y)) for trait in traits]
            _write(folder / study, count, fits, np.resize(alleles, (_VARIANTS, 2)), rng)
        seconds, peak = susiemix("coloc", *(folder / s for s in _STUDIES), "--out", folder / "out")
        table = pd.read_csv(folder / "out" / "coloc.tsv", sep="\t")
        stored = (folder / "genes" / archive.ARCHIVE).stat().st_size / 1e9
    row = {
        "pairs of loci": len(table.drop_duplicates(["locus_1", "locus_2"])),
        "rows": len(table),
        "rows with H4": table["H4"].count(),
        "seconds": seconds,
        "peak GB": peak,
        "genes' results, GB": stored,
    }
    return pd.DataFrame([row])


def _write(
    folder: Path, count: int, fits: list[smx.Fit], alleles: np.ndarray, rng: np.random.Generator
) -> None:
    @cache
    def placed(which: int, start: int) -> dict[str, bytes]:
        positions = start + _SPACING * np.arange(_VARIANTS)
        names = pd.Index([f"rs{position}" for position in positions], name="variant")
        columns = {"position": positions, "effect_allele": alleles[:, 0]}
        variants = fits[which].variants.assign(**columns, other_allele=alleles[:, 1])
        return archive.packed(replace(fits[which], variants=variants.set_axis(names)))

    chromosomes = rng.integers(1, _CHROMOSOMES + 1, count).tolist()
    starts = (_STEP * rng.integers(1, _LENGTH // _STEP, count)).tolist()
    width = _SPACING * (_VARIANTS - 1)
    entries = [
        archive.Entry(f"{folder.name}{k}", "ok", "", str(chromosome), start, start + width, {})
        for k, (chromosome, start) in enumerate(sorted(zip(chromosomes, starts, strict=True)))
    ]
    folder.mkdir()
    contents = (placed(int(rng.integers(len(fits))), entry.start) for entry in entries)
    archive.write(folder / archive.ARCHIVE, entries, contents)
