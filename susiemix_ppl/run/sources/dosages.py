"""One locus from genotype, phenotype and covariate files."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.data.sample_sizes import SIGNIFICANT_Z
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.people.values import Names, read_covariates, read_phenotype
from susiemix_ppl.io.table.text import existing
from susiemix_ppl.ld.genotypes import covariate_basis
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.filters import NONE_LEFT, Filters, frequency_and_info
from susiemix_ppl.run.sources.locus_variants import covered, decodable, named, on_one_chromosome
from susiemix_ppl.variants.region import Region


class Measured(NamedTuple):
    """The people with complete data, as rows of a genotype file, and their values."""

    rows: Ints
    y: Floats
    covariates: Floats
    notes: list[str]


def read_individual_data(  # noqa: PLR0913
    genotypes: str | Path,
    phenotype: str | Path,
    covariates: str | Path | None = None,
    *,
    covariate_names: Names = None,
    sample: str | Path | None = None,
    region: str | Region | None = None,
    trait: str | None = None,
    min_maf: float = 0.0,
    min_info: float = 0.0,
    keep: str | Path | None = None,
) -> IndividualData:
    """One locus from genotypes, a phenotype file and a covariate file, matched by sample ID.

    Parameters
    ----------
    covariates
        A file in PLINK's or tensorQTL's layout, as `phenotype` is.
    covariate_names
        Which of its columns to use. By default all are, but the trait itself.
    sample
        The .sample file of a BGEN, if that is not beside it under the same name.
    region
        Such as "1:1000000-2000000". By default, all the variants, which must be on one chromosome.
    trait
        Which to read, of a file with several.
    min_maf, min_info
        The least that a variant may have, among the people who are used.
    keep
        A file that lists the people to use.
    """
    filters, file = Filters(min_maf, min_info, keep), open_genotypes(genotypes, sample)
    people = measured(file, phenotype, covariates, covariate_names, trait, filters)
    variants = on_one_chromosome(covered(file, region))
    dosages = file.dosages(decodable(variants), people.rows)
    data = individual_data(variants, dosages, people.y, people.covariates, filters)
    return data.with_history(notes=people.notes)


def measured(
    file: GenotypeFile,
    phenotype: str | Path,
    covariates: str | Path | None,
    covariate_names: Names,
    trait: str | None,
    filters: Filters,
) -> Measured:
    y, notes = read_phenotype(Path(phenotype), file.people, trait)
    adjusters, wanted = pd.DataFrame(index=y.index), filters.people(file)
    if covariates is not None:
        # Without a header, two files name their columns alike.
        is_same = not str(y.name).startswith("column") or Path(phenotype).samefile(
            existing(covariates)
        )
        own = str(y.name) if is_same else None
        adjusters, more = read_covariates(Path(covariates), file.people, covariate_names, own)
        notes += more
    elif covariate_names is not None:
        raise InputError("--covariate-names has no effect without --covariates. Leave it out.")
    y = y[y.index.isin(adjusters.index) & y.index.isin(wanted)]
    who = "genotyped people" + (" in --keep" if filters.keep else "")
    if len(y) < 3:
        raise InputError(f"Only {len(y)} {who} have the trait and every covariate.")
    if len(y) < len(file.people):
        notes.append(f"{len(y):,} of {len(wanted):,} {who} have complete data.")
    return Measured(y.index.to_numpy(), y.to_numpy(), adjusters.loc[y.index].to_numpy(float), notes)


def individual_data(
    variants: pd.DataFrame, dosages: Any, y: Floats, covariates: Floats, filters: Filters
) -> IndividualData:
    """`dosages` has a column for each of the `decodable` variants."""
    table = named(variants.reset_index(drop=True))
    usable = decodable(table)
    dropped = [(name, "multi-allelic") for name in table.index.difference(usable.index)]
    usable = usable.join(
        frequency_and_info(dosages).set_axis(usable.index).dropna(axis=1, how="all")
    )
    if filters.min_info and len(usable) and "info" not in usable:
        raise InputError("--min-info needs imputed dosages, and these are calls. Leave it out.")
    reasons = filters.reasons(usable)
    fails = reasons != ""
    if fails.all():
        raise NotCoveredError(NONE_LEFT)
    kept = dosages[:, ~fails] if fails.any() else dosages
    data = IndividualData(kept, y, covariates, variants=usable[~fails])
    if not fails.any():
        return data.with_history(dropped)
    lost = list(zip(usable.index[fails], reasons[fails], strict=True))
    z = _wald_z(dosages[:, fails], y, covariates)
    top, best_kept = np.argmax(np.abs(z)), max(data.locus.variants["z"].abs().max(), SIGNIFICANT_Z)
    warnings = doubts.about_dropped(*lost[top], z[top], best_kept)
    return data.with_history(dropped + lost, warnings=warnings)


@np.errstate(divide="ignore", invalid="ignore")
def _wald_z(dosages: Floats, y: Floats, covariates: Floats) -> Floats:
    """For variants that were dropped, whose LD is not worth working out. 0 if one is constant."""
    basis = covariate_basis(covariates)
    X = np.nan_to_num(dosages - np.nanmean(dosages, axis=0))
    squares = np.einsum("ij,ij->j", X, X, dtype=float) - ((basis.T @ X) ** 2).sum(axis=0)
    residual = y - basis @ (y @ basis)
    r = residual @ X / np.sqrt(np.where(squares > 1e-4, squares, np.inf) * (residual @ residual))
    return r * np.sqrt((len(y) - basis.shape[1] - 1) / np.maximum(1 - r**2, 1e-16))
