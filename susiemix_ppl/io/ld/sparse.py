"""LD in SciPy's sparse files, which for PolyFun's UK Biobank blocks are gigabytes each."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from susiemix_ppl.arrays import Floats, Ints

_ENTRIES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class SparseFile:
    """A file of coordinates, as PolyFun's are, is read a few entries at a time."""

    path: Path
    shape: tuple[int, ...]
    has_coordinates: bool

    def parts(self, parts: Sequence[Ints]) -> list[Floats]:
        """The square part for each set of rows."""
        matrices: list[Floats] = [np.zeros((len(rows), len(rows))) for rows in parts]
        places = np.full((len(parts), self.shape[0]), -1, dtype=np.int32)
        for place, rows in zip(places, parts, strict=True):
            place[rows] = np.arange(len(rows))
        for rows, columns, values in self._entries():
            for matrix, place in zip(matrices, places, strict=True):
                i, j = place[rows], place[columns]
                inside = (i >= 0) & (j >= 0)
                matrix[i[inside], j[inside]] = values[inside]
        for matrix in matrices:
            # PolyFun keeps one triangle, with the diagonal halved.
            diagonal = matrix.diagonal()
            if (diagonal > 0).any() and abs(np.median(diagonal[diagonal > 0]) - 0.5) < 0.02:
                np.fill_diagonal(matrix, 2 * diagonal)
        return matrices

    def _entries(self) -> Iterator[tuple[np.ndarray, ...]]:
        if not self.has_coordinates:
            stored = sparse.load_npz(self.path).tocoo()
            yield stored.row, stored.col, stored.data
            return
        with zipfile.ZipFile(self.path) as archive:
            yield from zip(
                *(_pieces(archive, name) for name in ("row", "col", "data")), strict=True
            )


def _pieces(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        *_, dtype = np.lib.format.read_array_header_1_0(member)
        while content := member.read(_ENTRIES_AT_ONCE * dtype.itemsize):
            yield np.frombuffer(content, dtype)
