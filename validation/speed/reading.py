"""One region, and every locus, from summary statistics of ten million rows."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pysam
from scipy.special import ndtr

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed
from validation.speed.timing import process, seconds

_ROWS_PER_CHROMOSOME, _REGION = 500_000, "12:50000000-52000000"
_ROWS_PER_LOCUS = 50_000
# The first of so many shards cuts out all 200 loci, and fits none.
_CUT = (
    "import susiemix_ppl as smx; "
    "smx.gwas({!r}, {!r}, {!r}, batch=smx.Batch(shard=(1, 1000), cores=1))"
)


def run(seed: int, out: Path, repeats: int = 3) -> pd.DataFrame:
    rng, size = np.random.default_rng(seed), _ROWS_PER_CHROMOSOME
    rows = pd.DataFrame({"pos": 200 * np.arange(1, size + 1), "snp": rng.permutation(size)})
    rows["snp"] = "rs" + rows["snp"].astype(str)
    z, se = rng.normal(size=size), 0.01 + 0.01 * rng.random(size)
    z[np.arange(size) % _ROWS_PER_LOCUS == _ROWS_PER_LOCUS // 2] = 8
    rows = rows.assign(a1="A", a2="G", beta=z * se, se=se, p=2 * ndtr(-np.abs(z)), n=50_000)
    lines = rows.to_csv(sep="\t", index=False, float_format="%.5g")
    header, *body = lines.splitlines(keepends=True)
    results = []
    with TemporaryDirectory() as folder:
        plain = Path(folder, "gwas.tsv")
        with plain.open("w") as file:
            file.write("#chr\t" + header)
            for chromosome in range(1, 21):
                file.write(f"{chromosome}\t".join(["", *body]))
        pysam.tabix_compress(str(plain), f"{plain}.gz")
        panel = Path(folder, "panel.bed")
        variant = {"variant": ["rs1"], "chromosome": "1", "position": 200}
        variants = pd.DataFrame(variant).assign(effect_allele="A", other_allele="G")
        write_bed(panel, np.array([[0], [1], [2]]), variants)
        for path in (str(plain), f"{plain}.gz"):
            region = f"import susiemix_ppl as smx; smx.read_sumstats({path!r}, {_REGION!r})"
            theirs = f"import pandas; pandas.read_csv({path!r}, sep='\\t')"
            # In turns, so that none alone pays for fetching the file from the disk.
            runs = [
                [
                    process("-c", code)
                    for code in (region, _CUT.format(path, str(panel), f"{path}.{k}"), theirs)
                ]
                for k in range(repeats)
            ]
            one, every, (pandas_seconds, _) = np.median(runs, axis=0)
            results.append((Path(path).name, *one, pandas_seconds))
            results.append((f"{Path(path).name}, cut into 200 loci", *every, pandas_seconds))
        pysam.tabix_index(f"{plain}.gz", seq_col=0, start_col=1, end_col=1)
        results.append(
            (
                "with an index",
                seconds(lambda: smx.read_sumstats(f"{plain}.gz", _REGION)),
                np.nan,
                np.nan,
            )
        )
    return pd.DataFrame(results, columns=["file", "seconds", "peak GB", "pandas seconds"])
