"""A study's run from start to finish, which can be cut off anywhere and resumed."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from susiemix_ppl.api import require_count
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import locked
from susiemix_ppl.results.storage.archive import ARCHIVE, Archive
from susiemix_ppl.run.analysis import Analysis, Settings, publish, run
from susiemix_ppl.run.folder import locus_files, require_free, results_in
from susiemix_ppl.run.study import cluster
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.executors import run_tasks
from susiemix_ppl.run.study.job import Job, Task
from susiemix_ppl.run.study.learning import Lesson
from susiemix_ppl.run.study.merge import FindRepeats, merge
from susiemix_ppl.run.study.workspace import is_replacing, report_folder, retire_earlier, workspace

_LEAST_FOR_SAMPLER = {"draws": 1, "tune": 0, "chains": 1}


@contextmanager
def claim(
    out: Path,
    inputs: Sequence[Path],
    tasks: list[Task],
    settings: Settings,
    batch: Batch,
    **options: Any,
) -> Iterator[Path]:
    """The working folder. What can be refused without reading a locus is refused first."""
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
    # A saved prior's weights follow from its files, which are among the inputs.
    choices = asdict(replace(settings, prior=replace(settings.prior, weights=None))) | options
    with workspace(out, inputs, choices, batch.overwrite, bool(batch.shard)) as parts:
        yield parts


def _rehearse(settings: Settings, n: Any) -> None:
    """Fit a locus of one variant, so that a bad value is refused once and not at every locus."""
    locus = SummaryStats([1.0], [[1.0]], 1000 if n is None else n)
    run(locus, Settings(method="fit", fit_options=settings.fit_options))
    for name, least in _LEAST_FOR_SAMPLER.items():
        require_count(name, settings.sample_options.get(name, least), least)


def run_study(
    job: Job, tasks: list[Task], batch: Batch, lesson: Lesson, find_repeats: FindRepeats | None
) -> pd.DataFrame:
    """Run, merge, and return the table of loci. A shard returns only `locus` and `status`."""
    job = replace(job, settings=replace(job.settings, prior=lesson.prior))
    by_name, out = {task.name: task for task in tasks}, job.parts.parent.parent
    if batch.shard:
        index, count = batch.shard
        tasks = tasks[len(tasks) * (index - 1) // count : len(tasks) * index // count]
    run_tasks(job, tasks, batch.workers, batch.scheduler)
    if batch.shard:
        return pd.DataFrame([(t.name, job.status(t)) for t in tasks], columns=["locus", "status"])
    _require_something_to_replace_with(job, tasks)
    loci = merge(
        job,
        tasks,
        out,
        find_repeats,
        reports=batch.reports,
        prior_summary=lesson.summary,
        saved_prior=lesson.saved,
    )
    retire_earlier(job.parts)
    refusals = []
    for name in batch.reports:
        try:
            _report(job, by_name[name], out)
        except InputError as error:
            refusals.append(f"There can be no report of {name}. {error}")
    if refusals:
        raise InputError(" ".join([*refusals, f"All else was written to {out}."]))
    return loci


def _require_something_to_replace_with(job: Job, tasks: list[Task]) -> None:
    """A wrong panel or n fails every locus, which must not cost the user a finished study."""
    tried = [task for task in tasks if not task.excluded]
    is_at_stake = is_replacing(job.parts) and results_in(job.parts.parent.parent)
    if is_at_stake and tried and not any(job.status(task) == "ok" for task in tried):
        reason = job.members(tried[0], ["loci"])["loci"].decode().split("\t")[2]
        raise InputError(
            f"No locus could be analysed, so the earlier results were kept. "
            f"{tried[0].name}: {reason}"
        )


def _report(job: Job, task: Task, out: Path) -> None:
    """A check is done again, because its comparison and its draws are not stored."""
    folder, settings = report_folder(out, task.name), job.settings_for(task)
    with threadpool_limits(1), locked(folder):
        data = job.fresh_source().load(task)
        if settings.method == "check":
            done = run(data, settings)
        else:
            with closing(Archive(out / ARCHIVE)) as archive:
                done = Analysis(archive.result(task.name))
        publish(done, data, folder, settings, task.name, overwrite=True, inputs=job.inputs)
