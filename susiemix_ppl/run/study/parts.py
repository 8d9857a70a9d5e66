"""What a worker leaves of a locus for the merge: one zip file, whose comment is its status."""

import gzip
import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.files import replacing
from susiemix_ppl.report import tsv
from susiemix_ppl.report.appearance import association
from susiemix_ppl.report.columns import NOTABLE_PIP
from susiemix_ppl.report.locus import locus_body
from susiemix_ppl.report.tables import locus_tables
from susiemix_ppl.results.storage import archive
from susiemix_ppl.run.analysis import Analysis
from susiemix_ppl.run.sources.tasks import Task

# These go into a part as finished text, and the merge only puts the pieces end to end.
PLAIN_TABLES, COMPRESSED_TABLES = ("tentative_sets", "effects", "dropped"), ("variants", "lbf")

OUTSIDE_COLUMNS = ["locus", "variant", "pip", "z"]

Cells = dict[str, Any]


class Digest(NamedTuple):
    """The little of a locus that the merge works with, and does not merely copy.

    Attributes
    ----------
    locus, members
        Its rows of loci.tsv and of credible_sets.tsv.
    outside
        Its variants of notable PIP that are in no set.
    top
        −log₁₀ p of its top variant.
    """

    locus: Cells
    members: Sequence[Cells] = ()
    outside: Sequence[Cells] = ()
    top: float = np.nan


class Outcome(NamedTuple):
    digest: Digest
    contents: Mapping[str, bytes] = {}


def outcome_of(
    done: Analysis, task: Task, cohorts: Sequence[str], inputs: Sequence[Path]
) -> Outcome:
    """A locus gets a page only if there is something to see on it."""
    result, comparison = done
    tables = locus_tables(task.name, result, comparison, cohorts)
    is_outside = result.pip.to_numpy() >= NOTABLE_PIP
    for found in result.credible_sets:
        is_outside[found.indices] = False
    digest = Digest(
        _rows(tables["loci"])[0] | {"region": str(task.region)},
        _rows(tables["credible_sets"]),
        _rows(tables["variants"].loc[is_outside, OUTSIDE_COLUMNS]),
        float(association(result.variants)[result.variants["z"].abs().argmax()]),
    )
    contents = {
        name: encoded_rows(name, tables[name]) for name in (*PLAIN_TABLES, *COMPRESSED_TABLES)
    }
    is_doubted = result.diagnostics.warnings or (comparison and not comparison.agrees)
    if result.signals or is_doubted or is_outside.any():
        contents["page"] = locus_body(result, task.name, None, comparison, inputs).encode()
    return Outcome(digest, contents | archive.packed(result))


def without_result(task: Task, status: str, reason: str) -> Outcome:
    row = {"locus": task.name, "status": status, "reason": reason, "region": str(task.region)}
    return Outcome(Digest(row))


def encoded_rows(name: str, table: pd.DataFrame, with_header: bool = False) -> bytes:
    """Pieces of gzip can be joined into one file, so merging needs no recompression."""
    content = (tsv.header_line(table.columns) * with_header + tsv.as_rows(table)).encode()
    return (
        gzip.compress(content, compresslevel=2, mtime=0) if name in COMPRESSED_TABLES else content
    )


def write_part(path: Path, outcome: Outcome) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as part:
        part.comment = outcome.digest.locus["status"].encode()
        part.writestr("digest", json.dumps(outcome.digest, default=np.generic.item))
        for name, content in outcome.contents.items():
            part.writestr(name, content)


def _rows(table: pd.DataFrame) -> list[Cells]:
    """Without the cells that are missing or empty."""
    rows = table.to_numpy(object, na_value="").tolist()
    return [
        {name: cell for name, cell in zip(table, row, strict=True) if cell != ""} for row in rows
    ]
