"""Genes a second at n = 500 with 5,000 variants each, from files to tables."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.example import write_bed
from validation.genotypes import coalescent
from validation.peers import susier
from validation.speed.timing import peer_seconds, susiemix

_N, _WINDOW, _SPACING, _STEP = 500, 5000, 400, 15


def simulated(seed: int) -> tuple[Ints, Floats, Ints]:
    """Genotypes, 200 genes' traits, and the variant at which each gene lies."""
    X = np.column_stack([coalescent(_N, 5000, seed + k) for k in range(2)])
    rng, centres = np.random.default_rng(seed), _WINDOW // 2 + _STEP * np.arange(200)
    traits = np.array([_trait(X[:, centre - 500 : centre + 500], rng) for centre in centres])
    return X, traits, centres


def written(
    folder: Path, X: Ints, traits: Floats, centres: Ints, other_variants: int = 0
) -> tuple[object, ...]:
    """The command's inputs. The genes are on one chromosome, and `other_variants` on a second."""
    others = np.random.default_rng(0).binomial(2, 0.3, (len(X), other_variants))
    positions = _SPACING * np.arange(1, X.shape[1] + other_variants + 1)
    variants = {
        "variant": [f"v{j}" for j in positions],
        "chromosome": np.repeat(["1", "2"], [X.shape[1], other_variants]),
        "position": positions,
    }
    table = pd.DataFrame(variants).assign(a="A", b="G")
    people, ends = write_bed(folder / "g.bed", np.hstack([X, others]), table), positions[centres]
    genes = pd.DataFrame(
        {"#chr": 1, "start": ends - 1, "end": ends, "gene": [f"g{e}" for e in ends]}
    )
    genes = genes.join(pd.DataFrame(traits, columns=people["IID"]))
    genes.to_csv(folder / "y.bed", sep="\t", index=False, float_format="%.6g")
    return "--genotypes", folder / "g.bed", "--phenotypes", folder / "y.bed"


def run(seed: int, out: Path) -> pd.DataFrame:
    (X, traits, centres), rows = simulated(seed), []
    for count, cores in ((100, 1), (200, 2)):
        with TemporaryDirectory() as name:
            inputs = written(Path(name), X, traits[:count], centres[:count])
            seconds, peak = susiemix("qtl", *inputs, "--cores", cores, "--out", Path(name, "out"))
        rows.append(("susiemix qtl", count, cores, count / seconds, peak))

    # One R to a core. Its clock leaves out reading and writing files.
    loci = [
        {"X": X[:, c - _WINDOW // 2 : c + _WINDOW // 2], "y": y}
        for c, y in zip(centres[:4], traits, strict=False)
    ]
    one_thread = patch.dict("os.environ", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with one_thread, ProcessPoolExecutor(2, get_context("spawn")) as pool:
        rows.append(
            ("susieR inf", len(loci), 2, 2 / np.mean(list(pool.map(_susier, loci))), np.nan)
        )
    return pd.DataFrame(rows, columns=["tool", "genes", "cores", "genes a second", "peak GB"])


def _susier(arrays: dict) -> float:
    return peer_seconds(susier, arrays, "inf")


def _trait(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In half of the genes, one or two effects, each of about 8% of the variance."""
    causal = X[:, rng.integers(X.shape[1], size=rng.choice(3, p=[0.5, 0.3, 0.2]))]
    return 0.3 * (causal / causal.std(axis=0)).sum(axis=1) + rng.normal(size=len(X))
