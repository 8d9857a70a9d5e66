"""Each command as a whole process, and the other steps, on a locus of 1,000 variants."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.example import write_demo_files
from validation.speed.timing import seconds, susiemix


def run(seed: int, out: Path) -> pd.DataFrame:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_demo_files(folder, seed)
        np.savetxt(folder / "ld.txt", np.load(folder / "ld.npy"), "%.6g")
        sumstats, output = f"--sumstats {folder}/sumstats.tsv", f"--out {folder}/out --overwrite"
        trait = f"--phenotype {folder}/phenotype.tsv"
        commands = {
            "--help": "--help",
            "fit, text LD": f"fit {sumstats} --ld {folder}/ld.txt {output}",
            "fit, panel": f"fit {sumstats} --panel {folder}/panel {output}",
            "fit, genotypes": f"fit --genotypes {folder}/genotypes {trait} {output}",
            "check": f"check {sumstats} --ld {folder}/ld.npy {output}",
        }
        times = {
            f"susiemix {label}": np.median([susiemix(*line.split())[0] for _ in range(3)])
            for label, line in commands.items()
        }
        fit, posterior = smx.load(folder / "out/result.nc"), smx.load(folder / "out/posterior.nc")
        assert isinstance(posterior, smx.Posterior)
        small = smx.SummaryStats(np.linspace(0, 6, 100), np.eye(100), 10_000)
        fixed = smx.Prior(L=3, effect_variance=0.003, background_ratio=0, residual_variance=1)
        calls = {
            "exact, p = 100, L = 3": lambda: smx.exact(small, fixed),
            "compare": lambda: smx.compare(fit, posterior),
            "report_html": lambda: smx.report_html(fit),
            "save a posterior": lambda: smx.save(posterior, folder / "saved.nc"),
            "load a posterior": lambda: smx.load(folder / "saved.nc"),
        }
        times |= {label: seconds(call) for label, call in calls.items()}
    return pd.DataFrame(times.items(), columns=["step", "seconds"])
