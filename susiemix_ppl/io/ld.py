"""LD matrices as text, NumPy files and PLINK's binary files, square or triangular."""

import re
import zipfile
from contextlib import suppress
from math import isqrt
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from susiemix_ppl.arrays import Floats, chunks
from susiemix_ppl.errors import InputError
from susiemix_ppl.io import text
from susiemix_ppl.io.numbers import to_numbers
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.machine import require_memory

_PAIR_LIST_HEADERS = {"SNP_A", "ID_A"}


def read_ld(
    path: str | Path, variants: str | Path | None = None
) -> tuple[Floats, pd.DataFrame | None]:
    """The full symmetric matrix, NaN for a variant that does not vary, and its variants if known.

    They are read from `variants`, from the matrix's own header, or from the list that PLINK 2 or
    PolyFun leaves beside it.
    """
    path = text.existing(path)
    if ".vcor2" in path.suffixes:
        raise InputError(f"{path} holds r² (squared correlations). Use PLINK 2's --r-unphased.")
    names = None
    if path.suffix in {".npy", ".npz"}:
        matrix = _numpy(path)
    elif path.suffix == ".bin":
        matrix = _binary(path)
    elif path.suffix in {".bed", ".pgen", ".bgen", ".bcf"} or ".vcf" in path.suffixes:
        raise InputError(f"{path} holds genotypes, not an LD matrix. Give it as --panel.")
    elif path.suffix == ".bcor":
        raise InputError(f"{path} is LDstore's own format. Convert it with ldstore --bcor-to-text.")
    else:
        matrix, names = _text(path)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{path} must hold a square matrix, but has shape {matrix.shape}.")
    _mirror_if_triangular(matrix)

    listing = Path(variants) if variants else _list_beside(path)
    table = read_variant_list(listing) if listing else None
    if table is None and names:
        table = pd.DataFrame({"variant": names}, dtype=object)
    if table is not None and len(table) != len(matrix):
        raise InputError(
            f"{listing or 'Its header'} lists {len(table):,} variants, but {path} has "
            f"{len(matrix):,} rows. They must be from the same run, and neither truncated."
        )
    return matrix, table


def _list_beside(path: Path) -> Path | None:
    candidates = [Path(f"{path}.vars"), Path(f"{path}".removesuffix(".zst") + ".vars")]
    if path.suffix == ".npz":
        candidates += [path.with_suffix(".gz"), path.with_suffix(".parquet")]
    return next((candidate for candidate in candidates if candidate.exists()), None)


def _numpy(path: Path) -> Floats:
    try:
        loaded = np.load(path)
        if path.suffix == ".npz":
            with loaded as archive:
                loaded = _from_archive(archive, path)
        if loaded.dtype != np.float64:
            require_memory(loaded.size, f"the LD matrix in {path}")
        return np.asarray(loaded, dtype=float)
    except InputError:
        raise
    except (ValueError, OSError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is truncated, or is not a NumPy matrix: {error}") from None


def _from_archive(archive: np.lib.npyio.NpzFile, path: Path) -> Floats:
    if {"format", "shape", "data"} <= set(archive):
        stored = sparse.load_npz(path)
        require_memory(1.5 * stored.shape[0] ** 2, f"the LD matrix in {path}")
        matrix = stored.toarray()
        # PolyFun keeps one triangle, with the diagonal halved.
        if abs(np.nanmedian(matrix.diagonal()) - 0.5) < 0.02:
            np.fill_diagonal(matrix, 2 * matrix.diagonal())
        return matrix
    named = [name for name in archive if name.lower() in {"r", "ld"}] or list(archive)
    if len(named) != 1:
        raise InputError(f"{path} holds several arrays ({', '.join(archive)}). Name the LD R.")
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
            require_memory(count, f"the LD matrix in {path}")
            return np.array(values, dtype=float).reshape(p, p)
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


def _text(path: Path) -> tuple[Floats, list[str] | None]:
    rows: list[Floats] = []
    header: list[str] = []
    labels: list[str] = []
    with text.open_text(path) as stream:
        for number, line in text.content_lines(stream):
            separator = _separator(line[:2000].strip())
            label, values = _row(line, separator, number, path)
            if values is not None:
                if not rows:
                    require_memory(2 * len(values) ** 2, f"the LD matrix in {path}")
                rows.append(values)
                labels.append(label)
            elif rows:
                raise InputError(f"Line {number:,} of {path} is not all numbers, as LD must be.")
            elif not line.startswith("# "):
                header = [name for name in text.split(line, separator) if name]
                if _PAIR_LIST_HEADERS & {name.upper() for name in header}:
                    raise InputError(
                        f"{path} is a list of pairs, not an LD matrix, and omits distant pairs. "
                        "Use PLINK's --r square, or give the genotypes as --panel."
                    )
    _drop_numbering(rows)
    labels = [label for label in labels[len(labels) - len(rows) :] if label]
    matrix = _assemble(rows, path)
    is_header = len(header) - len(matrix) in {0, 1, 2} and len(header) > 1
    names = labels or (header[-len(matrix) :] if is_header else [])
    return matrix, None if text.are_made_up(names) else names


def _drop_numbering(rows: list[Floats]) -> None:
    """pandas and R number the rows and columns of a matrix, and keep the numbers in a subset."""

    def are_labels(values: Floats) -> bool:
        is_whole = np.array_equal(values, np.abs(values).round())
        return is_whole and len(np.unique(values)) == len(values) and values.max(initial=0) > 1

    if rows and are_labels(rows[0][~np.isnan(rows[0])]):
        del rows[0]
    while rows and min(map(len, rows)) > 1 and are_labels(np.array([row[0] for row in rows])):
        rows[:] = [row[1:] for row in rows]


def _separator(start: str) -> str:
    """Row by row, because a triangle's first has none. Commas between spaces are decimal."""
    if ";" in start or "\t" in start:
        return "\t" if "\t" in start else ";"
    first, comma, rest = start.partition(",")
    is_spaced = re.search(r"[^\s,] +[^\s,]", rest) or re.match(r"[-\d.]+ +[-\d]", first)
    return "," if comma and not is_spaced else " "


def _row(line: str, separator: str, number: int, path: Path) -> tuple[str, Floats | None]:
    """The row's name, if it has one, and its numbers, if the rest are."""
    plain = (line if separator == "," else line.replace(",", ".")).rstrip(" \t\n,;")
    with suppress(ValueError):
        return "", np.loadtxt(
            [plain], delimiter=separator.strip(" ") or None, comments=None, ndmin=1
        )
    cells = text.without_trailing_blanks(text.checked_split(line, separator, number, path))
    # A name may follow a row number.
    words = [
        k for k, cell in enumerate(cells[:2]) if not (text.is_number(cell) or cell in text.MISSING)
    ]
    start = words[-1] + 1 if words else 0
    fields = pd.Series(cells[start:], dtype=object)
    values = to_numbers(fields)
    strays = fields[values.isna() & ~fields.isin(text.MISSING)]
    if 0 < len(strays) < len(fields) / 2:
        raise InputError(
            f"Line {number:,} of {path} holds '{strays.iloc[0]}' among its numbers, so it is not "
            "an LD matrix."
        )
    if len(strays) or not len(values) or (words == [0, 1] and cells[0] != cells[1]):
        return "", None
    return cells[start - 1] if start else "", values.to_numpy()


def _assemble(rows: list[Floats], path: Path) -> Floats:
    p, lengths = len(rows), [len(row) for row in rows]
    if not p:
        raise InputError(f"{path} holds no rows of numbers, so it is not an LD matrix.")
    is_upper = lengths == list(range(p, 0, -1))
    if not is_upper and lengths not in ([p] * p, list(range(1, p + 1))):
        raise InputError(
            f"{path} is neither square nor triangular: it has {p:,} rows of {min(lengths):,} to "
            f"{max(lengths):,} numbers. Is it truncated?"
        )
    require_memory(p * p, f"the LD matrix in {path}")
    matrix = np.zeros((p, p))
    for index in reversed(range(p)):
        row, start = rows.pop(), index if is_upper else 0
        matrix[index, start : start + len(row)] = row
    return matrix


def _mirror_if_triangular(matrix: Floats) -> None:
    for half in (matrix, matrix.T):
        if not any(np.nan_to_num(row[index + 1 :]).any() for index, row in enumerate(half)):
            for part in chunks(len(half), 256):
                half[: part.start, part] = half[part, : part.start].T
                corner = half[part, part]
                corner[:] = np.tril(corner) + np.tril(corner, -1).T
            return
