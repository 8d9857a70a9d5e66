"""The results of all loci of a study, in one file. docs/outputs.md describes the format."""

import json
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.storage import format2
from susiemix_ppl.results.storage.record import (
    FORMAT_VERSION,
    Record,
    as_record,
    as_result,
    require_known,
)

ARCHIVE = "results.zip"
MEMBERS = ("json", "parquet")
_INDEX = "susiemix.json"
# Three bytes of every float are zeroed, and so take no room. Eight significant digits are left.
_DROPPED_BITS = 24


class Entry(NamedTuple):
    """A locus of the study. It has a result if its status is "ok", and otherwise a reason.

    `repeated_sets` says, by name, why a set is left to a neighbouring locus.
    """

    locus: str
    status: str
    reason: str
    chromosome: str
    start: int
    end: int
    repeated_sets: Mapping[str, str]


def packed(result: Result) -> dict[str, bytes]:
    """The `MEMBERS` of one locus. Rows of matrices that are the same share a column."""
    variants, matrices, about = as_record(result)
    floats = {name: _rounded(c.to_numpy()) for name, c in variants.items() if c.dtype == np.float64}
    table = pa.Table.from_pandas(variants.assign(**floats), preserve_index=True, nthreads=1)
    distinct: dict[bytes, str] = {}
    about["matrices"] = {
        name: [distinct.setdefault(row.tobytes(), f"{name}.{k}") for k, row in enumerate(rows)]
        for name, rows in zip(matrices, map(_rounded, matrices.values()), strict=True)
    }
    for row, name in distinct.items():
        table = table.append_column(name, pa.array(np.frombuffer(row)))

    content = pa.BufferOutputStream()
    encodings = dict.fromkeys([*floats, *distinct.values()], "BYTE_STREAM_SPLIT")
    if pd.api.types.is_integer_dtype(variants.get("position")):
        encodings["position"] = "DELTA_BINARY_PACKED"
    pq.write_table(
        table,
        content,
        compression="zstd",
        use_dictionary=["chromosome", "effect_allele", "other_allele"],
        column_encoding=encodings,
        write_statistics=False,
    )
    about = json.loads(json.dumps(about), parse_float=lambda text: float(f"{float(text):.9g}"))
    return {"json": json.dumps(about).encode(), "parquet": content.getvalue().to_pybytes()}


def unpacked(members: Mapping[str, bytes], only: Collection[str] | None = None) -> Record:
    about = json.loads(members["json"])
    rows = {name: r for name, r in about["matrices"].items() if only is None or name in only}
    in_rows = {column for columns in rows.values() for column in columns}
    file = pq.ParquetFile(pa.BufferReader(members["parquet"]))
    wanted = None if only is None else [*only, *in_rows]
    table = file.read(wanted, use_threads=False, use_pandas_metadata=True)
    matrices = {
        name: np.array([table[column].to_numpy() for column in columns]).reshape(-1, len(table))
        for name, columns in rows.items()
    }
    variants = table.drop_columns(list(in_rows)).to_pandas(use_threads=False)
    return Record(variants, matrices, about)


def _rounded(values: Floats) -> Floats:
    """Unlike single precision, this keeps the range that p-values need."""
    bits = (values + 0.0).view(np.uint64) + (1 << _DROPPED_BITS - 1)
    return np.where(np.isnan(values), np.nan, (bits >> _DROPPED_BITS << _DROPPED_BITS).view(float))


def write(path: Path, entries: Sequence[Entry], contents: Iterable[Mapping[str, bytes]]) -> None:
    """`contents` has what `packed` gave for each entry. Nothing depends on the time of writing."""
    index = {"format_version": FORMAT_VERSION, "loci": [entry._asdict() for entry in entries]}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index), zipfile.ZIP_DEFLATED)
        for number, members in enumerate(contents):
            for kind, content in members.items():
                method = zipfile.ZIP_DEFLATED if kind == "json" else zipfile.ZIP_STORED
                archive.writestr(zipfile.ZipInfo(f"{number}.{kind}"), content, method)


class Archive:
    """An open results.zip, from which any locus is read without touching the others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            self._zip = zipfile.ZipFile(path)
            index = json.loads(self._zip.read(_INDEX))
        self._version = index["format_version"]
        require_known(self._version, path)
        self.entries = {entry["locus"]: Entry(**entry) for entry in index["loci"]}
        self._numbers = {name: number for number, name in enumerate(self.entries)}

    def close(self) -> None:
        self._zip.close()

    def result(self, locus: str | None) -> Result:
        # The tables put ' before a name that looks like a formula.
        name = str(locus) if locus in self.entries else str(locus).removeprefix("'")
        if locus is None or name not in self.entries:
            problem = "holds a whole study" if locus is None else f"has no locus '{locus}'"
            like = f", such as '{next(iter(self.entries))}'" if self.entries else ""
            raise InputError(f"{self.path} {problem}. Give a locus= from loci.tsv{like}.")
        if (entry := self.entries[name]).status != "ok":
            raise InputError(f"{name} has no result ({entry.status}). {entry.reason}")
        record = self.record(name)
        return as_result(format2.migrated(record) if self._version == 2 else record)

    def record(self, locus: str, only: Collection[str] | None = None) -> Record:
        """`only` names the columns and matrices that are wanted, by default all."""
        with self._reading():
            members = {kind: self._zip.read(f"{self._numbers[locus]}.{kind}") for kind in MEMBERS}
        record, repeated = unpacked(members, only), self.entries[locus].repeated_sets
        about = record.about
        about["sets"] = [found for found in about["sets"] if found["name"] not in repeated]
        about["diagnostics"]["warnings"] += repeated.values()
        return record

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Which one depends on where the damage is.
            raise InputError(f"{self.path} cannot be read as a study's results: {error}") from None
