"""Learning a study's prior from a sample of its loci, once for all its runs and shards."""

import io
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import locked, replacing
from susiemix_ppl.learning.evidence import Evidence, evidence_of
from susiemix_ppl.learning.learn import learned
from susiemix_ppl.learning.saved import as_json, from_json
from susiemix_ppl.learning.weights import GENE_DISTANCE
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.run.analysis import Settings
from susiemix_ppl.run.folder import PRIOR_FILES, require_free
from susiemix_ppl.run.prior_files import PriorFiles
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.executors import run_tasks
from susiemix_ppl.run.study.job import Job
from susiemix_ppl.run.study.parts import Digest, Outcome
from susiemix_ppl.variants.lookups import Intervals

LEAST_LOCI, MOST_LOCI = 50, 400
_TOO_FEW = f"fewer than {LEAST_LOCI} loci can be analysed, which is too few to learn from"


class StudyPrior(NamedTuple):
    """The prior to fit with, words on where it is from, and prior.json if it was learned."""

    prior: Prior
    summary: str = ""
    saved: str = ""


class EvidenceJob(Job):
    """Its parts hold what each locus says about the prior."""

    purpose = "Learning the prior"

    def outcome(self, data: Data, task: Task) -> Outcome:
        files = self.files_for(task)
        prior = files.applied_to(self.settings.prior)
        content = io.BytesIO()
        np.savez(content, *evidence_of(data.locus, prior, files if files.names else None))
        return Outcome(Digest({"status": "ok"}), {"evidence": content.getvalue()})

    def evidence(self, task: Task) -> Evidence:
        with np.load(io.BytesIO(self.contents(task, ["evidence"])["evidence"])) as arrays:
            return Evidence(*arrays.values())


def will_learn(
    settings: Settings, files: PriorFiles, tasks: Sequence[Task], is_wanted: bool, out: Path
) -> bool:
    """Refuses whatever files that leaves idle."""
    prior, regions = settings.prior, [task.region for task in tasks if not task.excluded]
    obstacles = {
        "the prior is a saved one": files.saved,
        "--no-learn-prior is given": not is_wanted,
        "nothing is learned with --no-refine": not settings.refines,
        "nothing is learned with --L 0": not prior.L,
        "nothing is learned when every variance is fixed": prior.fixes_every_variance,
        _TOO_FEW: len(regions) < LEAST_LOCI,
    }
    if why := next((why for why, holds in obstacles.items() if holds), ""):
        files.refuse_idle(prior, why)
        return False
    require_free(out, PRIOR_FILES, overwrite=True)
    for lookup in files.annotations:
        if isinstance(lookup, Intervals) and not lookup.meets(regions):
            raise InputError(
                f"No interval of {lookup.path} lies in any locus. It has {lookup.example}, and the "
                f"first locus is {regions[0]}. Are the chromosomes and the genome build the same?"
            )
    return True


def evenly_spaced[Item](items: Sequence[Item], count: int) -> list[Item]:
    """
    >>> evenly_spaced(range(10), 5), evenly_spaced(range(2), 5)
    ([0, 2, 4, 6, 8], [0, 1])
    """
    count = min(count, len(items))
    return [items[k * len(items) // count] for k in range(count)]


def as_given(job: Job) -> StudyPrior:
    prior, saved = job.settings.prior, job.prior_files.saved
    return StudyPrior(
        prior, f"The prior is that of {saved.name}. {in_words(prior)}" if saved else ""
    )


def learn(job: Job, tasks: Sequence[Task], batch: Batch) -> StudyPrior:
    """The first run to finish learning decides for all, even if a locus fails only for some."""
    folder = job.parts / "learning"
    folder.mkdir(exist_ok=True)
    record = folder / "learned.json"
    if not _recorded(record):
        settings = replace(job.settings, method="fit")
        sampler = EvidenceJob(job.source, settings, folder, prior_files=job.prior_files)
        found = _learned_from(sampler, _sample(sampler, tasks, batch))
        with locked(folder, wait=True):
            if not _recorded(record):
                with replacing(record) as draft:
                    draft.write_text(json.dumps([found.summary, found.saved]))
    summary, saved = _recorded(record)
    prior = from_json(saved, record, job.prior_files) if saved else job.settings.prior
    return StudyPrior(prior, summary, saved)


def _recorded(record: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return json.loads(record.read_bytes())
    return []


def _sample(job: EvidenceJob, tasks: Sequence[Task], batch: Batch) -> list[Task]:
    """Every other locus, within bounds. If too many of them fail, others take their place."""
    left, usable = [task for task in tasks if not task.excluded], list[Task]()
    size = min(max(math.ceil(len(left) / 2), LEAST_LOCI), MOST_LOCI)
    while len(usable) < LEAST_LOCI <= len(usable) + len(left):
        chosen = evenly_spaced(left, size)
        # Each shard starts at another place in the list, so that they seldom repeat work.
        index, count = batch.shard or (1, 1)
        first = len(chosen) * (index - 1) // count
        run_tasks(job, chosen[first:] + chosen[:first], batch.workers, batch.scheduler)
        found, tried = [task for task in chosen if job.status(task) == "ok"], set(chosen)
        usable, left = usable + found, [task for task in left if task not in tried]
        size = min((LEAST_LOCI - len(usable)) * len(chosen) // max(len(found), 1), MOST_LOCI)
    return usable


def _learned_from(job: EvidenceJob, sample: Sequence[Task]) -> StudyPrior:
    files, prior = job.prior_files, job.settings.prior
    if len(sample) < LEAST_LOCI:
        files.refuse_idle(prior, _TOO_FEW)
        return StudyPrior(prior, f"The prior was not learned: {_TOO_FEW}.")
    loci = list(map(job.evidence, sample))
    with threadpool_limits(1):
        prior = learned(loci, prior, files if files.names else None)
    gaps = np.mean([locus.controls @ np.isnan(locus.annotations).any(axis=1) for locus in loci])
    summary = f"Learned the prior from {len(loci)} loci. {in_words(prior)}"
    if any(locus.correlations.any() for locus in loci):
        summary += f" Between cohorts, effects have correlation {prior.effect_correlation:g}"
        shared = prior.background_correlation
        summary += "." if shared is None else f", and backgrounds {shared:g}."
    if gaps:
        summary += f" {100 * gaps:.2g}% of variants lack an annotation, and get its typical value."
    return StudyPrior(prior, summary, as_json(prior, summary))


def in_words(prior: Prior) -> str:
    words = []
    if prior.mean_effects is not None:
        z = math.sqrt(prior.effect_chi_square.median)
        words.append(f"The mean locus has {prior.mean_effects:.1f} effects, of |z| about {z:.1f}.")
    if prior.background_inflation is not None:
        words.append(
            f"{prior.background_probability:.0%} of loci have a background, which adds about "
            f"{prior.background_inflation.median:.3g} to their mean χ²."
        )
    if prior.patterns:
        is_alone = [not each["spread"] and len(each["sizes"]) == 1 for each in prior.patterns]
        share = np.average(is_alone, weights=[each["probability"] for each in prior.patterns])
        words.append(f"{share:.0%} of effects touch one trait alone.")
    if prior.enrichment is not None:
        used = prior.enrichment.query("used")["estimate"]
        folds = [
            f"distance to the gene's start ({10**estimate:.2g}-fold at 10 times as far)"
            if name == GENE_DISTANCE
            else f"{name} ({math.exp(estimate):.3g}-fold)"
            for name, estimate in used.items()
        ]
        words.append(f"Annotations used: {', '.join(folds) or 'none'}.")
    return " ".join(words)
