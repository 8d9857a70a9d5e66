"""Why a locus has no set, or may have more, in words that a geneticist can act on."""

from dataclasses import replace
from itertools import compress

import numpy as np

from susiemix_ppl.results.diagnostics import Diagnostics
from susiemix_ppl.results.effects import SURE_SIGN
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.sets import listed
from susiemix_ppl.thresholds import SIGNIFICANT_Z

# A panel of 500 people of the right ancestry keeps more of the resolution than this.
_POOR_RESOLUTION = 0.1
# From the first |z|, an unmeasured variant can show as several signals in some LD with each other.
# From the second that is common, and from the third they need not be in LD.
_ECHO_Z, _ECHO_R = (10.0, 20.0, 30.0), 0.1
_FOR_A_PANEL = "That is usual for a panel: a larger one, or the study's own LD, would find more."
_FOR_POOR_LD = "That is more than a panel's size explains: check its ancestry, the alleles and n."


def explained(result: Result) -> Diagnostics:
    """The result's diagnostics, with all that follows from its sets."""
    diagnostics, prior = result.diagnostics, result.provenance["prior"]
    warnings, reason, L = diagnostics.warnings, "", prior["L"]
    is_a_limit = prior["effect_variance"] is None and diagnostics.ld.status != "no LD"
    in_use = sum(s.presence > 0.5 and s.log_bayes_factor > 2 for s in result.signals)
    if is_a_limit and 0 < L == in_use < np.count_nonzero(result.pip):
        warnings += (f"All L = {L} effects are in use, so there may be more. Try a larger L.",)
    echoes, is_likely = _echoes(result)
    warnings += (*echoes * is_likely, *_disagreements(result))
    notes = (*diagnostics.notes, *echoes * (not is_likely))
    if not result.credible_sets:
        top = float(np.nanmax(np.abs(result.variants["z"])))
        reason = " ".join(_causes(result, top)) if L else "L = 0 allows no effect."
        if L and top > SIGNIFICANT_Z:
            warnings += (f"There is no credible set, although |z| reaches {top:.1f}. {reason}",)
    return replace(
        diagnostics,
        warnings=warnings,
        notes=notes,
        no_set=result.reasons_for_no_set,
        no_set_reason=reason,
    )


def _echoes(result: Result) -> tuple[list[str], bool]:
    """Words on sets that may be one signal, which no fit can rule out, and if that is common."""
    z, leads = result.variants["z"].to_numpy(), {s.name: s.indices[0] for s in result.credible_sets}
    signals = [signal for signal in result.signals if signal.name in leads]
    if len(signals) < 2 or not result.provenance["summary_statistics"]:
        return [], False
    top = max(signals, key=lambda signal: signal.strength(z))
    strength = top.strength(z)
    linked = [s.name for s in signals if abs(top.r_with_lead[leads[s.name]]) >= _ECHO_R]
    # Cohorts that differ in LD seldom agree on a false signal.
    is_likely = len(linked) > 1 and strength >= _ECHO_Z[1] and not _has_cohorts(result)
    linked = list(leads) if strength >= _ECHO_Z[2] else linked
    words = (
        f"Sets {', '.join(linked)} may be one signal: a causal variant that the statistics and the "
        f"LD both lack would look like this, at |z| = {strength:.0f}. Denser LD would tell."
    )
    return [words] * (len(linked) > 1 and strength >= _ECHO_Z[0]), is_likely


def _has_cohorts(result: Result) -> bool:
    return len(result.provenance["cohorts"]) > 1 and not result.provenance["trait_correlation"]


def _disagreements(result: Result) -> list[str]:
    if not _has_cohorts(result):
        return []
    warnings, names = [], list(result.provenance["cohorts"])
    for signal in (signal for signal in result.signals if signal.presence > 0.5):
        signs = [np.sign(size.effect) * (size.lfsr < SURE_SIGN / 5) for size in signal.sizes]
        up, down = (", ".join(compress(names, np.equal(signs, sign))) for sign in (1, -1))
        if up and down:
            warnings.append(
                f"The cohorts disagree on the direction of {signal.name}: its lead raises the "
                f"trait in {up}, and lowers it in {down}. Check their alleles and trait coding."
            )
    return warnings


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
        if _signal_fills_region(result):
            causes.append(
                "Much of the region is in LD with the signal, which leaves little to tell the two "
                "apart by: widen the region."
            )
    if top > SIGNIFICANT_Z and ld.resolution < 0.9:
        advice = _FOR_POOR_LD if ld.resolution < _POOR_RESOLUTION else _FOR_A_PANEL
        causes.append(
            f"Allowing for the LD's error cost {1 - ld.resolution:.0%} of the resolution. {advice}"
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


def _signal_fills_region(result: Result) -> bool:
    """Whether a third of the variants have |r| of 0.5 or more with one lead."""
    signals = (*result.signals, *result.plain_signals)
    return any(np.mean(np.abs(signal.r_with_lead) >= 0.5) > 1 / 3 for signal in signals)
