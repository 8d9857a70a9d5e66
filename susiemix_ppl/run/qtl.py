"""Every phenotype of a QTL study, against its cis window."""

from pathlib import Path
from typing import Any

import pandas as pd

from susiemix_ppl.arrays import Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.people.phenotype_bed import read_phenotype_bed
from susiemix_ppl.io.people.sample_ids import rows_of
from susiemix_ppl.io.people.values import read_covariates
from susiemix_ppl.run.analysis import Settings
from susiemix_ppl.run.loci import in_genome_order
from susiemix_ppl.run.prior_files import Paths, PriorFiles
from susiemix_ppl.run.sources.dosages import Measured
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.genotypes import IndividualRoute
from susiemix_ppl.run.sources.inputs import Inputs, refuse
from susiemix_ppl.run.sources.statistics import AllPairsRoute
from susiemix_ppl.run.study.batch import Batch
from susiemix_ppl.run.study.job import Task
from susiemix_ppl.run.study.routes import Route, require_out, run_routes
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
    route: Route
    if genotypes and phenotypes:
        window = _WINDOW if window is None else window
        route, tasks = _from_genotypes(
            Inputs(genotypes=genotypes, phenotype=phenotypes, **inputs), window
        )
    elif inputs.get("sumstats"):
        idle = {"genotypes": genotypes, "phenotypes": phenotypes, "window": window}
        refuse(
            {name: value for name, value in idle.items() if value is not None}, "with --sumstats"
        )
        route = AllPairsRoute(Inputs(**inputs))
        tasks = route.tasks()
    else:
        raise InputError("Give --genotypes with --phenotypes, or --sumstats with --panel or --ld.")
    return run_routes(
        *({"": route}, tasks, out, settings, batch),
        is_one_trait=False,
        prior_files=prior_files,
        learn_prior=learn_prior,
        window=window,
    )


def _from_genotypes(inputs: Inputs, window: int) -> tuple[IndividualRoute, list[Task]]:
    if window < 0:
        raise InputError("window must not be negative.")
    refuse({"trait": inputs.trait} if inputs.trait else {}, "with --phenotypes")
    files, phenotypes = GenotypeFiles.checked(inputs.genotypes, inputs.sample), inputs.phenotype
    people, wanted = files.first().people, inputs.filters.people(files.first())
    features, samples, values = read_phenotype_bed(Path(phenotypes))
    found = rows_of(people, samples)
    columns = pd.Series(range(len(samples)), found).drop(-1, errors="ignore")
    if columns.index.has_duplicates:
        raise InputError(f"{phenotypes} has several columns for one sample.")
    adjusters, notes = pd.DataFrame(index=columns.index), list[str]()
    if inputs.covariates is not None:
        adjusters, notes = read_covariates(Path(inputs.covariates), people, inputs.covariate_names)
    elif inputs.covariate_names:
        refuse({"covariate_names": inputs.covariate_names}, "without --covariates")
    complete = columns.index.intersection(adjusters.index)
    rows = complete.intersection(wanted).sort_values()
    if len(rows) < 3:
        raise InputError(
            f"Only {len(rows)} samples are in every file. {phenotypes} names them like "
            f"{samples[0]}, and the genotypes like {people['person'][0]}."
        )
    notes += _about_people(samples, found, len(people), len(complete), len(rows))
    tasks = [
        Task(
            gene["name"],
            Region(gene["chromosome"], max(gene["start"] - window, 1), gene["end"] + window),
            index,
            gene_start=gene["end" if gene.get("is_reversed") else "start"],
        )
        for index, gene in enumerate(features.to_dict("records"))
    ]
    covariates = adjusters.loc[rows].to_numpy(dtype=float)
    measured = Measured(rows.to_numpy(), values[:, columns[rows]], covariates, notes)
    return IndividualRoute(inputs, files, measured), in_genome_order(tasks)


def _about_people(
    samples: list[str], found: Ints, n_genotyped: int, n_complete: int, n_used: int
) -> list[str]:
    """Who is left out, and why. `found` has each sample's row among the genotyped people."""
    unmatched = [sample for sample, row in zip(samples, found, strict=True) if row < 0]
    n_matched = len(samples) - len(unmatched)
    examples = ", ".join(map(repr, unmatched[:3]))
    reasons = {
        f"in the phenotypes whose IDs are not in the genotypes, such as {examples}": len(unmatched),
        "in the genotypes whose IDs are not in the phenotypes": n_genotyped - n_matched,
        "whose IDs are not in the covariates, or who lack one": n_matched - n_complete,
        "that --keep does not list": n_complete - n_used,
    }
    dropped = [f"Dropped {count:,} sample(s) {why}." for why, count in reasons.items() if count]
    return [*dropped, f"{n_used:,} samples are analysed."] if dropped else []
