"""Array types, and the guard that stands before every large allocation."""

from collections.abc import Iterator

import numpy as np
import psutil
from numpy.typing import NDArray

from susiemix_ppl.errors import InputError

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]


def require_memory(n_floats: float, purpose: str) -> None:
    """Refuse at once what would otherwise end in swapping or a killed process."""
    needed, available = 8 * n_floats, psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"The problem is too large for memory: {purpose} needs {needed / 1e9:,.1f} GB and "
            f"{available / 1e9:,.1f} GB is free. Use a narrower region or a larger machine."
        )


def chunks(length: int, size: int) -> Iterator[slice]:
    """Cover `range(length)` with slices of at most `size`.

    >>> [(part.start, part.stop) for part in chunks(5, 2)]
    [(0, 2), (2, 4), (4, 5)]
    """
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
