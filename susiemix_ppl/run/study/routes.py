"""What all studies share: each cohort has a route from its files to a source of loci."""

import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import pandas as pd

from susiemix_ppl.data.cohorts import Cohorts
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.table.text import printable
from susiemix_ppl.run.analysis import Settings
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.sources.cohorts import blaming
from susiemix_ppl.run.sources.inputs import PATHS, Inputs
from susiemix_ppl.run.sources.references.panel import Reference
from susiemix_ppl.run.study import learning
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.job import Job, Source, Task
from susiemix_ppl.run.study.repeats import repeated_sets
from susiemix_ppl.run.study.stages import claim, run_study

_MOST_PROBES = 30


class Route(Protocol):
    """Making one checks all that it can of a cohort's files, and writes nothing."""

    inputs: Inputs
    notes: list[str]

    @property
    def reference(self) -> Reference: ...

    def plan(self, tasks: Sequence[Task]) -> list[Path]:
        """Settle how these loci will be read, and return the files that they depend on."""

    def source(self, stem: Path, tasks: Sequence[Task], doubts_edges: bool) -> Source:
        """Write what workers need to files whose names begin with `stem`."""


@dataclass(frozen=True)
class CohortsSource:
    sources: Mapping[str, Source]

    def load(self, task: Task) -> Cohorts:
        cohorts, gaps = {}, []
        for name, source in self.sources.items():
            try:
                with blaming(name):
                    cohorts[name] = source.load(task)
            except NotCoveredError as error:
                gaps.append(str(error))
        if not cohorts:
            raise NotCoveredError(" ".join(gaps))
        warnings = [f"{' '.join(gaps)} Only {', '.join(cohorts)} could be used."] if gaps else []
        return Cohorts(cohorts).with_history(warnings=warnings)

    def memory(self, task: Task) -> float:
        return sum(source.memory(task) for source in self.sources.values())


def require_out(out: str | Path | None) -> Path:
    if out is None:
        raise InputError("out is needed: the folder for the results.")
    return Path(out)


def run_routes(  # noqa: PLR0913
    routes: Mapping[str, Route],
    tasks: list[Task],
    out: Path,
    settings: Settings | None,
    batch: Batch | None,
    *,
    is_one_trait: bool,
    prior_files: PriorFiles,
    learn_prior: bool,
    files: Sequence[Path] = (),
    **choices: Any,
) -> pd.DataFrame:
    """A lone cohort has the name "". `files` and `choices` are what else decided the tasks."""
    settings, batch, files = settings or Settings(), batch or Batch(), list(files)
    if settings.prior.weights is not None:
        raise InputError(
            "A study takes its weights from files. Give weights=, or prior= with annotations=."
        )
    has_genes = any(task.gene_start is not None for task in tasks)
    prior_files = replace(prior_files, has_genes=has_genes)
    settings = replace(settings, prior=prior_files.starting_from(settings.prior))
    learns = learning.will_learn(settings, prior_files, tasks, learn_prior, out)
    files += prior_files.paths()
    choices |= {"learning": learns, "annotations": prior_files.names}
    choices["weights"] = bool(prior_files.weights)
    has_users_regions = bool(choices.get("regions"))
    for name, route in routes.items():
        with blaming(name):
            files += [*route.plan(tasks), *map(Path, filter(None, [route.inputs.keep]))]
        # Files are known by their content, so they may move.
        given = {k: k in PATHS or value for k, value in route.inputs.given().items()}
        choices |= {f"cohort {name}": given} if name else given
    with closing(_some_variants(routes, tasks)) as loci:
        prior_files.require_matches(loci)
    with claim(out, files, tasks, settings, batch, **choices) as parts:
        # A locus that was found has its peak inside, even where the variants end near it.
        source = _source(routes, parts, tasks, doubts_edges=has_users_regions)
        for name, route in routes.items():
            sys.stderr.writelines(f"{name}{': ' * bool(name)}{note}\n" for note in route.notes)
        prior_files = prior_files.stored(parts)
        settings = replace(settings, prior=prior_files.applied_to(settings.prior))
        job = Job(source, settings, parts, files, prior_files)
        lesson = _prior_for(job, tasks, batch, learns)
        if lesson.summary:
            sys.stderr.write(printable(lesson.summary) + "\n")
        repeats = partial(repeated_sets, [route.reference for route in routes.values()])
        return run_study(job, tasks, batch, lesson, repeats if is_one_trait else None)


def _source(
    routes: Mapping[str, Route], folder: Path, tasks: list[Task], doubts_edges: bool
) -> Source:
    sources = {}
    for number, (name, route) in enumerate(routes.items()):
        with blaming(name):
            sources[name] = route.source(folder / f"input{number}", tasks, doubts_edges)
    return sources.get("") or CohortsSource(sources)


def _some_variants(
    routes: Mapping[str, Route], tasks: list[Task]
) -> Generator[pd.DataFrame, None, None]:
    """Those of a few loci from all over the study, each read only when it is asked for."""
    chosen = learning.spread([task for task in tasks if not task.excluded], _MOST_PROBES)
    with TemporaryDirectory() as scratch:
        source = _source(routes, Path(scratch), chosen, doubts_edges=False)
        for task in chosen:
            with suppress(Exception):  # The locus's own turn will say what is wrong with it.
                yield source.load(task).locus.variants


def _prior_for(job: Job, tasks: list[Task], batch: Batch, learns: bool) -> learning.Lesson:
    prior, saved = job.settings.prior, job.prior_files.saved
    if not learns:
        words = f"The prior is that of {saved.name}. {learning.in_words(prior)}" if saved else ""
        return learning.Lesson(prior, words)
    return learning.learn(job, tasks, batch)
