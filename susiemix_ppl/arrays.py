"""Array types, slicing into chunks, and padding."""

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
