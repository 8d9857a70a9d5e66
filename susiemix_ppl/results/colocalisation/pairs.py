"""The signals of two loci, pair by pair, on the variants that both have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.results.colocalisation.hypotheses import (
    HYPOTHESES,
    LEAST_PAIRS,
    ColocPrior,
    Pair,
    as_in_coloc,
    normalised,
)
from susiemix_ppl.results.storage.record import Record
from susiemix_ppl.variants.overlap import TraitVariants, shared, why_unmatched

COLUMNS = [
    *("locus_1", "signal_1", "lead_1", "locus_2", "signal_2", "lead_2", "n_variants", *HYPOTHESES),
    *("tentative", "note", "overlap_1", "overlap_2", "shared_variant", "shared_probability"),
    *("status", "p12"),
]
# All that is needed of a record's columns and matrices.
NEEDED = (
    "position",
    "effect_allele",
    "other_allele",
    "signals.lbf_variable",
    "signals.r_with_lead",
)
# The share of each signal that must lie on shared variants, as in R's coloc.
_LEAST_OVERLAP = 0.5
# Or else, unless the priors are given, its lead must have this r² with one of them.
_LEAST_R2 = 0.5
# Another program's effect is a signal if one variant reaches this Bayes factor, and is tentative
# unless their mean does.
_STRONG = np.log(20)
_ONE_SIGNAL = (
    "was fitted without LD, so one signal was assumed. If it has more, a shared one can be missed."
)

Row = dict[str, Any]


class RowStatus(StrEnum):
    """A row's `status`. Its `note` has the details."""

    COMPARED = "compared"
    NO_SIGNAL = "no signal"
    NO_RESULT = "no result"
    UNMATCHED = "variants do not match"
    LITTLE_OVERLAP = "too little overlap"
    NO_PARTNER = "no overlapping locus"


class Finding(NamedTuple):
    """A credible or tentative set, as a table shows it."""

    name: str
    lead: str
    tentative: bool


@dataclass(frozen=True)
class Findings:
    """One trait at one locus.

    Attributes
    ----------
    lbf
        (finding, variant) natural log Bayes factors.
    note
        What every row of this trait should say. Without findings, that is why there are none.
    status
        That of its rows, if it has no findings.
    presences, r_with_lead, background_probability
        As in a result. Another program's findings have no LD.
    """

    variants: TraitVariants | None = None
    findings: list[Finding] = field(default_factory=list)
    lbf: Floats = field(default_factory=lambda: np.empty((0, 0)))
    note: str = ""
    status: RowStatus = RowStatus.NO_RESULT
    presences: Floats = field(default_factory=lambda: np.empty(0))
    r_with_lead: Floats | None = None
    background_probability: float = 0.0

    @classmethod
    def of(cls, record: Record) -> Findings:
        variants, matrices, about = record
        diagnostics, findings = about["diagnostics"], [Finding(**f) for f in about["sets"]]
        if not findings:
            why = diagnostics["no_set_reason"] or " ".join(diagnostics["warnings"])
            return cls(note=f"has no signal. {why}".strip(), status=RowStatus.NO_SIGNAL)
        names = [f"L{signal['effect'] + 1}" for signal in about["signals"]]
        rows = [names.index(found.name) for found in findings]
        lbf, r = (matrices[f"signals.{name}"][rows] for name in ("lbf_variable", "r_with_lead"))
        if np.isnan(lbf).all():
            return cls(note="was saved by version 0.1.0 without Bayes factors. Run it again.")
        if set_aside := [name for name, _ in diagnostics["set_aside"]]:
            is_used = ~variants.index.astype(str).isin(set_aside)
            variants, lbf, r = variants[is_used], lbf[:, is_used], r[:, is_used]
        note = "" if diagnostics["converged"] else "did not converge."
        if diagnostics["ld"]["status"] == "no LD":
            note = f"{note} {_ONE_SIGNAL}".strip()
        return cls(
            *(TraitVariants(variants), findings, lbf, note),
            presences=np.array([about["signals"][row]["presence"] for row in rows]),
            r_with_lead=r,
            background_probability=np.nan_to_num(about["background_probability"]),
        )

    @classmethod
    def of_bayes_factors(cls, variants: pd.DataFrame, lbf: pd.DataFrame) -> Findings:
        """From another program's (variant, effect) log Bayes factors, which come with no sets."""
        if not np.isfinite(lbf.to_numpy()).all():
            return cls(note="has Bayes factors that are missing or infinite.")
        lbf = lbf.loc[:, lbf.max() >= _STRONG]
        if lbf.empty:
            note = "has no signal. No variant has a Bayes factor of 20."
            return cls(note=note, status=RowStatus.NO_SIGNAL)
        findings = [
            Finding(name, values.idxmax(), bool(logsumexp(values) - np.log(len(values)) < _STRONG))
            for name, values in lbf.items()
        ]
        presences = expit(np.log(ColocPrior.p1) + logsumexp(lbf, axis=0))
        return cls(TraitVariants(variants), findings, lbf.to_numpy().T, presences=presences)

    def on_shared(self, rows: Ints, uses_ld: bool) -> tuple[Floats, Floats, Bools]:
        """Each signal's share on these variants; where it is among them; and whether that is known.

        If the other trait lacks the lead, its effect would show on the variants that tag it best.
        """
        whole, places = normalised(self.lbf)[1], normalised(self.lbf[:, rows])[1]
        overlaps = whole[:, rows].sum(axis=1).clip(max=1)
        if self.r_with_lead is None or not uses_ld:
            return overlaps, places, overlaps >= _LEAST_OVERLAP
        r2 = np.nan_to_num(self.r_with_lead[:, rows] ** 2)
        best = r2.max(axis=1, keepdims=True)
        # The weaker the best tag, the more its LD can differ in the other trait's people.
        tags = softmax((r2 - best) / (0.01 + 0.15 * (1 - best)), axis=1)
        is_tagged = best[:, 0] >= _LEAST_R2
        moved = (is_tagged & ~np.isin(whole.argmax(axis=1), rows)) * (1 - overlaps)
        places += moved[:, None] * (tags - places)
        return overlaps, places, is_tagged | (overlaps >= _LEAST_OVERLAP)


def compared(first: Findings, second: Findings, prior: ColocPrior | None) -> list[Row]:
    """A row for each pair of signals, or else one that says why the loci cannot be compared.

    Without a prior, rows hold a `Pair` in place of H0 to H4, for `judged` to finish.
    """
    traits = dict(enumerate((first, second), 1))
    notes = [f"Trait {k} {trait.note}" for k, trait in traits.items() if trait.note]
    if first.variants is None or second.variants is None:
        lacking = first if first.variants is None else second
        return [{"status": lacking.status, "note": " ".join(notes)}]
    ours, theirs = shared(first.variants, second.variants)
    if why := why_unmatched(first.variants, second.variants, len(ours)):
        return [
            {
                "status": RowStatus.UNMATCHED,
                "n_variants": len(ours),
                "note": " ".join([why, *notes]),
            }
        ]

    overlaps1, places1, is_known1 = first.on_shared(ours, uses_ld=prior is None)
    overlaps2, places2, is_known2 = second.on_shared(theirs, uses_ld=prior is None)
    lbf1, lbf2, rows = first.lbf[:, ours], second.lbf[:, theirs], []
    for i, j in product(range(len(lbf1)), range(len(lbf2))):
        sides = {
            1: (first.findings[i], overlaps1[i], is_known1[i]),
            2: (second.findings[j], overlaps2[j], is_known2[j]),
        }
        row: Row = {"status": RowStatus.LITTLE_OVERLAP, "n_variants": len(ours)}
        row["tentative"] = first.findings[i].tentative or second.findings[j].tentative
        for k, (found, overlap, _) in sides.items():
            row |= {f"signal_{k}": found.name, f"lead_{k}": found.lead, f"overlap_{k}": overlap}
        if is_known1[i] and is_known2[j]:
            (place,) = normalised(lbf1[[i]] + lbf2[[j]])[1]
            row["shared_variant"] = str(first.variants.table.index[ours[place.argmax()]])
            row |= {"shared_probability": place.max(), "status": RowStatus.COMPARED}
            if prior:
                row |= _as_columns(as_in_coloc(lbf1[[i]], lbf2[[j]], prior)[0, 0], prior.p12)
            else:
                same = min(places1[i] @ places2[j], 1)
                both = first.background_probability * second.background_probability
                row["pair"] = first.presences[i], second.presences[j], same, len(ours), both
        remarks = [remark for k, side in sides.items() for remark in _remarks(k, *side)]
        rows.append(row | {"note": " ".join([*remarks, *notes])})
    return rows


def _remarks(k: int, found: Finding, overlap: float, is_known: bool) -> Iterator[str]:
    if not is_known:
        yield f"Too little overlap: the shared variants hold {overlap:.0%} of signal {k}."
    elif overlap < _LEAST_OVERLAP:
        yield f"Trait {3 - k} lacks most of signal {k}'s variants, so those in LD stood for them."
    if found.tentative:
        yield f"Signal {k} is tentative."


def judged(rows: list[Row]) -> str:
    """Give H0 to H4 to the rows that lack them. Returns words on p12, if that was learned."""
    waiting = [row for row in rows if "pair" in row]
    if not waiting:
        return ""
    pairs = Pair(*np.array([row.pop("pair") for row in waiting]).T)
    learns = len(waiting) >= LEAST_PAIRS
    p12 = pairs.likeliest_p12() if learns else ColocPrior.p12
    for row, probabilities in zip(waiting, pairs.hypotheses(p12), strict=True):
        row |= _as_columns(probabilities, p12)
    return f"p12 was learned from {len(waiting):,} pairs of signals: {p12:.2g}." * learns


def _as_columns(probabilities: Floats, p12: float) -> Row:
    return dict(zip(HYPOTHESES, probabilities.tolist(), strict=True)) | {"p12": p12}
