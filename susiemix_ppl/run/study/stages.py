"""A study's run from start to finish, which can be cut off anywhere and resumed."""

import shutil
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from susiemix_ppl.errors import InputError, SharedPeopleError
from susiemix_ppl.files import locked
from susiemix_ppl.io.table.text import printable
from susiemix_ppl.results.storage.archive import ARCHIVE, Archive
from susiemix_ppl.run.analysis import Analysis, Settings, analysed, publish
from susiemix_ppl.run.folder import locus_files, require_free
from susiemix_ppl.run.manifest import results_in
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.sources.base import CACHE, Source
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study import cluster, learning
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.executors import run_tasks
from susiemix_ppl.run.study.job import Job
from susiemix_ppl.run.study.merge import merge
from susiemix_ppl.run.study.repeats import repeated_sets
from susiemix_ppl.run.study.workspace import is_replacing, report_folder, retire_earlier, workspace

_MOST_PROBES, _PROBES_OF_PEOPLE = 30, 3


@dataclass(frozen=True)
class Study:
    """Loci and their source. `files` and `options` are what else decided the tasks.

    `cohorts` names several cohorts or traits. Only cohorts must have separate people.
    """

    source: Source
    tasks: list[Task]
    is_one_trait: bool
    cohorts: Sequence[str] = ()
    has_separate_people: bool = False
    files: Sequence[Path] = ()
    options: Mapping[str, Any] = field(default_factory=dict)


def require_out(out: str | Path | None) -> Path:
    if out is None:
        raise InputError("out is needed: the folder for the results.")
    return Path(out)


def run_study(
    study: Study,
    out: Path,
    settings: Settings | None,
    batch: Batch | None,
    prior_files: PriorFiles,
    learn_prior: bool,
) -> pd.DataFrame:
    """The table of loci. What can be refused without writing anything is refused first."""
    settings, batch, tasks = settings or Settings(), batch or Batch(), study.tasks
    if settings.prior.weights is not None:
        raise InputError(
            "A study takes its weights from files. Give weights=, or prior= with annotations=."
        )
    if settings.prior.background_weights is not None:
        raise InputError("A study takes no background_weights. Give them to finemap, by locus.")
    has_genes = any(task.gene_start is not None for task in tasks)
    prior_files = replace(prior_files, has_genes=has_genes)
    settings = replace(settings, prior=prior_files.starting_from(settings.prior))
    learns = learning.will_learn(settings, prior_files, tasks, learn_prior, out)
    source = study.source.planned([task.region for task in tasks if not task.excluded])
    if study.has_separate_people:
        list(_some_variants(source, tasks, _PROBES_OF_PEOPLE))
    with closing(_some_variants(source, tasks, _MOST_PROBES)) as loci:
        prior_files.require_matches(loci)
    _require_possible(batch, tasks, out, settings)

    files = [*study.files, *prior_files.paths(), *source.files()]
    # A saved prior's weights follow from its files, which are among the inputs.
    options = asdict(replace(settings, prior=replace(settings.prior, weights=None)))
    options |= {**study.options, **source.options(), "learning": learns}
    options |= {"annotations": prior_files.names, "weights": bool(prior_files.weights)}
    with workspace(out, files, options, batch.overwrite, bool(batch.shard)) as parts:
        _say(*source.notes)
        source, prior_files = source.stored(parts / "input", tasks), prior_files.stored(parts)
        settings = replace(settings, prior=prior_files.applied_to(settings.prior))
        job = Job(source, settings, parts, files, prior_files, study.cohorts)
        prior = learning.learn(job, tasks, batch) if learns else learning.as_given(job)
        _say(prior.summary)
        job = replace(job, settings=replace(settings, prior=prior.prior))
        if batch.shard:
            return _run_shard(job, tasks, batch, *batch.shard)
        run_tasks(job, tasks, batch.workers, batch.scheduler)
        _require_something_to_replace_with(job, tasks, out)
        repeats = partial(repeated_sets, source.references) if study.is_one_trait else None
        table = merge(job, tasks, out, repeats, batch.reports, prior)
        retire_earlier(parts)
        _write_reports(job, [task for task in tasks if task.name in batch.reports], out)
        for cache in parts.glob(f"*{CACHE}"):
            shutil.rmtree(cache, ignore_errors=True)
        return table


def _say(*notes: str) -> None:
    sys.stderr.writelines(f"{printable(note)}\n" for note in notes if note)


def _some_variants(source: Source, tasks: list[Task], count: int) -> Generator[pd.DataFrame]:
    """Those of a few loci from all over the study, each read only when it is asked for."""
    chosen = learning.evenly_spaced([task for task in tasks if not task.excluded], count)
    with TemporaryDirectory() as scratch:
        source = source.stored(Path(scratch, "input"), chosen)
        for task in chosen:
            try:
                yield source.load(task).locus.variants
            except SharedPeopleError:
                raise
            except Exception:  # The locus's own turn will say what is wrong with it.
                continue


def _require_possible(batch: Batch, tasks: list[Task], out: Path, settings: Settings) -> None:
    excluded = {task.name: task.excluded for task in tasks}
    for name in batch.reports:
        if name not in excluded:
            like = f" They are named like {tasks[0].name}." if tasks else ""
            raise InputError(f"There is no locus '{name}' to report.{like}")
        if excluded[name]:
            raise InputError(f"There can be no report of {name}. {excluded[name]}")
        require_free(report_folder(out, name), locus_files(settings.method), overwrite=True)
    if batch.scheduler:
        cluster.connect(batch.scheduler).close()


def _run_shard(job: Job, tasks: list[Task], batch: Batch, index: int, count: int) -> pd.DataFrame:
    """Nothing is merged, so the table has only `locus` and `status`."""
    tasks = tasks[len(tasks) * (index - 1) // count : len(tasks) * index // count]
    run_tasks(job, tasks, batch.workers, batch.scheduler)
    return pd.DataFrame([(t.name, job.status(t)) for t in tasks], columns=["locus", "status"])


def _require_something_to_replace_with(job: Job, tasks: list[Task], out: Path) -> None:
    """A wrong panel or n fails every locus, which must not cost the user a finished study."""
    tried = [task for task in tasks if not task.excluded]
    is_at_stake = is_replacing(job.parts) and results_in(out)
    if is_at_stake and tried and not any(job.status(task) == "ok" for task in tried):
        raise InputError(
            f"No locus could be analysed, so the earlier results were kept. "
            f"{tried[0].name}: {job.digest(tried[0]).locus['reason']}"
        )


def _write_reports(job: Job, tasks: list[Task], out: Path) -> None:
    refusals = []
    for task in tasks:
        try:
            _report(job, task, out)
        except InputError as error:
            refusals.append(f"There can be no report of {task.name}. {error}")
    if refusals:
        raise InputError(" ".join([*refusals, f"All else was written to {out}."]))


def _report(job: Job, task: Task, out: Path) -> None:
    """A check is done again, because its comparison and its draws are not stored."""
    folder, settings = report_folder(out, task.name), job.settings_for(task)
    with threadpool_limits(1), locked(folder):
        data = job.fresh_source().load(task)
        if settings.method == "check":
            done = analysed(data, settings)
        else:
            with closing(Archive(out / ARCHIVE)) as archive:
                done = Analysis(archive.result(task.name))
        publish(done, data, folder, settings, task.name, overwrite=True, inputs=job.inputs)
