"""The variants that can make a locus: significant in one cohort, or in all of them together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from susiemix_ppl.data.sample_sizes import total_of
from susiemix_ppl.run.sources.surveys import RegionSurvey
from susiemix_ppl.variants.numbering import named_like
from susiemix_ppl.variants.union import union_of

_PLACE = ["chromosome", "position"]


def least_own_z(least_z: float, n_cohorts: int) -> float:
    """A pooled z reaches `least_z` only where some cohort's own reaches this."""
    return least_z / np.sqrt(n_cohorts)


def peaks(surveys: Sequence[RegionSurvey], least_z: float, pools: bool) -> pd.DataFrame:
    """`pools` is for cohorts. Several traits' z are not added up."""
    model = surveys[0].peaks()
    if len(surveys) == 1:
        return model
    own = pd.concat([named_like(survey.peaks(), model) for survey in surveys], ignore_index=True)
    if not pools:
        return own
    positions = own["position"][own["z"].abs() > least_own_z(least_z, len(surveys))]
    found = [(survey.at(positions), total_of(survey.size)) for survey in surveys]
    usable = [
        (named_like(table[table["fault"] == ""].dropna(subset=_PLACE), model), n)
        for table, n in found
        if len(table)
    ]
    return pd.concat([own, *([_pooled(usable)] if usable else [])], ignore_index=True)


def _pooled(cohorts: Sequence[tuple[pd.DataFrame, float]]) -> pd.DataFrame:
    """The z of a meta-analysis weighted by √n, from each cohort's statistics and its n."""
    variants, placed = union_of([table.reset_index(drop=True) for table, _ in cohorts])
    sums, sizes = np.zeros((2, len(variants)))
    for (table, n), (rows, signs) in zip(cohorts, placed, strict=True):
        sums[rows] += signs * table["z"].to_numpy() * np.sqrt(n)
        sizes[rows] += n * (signs != 0)
    return variants[_PLACE].assign(z=sums / np.sqrt(np.maximum(sizes, 1)), fault="")
