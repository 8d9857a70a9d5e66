"""The work on one locus, as any process or machine does it."""

import gzip
import hashlib
import json
import threading
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Protocol

import pandas as pd
from threadpoolctl import threadpool_limits

from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import SMALLER, InputError, NotCoveredError
from susiemix_ppl.files import is_whole_zip, replacing
from susiemix_ppl.report import tables
from susiemix_ppl.results.storage.archive import packed
from susiemix_ppl.run import analysis
from susiemix_ppl.run.analysis import Settings
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.study import pages
from susiemix_ppl.variants.region import Region

COMPRESSED_TABLES = ("variants", "lbf")
WORKER_DIED = "Its worker was killed or crashed. Did it run out of memory?"

# A part's members: each table's rows, and the others as bytes.
Outcome = tuple[dict[str, pd.DataFrame], dict[str, bytes]]

# PyMC, BLAS limits and warning filters are all global to a process, and Dask may run threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Task:
    """A locus. `index` is its source's own handle, and `excluded` a reason not to analyse it."""

    name: str
    region: Region
    index: int = 0
    excluded: str = ""
    gene_start: int | None = None


class Source(Protocol):
    """Paths and options from which a worker loads loci by itself."""

    def load(self, task: Task) -> Data: ...

    def memory(self, task: Task) -> float:
        """Roughly the bytes that the task needs."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs besides its tasks. It holds no matrices.

    `inputs` are the files that the pages name.
    """

    source: Source
    settings: Settings
    parts: Path
    inputs: Sequence[Path] = ()
    prior_files: PriorFiles = field(default_factory=PriorFiles)

    purpose: ClassVar[str] = "Fine-mapping"

    def outcome(self, data: Data, task: Task) -> Outcome:
        done = analysis.run(data, self.settings_for(task), check_only_signals=True)
        cohorts = json.dumps(tables.cohorts_of(done.result)).encode()
        page = pages.prepared(done, task.name, self.inputs)
        return done.tables(task.name), {"cohorts": cohorts, **packed(done.result), **page}

    def fresh_source(self) -> Source:
        """One whose cache is its own, and so is never sent to a worker."""
        return replace(self.source)  # type: ignore[type-var]

    def members(self, task: Task, names: Iterable[str]) -> dict[str, bytes]:
        with zipfile.ZipFile(self.part(task)) as part:
            return {name: part.read(name) for name in names if name in part.namelist()}

    def files_for(self, task: Task) -> PriorFiles:
        return replace(self.prior_files, gene_start=task.gene_start)

    def part(self, task: Task) -> Path:
        """The file of a task's rows and result. Users' names are never used as paths."""
        return self.parts / f"{_digest(task.name)[:32]}.zip"

    def starts(self, task: Task) -> Path:
        """A file with a byte for each time that the task was started and never ended."""
        return self.part(task).with_suffix(".starts")

    def settings_for(self, task: Task) -> Settings:
        """The seed follows from the locus's name, so that scheduling cannot change results."""
        options = dict(self.settings.sample_options)
        seed = int(_digest(f"{options.get('random_seed') or 0} {task.name}")[:8], 16)
        options |= {"random_seed": seed, "cores": 1, "progressbar": False}
        prior = self.files_for(task).applied_to(self.settings.prior)
        return replace(self.settings, prior=prior, sample_options=options)

    def has_finished(self, task: Task) -> bool:
        """A task whose part is damaged, or says that it failed, is done again by the next run."""
        return self.status(task) in {"ok", "not covered", "excluded"}

    def status(self, task: Task) -> str | None:
        if not is_whole_zip(self.part(task)):
            return None
        with zipfile.ZipFile(self.part(task)) as part:
            return part.comment.decode(errors="replace")


def work(job: Job, tasks: Sequence[Task], tries: int | None = None) -> None:
    """Write each task's part. Neighbouring tasks share what their source has read.

    A task fails unstarted if `tries` workers have died in the middle of it.
    """
    source = job.fresh_source()
    # BLAS rounds differently on several threads, and MCMC would amplify that.
    with _ONE_AT_A_TIME, threadpool_limits(1):
        for task in tasks:
            if job.has_finished(task):
                continue
            if tries and _count_start(job.starts(task)) > tries:
                record_failure(job, task, WORKER_DIED)
                continue
            _write(job, task, *_outcome(job, source, task))
            job.starts(task).unlink(missing_ok=True)


def _count_start(starts: Path) -> int:
    with starts.open("ab") as file:
        file.write(b".")
        return file.tell()


def record_failure(job: Job, task: Task, reason: str) -> None:
    _write(job, task, *without_result(task, "failed", reason))


def _outcome(job: Job, source: Source, task: Task) -> Outcome:
    if task.excluded:
        return without_result(task, "excluded", task.excluded)
    try:
        return job.outcome(source.load(task), task)
    except NotCoveredError as error:
        return without_result(task, "not covered", str(error))
    except InputError as error:
        return without_result(task, "failed", str(error))
    except MemoryError:
        return without_result(task, "failed", f"The locus is too large for memory. {SMALLER}")
    except Exception as error:  # One locus must not end a run of thousands.
        return without_result(task, "failed", f"{type(error).__name__}: {error}")


def without_result(task: Task, status: str, reason: str) -> Outcome:
    row = {"locus": task.name, "status": status, "reason": reason}
    return {"loci": pd.DataFrame([row], columns=tables.COLUMNS["loci"])}, {}


def _write(job: Job, task: Task, rows: dict[str, pd.DataFrame], others: dict[str, bytes]) -> None:
    rows["loci"]["region"] = str(task.region)
    with replacing(job.part(task)) as draft, zipfile.ZipFile(draft, "w") as part:
        part.comment = rows["loci"]["status"].item().encode()
        for name, table in rows.items():
            content = tables.as_rows(table, list(table)).encode()
            part.writestr(name, compress(content) if name in COMPRESSED_TABLES else content)
        for name, content in others.items():
            part.writestr(name, content)


def compress(content: bytes) -> bytes:
    """Such pieces can be joined into one gzip file, so merging needs no recompression."""
    return gzip.compress(content, compresslevel=2, mtime=0)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
