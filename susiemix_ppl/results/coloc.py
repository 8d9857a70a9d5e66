"""Whether a signal of one trait and a signal of another have the same causal variant."""

from dataclasses import dataclass, field
from enum import StrEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.results.storage.record import Record
from susiemix_ppl.variants.overlap import TraitVariants, shared, why_unmatched

HYPOTHESES = ["H0", "H1", "H2", "H3", "H4"]
COLUMNS = [
    *("locus_1", "signal_1", "lead_1", "locus_2", "signal_2", "lead_2", "n_variants", *HYPOTHESES),
    *("tentative", "note", "overlap_1", "overlap_2", "shared_variant", "shared_probability"),
    "status",
]
# All that is needed of a record's columns and matrices.
NEEDED = ("position", "effect_allele", "other_allele", "signals.lbf_variable")
# The share of each signal that must lie on shared variants, as in R's coloc.
_LEAST_OVERLAP = 0.5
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


@dataclass(frozen=True)
class ColocPrior:
    """The probability that a variant affects only the first trait, only the second, or both."""

    p1: float
    p2: float
    p12: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1:
                raise InputError(f"{name} is a probability, such as 1e-5, and cannot be {value}.")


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
    """

    variants: TraitVariants | None = None
    findings: list[Finding] = field(default_factory=list)
    lbf: Floats = field(default_factory=lambda: np.empty((0, 0)))
    note: str = ""
    status: RowStatus = RowStatus.NO_RESULT

    @classmethod
    def of(cls, record: Record) -> "Findings":
        variants, matrices, about = record
        diagnostics, findings = about["diagnostics"], [Finding(**f) for f in about["sets"]]
        if not findings:
            why = diagnostics["no_set_reason"] or " ".join(diagnostics["warnings"])
            return cls(note=f"has no signal. {why}".strip(), status=RowStatus.NO_SIGNAL)
        names = [f"L{signal['effect'] + 1}" for signal in about["signals"]]
        lbf = matrices["signals.lbf_variable"][[names.index(found.name) for found in findings]]
        if np.isnan(lbf).all():
            return cls(note="was saved by version 0.1.0 without Bayes factors. Run it again.")
        if set_aside := [name for name, _ in diagnostics["set_aside"]]:
            is_used = ~variants.index.astype(str).isin(set_aside)
            variants, lbf = variants[is_used], lbf[:, is_used]
        note = "" if diagnostics["converged"] else "did not converge."
        if diagnostics["ld"]["status"] == "no LD":
            note = f"{note} {_ONE_SIGNAL}".strip()
        return cls(TraitVariants(variants), findings, lbf, note)

    @classmethod
    def of_bayes_factors(cls, variants: pd.DataFrame, lbf: pd.DataFrame) -> "Findings":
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
        return cls(TraitVariants(variants), findings, lbf.to_numpy().T)


def hypotheses(first: Floats, second: Floats, prior: ColocPrior) -> Floats:
    """(signal, signal, hypothesis) probabilities, from (signal, variant) log Bayes factors.

    These are those of Giambartolomei et al. (2014), for each pair as in Wallace (2021).

    >>> lbf = np.array([[20.0, 0.0], [0.0, 20.0]])
    >>> hypotheses(lbf[:1], lbf, ColocPrior(1e-4, 1e-4, 5e-6)).round(2).tolist()
    [[[0.0, 0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 0.0, 1.0, 0.0]]]
    """
    (total1, place1), (total2, place2) = _normalised(first), _normalised(second)
    same = np.minimum(place1 @ place2.T, 1)
    with np.errstate(divide="ignore"):
        only1, only2 = np.log(prior.p1) + total1, np.log(prior.p2) + total2.T
        distinct = only1 + only2 + np.log1p(-same)
        common = np.log(prior.p12) + total1 + total2.T + np.log(same)
    return softmax(np.stack(np.broadcast_arrays(0, only1, only2, distinct, common), -1), axis=-1)


def _normalised(lbf: Floats) -> tuple[Floats, Floats]:
    """The log of each row's sum of Bayes factors, and each variant's share of that."""
    top = lbf.max(axis=1, keepdims=True)
    factors = np.exp(lbf - top)
    totals = factors.sum(axis=1, keepdims=True)
    return top + np.log(totals), factors / totals


def compared(first: Findings, second: Findings, prior: ColocPrior) -> list[Row]:
    """A row for each pair of signals, or else one that says why the loci cannot be compared."""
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

    lbf1, lbf2 = first.lbf[:, ours], second.lbf[:, theirs]
    overlaps1 = _normalised(first.lbf)[1][:, ours].sum(axis=1).clip(max=1)
    overlaps2 = _normalised(second.lbf)[1][:, theirs].sum(axis=1).clip(max=1)
    probabilities, rows = hypotheses(lbf1, lbf2, prior), []
    for i, j in product(range(len(lbf1)), range(len(lbf2))):
        sides = {1: (first.findings[i], overlaps1[i]), 2: (second.findings[j], overlaps2[j])}
        row: Row = {"status": RowStatus.LITTLE_OVERLAP, "n_variants": len(ours), "tentative": False}
        remarks = []
        for k, (found, overlap) in sides.items():
            row |= {f"signal_{k}": found.name, f"lead_{k}": found.lead, f"overlap_{k}": overlap}
            if overlap < _LEAST_OVERLAP:
                remarks.append(
                    f"Too little overlap: the shared variants hold {overlap:.0%} of signal {k}."
                )
            if found.tentative:
                row["tentative"] = True
                remarks.append(f"Signal {k} is tentative.")
        if min(overlaps1[i], overlaps2[j]) >= _LEAST_OVERLAP:
            (place,) = _normalised(lbf1[[i]] + lbf2[[j]])[1]
            row |= dict(zip(HYPOTHESES, probabilities[i, j].tolist(), strict=True))
            row["shared_variant"] = str(first.variants.table.index[ours[place.argmax()]])
            row |= {"shared_probability": place.max(), "status": RowStatus.COMPARED}
        rows.append(row | {"note": " ".join([*remarks, *notes])})
    return rows
