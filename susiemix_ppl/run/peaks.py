"""The variants that can make a locus: significant in one cohort, or in all of them together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from susiemix_ppl.data.sample_sizes import total_of
from susiemix_ppl.run.sources.statistics import SummaryRoute
from susiemix_ppl.variants.alignment import signs_between
from susiemix_ppl.variants.numbering import named_like

_PLACE = ["chromosome", "position"]


def least_own_z(least_z: float, n_cohorts: int) -> float:
    """A pooled z reaches `least_z` only where some cohort's own reaches this."""
    return least_z / np.sqrt(n_cohorts)


def peaks(routes: Sequence[SummaryRoute], least_z: float) -> pd.DataFrame:
    model = routes[0].peaks()
    if len(routes) == 1:
        return model
    own = pd.concat([named_like(route.peaks(), model) for route in routes], ignore_index=True)
    positions = own["position"][own["z"].abs() > least_own_z(least_z, len(routes))]
    tables = [
        named_like(table, model).assign(cohort=number, size=total_of(route.size))
        for number, route in enumerate(routes)
        if len(table := route.at(positions))
    ]
    return pd.concat([own, *([_pooled(pd.concat(tables))] if tables else [])], ignore_index=True)


def _pooled(rows: pd.DataFrame) -> pd.DataFrame:
    """The z of a meta-analysis weighted by √n, for the strongest variant at each position."""
    rows = rows[rows["fault"] == ""].dropna(subset=_PLACE)
    rows = rows.sort_values("z", key=np.abs, ascending=False, ignore_index=True)
    alleles = rows.reindex(columns=["effect_allele", "other_allele"]).fillna("")
    strongest = alleles.groupby([rows[name] for name in _PLACE]).transform("first")
    rows = rows.assign(sign=signs_between(alleles, strongest)).query("sign != 0")
    rows = rows.drop_duplicates([*_PLACE, "cohort"])
    sums = rows.assign(z=rows["sign"] * rows["z"] * np.sqrt(rows["size"]))
    sums = sums.groupby(_PLACE, as_index=False)[["z", "size"]].sum()
    return sums[_PLACE].assign(z=sums["z"] / np.sqrt(sums["size"]), fault="")
