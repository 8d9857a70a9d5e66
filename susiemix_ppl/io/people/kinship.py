"""Relationship matrices: GCTA's, PLINK's, GEMMA's, and tables with the people's IDs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.people.sample_ids import rows_of
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import counts_up, plain
from susiemix_ppl.io.table.matrix import mirrored, read_text_matrix
from susiemix_ppl.io.table.small import small_table

# What GCTA and PLINK put after the prefix that they were given.
_SUFFIXES = (".grm.bin", ".grm.gz", ".grm.sp", ".grm", ".rel.bin", ".rel", ".rel.gz", ".rel.zst")
_PAIR_TABLES = (".kin", ".kin0", ".genome")


class KinshipFile(NamedTuple):
    """Each genotyped person's row in the matrix, or −1, and a reader of the matrix among rows."""

    rows: Ints
    among: Callable[[Ints], Floats]


def locate(path: str | Path) -> Path | None:
    """The matrix that a path, a prefix or its list of IDs stands for, if it exists."""
    prefix = re.sub(r"\.(grm|rel)\.(id|N\.bin)$", "", str(path))
    candidates = (Path(prefix + suffix) for suffix in ("", *_SUFFIXES))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def ids_beside(path: Path) -> Path:
    return Path(re.sub(r"\.(bin|gz|zst|sp)$", "", str(path)) + ".id")


def read_kinship(path: Path, people: pd.DataFrame) -> KinshipFile:
    """A matrix without IDs, as GEMMA's is, must have all the genotyped `people` in their order."""
    if path.name.removesuffix(".gz").removesuffix(".zst").endswith(_PAIR_TABLES):
        raise InputError(
            f"{path} lists pairs of relatives, and is not a matrix. Make one with PLINK's "
            "--make-rel or GCTA's --make-grm, or leave --kinship out to have it estimated."
        )
    listing, is_pairs = ids_beside(path), path.name.endswith((".grm", ".grm.gz", ".grm.sp"))
    if path.suffix == ".bin" or is_pairs:
        if not listing.is_file():
            raise InputError(f"{path} needs the list of its people beside it, as {listing.name}.")
        places = _listed(listing, people)
        among = (_binary if path.suffix == ".bin" else _pairs)(path, len(places))
    else:
        matrix, names, numbers = read_text_matrix(path, "a kinship matrix")
        places = (
            _listed(listing, people) if listing.is_file() else _named(names, numbers, people, path)
        )
        if len(places) != len(matrix):
            whose = listing.name if listing.is_file() else "it has no IDs, and the genotype file"
            raise InputError(
                f"{path} has {len(matrix):,} rows, but {whose} has {len(places):,} people. It "
                "needs a row for each, and its diagonal."
            )
        mirrored(matrix)

        def among(rows: Ints) -> Floats:
            return matrix[np.ix_(rows, rows)]

    return KinshipFile(_inverted(places, people, path), among)


def _listed(path: Path, people: pd.DataFrame) -> Ints:
    rows = small_table(path)
    header = list(map(plain, rows[0]))
    at = header.index("iid") if "iid" in header else min(len(header) - 1, 1)
    rows = rows["iid" in header :]
    return rows_of(people, [row[at] for row in rows], [row[0] for row in rows] if at else None)


def _named(
    names: list[str] | None, numbers: list[str] | None, people: pd.DataFrame, path: Path
) -> Ints:
    """R and pandas number the rows of a matrix that has no names."""
    by_name, by_number = (rows_of(people, labels or []) for labels in (names, numbers))
    in_order = np.arange(len(people))
    if names and np.sum(by_name >= 0) >= np.sum(by_number >= 0):
        return by_name
    if numbers and not counts_up(numbers):
        return by_number
    if numbers and (by_number >= 0).all() and (np.diff(by_number) < 0).any():
        raise InputError(
            f"The rows of {path} count up, and those numbers are also the genotypes' IDs in "
            f"another order. List its people beside it, one to a line, as {ids_beside(path).name}."
        )
    return by_number if numbers and (by_number >= 0).all() else in_order


def _inverted(places: Ints, people: pd.DataFrame, path: Path) -> Ints:
    """From each row's person to each person's row."""
    found = places[places >= 0]
    if not len(found):
        raise InputError(
            f"No ID of {path} is that of a genotyped person, such as {people['person'][0]}."
        )
    if (is_repeat := pd.Index(found).duplicated()).any():
        raise InputError(f"{path} has {people['person'][found[is_repeat][0]]} more than once.")
    rows = np.full(len(people), -1)
    rows[found] = np.flatnonzero(places >= 0)
    return rows


def _binary(path: Path, n: int) -> Callable[[Ints], Floats]:
    """The file's size shows its precision, and whether it is square or the lower triangle."""
    counts = n * (n + 1) // 2, n * n
    kinds = {count * width: f"<f{width}" for count in counts for width in (4, 8)}
    if path.stat().st_size not in kinds:
        raise InputError(f"{path} is truncated, or is not for the {n:,} people of its list.")
    values = np.memmap(path, kinds[path.stat().st_size], "r")

    def among(rows: Ints) -> Floats:
        matrix = np.empty((len(rows), len(rows)))
        for own, row in zip(matrix, rows, strict=True):
            later, earlier = np.maximum(rows, row), np.minimum(rows, row)
            starts = later * n if len(values) == n * n else later * (later + 1) // 2
            own[:] = values[starts + earlier]
        return matrix

    return among


def _pairs(path: Path, n: int) -> Callable[[Ints], Floats]:
    """Lines of two rows and, last, their value. A sparse file counts from 0, and omits zeros."""
    is_sparse = path.suffix == ".sp"
    with text.open_text(path) as stream:
        try:
            table = pd.read_csv(stream, sep=r"\s+", header=None, dtype=float).to_numpy()
        except ValueError:
            table = np.empty((0, 0))
    pairs = np.nan_to_num(table[:, :2], nan=-1).astype(int) - (not is_sparse)
    is_whole = table.shape[1] == (3 if is_sparse else 4) and np.isfinite(table).all()
    if not (is_whole and np.array_equal(np.unique(pairs[np.ptp(pairs, axis=1) == 0]), range(n))):
        raise InputError(f"{path} is truncated, or is not GCTA's list of pairs for {n:,} people.")

    def among(rows: Ints) -> Floats:
        first, second = pd.Index(rows).get_indexer(pairs.ravel()).reshape(-1, 2).T
        matrix, has = np.zeros((len(rows), len(rows))), np.minimum(first, second) >= 0
        matrix[first[has], second[has]] = matrix[second[has], first[has]] = table[has, -1]
        return matrix

    return among
