"""Turning what users pass into arrays, or saying why that cannot be done."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.errors import InputError
from susiemix_ppl.machine import require_memory

_MISSING_CODES = (-1, -3, -7, -8, -9, -88, -99, -888, -999, -9999, -99999, 999, 9999, 99999)
# In a covariate these are often real, as for the pack-years of those who never smoked.
_CODES_IN_TRAITS = (0, 9, 99)


def as_floats(name: str, values: Any, ndim: int, *, finite: bool = True) -> Floats:
    """A float64 array with `ndim` axes. One column counts as a vector."""
    if hasattr(values, "toarray"):
        require_memory(np.prod(values.shape, dtype=float), f"a dense copy of {name}")
        values = values.toarray()
    elif isinstance(values, np.ndarray) and values.dtype != np.float64:
        require_memory(values.size, f"{name} in double precision")
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            values = values.to_numpy(dtype=float, na_value=np.nan)
        array = np.asarray(np.ma.filled(np.asanyarray(values, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None
    if ndim == 1 and array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != ndim:
        kind = ["one number", "a vector", "a matrix"][ndim]
        raise InputError(f"{name} must be {kind}, but has shape {array.shape}.")
    if not array.size:
        raise InputError(f"{name} is empty.")
    if finite:
        require_finite(name, array)
    return array


def require_finite(name: str, array: Floats) -> None:
    bad = ~np.isfinite(array)
    if bad.any():
        where = f", first at position {np.argwhere(bad)[0].tolist()}" if array.ndim else ""
        raise InputError(
            f"{name} has {bad.sum():,} NaN or infinite value(s){where}. Remove or fill them."
        )


def refuse_missing_codes(name: str, values: Any, *, is_trait: bool = True) -> None:
    """A code such as −1 or 999, set apart from all the other values, stands for a missing one."""
    values = np.asarray(values)
    codes = _MISSING_CODES + _CODES_IN_TRAITS * is_trait
    for code in np.intersect1d(codes, values):
        # Several codes may be in use. One must not hide another.
        others = values[(values != code) & ~np.isin(values, _MISSING_CODES)]
        if len(others) > 10 and _is_apart(code, others):
            raise InputError(
                f"{name} holds {code:g}, far from all its other values. If that stands for a "
                "missing one, write NA in a file, or remove those people. If it is real, add 0.5 "
                "to every value."
            )


def _is_apart(code: float, others: Floats) -> bool:
    levels = np.unique(others)
    gap = max(levels[0] - code, code - levels[-1])
    # The next step of a count or a scale is no gap.
    if len(levels) < 2 or gap <= np.median(np.diff(levels)):
        return False
    if code > 0:
        return bool(gap > np.ptp(levels))
    is_lone_negative = code < 0 <= levels[0] and len(levels) > 10
    is_far = gap > 2 * others.std() and np.median(others) - code > 5 * others.std()
    return bool(is_far or is_lone_negative or gap > np.ptp(levels))


def refuse_identifiers(name: str, labels: pd.Series) -> None:
    """As categories, barcodes would take up every degree of freedom."""
    count = labels.nunique()
    if count > max(10, len(labels) / 2):
        raise InputError(
            f"{name} has {count:,} different labels for {len(labels):,} people, so it is an ID or "
            "a barcode and not a category. Remove that column."
        )


def labels_of(values: Any, axis: int = 0) -> pd.Index | None:
    return values.axes[axis] if isinstance(values, pd.Series | pd.DataFrame) else None


def common_labels(first: pd.Index | None, second: pd.Index | None) -> pd.Index | None:
    """The labels of two inputs, in the order of the first. The second's, if only it has any."""
    return second if _says_nothing(first, second) else first


def _says_nothing(labels: pd.Index | None, other: pd.Index | None) -> bool:
    """pandas' default numbering counts as labels only beside a shuffle of itself."""
    if labels is None or other is None:
        return labels is None
    return labels.equals(pd.RangeIndex(len(labels))) and not labels.isin(other).all()


def order_by_labels(name: str, have: pd.Index | None, want: pd.Index | None) -> Ints | slice:
    """The positions that put `have` in the order of `want`. Unlabelled data stay in place."""
    if _says_nothing(have, want) or _says_nothing(want, have):
        return slice(None)
    assert have is not None and want is not None
    if have.equals(want):
        return slice(None)
    _require_distinct(name, have, want)
    strays = want.symmetric_difference(have, sort=False)
    if len(strays):
        raise InputError(
            f"The labels of {name} do not match those of the other inputs: {len(strays):,} are "
            f"on one side only, such as {strays[:3].tolist()}. Subset both to the same ones."
        )
    return have.get_indexer(want)


def rows_by_labels(name: str, have: pd.Index | None, want: pd.Index | None) -> Ints | None:
    """Where each of `want` is in `have`, which may hold more. None for unlabelled data."""
    if have is None or want is None or have.equals(want):
        return None
    if len(have) == len(want) and (_says_nothing(have, want) or _says_nothing(want, have)):
        return None
    _require_distinct(name, have, want)
    if len(strays := want.difference(have, sort=False)):
        raise InputError(
            f"{name} lacks {len(strays):,} of the labels of the other inputs, such as "
            f"{strays[:3].tolist()}. Subset them to those that it has."
        )
    return have.get_indexer(want)


def _require_distinct(name: str, have: pd.Index, want: pd.Index) -> None:
    if have.has_duplicates or want.has_duplicates:
        raise InputError(f"The labels of {name} are in another order, and some are repeated.")


def matched_vector(name: str, values: Any, labels: pd.Index | None, size: int, unit: str) -> Floats:
    """One finite number for each of `size` things, in the order of their labels."""
    vector = as_floats(name, values, 1)
    if len(vector) != size:
        raise InputError(f"{name} has length {len(vector):,}, but there are {size:,} {unit}.")
    return vector[order_by_labels(name, labels_of(values), labels)]


def symmetric_matrix(name: str, values: Any) -> tuple[Floats, pd.Index | None]:
    """A square, finite, symmetric matrix and its labels. A float64 array is not copied."""
    matrix = as_floats(name, values, 2, finite=False)
    if not matrix.flags.forc:
        require_memory(matrix.size, f"a contiguous copy of {name}")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be square, but has shape {matrix.shape}.")
    rows, columns = labels_of(values), labels_of(values, 1)
    matrix = matrix[order_by_labels(f"the rows of {name}", rows, columns)]

    diagonal = np.diagonal(matrix)
    require_finite(f"The diagonal of {name}", diagonal)
    if diagonal.min() < 0:
        raise InputError(f"{name} has a negative number on its diagonal, which holds variances.")
    scale = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1))
    # Tiles that fit in the cache make the transposed read cheap.
    for part in chunks(len(matrix), 256):
        for other in chunks(part.stop, 256):
            _check_tile(name, matrix, part, other, scale)
    return matrix, common_labels(columns, rows)


def _check_tile(name: str, matrix: Floats, rows: slice, columns: slice, scale: Floats) -> None:
    lower, upper = matrix[rows, columns], matrix[columns, rows].T
    bound = scale[rows, None] * scale[columns]
    with np.errstate(invalid="ignore"):
        is_symmetric = (np.abs(lower - upper) <= 2e-3 * bound).all()
    if is_symmetric and (np.abs(lower) <= 1.02 * bound).all():
        return
    require_finite(name, matrix)
    if not np.triu(matrix, 1).any() or not np.tril(matrix, -1).any():
        raise InputError(f"{name} is triangular. Give the full symmetric matrix.")
    if not is_symmetric:
        raise InputError(f"{name} is not symmetric. Are its rows and columns in the same order?")
    raise InputError(f"{name} implies a correlation outside −1 to 1, which is impossible.")


def sample_size(n: Any) -> float:
    size = float(as_floats("n", n, 0))
    if size < 3:
        raise InputError(f"n is {size:g}, but must be the number of people, at least 3.")
    return size


def variant_table(variants: Any, labels: pd.Index | None, size: int) -> pd.DataFrame:
    """One row per variant, from names, from a table indexed by name, or from `labels`."""
    if variants is None:
        table = pd.DataFrame(index=pd.RangeIndex(size) if labels is None else labels)
    else:
        table = variants if isinstance(variants, pd.DataFrame) else pd.DataFrame(index=variants)
        if len(table) != size:
            raise InputError(f"variants has length {len(table):,}, but there are {size:,}.")
        if isinstance(variants, pd.DataFrame):
            table = _indexed_by_name(table, labels)
        if labels is not None and labels.isin(table.index).all():
            table = table.iloc[order_by_labels("variants", table.index, labels)]
    return table.set_axis(table.index.to_flat_index()).rename_axis("variant")


def _indexed_by_name(table: pd.DataFrame, labels: pd.Index | None) -> pd.DataFrame:
    """The names may be in a column, or be left to the data's own labels."""
    if labels is not None and not pd.api.types.is_integer_dtype(labels):
        for name, column in table.items():
            if labels.isin(column).all():
                return table.set_index(name).drop(columns="variant", errors="ignore")
        if pd.api.types.is_integer_dtype(table.index) and "variant" not in table:
            return table.set_axis(labels)
    return table.set_index("variant") if "variant" in table else table


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")
