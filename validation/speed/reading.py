"""One region from summary statistics of ten million rows."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pysam

import susiemix_ppl as smx
from validation.speed.timing import process, seconds

_ROWS_PER_CHROMOSOME, _REGION = 500_000, "12:50000000-52000000"


def run(seed: int, out: Path) -> pd.DataFrame:
    rng, size = np.random.default_rng(seed), _ROWS_PER_CHROMOSOME
    rows = pd.DataFrame({"pos": 200 * np.arange(1, size + 1), "snp": rng.permutation(size)})
    rows = rows.assign(a1="A", a2="G", beta=rng.normal(size=size), se=1 + rng.random(size))
    lines = rows.assign(p=rng.random(size), n=50_000).to_csv(
        sep="\t", index=False, float_format="%.5g"
    )
    header, *body = lines.splitlines(keepends=True)
    results = []
    with TemporaryDirectory() as folder:
        plain = Path(folder, "gwas.tsv")
        with plain.open("w") as file:
            file.write("#chr\t" + header)
            for chromosome in range(1, 21):
                file.write(f"{chromosome}\t".join(["", *body]))
        pysam.tabix_compress(str(plain), f"{plain}.gz")
        for path in (str(plain), f"{plain}.gz"):
            ours = f"import susiemix_ppl as smx; smx.read_sumstats({path!r}, {_REGION!r})"
            theirs = f"import pandas; pandas.read_csv({path!r}, sep='\\t')"
            # In turns, so that neither alone pays for fetching the file from the disk.
            runs = [(*process("-c", ours), process("-c", theirs)[0]) for _ in range(3)]
            results.append((Path(path).name, *np.median(runs, axis=0)))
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
