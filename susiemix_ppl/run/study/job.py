"""The work on one locus, as any process or machine does it."""

import hashlib
import json
import threading
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from threadpoolctl import threadpool_limits

from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import SMALLER, InputError, NotCoveredError
from susiemix_ppl.files import is_whole_zip
from susiemix_ppl.run.analysis import Settings, analysed
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.sources.base import Source
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study.parts import Digest, Outcome, outcome_of, without_result, write_part

# Tasks that one worker does in turn.
Chunk = list[Task]
# Moves the progress bar on by so many tasks.
Advance = Callable[[int], object]

# PyMC, BLAS limits and warning filters are all global to a process, and Dask may run threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    """All that a worker needs besides its tasks. It holds no matrices.

    `inputs` are the files that the pages name. The tables have columns for all `cohorts`.
    """

    source: Source
    settings: Settings
    parts: Path
    inputs: Sequence[Path] = ()
    prior_files: PriorFiles = field(default_factory=PriorFiles)
    cohorts: Sequence[str] = ()

    purpose: ClassVar[str] = "Fine-mapping"

    def outcome(self, data: Data, task: Task) -> Outcome:
        done = analysed(data, self.settings_for(task), check_only_signals=True)
        return outcome_of(done, task, self.cohorts, self.inputs)

    def fresh_source(self) -> Source:
        """One whose cache is its own, and so is never sent to a worker."""
        return replace(self.source)  # type: ignore[type-var]

    def contents(self, task: Task, names: Iterable[str]) -> dict[str, bytes]:
        with zipfile.ZipFile(self.part(task)) as part:
            return {name: part.read(name) for name in names if name in part.namelist()}

    def digest(self, task: Task) -> Digest:
        return Digest(*json.loads(self.contents(task, ["digest"])["digest"]))

    def files_for(self, task: Task) -> PriorFiles:
        return replace(self.prior_files, gene_start=task.gene_start)

    def part(self, task: Task) -> Path:
        """The file of a task's rows and result. Users' names are never used as paths."""
        return self.parts / f"{_hashed(task.name)[:32]}.zip"

    def settings_for(self, task: Task) -> Settings:
        """The seed follows from the locus's name, so that scheduling cannot change results."""
        options = dict(self.settings.sample_options)
        seed = int(_hashed(f"{options.get('random_seed') or 0} {task.name}")[:8], 16)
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


def work(job: Job, tasks: Sequence[Task]) -> None:
    """Write each task's part. Neighbouring tasks share what their source has read."""
    source = job.fresh_source()
    # BLAS rounds differently on several threads, and MCMC would amplify that.
    with _ONE_AT_A_TIME, threadpool_limits(1):
        for task in tasks:
            if not job.has_finished(task):
                write_part(job.part(task), _outcome(job, source, task))


def record_failure(job: Job, task: Task, reason: str) -> None:
    write_part(job.part(task), without_result(task, "failed", reason))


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


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
