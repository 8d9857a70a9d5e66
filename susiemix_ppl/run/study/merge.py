"""The parts of all loci, joined into the study's tables, results and page."""

import gzip
import io
import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import pandas as pd

from susiemix_ppl.report import tables
from susiemix_ppl.report.overview import overview_html
from susiemix_ppl.results.storage import archive
from susiemix_ppl.run.folder import PAGES, publishing
from susiemix_ppl.run.study import pages
from susiemix_ppl.run.study.job import COMPRESSED_TABLES, Job, Task, compress
from susiemix_ppl.run.study.workspace import is_replacing, report_folder

# Given all sets' members: locus → set → the reason why it repeats a set of another locus.
FindRepeats = Callable[[pd.DataFrame], Mapping[str, Mapping[str, str]]]

_NAMES = ("locus", "variant", "lead", "top_variant", "chromosome", "effect_allele", "other_allele")
_OF_ENRICHMENT = ["annotation", "estimate", "lower", "upper", "used"]


def merge(
    job: Job,
    tasks: list[Task],
    out: Path,
    find_repeats: FindRepeats | None,
    *,
    reports: Collection[str] = (),
    prior_summary: str = "",
    saved_prior: str = "",
) -> pd.DataFrame:
    """Publish the tables, holding one locus in memory at a time. Returns that of the loci.

    `reports` are the loci that are about to get a folder of their own. `saved_prior` is the text of
    prior.json, if the prior was learned.
    """
    L, enrichment = job.settings.prior.L, job.settings.prior.enrichment
    enrichment = pd.DataFrame() if enrichment is None else enrichment.reset_index()
    enrichment = enrichment.reindex(columns=_OF_ENRICHMENT)
    covering = {task: json.loads(_member(job, task, "cohorts") or "[]") for task in tasks}
    cohorts = sorted(set().union(*covering.values()))
    columns = {name: tables.columns_of(name, L, cohorts) for name in (*tables.COLUMNS, "lbf")}

    def rows(task: Task, name: str) -> bytes:
        content, own = _member(job, task, name), tables.columns_of(name, L, covering[task])
        if not content or own == columns[name]:
            return content
        if name in COMPRESSED_TABLES:
            return compress(tables.widened(gzip.decompress(content), own, columns[name]))
        return tables.widened(content, own, columns[name])

    def small(name: str) -> pd.DataFrame:
        return _parse(b"".join(rows(task, name) for task in tasks), columns[name])

    loci, members = small("loci"), small("credible_sets")
    repeats = find_repeats(members) if find_repeats else {}
    for locus, reasons in repeats.items():
        members = members[(members["locus"] != locus) | ~members["set"].isin(list(reasons))]
        row = loci["locus"] == locus
        kept = members[members["locus"] == locus].drop_duplicates("set")
        loci.loc[row, "n_sets"] -= len(reasons)
        loci.loc[row, "expected_false_sets"] = (1 - kept["presence"] * kept["coverage"]).sum()
        loci["warnings"] = loci["warnings"].astype(object)
        loci.loc[row, "warnings"] = " ".join(
            [*loci.loc[row, "warnings"].dropna(), *reasons.values()]
        ).strip()

    with publishing(out, overwrite=True) as draft:
        for name, table in {"loci": loci, "credible_sets": members}.items():
            tables.write(draft / f"{name}.tsv", table, columns[name])
        if saved_prior:
            (draft / "prior.json").write_text(saved_prior, encoding="utf-8")
            tables.write(draft / "enrichment.tsv", enrichment, _OF_ENRICHMENT)
        for name in ("tentative_sets", "dropped", *COMPRESSED_TABLES):
            is_compressed = name in COMPRESSED_TABLES
            header = tables.header(columns[name]).encode()
            with (draft / f"{name}.tsv{'.gz' * is_compressed}").open("wb") as file:
                file.write(compress(header) if is_compressed else header)
                for task, locus in zip(tasks, loci["locus"], strict=True):
                    content = rows(task, name)
                    if name == "variants" and locus in repeats:
                        content = _without_sets(content, columns[name], repeats[locus])
                    file.write(content)
        entries = [
            archive.Entry(task.name, status, reason, *task.region, repeats.get(locus, {}))
            for task, (locus, status, reason) in zip(tasks, _statuses(loci), strict=True)
        ]
        results = (job.members(task, archive.MEMBERS) for task in tasks)
        archive.write(draft / archive.ARCHIVE, entries, results)

        pages.write_libraries(draft)
        links, outside, tops = {}, [], []
        for task, (locus, status, _) in zip(tasks, _statuses(loci), strict=True):
            own = job.members(task, ["page", "outside", "top"])
            tops.append(float(own.get("top", "nan")))
            outside.append(own.get("outside", b""))
            report = report_folder(out, task.name) / "report.html"
            if "page" in own:
                repeated = list(repeats.get(locus, {}).values())
                links[locus] = pages.write_page(draft, task.name, own["page"], repeated)
            elif status == "ok" and (
                task.name in reports or (report.exists() and not is_replacing(job.parts))
            ):
                links[locus] = report.relative_to(out).as_posix()
        overview = overview_html(
            loci.assign(minus_log10_p=tops),
            members,
            libraries=PAGES,
            outside=_parse(b"".join(outside), pages.OUTSIDE_COLUMNS),
            links=links,
            inputs=job.inputs,
            enrichment=enrichment,
            prior_summary=prior_summary,
        )
        (draft / "report.html").write_text(overview, encoding="utf-8")
    return loci


def _statuses(loci: pd.DataFrame) -> list[list[str]]:
    return loci[["locus", "status", "reason"]].to_numpy(object, na_value="").tolist()


def _member(job: Job, task: Task, name: str) -> bytes:
    return job.members(task, [name]).get(name, b"")


def _parse(rows: bytes, columns: list[str]) -> pd.DataFrame:
    text = io.BytesIO(tables.header(columns).encode() + rows)
    types = dict.fromkeys(_NAMES, object) | {"position": "Int64", "expected_false_sets": float}
    table = pd.read_csv(text, sep="\t", dtype=types, na_values="NA", keep_default_na=False)
    table.columns = columns
    return table.astype(dict.fromkeys(table.filter(regex="^(n_|size$)"), "Int64"))


def _without_sets(content: bytes, columns: list[str], names: Mapping[str, str]) -> bytes:
    table = _parse(gzip.decompress(content), columns)
    table["set"] = [
        ",".join(name for name in sets.split(",") if name not in names)
        for sets in table["set"].astype(object).fillna("")
    ]
    return compress(tables.as_rows(table, columns).encode())
