"""Molecular phenotypes in tensorQTL's or QTLtools' BED layout."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_row_numbers, plain
from susiemix_ppl.io.table.layout import Layout, parts, with_header
from susiemix_ppl.io.table.numbers import decimal_mark, numbers, positions
from susiemix_ppl.variants.region import chromosome_names


class Phenotypes(NamedTuple):
    """`features` has `name`, `chromosome`, and `start` and `end` from 1, with both included.

    If the file gives strands, it also has `is_reversed`.
    """

    features: pd.DataFrame
    samples: list[str]
    values: Floats


def read_phenotype_bed(path: Path) -> Phenotypes:
    layout = with_header(path, lambda names: _chromosome_column(names) is not None)
    if layout is None:
        raise InputError(f"{path} needs a header: #chr start end phenotype_id, then samples.")
    leading, samples = _columns(layout)
    mark = decimal_mark(row[:200] for row in layout.sample)
    features, values = [], []
    for part in parts(layout, [*leading, *samples]):
        if len(rows := part.dropna(how="all")):
            features.append(_features(rows[leading], layout, mark))
            values.append(_values(rows[samples], layout, mark))
    if not features:
        raise InputError(f"{path} has no phenotypes.")
    names = [layout.columns[k] for k in samples]
    return Phenotypes(pd.concat(features, ignore_index=True), names, np.concatenate(values))


def _chromosome_column(names: list[str]) -> int | None:
    """Row names may come before it, and R turns #chr into X.chr."""
    for at, name in enumerate(names[:3]):
        is_chromosome = plain(name).removeprefix("x").startswith("chr")
        if is_chromosome and len(names) > at + 3 and not text.is_number(names[at + 1]):
            return at
    return None


def _columns(layout: Layout) -> tuple[list[int], list[int]]:
    """The columns of the chromosome, start, end, and any name and strand; and of the samples."""
    at = _chromosome_column(layout.columns) or 0
    name, first, strand = at + 3, at + 4, []
    fourth = [cell for cell in layout.cells(name) if cell not in text.MISSING]
    if all(map(text.is_number, fourth)) and not are_row_numbers(fourth):
        # The fourth column is a sample's. The names are the row names, if there are any.
        name, first = at - 1, at + 3
    elif {"+", "-"} & set(layout.cells(at + 5)):
        first, strand = at + 6, [at + 5]
    samples = list(range(first, len(text.without_trailing_blanks(layout.columns))))
    if not samples:
        raise InputError(f"{layout.path} has no samples after its first {first} columns.")
    return [at, at + 1, at + 2, *([name] if name >= 0 else []), *strand], samples


def _features(cells: pd.DataFrame, layout: Layout, mark: str | None) -> pd.DataFrame:
    start, end = (positions(cells[k], layout.where(k), mark) for k in cells.columns[1:3])
    chromosome = chromosome_names(cells.iloc[:, 0])
    if start.isna().any() or end.isna().any() or (chromosome == "").any():
        raise InputError(
            f"Every phenotype in {layout.path} needs a chromosome, a start and an end."
        )
    start, end = np.minimum(start + 1, end).astype(int), end.astype(int)
    place = chromosome + ":" + start.map(str).astype(object) + "-" + end.map(str).astype(object)
    name = text.as_text(cells.iloc[:, 3]) if cells.shape[1] > 3 else place
    name = name.mask(name == "", place)
    table = pd.DataFrame({"name": name, "chromosome": chromosome, "start": start, "end": end})
    if cells.shape[1] > 4:
        table["is_reversed"] = text.as_text(cells.iloc[:, 4]) == "-"
    return table


def _values(cells: pd.DataFrame, layout: Layout, mark: str | None) -> Floats:
    together = pd.concat([column for _, column in cells.items()], ignore_index=True)
    values = numbers(together, f"A sample's column in {layout.path}", mark)
    return values.to_numpy().reshape(cells.shape, order="F")
