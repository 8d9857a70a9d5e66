"""Where a fit differs from the gold standard."""

from dataclasses import dataclass
from html import escape
from typing import Literal

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.results.result import VARIANCES, Posterior, Result
from susiemix_ppl.results.sets import CredibleSet

# A PIP that differs by this much, beyond twice its Monte Carlo error, changes what one would say.
MATERIAL_PIP_GAP = 0.2
# One side's set is contradicted if the other side gives its variants less probability than this.
LEAST_SUPPORT = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A fit beside a posterior.

    Attributes
    ----------
    verdict
        "agree", "disagree", or "inconclusive" if either run did not converge.
    reasons
        What differs, in sentences.
    pips
        By variant: `fit`, `posterior`, their `difference`, its `mcse`, and whether it `differs`.
    sets
        Every set of either side, its `match` on the other, and the other's `support`: the sum
        of its PIPs over the set.
    variances
        Each estimate of the fit, the posterior's mean and 95% interval, the `quantile` of the
        posterior at the estimate, and whether it is `inside`.
    """

    verdict: Literal["agree", "disagree", "inconclusive"]
    reasons: tuple[str, ...]
    pips: pd.DataFrame
    sets: pd.DataFrame
    variances: pd.DataFrame
    fit: Result
    posterior: Posterior

    @property
    def agrees(self) -> bool:
        return self.verdict == "agree"

    @property
    def max_pip_difference(self) -> float:
        return float(self.pips["difference"].abs().max())

    def __repr__(self) -> str:
        headline = (
            f"Verdict: {self.verdict}. The largest PIP difference between the fit and "
            f"{self.posterior.provenance['method']} is {self.max_pip_difference:.3f}."
        )
        return "\n".join([headline, *self.reasons])

    def _repr_html_(self) -> str:
        text = escape(repr(self)).replace("\n", "<br>")
        tables = (self.sets.round(3), self.variances)
        return f"<p>{text}</p>" + "".join(table.to_html(na_rep="") for table in tables)


def compare(fit: Result, posterior: Posterior) -> Comparison:
    """Check a fit against the result of `sample` or `exact` on the same data."""
    if not isinstance(fit, Result) or not isinstance(posterior, Posterior):
        raise InputError("compare takes a fit first, and then the result of sample or exact.")
    # Under a user's own likelihood z is another statistic, and the variances have another scale.
    is_own = any(each.provenance.get("own_likelihood") for each in (fit, posterior))
    if not fit.pip.index.equals(posterior.pip.index) or not (
        is_own
        or np.allclose(fit.variants["z"], posterior.variants["z"], 0.01, 0.01, equal_nan=True)
    ):
        raise InputError("The two results are not for the same variants and trait.")
    pips = pd.DataFrame({"fit": fit.pip, "posterior": posterior.pip, "mcse": posterior.pip_mcse})
    pips.insert(2, "difference", pips["fit"] - pips["posterior"])
    pips["differs"] = pips["difference"].abs() > MATERIAL_PIP_GAP + 2 * pips["mcse"]
    sets = pd.DataFrame(
        [
            (side, found.name, found.lead, len(found), *_on_other_side(found, other))
            for side, own, other in (("fit", fit, posterior), ("posterior", posterior, fit))
            for found in own.credible_sets
        ],
        columns=["side", "set", "lead", "size", "match", "support"],
    )

    reasons = [
        f"Set {row.set} of the {row.side} (lead {row.lead}) has probability {row.support:.2f} "
        "on the other side."
        for row in sets[sets["support"] < LEAST_SUPPORT].itertuples()
    ]
    if pips["differs"].any():
        differing = pips[pips["differs"]].sort_values("difference", key=abs, ascending=False)
        named = (f"{r.Index} ({r.fit:.2f}, {r.posterior:.2f})" for r in differing.itertuples())
        reasons.append(
            f"{len(differing)} PIP(s) differ by over {MATERIAL_PIP_GAP} between the fit and the "
            f"posterior: {', '.join(named)}."
        )
    tables = pips, sets, _variances(fit, posterior, is_own)
    if not (fit.converged and posterior.converged):
        reasons.insert(0, f"The {'posterior' if fit.converged else 'fit'} did not converge.")
        return Comparison("inconclusive", tuple(reasons), *tables, fit, posterior)
    return Comparison("disagree" if reasons else "agree", tuple(reasons), *tables, fit, posterior)


def _on_other_side(found: CredibleSet, other: Result) -> tuple[str, float]:
    matches = [s.name for s in other.credible_sets if np.isin(s.indices, found.indices).any()]
    return ",".join(matches), min(float(other.pip.iloc[found.indices].sum()), 1.0)


def _variances(fit: Result, posterior: Posterior, is_own: bool) -> pd.DataFrame:
    table = posterior.variances.rename(columns={"estimate": "posterior"})
    table.insert(0, "fit", fit.variances["estimate"])
    if posterior.draws is None or is_own:
        return table
    draws = posterior.draws["posterior"]
    below = [draws[name].to_numpy() - table.loc[name, "fit"] for name in VARIANCES]
    table["quantile"] = [np.mean(1 - np.sign(gaps)) / 2 for gaps in below]
    table["inside"] = table["fit"].between(table["lower"] * (1 - 1e-9), table["upper"] * (1 + 1e-9))
    return table
