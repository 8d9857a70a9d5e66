"""Every phenotype of a QTL study, against its cis window."""

from functools import partial
from pathlib import Path
from typing import Any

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
    learn_prior, prior, annotations, weights
        As in `gwas`. The distance to the gene's start is an annotation too, where it is known.
    settings, batch
        How to analyse each locus, and how to run them all.
    inputs
        The other keywords of `read_individual_data`. Or, in place of genotypes and phenotypes,
        those of `read_summary_stats`, where `sumstats` has all pairs of phenotype and variant.
    """
    out, prior_files = require_out(out), PriorFiles.read(prior, annotations, weights)
    source: Source
    if genotypes and phenotypes:
        window = _WINDOW if window is None else window
        source, tasks = _from_genotypes(
            Inputs(genotypes=genotypes, phenotype=phenotypes, **inputs), window
        )
    elif inputs.get("sumstats"):
        idle = {"genotypes": genotypes, "phenotypes": phenotypes, "window": window}
        refuse(
            {name: value for name, value in idle.items() if value is not None}, "with --sumstats"
        )
        source, tasks = _from_all_pairs(Inputs(**inputs))
    else:
        raise InputError("Give --genotypes with --phenotypes, or --sumstats with --panel or --ld.")
    study = Study(source, tasks, is_one_trait=False, options={"window": window})
    return run_study(study, out, settings, batch, prior_files, learn_prior)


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
