"""The time and peak memory of the largest problems, each in a process of its own."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.arrays import chunks
from susiemix_ppl.example import write_bed
from validation.speed import problems
from validation.speed.timing import process, susiemix

_FIT_LD = """import sys, numpy as np, susiemix_ppl as smx
z, R = (np.load(f"{sys.argv[1]}/{name}.npy") for name in "zR")
smx.fit(smx.SummaryStats(z, R, int(sys.argv[2])))"""


def run(seed: int, out: Path) -> pd.DataFrame:
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        for p in (10_000, 30_000):
            _write_ld(folder, p, seed)
            rows.append(
                (f"z and {p:,}² LD", *process("-c", _FIT_LD, folder, problems.N), 8 * p * p / 1e9)
            )
        for n, p in ((1000, 100_000), (200_000, 5000)):
            _write_genotypes(folder, n, p, seed)
            inputs = "--genotypes", folder / "g.bed", "--phenotype", folder / "y.tsv"
            rows.append(
                (f"{n:,} × {p:,} .bed", *susiemix("fit", *inputs, "--out", folder / str(n)), np.nan)
            )
    return pd.DataFrame(rows, columns=["problem", "seconds", "peak GB", "GB of LD"])


def _write_ld(folder: Path, p: int, seed: int) -> None:
    """Independent copies of one 5,000-variant region. The first holds the signal."""
    R = np.lib.format.open_memmap(folder / "R.npy", "w+", float, (p, p))
    z = np.empty(p)
    study, _, block = problems.region(5000, seed)
    for number, part in enumerate(chunks(p, 5000)):
        noise = np.random.default_rng([seed, number]).normal(size=problems.N)
        y = noise if number else problems.trait(5000, seed, 0.01, number)
        R[part, part], z[part] = block, study.with_trait(y).locus.variants["z"]
    R.flush()
    np.save(folder / "z.npy", z)


def _write_genotypes(folder: Path, n: int, p: int, seed: int) -> None:
    X = smx.simulate.genotypes(n, p, random_seed=seed)
    share = 150 / n
    y = smx.simulate.trait(
        X[:, :1000], sparse_share=share, background_share=share, random_seed=seed
    ).y
    variants = pd.DataFrame(
        {"variant": [f"v{j}" for j in range(p)], "chromosome": "1", "position": range(1, p + 1)}
    )
    people = write_bed(folder / "g.bed", X, variants.assign(a="A", b="G"))
    people.assign(y=y).to_csv(folder / "y.tsv", sep="\t", index=False)
