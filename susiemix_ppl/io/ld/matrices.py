"""LD matrices as text, NumPy files and PLINK's binary files, square or triangular."""

import errno
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.ld.sparse import SparseFile
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.matrix import mirrored, read_text_matrix
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.machine import require_memory


def read_ld(
    path: str | Path, variants: str | Path | None = None
) -> tuple[Floats, pd.DataFrame | None]:
    """The full symmetric matrix, NaN for a variant that does not vary, and its variants if known.

    They are read from `variants`, from the matrix's own header, or from the list that PLINK 2 or
    PolyFun leaves beside it.
    """
    path = text.existing(path)
    stored, names = _stored(path)
    matrix = _whole(stored, path)
    listing = Path(variants) if variants else list_beside(path)
    table = read_variant_list(listing) if listing else None
    if table is None and names:
        table = pd.DataFrame({"variant": names}, dtype=object)
    if table is not None and len(table) != len(matrix):
        raise InputError(
            f"{listing or 'Its header'} lists {len(table):,} variants, but {path} has "
            f"{len(matrix):,} rows. They must be from the same run, and neither truncated."
        )
    return matrix, table


def read_ld_parts(path: Path, parts: Sequence[Ints], size: int) -> list[Floats]:
    """The LD within each set of ascending rows, of a matrix that must have `size` rows.

    PolyFun's files, .npy and square .bin files are never held whole.
    """
    stored, _ = _stored(text.existing(path))
    if stored.shape[0] != size:
        raise InputError(
            f"{path} has {stored.shape[0]:,} rows, but its list has {size:,} variants. They must "
            "be from the same run, and neither truncated."
        )
    require_memory(1.5 * sum(len(rows) ** 2 for rows in parts), f"the LD matrix in {path}")
    with _damage_as_input_error(path):
        if isinstance(stored, SparseFile):
            return list(map(mirrored, stored.parts(parts)))
        return [mirrored(np.asarray(stored[np.ix_(rows, rows)], dtype=float)) for rows in parts]


def _stored(path: Path) -> tuple[Any, list[str] | None]:
    """The matrix, left on the disk where its format allows, and any names in its header."""
    if ".vcor2" in path.suffixes:
        raise InputError(f"{path} holds r² (squared correlations). Use PLINK 2's --r-unphased.")
    names = None
    if path.suffix in {".npy", ".npz"}:
        matrix = _numpy(path)
    elif path.suffix == ".bin":
        with _damage_as_input_error(path):
            matrix = _binary(path)
    elif path.suffix in {".bed", ".pgen", ".bgen", ".bcf"} or ".vcf" in path.suffixes:
        raise InputError(f"{path} holds genotypes, not an LD matrix. Give it as --panel.")
    elif path.suffix == ".bcor":
        raise InputError(f"{path} is LDstore's own format. Convert it with ldstore --bcor-to-text.")
    else:
        matrix, names, _ = read_text_matrix(path, "an LD matrix")
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{path} must hold a square matrix, but has shape {matrix.shape}.")
    return matrix, names


def _whole(stored: Any, path: Path) -> Floats:
    if type(stored) is np.ndarray and stored.dtype == np.float64:
        return mirrored(stored)
    size = stored.shape[0]
    require_memory(size**2, f"the LD matrix in {path}")
    with _damage_as_input_error(path):
        is_sparse = isinstance(stored, SparseFile)
        return mirrored(
            stored.parts([np.arange(size)])[0] if is_sparse else np.array(stored, float)
        )


def list_beside(path: Path) -> Path | None:
    candidates = [Path(f"{path}.vars"), Path(f"{path}".removesuffix(".zst") + ".vars")]
    if path.suffix == ".npz":
        candidates += [path.with_suffix(".gz"), path.with_suffix(".parquet")]
    return next((candidate for candidate in candidates if candidate.exists()), None)


@contextmanager
def _damage_as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        OSError,
        EOFError,
        TypeError,
        LookupError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        if getattr(error, "errno", None) == errno.ENOMEM:
            require_memory(path.stat().st_size / 8, f"the LD matrix in {path}")
        raise InputError(f"{path} is truncated, or is not a NumPy matrix: {error}") from None


def _numpy(path: Path) -> Any:
    with _damage_as_input_error(path):
        if path.suffix == ".npy":
            return np.load(path, mmap_mode="r")
        with path.open("rb") as file, np.load(file) as archive:
            if {"format", "shape", "data"} <= set(archive):
                return SparseFile(path, tuple(archive["shape"].tolist()), "row" in archive)
            named = [name for name in archive if name.lower() in {"r", "ld"}] or list(archive)
            if len(named) != 1:
                raise InputError(
                    f"{path} holds several arrays ({', '.join(archive)}). Name the LD R."
                )
            return archive[named[0]]


def _binary(path: Path) -> Floats:
    """PLINK records neither the precision nor the shape. Only one choice has a unit diagonal."""
    size = path.stat().st_size
    for dtype in (np.float64, np.float32):
        count, stray = divmod(size, np.dtype(dtype).itemsize)
        if stray or not count:
            continue
        values = np.memmap(path, dtype, "r")
        p = isqrt(count)
        if p * p == count and _is_unit(values[:: p + 1]):
            return values.reshape(p, p)
        p = isqrt(2 * count)
        ends = np.cumsum(np.arange(1, p + 1))
        if ends[-1] == count and _is_unit(values[ends - 1]):
            require_memory(p * p, f"the LD matrix in {path}")
            matrix = np.zeros((p, p))
            for row, end in enumerate(ends):
                matrix[row, : row + 1] = values[end - row - 1 : end]
            return matrix
    raise InputError(f"{path} is truncated, or is not a square or triangular PLINK LD matrix.")


def _is_unit(diagonal: Floats) -> bool:
    return bool(np.all((np.abs(diagonal - 1) < 0.02) | np.isnan(diagonal)))
