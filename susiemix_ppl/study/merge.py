"""The parts of all loci, joined into the study's tables and page."""

import gzip
import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from susiemix_ppl.io import tables
from susiemix_ppl.io.folder import publishing
from susiemix_ppl.report.page import overview_html
from susiemix_ppl.study.task import COMPRESSED_TABLES, Job, Task, compress

# Given all sets' members: locus → set → the reason why it repeats a set of another locus.
FindRepeats = Callable[[pd.DataFrame], Mapping[str, Mapping[str, str]]]

_NAMES = ("locus", "variant", "lead", "top_variant", "chromosome", "effect_allele", "other_allele")


def merge(job: Job, tasks: list[Task], out: Path, find_repeats: FindRepeats | None) -> pd.DataFrame:
    """Publish the tables, holding one locus in memory at a time. Returns that of the loci."""

    def small(name: str) -> pd.DataFrame:
        return _parse(b"".join(_member(job, task, name) for task in tasks), name)

    loci, members = small("loci"), small("credible_sets")
    repeats = find_repeats(members) if find_repeats else {}
    for locus, reasons in repeats.items():
        members = members[(members["locus"] != locus) | ~members["set"].isin(list(reasons))]
        row = loci["locus"] == locus
        loci.loc[row, "n_sets"] -= len(reasons)
        loci["warnings"] = loci["warnings"].astype(object)
        loci.loc[row, "warnings"] = " ".join(
            [*loci.loc[row, "warnings"].dropna(), *reasons.values()]
        ).strip()

    with publishing(out, overwrite=True) as draft:
        for name, table in {"loci": loci, "credible_sets": members}.items():
            tables.write(draft / f"{name}.tsv", table, tables.COLUMNS[name])
        for name in ("dropped", *COMPRESSED_TABLES):
            is_compressed = name in COMPRESSED_TABLES
            header = tables.header(tables.columns_of(name, job.settings.prior.L)).encode()
            with (draft / f"{name}.tsv{'.gz' * is_compressed}").open("wb") as file:
                file.write(compress(header) if is_compressed else header)
                for task, locus in zip(tasks, loci["locus"], strict=True):
                    content = _member(job, task, name)
                    if name == "variants" and locus in repeats:
                        content = _without_sets(content, repeats[locus])
                    file.write(content)
        (draft / "report.html").write_text(overview_html(loci, members), encoding="utf-8")
    return loci


def _member(job: Job, task: Task, name: str) -> bytes:
    with zipfile.ZipFile(job.part(task)) as part:
        return part.read(name) if name in part.namelist() else b""


def _parse(rows: bytes, name: str) -> pd.DataFrame:
    text = io.BytesIO(tables.header(tables.COLUMNS[name]).encode() + rows)
    types = dict.fromkeys(_NAMES, object) | {"position": "Int64"}
    table = pd.read_csv(text, sep="\t", dtype=types, na_values="NA", keep_default_na=False)
    return table.astype(dict.fromkeys(table.filter(regex="^(n_|size$)"), "Int64"))


def _without_sets(content: bytes, names: Mapping[str, str]) -> bytes:
    table = _parse(gzip.decompress(content), "variants")
    table["set"] = [
        ",".join(name for name in sets.split(",") if name not in names)
        for sets in table["set"].astype(object).fillna("")
    ]
    return compress(tables.as_rows(table, tables.COLUMNS["variants"]).encode())
