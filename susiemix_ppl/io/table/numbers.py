"""Cells as numbers. A column has one decimal mark, and the other mark may group thousands."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table.text import as_text

_GROUPED = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_TYPOGRAPHY = str.maketrans("−", "-", "\xa0\u202f")
_SWAP_MARKS = str.maketrans(",.", ".,")
# Numbers whose one mark cannot be grouping thousands.
_DECIMAL = re.compile(r"[+-]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*([.,])\d+(?:[eE][+-]?\d+)?")


def decimal_mark(rows: Iterable[Iterable[str]]) -> str | None:
    """The decimal mark of a table, if its cells show one and only one."""
    marks = {found[1] for row in rows for cell in row if (found := _DECIMAL.fullmatch(cell))}
    return marks.pop() if len(marks) == 1 else None


def to_numbers(values: pd.Series) -> pd.Series:
    """Floats, with a decimal point or comma. NaN for what is missing or is no number."""
    if (plain := _plain(values)) is not None:
        return plain
    cells = as_text(values)
    return _read(cells, ".").fillna(_read(cells, ","))


def numbers(
    values: pd.Series, where: str, mark: str | None = None, *, is_count: bool = False
) -> pd.Series:
    """Floats, refusing what is no number or could be two. `mark` is the table's `decimal_mark`.

    >>> numbers(pd.Series(["1,562", "987", "1,200.5"]), "").tolist()
    [1562.0, 987.0, 1200.5]
    """
    plain = _plain(values)
    if pd.api.types.is_numeric_dtype(values):
        return plain
    if plain is not None and (mark == "." or not _points_may_group(values, is_count or bool(mark))):
        return plain
    cells = as_text(values)
    readings = {each: _read(cells, each) for each in ".,"}
    failures = {each: cells[read.isna() & (cells != "")] for each, read in readings.items()}
    if all(map(len, failures.values())):
        raise InputError(
            f"{where} holds '{min(failures.values(), key=len).iloc[0]}', which is not a plain "
            "number. Write numbers without units, with one decimal mark, and NA for a missing one."
        )
    possible = [each for each in readings if not len(failures[each])]
    differ = cells[(readings["."] != readings[","]) & (cells != "")]
    if len(possible) == 1 or not len(differ):
        return readings[possible[0]]
    if mark:
        return readings[mark]
    raise InputError(
        f"{where} holds '{differ.iloc[0]}', whose mark could be decimal or separate thousands. "
        "Write numbers without thousands separators, and decimals with other than three digits."
    )


def positions(values: pd.Series, where: str, mark: str | None = None) -> pd.Series:
    found = numbers(values, where, mark, is_count=True)
    is_odd = (found > np.floor(found)) | np.isinf(found)
    if is_odd.any():
        raise InputError(f"{where} holds {found[is_odd].iloc[0]:g}, which is no base position.")
    return found


def _plain(values: pd.Series) -> pd.Series | None:
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        floats = pa.array(values, from_pandas=True).cast(pa.float64())
        return pd.Series(np.array(floats), values.index, name=values.name)
    return None


def _points_may_group(values: pd.Series, expects_none: bool) -> bool:
    """1.562 is as doubtful as 1,562 where a point is not expected, or beside a plain 987."""
    cells = values.dropna().astype("string[pyarrow]")
    pointed = cells[cells.str.contains(".", regex=False)]
    if not len(pointed) or not (expects_none or len(pointed) < len(cells)):
        return False
    return bool(pointed.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}").all())


def _read(cells: pd.Series, mark: str) -> pd.Series:
    cells = cells.str.translate(_TYPOGRAPHY | (_SWAP_MARKS if mark == "," else {}))
    is_grouped = cells.str.fullmatch(_GROUPED).astype(bool)
    ungrouped = cells.mask(is_grouped, cells[is_grouped].str.replace(",", ""))
    # pandas would stop at a NUL, and read what comes before it.
    return pd.to_numeric(ungrouped.str.replace("\0", "?"), errors="coerce").astype(float)


def rounding(values: Floats) -> Floats:
    """How far each value may be from what it was rounded from, by the digits of its column.

    >>> rounding(np.array([0.0025, 0.0113])).round(6).tolist()
    [5.5e-05, 5.5e-05]
    """
    usable = np.abs(values[np.isfinite(values) & (values != 0)])
    sample = np.unique(usable[:: max(1, len(usable) // 1000)])
    written = [Decimal(f"{value:.15g}").normalize().as_tuple() for value in sample]
    # One value throughout shows nothing of the digits that were kept.
    if len(written) < min(2, len(usable)) or not written:
        return np.zeros(len(values))
    last_place = min(0, *(int(number.exponent) for number in written))
    digits = max(len(number.digits) for number in written)
    with np.errstate(divide="ignore"):
        place = np.maximum(last_place, np.floor(np.log10(np.abs(values))) + 1 - digits)
    # A little over half a unit, for numbers that were rounded twice.
    return 0.55 * 10.0**place
