"""Annotations as intervals: BED with its names, and bedGraph with its scores."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.files import SharedArrays
from susiemix_ppl.io.patterns import PLACEHOLDER
from susiemix_ppl.io.region_lists import read_region_list
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.numbers import numbers, to_numbers
from susiemix_ppl.variants.lookups import PLACE, Intervals, along_genome, landmarks_of

# Chromatin states have up to so many names, or numbers. More than `_MOST_NAMES` are refused.
_FEW_NAMES, _MOST_NAMES = 25, 500


def read_intervals(path: Path, paths: Sequence[Path]) -> Intervals:
    """`path` is the pattern that the `paths` match."""
    try:
        listed = [pair for each in paths for pair in read_region_list(each, least_length=0)]
    except InputError as error:
        raise InputError(
            f"{error} Or, as a table by variant, it needs a header with variant, or CHR and BP."
        ) from None
    rows = [("" if name == str(region) else name, *region) for name, region in listed]
    table = pd.DataFrame(rows, columns=["name", *PLACE, "end"]).assign(score=1.0)
    if _has_scores(paths[0], table["name"]):
        table = table.assign(score=numbers(table["name"], f"Column 4 of {path}"), name="")
        if not np.isfinite(table["score"]).all():
            raise InputError(f"Some intervals of {path} have no finite score. Remove them.")
    # Peak callers give every interval a name of its own, such as peak_17.
    if table["name"].nunique() > max(_FEW_NAMES, len(table) / 2):
        table["name"] = ""
    text.refuse_lookalikes(table["name"], f"Column 4 of {path}")
    file_name = path.name.replace(PLACEHOLDER, "").removesuffix(".gz").removesuffix(".bgz")
    table["name"] = table["name"].replace("", Path(file_name).stem.strip("._-") or path.name)
    if table["name"].nunique() > _MOST_NAMES:
        raise InputError(
            f"Column 4 of {path} has over {_MOST_NAMES} names, and each would be an annotation. "
            "Remove it, to make the file one annotation."
        )

    landmarks, sizes = landmarks_of(table), table.groupby("name").size()
    starts = along_genome(table, landmarks)
    placed = table.assign(starts=starts, ends=starts + table["end"] - table["position"])
    arrays = {"bounds": np.append(0, sizes.cumsum())}
    for edge, total in (("starts", "opened"), ("ends", "closed")):
        ordered = placed.sort_values(["name", edge])
        arrays |= {edge: ordered[edge].to_numpy(), total: np.append(0, ordered["score"].cumsum())}
    return Intervals(path, sizes.index.tolist(), landmarks, SharedArrays(arrays), str(listed[0][1]))


def _has_scores(path: Path, names: pd.Series) -> bool:
    """Whole numbers can also name a few states, or count the rows."""
    with text.open_text(path) as stream:
        start = " ".join(islice(stream, 5)).lower()
    if {".bedgraph", ".bdg", ".bg"} & set(map(str.lower, path.suffixes)) or "=bedgraph" in start:
        return True
    labels = names.drop_duplicates()
    # Cells with digits and no letters are scores, even if they do not parse as numbers.
    is_numeric = labels.str.contains(r"\d") & ~labels.str.contains(r"[^\W\d_eE]")
    if is_numeric.mean() <= 0.5:
        return False
    values = to_numbers(labels[is_numeric])
    if values.isna().any() or (values % 1).any():
        return True
    if len(values) > _FEW_NAMES and not (
        len(values) == len(names) and values.is_monotonic_increasing
    ):
        raise InputError(
            f"Column 4 of {path} holds whole numbers, which could be scores or names. If they are "
            "scores, end the file's name in .bedGraph. If not, remove that column."
        )
    return False
