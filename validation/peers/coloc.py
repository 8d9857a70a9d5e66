"""R's coloc, through the Rscript that has susieR.

`python -m validation.peers.coloc FILE` writes the answers that the tests hold ours to.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from validation.peers import susier


def _run(cases: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """For each case, the rows of coloc's summary."""
    with TemporaryDirectory() as folder:
        asked, answered = Path(folder, "in.json"), Path(folder, "out.json")
        asked.write_text(json.dumps(cases))
        susier.rscript(Path(__file__).with_suffix(".R"), asked, answered)
        return json.loads(answered.read_text())


def on_susier_fits(z: Floats, R: Floats, n: int) -> pd.DataFrame:
    """coloc.susie for every two rows of z. Traits and their leads are counted from 0."""
    with TemporaryDirectory() as folder:
        R.tofile(file := Path(folder, "R"))
        (rows,) = _run([{"z": z.tolist(), "R": str(file), "n": n}])
    table = pd.DataFrame(rows, columns=["first", "second", "hit1", "hit2", "PP.H4.abf"])
    return table.rename(columns={"hit1": "lead_1", "hit2": "lead_2", "PP.H4.abf": "H4"})


def _cases() -> list[dict[str, Any]]:
    """Bayes factors from feeble to overwhelming, over variants that are not all shared."""
    rng, cases = np.random.default_rng(1), []
    for height, prior in [(3, {}), (9, {}), (14, {"p1": 1e-3, "p2": 2e-5, "p12": 1e-6}), (900, {})]:
        case: dict[str, Any] = {"prior": prior}
        for side, variants in {"first": np.arange(14), "second": np.arange(17, 1, -1)}.items():
            peaks = np.array([[0], [6], [7]] if side == "first" else [[6], [11]])
            lbf = height * np.exp(-(((variants - peaks) / 2) ** 2))
            lbf += rng.normal(-1, 0.5, lbf.shape)
            case[side] = {"variants": [f"v{j}" for j in variants], "lbf": lbf.round(3).tolist()}
        cases.append(case)
    return cases


if __name__ == "__main__":
    cases = _cases()
    stored = [case | {"answer": rows} for case, rows in zip(cases, _run(cases), strict=True)]
    Path(sys.argv[1]).write_text(json.dumps(stored) + "\n")
