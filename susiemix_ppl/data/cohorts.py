"""Several cohorts that share their causal variants."""

from collections.abc import Mapping
from dataclasses import replace

from susiemix_ppl.data.joining import joined
from susiemix_ppl.data.locus import Data, locus_of
from susiemix_ppl.errors import InputError


class Cohorts(Data):
    """Cohorts or ancestries, to be fine-mapped together. They must not share people.

    Causal variants are shared, and effect sizes are correlated. Each cohort keeps its own n, LD
    and noise. The variants are all that any cohort has, matched by `chromosome` and `position`
    or by name, and by `effect_allele` and `other_allele` where the data have those.

    Parameters
    ----------
    cohorts
        Name → `IndividualData`, `SufficientStats` or `SummaryStats`.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> first = smx.SummaryStats([6, 6, 0], [[1, 1, 0], [1, 1, 0], [0, 0, 1]], n=10_000)
    >>> second = smx.SummaryStats([5, 0.5, 0], [[1, 0, 0], [0, 1, 0], [0, 0, 1]], n=8_000)
    >>> smx.fit(Cohorts({"EUR": first, "AFR": second})).credible_sets[0].variants
    [0]
    """

    def __init__(self, cohorts: Mapping[str, Data]) -> None:
        if not isinstance(cohorts, Mapping) or not cohorts:
            raise InputError('Cohorts takes a dict of names and data, such as {"EUR": data}.')
        # In the order of their names, so that the order in which they come changes nothing.
        loci = {str(name): locus_of(cohorts[name]) for name in sorted(cohorts, key=str)}
        for name, locus in loci.items():
            if len(locus.cohorts) > 1 or (locus.ld.status == "no LD" and len(loci) > 1):
                raise InputError(f"Cohort {name} must be one cohort's data, with its own LD.")
        if len(loci) > 1:
            self.locus = joined(loci)
        else:
            name, locus = loci.popitem()
            self.locus = replace(locus, cohorts=(replace(locus.cohorts[0], name=name),))
