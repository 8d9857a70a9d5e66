"""Array types, slicing into chunks, padding and binning."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]


def chunks(length: int, size: int) -> Iterator[slice]:
    """Cover `range(length)` with slices of at most `size`.

    >>> [(part.start, part.stop) for part in chunks(5, 2)]
    [(0, 2), (2, 4), (4, 5)]
    """
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def spread(rows: Floats, places: Ints, size: int, fill: float = 0.0) -> Floats:
    """The rows at these places among `size`.

    >>> spread(np.array([1.0, 2.0]), np.array([2, 0]), 3).tolist()
    [2.0, 0.0, 1.0]
    """
    padded = np.full((size, *rows.shape[1:]), fill)
    padded[places] = rows
    return padded


def binned(rows: Floats, size: int, classes: Ints | int = 0, *others: Floats) -> tuple[Floats, ...]:
    """(row, bin) counts, and the means of `rows` and of any `others` that go with their columns.

    Each row's range is cut into `size`, for each class of column apart. Bins that no row uses are
    left out.

    >>> [each.tolist() for each in binned(np.array([[0.0, 0.2, 1.0]]), 3)]
    [[[2.0, 1.0]], [[0.1, 1.0]]]
    """
    low, span = rows.min(axis=1, keepdims=True), np.ptp(rows, axis=1, keepdims=True)
    bins = ((rows - low) * ((size - 1) / (span + 1e-300))).astype(int) + size * classes
    width = size * (int(np.max(classes)) + 1)
    bins += width * np.arange(len(rows))[:, None]

    def totals(values: Floats | None) -> Floats:
        weights = None if values is None else np.broadcast_to(values, rows.shape).ravel()
        return np.bincount(bins.ravel(), weights, len(rows) * width).reshape(-1, width) * 1.0

    counts = totals(None)
    used = counts.any(axis=0)
    means = (totals(values)[:, used] / np.maximum(counts[:, used], 1) for values in (rows, *others))
    return counts[:, used], *means
