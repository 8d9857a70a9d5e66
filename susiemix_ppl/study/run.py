"""A study's run from start to finish, which can be cut off anywhere and resumed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from susiemix_ppl.analysis import Settings, analyse, run
from susiemix_ppl.api import require_count
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.folder import locus_files, require_free
from susiemix_ppl.machine import available_cores
from susiemix_ppl.study import cluster
from susiemix_ppl.study.merge import FindRepeats, merge
from susiemix_ppl.study.runner import run_tasks
from susiemix_ppl.study.task import Job, Task
from susiemix_ppl.study.workspace import report_folder, workspace

_LEAST_FOR_SAMPLER = {"draws": 1, "tune": 0, "chains": 1}


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Where and how a study runs. None of it changes the results.

    Parameters
    ----------
    cores
        How many to use on this machine: by default, all.
    scheduler
        The address of a Dask scheduler, whose workers must see the same files.
    shard
        (i, n): do only the i-th of n shares, counting from 1, and merge nothing.
    reports
        Loci that also get a folder of their own, with a full report.
    overwrite
        Whether to discard what other inputs or settings left in the folder.
    """

    cores: int | None = None
    scheduler: str | None = None
    shard: tuple[int, int] | None = None
    reports: Sequence[str] = ()
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.cores is not None:
            require_count("cores", self.cores, least=1)
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise InputError("A shard is I/N, with I from 1 to N.")
        if self.shard and self.reports:
            raise InputError("A shard writes no reports. Give --report to the run that merges.")
        if self.scheduler and self.cores is not None:
            raise InputError("--cores has no effect with --scheduler: set it for the workers.")


@contextmanager
def claim(
    out: Path,
    inputs: Sequence[Path],
    tasks: list[Task],
    settings: Settings,
    batch: Batch,
    **options: Any,
) -> Iterator[Path]:
    """The working folder. All that could be refused is checked before an old run is discarded."""
    excluded = {task.name: task.excluded for task in tasks}
    for name in batch.reports:
        if name not in excluded:
            like = f" They are named like {tasks[0].name}." if tasks else ""
            raise InputError(f"There is no locus '{name}' to report.{like}")
        if excluded[name]:
            raise InputError(f"There can be no report of {name}. {excluded[name]}")
        require_free(report_folder(out, name), locus_files(settings.method), overwrite=True)
    _rehearse(settings, options.get("n"))
    if batch.scheduler:
        cluster.connect(batch.scheduler).close()
    choices = asdict(settings) | options
    with workspace(out, inputs, choices, batch.overwrite, bool(batch.shard)) as parts:
        yield parts


def _rehearse(settings: Settings, n: Any) -> None:
    """Fit a locus of one variant, so that a bad value is refused once and not at every locus."""
    locus = SummaryStats([1.0], [[1.0]], 1000 if n is None else n)
    run(locus, Settings(method="fit", fit_options=settings.fit_options))
    for name, least in _LEAST_FOR_SAMPLER.items():
        require_count(name, settings.sample_options.get(name, least), least)


def run_study(
    job: Job, tasks: list[Task], batch: Batch, find_repeats: FindRepeats | None = None
) -> pd.DataFrame:
    """Run, merge, and return the table of loci. A shard returns only `locus` and `status`."""
    by_name, out = {task.name: task for task in tasks}, job.parts.parent.parent
    if batch.shard:
        index, count = batch.shard
        tasks = tasks[len(tasks) * (index - 1) // count : len(tasks) * index // count]
    run_tasks(job, tasks, batch.cores or available_cores(), batch.scheduler)
    if batch.shard:
        return pd.DataFrame([(t.name, job.status(t)) for t in tasks], columns=["locus", "status"])
    loci = merge(job, tasks, out, find_repeats, reports=batch.reports)
    refusals = []
    for name in batch.reports:
        task, folder = by_name[name], report_folder(out, name)
        try:
            data, settings = job.source.load(task), job.settings_for(task)
            analyse(data, folder, settings, name=name, overwrite=True, inputs=job.inputs)
        except InputError as error:
            refusals.append(f"There can be no report of {name}. {error}")
    if refusals:
        raise InputError(" ".join([*refusals, f"All else was written to {out}."]))
    return loci
