"""A locus's dosages, filtered, as `IndividualData`."""

from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.people.kinship import Kinship
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.ld.adjustment import covariate_basis
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.filters import NONE_LEFT, Filters, frequency_and_info
from susiemix_ppl.run.sources.locus_variants import decodable, named
from susiemix_ppl.thresholds import SIGNIFICANT_Z
from susiemix_ppl.variants.reasons import Cause


def individual_data(
    variants: pd.DataFrame,
    dosages: Any,
    y: Floats,
    covariates: Floats,
    kinship: Kinship | None,
    filters: Filters,
) -> IndividualData:
    """`dosages` has a column for each of the `decodable` variants."""
    table = named(variants.reset_index(drop=True))
    usable = decodable(table)
    dropped = [(name, str(Cause.MULTI_ALLELIC)) for name in table.index.difference(usable.index)]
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
    data = IndividualData(kept, y, covariates, kinship=kinship, variants=usable[~fails])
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
