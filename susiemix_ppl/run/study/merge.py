"""The parts of all loci, joined into the study's tables, results and page."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from susiemix_ppl.report import tsv
from susiemix_ppl.report.overview import overview_html
from susiemix_ppl.report.page import framed, library, page_name
from susiemix_ppl.report.tables import columns_of, locus_tables
from susiemix_ppl.results.sets import chance_false
from susiemix_ppl.results.storage import archive
from susiemix_ppl.results.storage.record import as_result
from susiemix_ppl.run.folder import PAGES, publishing
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study.job import Job
from susiemix_ppl.run.study.learning import StudyPrior
from susiemix_ppl.run.study.parts import (
    COMPRESSED_TABLES,
    OUTSIDE_COLUMNS,
    PLAIN_TABLES,
    Cells,
    Digest,
    encoded_rows,
)
from susiemix_ppl.run.study.workspace import is_replacing, report_folder

# Locus → set → the reason why it repeats a set of another locus.
Repeats = Mapping[str, Mapping[str, str]]

_NAMES = ("locus", "variant", "lead", "top_variant", "chromosome", "effect_allele", "other_allele")
_FLOATS = ["expected_false_sets", "kinship_share"]
_OF_ENRICHMENT = ["annotation", "estimate", "lower", "upper", "used"]


def merge(
    job: Job,
    tasks: list[Task],
    out: Path,
    find_repeats: Callable[[pd.DataFrame], Repeats] | None,
    reports: Collection[str] = (),
    prior: StudyPrior | None = None,
) -> pd.DataFrame:
    """Publish the tables, holding one locus's variants at a time. Returns the table of loci.

    `find_repeats` is given all sets' members. `reports` are about to get a folder of their own.
    """
    prior, digests = prior or StudyPrior(job.settings.prior), list(map(job.digest, tasks))
    members = _table(job, "credible_sets", [row for digest in digests for row in digest.members])
    repeats = find_repeats(members) if find_repeats else {}
    if repeats:
        digests = [
            _without(digest, repeats.get(task.name, {}))
            for task, digest in zip(tasks, digests, strict=True)
        ]
        members = _table(
            job, "credible_sets", [row for digest in digests for row in digest.members]
        )
    loci = _table(job, "loci", [digest.locus for digest in digests])
    enrichment = (
        pd.DataFrame() if prior.prior.enrichment is None else prior.prior.enrichment.reset_index()
    )
    enrichment = enrichment.reindex(columns=_OF_ENRICHMENT)

    with publishing(out, overwrite=True) as draft:
        tsv.write(draft / "loci.tsv", loci)
        tsv.write(draft / "credible_sets.tsv", members)
        if prior.saved:
            (draft / "prior.json").write_text(prior.saved, encoding="utf-8")
            tsv.write(draft / "enrichment.tsv", enrichment)
        for name in (*PLAIN_TABLES, *COMPRESSED_TABLES):
            _join_rows(job, tasks, name, repeats, draft)
        entries = [
            archive.Entry(
                task.name,
                row["status"],
                row.get("reason", ""),
                *task.region,
                repeats.get(task.name, {}),
            )
            for task, (row, *_) in zip(tasks, digests, strict=True)
        ]
        archive.write(
            draft / archive.ARCHIVE, entries, (job.contents(t, archive.MEMBERS) for t in tasks)
        )
        links = _links_to_reports(job, entries, out, reports) | _write_pages(
            job, tasks, repeats, draft
        )
        overview = overview_html(
            loci.assign(minus_log10_p=[digest.top for digest in digests]),
            members,
            libraries=PAGES,
            outside=pd.DataFrame(
                [row for digest in digests for row in digest.outside], columns=OUTSIDE_COLUMNS
            ),
            links=links,
            inputs=job.inputs,
            enrichment=enrichment,
            prior_summary=prior.summary,
        )
        (draft / "report.html").write_text(overview, encoding="utf-8")
    return loci


def _table(job: Job, name: str, rows: Sequence[Cells]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns_of(name, job.settings.prior.L, job.cohorts))
    types: dict[str, Any] = dict.fromkeys(table.filter(_NAMES), object)
    types |= dict.fromkeys(table.filter(regex="^(n_|size$|position$)"), "Int64")
    return table.astype(types | dict.fromkeys(table.filter(_FLOATS), float))


def _without(digest: Digest, repeated: Mapping[str, str]) -> Digest:
    if not repeated:
        return digest
    members = [row for row in digest.members if row["set"] not in repeated]
    sets = {row["set"]: chance_false(row["presence"], row["coverage"]) for row in members}
    changes = {
        "n_sets": len(sets),
        "expected_false_sets": sum(sets.values(), 0.0),
        "warnings": " ".join([digest.locus.get("warnings", ""), *repeated.values()]).strip(),
    }
    return digest._replace(locus={**digest.locus, **changes}, members=members)


def _join_rows(job: Job, tasks: list[Task], name: str, repeats: Repeats, draft: Path) -> None:
    with (draft / f"{name}.tsv{'.gz' * (name in COMPRESSED_TABLES)}").open("wb") as file:
        file.write(encoded_rows(name, _table(job, name, []), with_header=True))
        for task in tasks:
            if name in {"variants", "effects"} and task.name in repeats:
                file.write(encoded_rows(name, _rows_without(job, task, name, repeats[task.name])))
            else:
                file.write(job.contents(task, [name]).get(name, b""))


def _rows_without(job: Job, task: Task, name: str, repeated: Collection[str]) -> pd.DataFrame:
    result = as_result(archive.unpacked(job.contents(task, archive.MEMBERS)))
    table = locus_tables(task.name, result, None, job.cohorts)[name]
    if name == "effects":
        return table[~table["set"].isin(repeated)]
    names = (sets.split(",") for sets in table["set"])
    return table.assign(set=[",".join(n for n in own if n not in repeated) for own in names])


def _write_pages(job: Job, tasks: list[Task], repeats: Repeats, draft: Path) -> dict[str, str]:
    """Returns the way to each from the overview."""
    (draft / PAGES).mkdir()
    for kind in ("js", "css"):
        (draft / PAGES / f"susiemix.{kind}").write_text(library(kind), encoding="utf-8")
    links = {}
    for task in tasks:
        if body := job.contents(task, ["page"]).get("page"):
            links[task.name] = f"{PAGES}/{page_name(task.name)}"
            warnings = list(repeats.get(task.name, {}).values())
            page = framed(f"Fine-mapping of {task.name}", body.decode(), ".", warnings)
            (draft / links[task.name]).write_text(page, encoding="utf-8")
    return links


def _links_to_reports(
    job: Job, entries: Sequence[archive.Entry], out: Path, coming: Collection[str]
) -> dict[str, str]:
    """The full reports that these results have, or are about to have."""
    pages = {
        e.locus: report_folder(out, e.locus) / "report.html" for e in entries if e.status == "ok"
    }
    are_own = not is_replacing(job.parts)
    return {
        name: page.relative_to(out).as_posix()
        for name, page in pages.items()
        if name in coming or (are_own and page.exists())
    }
