"""Why a locus has no set, or may have more, in words that a geneticist can act on."""

from dataclasses import replace

import numpy as np

from susiemix_ppl.data.sample_sizes import SIGNIFICANT_Z
from susiemix_ppl.results.diagnostics import Diagnostics
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.sets import listed


def explained(result: Result) -> Diagnostics:
    """The result's diagnostics, with all that follows from its sets."""
    diagnostics, prior = result.diagnostics, result.provenance["prior"]
    warnings, reason, L = diagnostics.warnings, "", prior["L"]
    is_a_limit = prior["effect_variance"] is None and diagnostics.ld.status != "no LD"
    in_use = sum(s.presence > 0.5 and s.log_bayes_factor > 2 for s in result.signals)
    if is_a_limit and 0 < L == in_use < np.count_nonzero(result.pip):
        warnings += (f"All L = {L} effects are in use, so there may be more. Try a larger L.",)
    if not result.credible_sets:
        top = float(np.nanmax(np.abs(result.variants["z"])))
        reason = " ".join(_causes(result, top)) if L else "L = 0 allows no effect."
        if L and top > SIGNIFICANT_Z:
            warnings += (f"There is no credible set, although |z| reaches {top:.1f}. {reason}",)
    return replace(
        diagnostics, warnings=warnings, no_set=result.reasons_for_no_set, no_set_reason=reason
    )


def _causes(result: Result, top: float) -> list[str]:
    tentative, ld = result.tentative_sets, result.diagnostics.ld
    causes = []
    if top <= SIGNIFICANT_Z:
        causes.append(f"No variant is genome-wide significant: the top |z| is {top:.1f}.")
    elif result.background_probability > 0.25:
        causes.append(
            "Many small effects across the locus can explain the association (a background "
            f"has probability {result.background_probability:.2f}), so no one effect stands out."
        )
    if top > SIGNIFICANT_Z and ld.resolution < 0.9:
        causes.append(
            f"The LD fits z poorly, which cost {1 - ld.resolution:.0%} of the resolution: check "
            "the alleles and n, and use a larger panel of the study's ancestry."
        )
    if tentative:
        causes.append(f"Tentative: {listed(tentative)}.")
    if any(found.purity < result.provenance["min_purity"] for found in tentative):
        causes.append("A signal of low purity is spread over variants that are not in strong LD.")
    if top > SIGNIFICANT_Z and result.sets_without_background:
        causes.append(
            f"With no background, the sets would be {listed(result.sets_without_background)}."
        )
    return causes or ["No one variant or group in LD explains the association well enough."]
