"""One locus from genotype, phenotype and covariate files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.locus_variants import covered, decodable, named, on_one_chromosome
from susiemix_ppl.io.people import read_covariates, read_phenotype
from susiemix_ppl.io.region import Region


def read_individual_data(
    genotypes: str | Path,
    phenotype: str | Path,
    covariates: str | Path | None = None,
    *,
    sample: str | Path | None = None,
    region: str | Region | None = None,
    trait: str | None = None,
    min_maf: float = 0.0,
) -> IndividualData:
    """One locus from genotypes, a phenotype file and a covariate file, matched by sample ID.

    `sample` is the .sample file of a BGEN, if that is not beside it under the same name.
    """
    require_maf(min_maf)
    file = open_genotypes(genotypes, sample)
    y, notes = read_phenotype(Path(phenotype), file.people, trait)
    adjusters = None
    if covariates is not None:
        adjusters, more = read_covariates(Path(covariates), file.people)
        y, notes = y[y.index.isin(adjusters.index)], notes + more
        adjusters = adjusters.loc[y.index].to_numpy()
    if len(y) < 3:
        raise InputError(f"Only {len(y)} genotyped people have the trait and every covariate.")
    if len(y) < len(file.people):
        notes.append(f"{len(y):,} of {len(file.people):,} genotyped people have complete data.")
    variants = on_one_chromosome(covered(file, region))
    dosages = file.dosages(decodable(variants), y.index.to_numpy())
    data = individual_data(variants, dosages, y.to_numpy(), adjusters, min_maf)
    return data.with_history(notes=notes)


def require_maf(min_maf: float) -> None:
    if not 0 <= min_maf <= 0.5:
        raise InputError(f"min_maf must be from 0 to 0.5, such as 0.01 for 1%; got {min_maf!r}.")


def individual_data(
    variants: pd.DataFrame, dosages: Any, y: Floats, covariates: Floats | None, min_maf: float
) -> IndividualData:
    """`dosages` has a column for each of the `decodable` variants."""
    table = named(variants.reset_index(drop=True))
    usable = decodable(table)
    dropped = [(name, "multi-allelic") for name in table.index.difference(usable.index)]
    if min_maf:
        dosages = dosages[:]
        ploidy = max(2, np.round(np.nanmax(dosages, initial=0)))
        frequency = pd.DataFrame(dosages).mean().to_numpy() / ploidy
        is_common = np.minimum(frequency, 1 - frequency) >= min_maf
        dropped += [(name, f"MAF below {min_maf:g}") for name in usable.index[~is_common]]
        usable, dosages = usable[is_common], dosages[:, is_common]
    if not len(usable):
        raise NotCoveredError("No variant of the region is left after filtering.")
    return IndividualData(dosages, y, covariates, variants=usable).with_history(dropped)
