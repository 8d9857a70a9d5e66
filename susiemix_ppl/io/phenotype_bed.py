"""Molecular phenotypes in tensorQTL's or QTLtools' BED layout."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io import text
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.formats import plain
from susiemix_ppl.io.region import chromosome_names


class Phenotypes(NamedTuple):
    """`features` has `name`, `chromosome`, and `start` and `end` from 1, with both included."""

    features: pd.DataFrame
    samples: list[str]
    values: Floats


def read_phenotype_bed(path: Path) -> Phenotypes:
    if path.suffix == ".parquet":
        table = optional("pyarrow.parquet").read_table(text.existing(path)).to_pandas()
        names, parts = (
            list(map(str, table.columns)),
            [table.set_axis(range(table.shape[1]), axis=1)],
        )
    else:
        layout = text.find_header(path, _is_header)
        if layout is None:
            raise InputError(f"{path} needs a header: #chr start end phenotype_id, then samples.")
        names, blocks = layout.columns, (block for block in text.blocks(layout) if block.strip())
        parts = [text.parse(block, layout, range(len(names)), [0, 3]) for block in blocks]
    if not parts:
        raise InputError(f"{path} has no phenotypes.")
    table = pd.concat(parts, ignore_index=True).dropna(how="all")
    has_strand = len(names) > 6 and table[5].isin(["+", "-"]).any()
    start, end = (text.numbers(table[k], f"{names[k]} in {path}", is_count=True) for k in (1, 2))
    if start.isna().any() or end.isna().any():
        raise InputError(f"Every phenotype in {path} needs a start and an end.")
    features = pd.DataFrame(
        {
            "name": text.as_text(table[3]),
            "chromosome": chromosome_names(table[0]),
            "start": np.minimum(start + 1, end).astype(int),
            "end": end.astype(int),
        }
    )
    columns = range(6 if has_strand else 4, len(names))
    values = [text.numbers(table[k], f"Sample {names[k]} in {path}") for k in columns]
    return Phenotypes(features, [names[k] for k in columns], np.column_stack(values))


def _is_header(columns: list[str]) -> bool:
    return len(columns) > 4 and plain(columns[0]).startswith("chr") and not columns[1].isdecimal()
