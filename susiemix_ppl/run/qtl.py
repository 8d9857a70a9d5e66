"""Every phenotype of a QTL study, against its cis window."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.people.phenotype_bed import read_phenotype_bed
from susiemix_ppl.run.analysis import Settings
from susiemix_ppl.run.loci import in_genome_order
from susiemix_ppl.run.prior_files import Paths, PriorFiles
from susiemix_ppl.run.sources.all_pairs import PairsSurvey
from susiemix_ppl.run.sources.base import Source
from susiemix_ppl.run.sources.genotypes import GenotypeSource
from susiemix_ppl.run.sources.inputs import Inputs, refuse
from susiemix_ppl.run.sources.joint import JointSource
from susiemix_ppl.run.sources.members import Members, TraitList, members_of
from susiemix_ppl.run.sources.people import with_phenotypes
from susiemix_ppl.run.sources.statistics import StatisticsSource
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.stages import Study, require_out, run_study
from susiemix_ppl.variants.region import Region

_WINDOW = 1_000_000


def qtl(  # noqa: PLR0913
    genotypes: str | Path | None = None,
    phenotypes: str | Path | None = None,
    out: str | Path | None = None,
    *,
    traits: TraitList | None = None,
    window: int | None = None,
    settings: Settings | None = None,
    batch: Batch | None = None,
    learn_prior: bool = True,
    prior: str | Path | None = None,
    annotations: Paths | None = None,
    weights: str | Path | None = None,
    **inputs: Any,
) -> pd.DataFrame:
    """Fine-map every phenotype, write the tables to `out`, and return that of the loci.

    Run again, it resumes. The paths of genotypes and of summary statistics may hold {chrom}.

    Parameters
    ----------
    phenotypes
        A BED file. Each has the variants within `window` bases (1 Mb) of its start and end.
    traits
        In place of `phenotypes` or `sumstats`, one such file for each tissue or cell type, or a
        table as for `read_cohorts`. Phenotypes of one name are fine-mapped together.
    learn_prior, prior, annotations, weights
        As in `gwas`. The distance to the gene's start is an annotation too, where it is known.
    settings, batch
        How to analyse each locus, and how to run them all.
    inputs
        The other keywords of `read_individual_data`. Or, in place of genotypes and phenotypes,
        those of `read_summary_stats`, where `sumstats` has all pairs of phenotype and variant.
    """
    out, prior_files = require_out(out), PriorFiles.read(prior, annotations, weights)
    files = {"genotypes": genotypes, "phenotype": phenotypes}
    if traits:
        given = {"phenotypes": phenotypes, "sumstats": inputs.get("sumstats")}
        refuse({name: file for name, file in given.items() if file}, "with --traits")
    elif inputs.get("sumstats") and not (genotypes and phenotypes):
        idle = {"genotypes": genotypes, "phenotypes": phenotypes}
        refuse({name: file for name, file in idle.items() if file}, "with --sumstats")
    elif not (genotypes and phenotypes):
        raise InputError("Give --genotypes with --phenotypes, or --sumstats with --panel or --ld.")
    inputs |= {name: file for name, file in files.items() if file}
    members = members_of(None, traits, inputs)
    source, tasks = _together(members, window) if members else _one(Inputs(**inputs), window)
    options = {"window": _WINDOW if window is None and genotypes else window}
    names = sorted(members.inputs) if members else []
    study = Study(source, tasks, is_one_trait=False, cohorts=names, options=options)
    return run_study(study, out, settings, batch, prior_files, learn_prior)


def _one(inputs: Inputs, window: int | None) -> tuple[Source, list[Task]]:
    if inputs.genotypes:
        return _from_genotypes(inputs, _WINDOW if window is None else window)
    refuse({} if window is None else {"window": window}, "with --sumstats")
    return _from_all_pairs(inputs)


def _together(members: Members, window: int | None) -> tuple[Source, list[Task]]:
    """A phenotype's window covers those that it has in every trait."""
    each: list[list[Task]] = []

    def open_one(inputs: Inputs) -> Source:
        source, tasks = _one(inputs, window)
        each.append(tasks)
        return source

    source, union = JointSource.open(members, open_one), dict[str, Task]()
    for task in (task for tasks in each for task in tasks):
        first = union.setdefault(task.name, replace(task, index=len(union)))
        (chromosome, start, end), own = first.region, task.region
        if first.excluded:
            union[task.name] = replace(task, index=first.index)
        elif chromosome == own.chromosome and not task.excluded:
            region = Region(chromosome, min(start, own.start), max(end, own.end))
            union[task.name] = replace(first, region=region)
    if len(each) > 1 and len(union) == sum(map(len, each)):
        raise InputError("No phenotype is in two of the --traits. Do they name them in one way?")
    indices = {name: np.full(len(union), -1) for name in source.sources}
    for own_indices, tasks in zip(indices.values(), each, strict=True):
        own_indices[[union[task.name].index for task in tasks]] = [task.index for task in tasks]
    return replace(source, indices=indices), in_genome_order(list(union.values()))


def _from_all_pairs(inputs: Inputs) -> tuple[StatisticsSource, list[Task]]:
    source = StatisticsSource.open(inputs, is_study=True)
    survey = PairsSurvey(inputs, source.sumstats, source.reference)
    return source.with_survey(survey), in_genome_order(survey.tasks())


def _from_genotypes(inputs: Inputs, window: int) -> tuple[GenotypeSource, list[Task]]:
    if window < 0:
        raise InputError("window must not be negative.")
    refuse({"trait": inputs.trait} if inputs.trait else {}, "with --phenotypes")
    phenotypes = read_phenotype_bed(Path(inputs.phenotype))
    source = GenotypeSource.open(inputs, True, partial(with_phenotypes, phenotypes=phenotypes))
    tasks = [
        Task(
            gene["name"],
            Region(gene["chromosome"], max(gene["start"] - window, 1), gene["end"] + window),
            index,
            gene_start=gene["end" if gene.get("is_reversed") else "start"],
        )
        for index, gene in enumerate(phenotypes.features.to_dict("records"))
    ]
    return source, in_genome_order(tasks)
