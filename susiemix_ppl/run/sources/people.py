"""Who is analysed: the genotyped people who have a phenotype and every covariate."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.people.kinship import require_few_people
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.people.phenotype_bed import Phenotypes
from susiemix_ppl.io.people.sample_ids import rows_of
from susiemix_ppl.io.people.values import read_covariates, read_phenotype
from susiemix_ppl.io.table.text import existing
from susiemix_ppl.run.sources.inputs import Inputs, refuse
from susiemix_ppl.run.sources.kinship import people_with_kinship


class People(NamedTuple):
    """Their rows in a genotype file, and their values. `y` is one trait, or has a row for each."""

    rows: Ints
    y: Floats
    covariates: Floats
    notes: list[str]


def with_trait(file: GenotypeFile, inputs: Inputs) -> People:
    """For one trait, in a table of people."""
    y, notes = read_phenotype(Path(inputs.phenotype), file.people, inputs.trait)
    # A covariate with the trait's name is the trait. Without a header the name is one such as
    # column3, which shows that only within one file.
    is_named = not str(y.name).startswith("column")
    may_be_a_covariate = is_named or (
        inputs.covariates and Path(inputs.phenotype).samefile(existing(inputs.covariates))
    )
    return _complete(
        file, inputs, y.index, y.to_numpy(), notes, str(y.name) if may_be_a_covariate else None
    )


def with_phenotypes(file: GenotypeFile, inputs: Inputs, phenotypes: Phenotypes) -> People:
    """For every phenotype of a BED file."""
    samples = pd.Series(phenotypes.samples, rows_of(file.people, phenotypes.samples))
    is_found, notes = samples.index >= 0, []
    if samples.index[is_found].has_duplicates:
        raise InputError(f"{inputs.phenotype} has several columns for one sample.")
    if len(strays := samples[~is_found]):
        notes.append(
            f"Dropped {len(strays):,} sample(s) in the phenotypes whose IDs are not in the "
            f"genotypes, such as {', '.join(map(repr, strays[:3]))}; those are like "
            f"{file.people['person'][0]!r}."
        )
    return _complete(
        file, inputs, samples.index[is_found], phenotypes.values[:, is_found], notes, None
    )


def _complete(
    file: GenotypeFile,
    inputs: Inputs,
    rows: pd.Index,
    y: Floats,
    notes: list[str],
    trait: str | None,
) -> People:
    """`rows` are the people along the last axis of `y`. The column `trait` is no covariate."""
    covariates = pd.DataFrame(index=rows)
    if inputs.covariates is not None:
        covariates, more = read_covariates(
            Path(inputs.covariates), file.people, inputs.covariate_names, trait
        )
        notes = [*notes, *more]
    elif inputs.covariate_names is not None:
        refuse({"covariate_names": inputs.covariate_names}, "without --covariates")
    complete = rows.intersection(covariates.index)
    listed = complete.intersection(inputs.filters.people(file))
    used = listed.sort_values()
    if inputs.kinship:
        used = used.intersection(people_with_kinship(inputs.kinship, file)).sort_values()
        require_few_people(len(used))
    reasons = {
        "in the genotypes who have no phenotype": file.n_people - len(rows),
        "whose IDs are not in the covariates, or who lack one": len(rows) - len(complete),
        "that --keep does not list": len(complete) - len(listed),
        "whose IDs are not in the kinship matrix": len(listed) - len(used),
    }
    dropped = [f"Dropped {count:,} sample(s) {why}." for why, count in reasons.items() if count]
    if len(used) < 3:
        raise InputError(
            " ".join([f"Only {len(used)} samples are in every file.", *notes, *dropped])
        )
    notes = [*notes, *dropped, *[f"{len(used):,} samples are analysed."] * bool(dropped)]
    values = y[..., rows.get_indexer(used)]
    return People(used.to_numpy(), values, covariates.loc[used].to_numpy(float), notes)
