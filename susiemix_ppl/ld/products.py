"""Products with a large matrix, in its own precision, that skip what cannot matter."""

from functools import cached_property

import numpy as np

from susiemix_ppl.arrays import Floats

# Coefficients this far below the largest cannot change a product's leading digits.
_NEGLIGIBLE = 1e-12
_MOST_COPIED_ROWS = 600


def combine_rows(coefficients: Floats, matrix: Floats, negligible: float = 0.0) -> Floats:
    """`coefficients @ matrix`, reading only the rows that matter: a strong effect has few."""
    size = np.abs(coefficients).reshape(-1, len(matrix)).max(axis=0)
    unit = size.max()
    matters = size > max(_NEGLIGIBLE * unit, negligible)
    rows = np.flatnonzero(matters)
    if len(rows) > min(len(matrix) // 4, _MOST_COPIED_ROWS):
        coefficients = coefficients * matters
    else:
        coefficients, matrix = coefficients[..., rows], matrix[rows]
    # A matrix in single precision must not be promoted, and has little range.
    return unit * ((coefficients / (unit or 1)).astype(matrix.dtype, copy=False) @ matrix)


class Loadings:
    """X'U, (variant, direction), in double or in single precision."""

    def __init__(self, array: Floats) -> None:
        self.array = array

    @cached_property
    def squared(self) -> Loadings:
        return Loadings(self.array**2)

    def to_directions(self, coefficients: Floats, negligible: float = 0.0) -> Floats:
        """U'Xb."""
        return combine_rows(coefficients, self.array, negligible)

    def to_variants(self, vectors: Floats) -> Floats:
        """X'Uv, for each v along the last axis."""
        if not vectors.any():
            return np.zeros((*vectors.shape[:-1], len(self.array)))
        # Single precision has little range, and traits come in any units.
        unit = np.abs(vectors).max()
        rows = (vectors / unit).astype(self.array.dtype, copy=False).reshape(-1, vectors.shape[-1])
        return unit * (rows @ self.array.T).reshape(*vectors.shape[:-1], -1)
