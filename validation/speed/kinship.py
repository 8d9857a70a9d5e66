"""What kinship costs: against GEMMA for 5,000 relatives, and in `qtl` on unrelated people."""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed
from validation import people
from validation.speed import qtl
from validation.speed.timing import seconds, susiemix

_IN_GEMMAS_LOG = "total computation time", "time on eigen-decomposition"


def run(seed: int, out: Path) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        rows = [*_relatives(Path(folder), seed), *_unrelated(Path(folder), seed)]
    return pd.DataFrame(rows, columns=["job", "seconds"])


def _relatives(folder: Path, seed: int) -> list[tuple[str, float]]:
    """Ours runs on to the fine-mapping of 1,000 variants. GEMMA tests one variant."""
    rng = np.random.default_rng(seed)
    X, unlinked = people.families(500, 10, 1000, rng)
    y = 0.15 * people.common_variant(X, rng)[1] + people.polygenic(unlinked, rng)
    y += rng.normal(size=len(y))
    centred = (unlinked - unlinked.mean(axis=0)).astype(np.float32)
    K = (centred @ centred.T).astype(float) / unlinked.shape[1]
    np.savetxt(folder / "k.txt", K, "%.6g", "\t")
    np.savetxt(folder / "y.txt", y)
    variants = pd.DataFrame({"variant": range(1000), "chromosome": "1", "position": range(1, 1001)})
    ids = write_bed(folder / "locus.bed", X, variants.assign(a="A", b="G"))
    ids.assign(y=y).to_csv(folder / "y.tsv", sep="\t", index=False)
    inputs = "--genotypes", folder / "locus.bed", "--phenotype", folder / "y.tsv"
    command = "finemap", *inputs, "--kinship", folder / "k.txt", "--out", folder / "locus"
    rows = [
        (
            "5,000 relatives: arrays to data",
            seconds(lambda: smx.IndividualData(X, y, kinship=K), 1),
        ),
        ("5,000 relatives: susiemix finemap", susiemix(*command)[0]),
    ]
    if shutil.which("gemma"):
        (folder / "x.txt").write_text(f"v, A, G, {', '.join(map(str, unlinked[:, 0]))}\n")
        gemma = ["gemma", "-g", "x.txt", "-p", "y.txt", "-k", "k.txt", "-lmm"]
        taken = seconds(
            lambda: subprocess.run(gemma, cwd=folder, check=True, capture_output=True), 1
        )
        log = (folder / "output" / "result.log.txt").read_text()
        total, own = (60 * float(re.findall(rf"{job} = (\S+)", log)[0]) for job in _IN_GEMMAS_LOG)
        rows.append(("5,000 relatives: GEMMA", taken))
        # Its log has processor time. All but the decomposition is on one core.
        rows.append(("5,000 relatives: GEMMA's decomposition", taken - (total - own)))
    return rows


def _unrelated(folder: Path, seed: int) -> list[tuple[str, float]]:
    X, traits, centres = qtl.simulated(seed)
    inputs = qtl.written(folder, X, traits[:100], centres[:100], other_variants=20_000)
    command = "qtl", *inputs, "--cores", 1, "--out"
    return [
        ("qtl, 100 genes, --no-kinship", susiemix(*command, folder / "plain", "--no-kinship")[0]),
        ("qtl, 100 genes", susiemix(*command, folder / "default")[0]),
    ]
