"""A study's variants aligned to an LD reference: one row of it for each, or a reason why not."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.variants.matching import (
    ALLELES,
    Identities,
    Match,
    Pairs,
    Strand,
    is_least,
    match,
)
from susiemix_ppl.variants.reasons import Cause

_POOR_MATCH, _HOPELESS_MATCH, _CHANCE_MATCH = 0.5, 0.2, 0.05


@dataclass
class Alignment:
    """For each row of the study: its row of the reference, or −1 and the reason.

    `signs` is −1 where the reference counts the study's other allele.
    """

    rows: Ints
    signs: Floats
    reasons: np.ndarray
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def in_order(cls, study: pd.DataFrame) -> Alignment:
        """To a reference that has the study's own rows."""
        faults = np.array(study["fault"], dtype=object)
        return cls(np.where(faults == "", np.arange(len(study)), -1), np.ones(len(study)), faults)

    @property
    def kept(self) -> Ints:
        """The rows of the study that are matched, in the order of the reference."""
        kept = np.flatnonzero(self.rows >= 0)
        if not len(kept):
            commonest = pd.Series(self.reasons).mode()[0]
            raise InputError(f"No variant is usable. The commonest reason: {commonest}.")
        return kept[np.argsort(self.rows[kept], kind="stable")]

    def drop(self, reasons: np.ndarray) -> None:
        """Leave out the matched rows for which `reasons` is not empty."""
        is_dropped = (self.rows >= 0) & (reasons != "")
        self.rows[is_dropped], self.reasons[is_dropped] = -1, reasons[is_dropped]


def align(study: pd.DataFrame, reference: pd.DataFrame, assume_aligned: bool) -> Alignment:
    """Rows with a `fault` are left out."""
    compares_alleles = "effect_allele" in reference and not assume_aligned
    if compares_alleles:
        require_effect_allele(study)
    ours = Identities.of(study)
    theirs = Identities.of(
        reference if compares_alleles else reference.drop(columns=ALLELES, errors="ignore")
    )
    found = match(ours, theirs)

    reasons = np.full(len(study), "", dtype=object)
    reasons[:] = Cause.ABSENT
    reasons[found.candidates] = Cause.OTHER_ALLELES
    pairs = found.pairs
    if not compares_alleles:
        pairs = pairs._replace(signs=np.ones(len(pairs.rows)))
    elif found.strand is Strand.MIXED:
        reasons[pairs.rows[np.isnan(pairs.signs)]] = Cause.MIXED_STRANDS
    pairs = pairs.where(~np.isnan(pairs.signs))
    n_recognised = len(np.unique(pairs.rows))
    pairs = _one_per_row(pairs, theirs, reasons)
    faults = study["fault"].to_numpy(object)
    reasons[faults != ""] = faults[faults != ""]
    pairs = pairs.where(faults[pairs.rows] == "")
    pairs = _one_per_partner(pairs, study["z"].to_numpy(), reasons)

    rows, signs = np.full(len(study), -1), np.ones(len(study))
    rows[pairs.rows], signs[pairs.rows], reasons[pairs.rows] = pairs.partners, pairs.signs, ""
    swapped = f", {(signs < 0).sum():,} with swapped alleles" * compares_alleles
    notes = [
        *_about(found),
        f"{len(pairs.rows):,} of {len(study):,} variants matched the LD reference{swapped}.",
    ]
    warnings = _judge(n_recognised, study, reference, pd.Series(reasons, dtype=object))
    return Alignment(rows, signs, reasons, notes, warnings)


def _one_per_row(pairs: Pairs, theirs: Identities, reasons: np.ndarray) -> Pairs:
    """Of reference rows that repeat the same alleles, the first is taken. Others are ambiguous."""
    codes = theirs.alleles[pairs.partners, :, 0].sum(axis=1)
    table = pd.DataFrame({"row": pairs.rows, "alleles": np.where(codes, codes, pairs.partners)})
    is_ambiguous = table.groupby("row")["alleles"].transform("nunique").to_numpy() > 1
    reasons[pairs.rows[is_ambiguous]] = Cause.AMBIGUOUS
    return pairs.where(~is_ambiguous & is_least(pairs.partners, pairs.rows))


def _one_per_partner(pairs: Pairs, z: Floats, reasons: np.ndarray) -> Pairs:
    """Of study rows for one variant, the first is taken if they agree, and none if they do not."""
    reasons[pairs.rows] = Cause.DUPLICATE
    pairs = pairs.where(is_least(pairs.ranks, pairs.partners))
    aligned = pd.Series(pairs.signs * z[pairs.rows]).groupby(pairs.partners)
    is_in_conflict = (aligned.transform("max") - aligned.transform("min") > 0.01).to_numpy()
    reasons[pairs.rows[is_in_conflict]] = Cause.CONFLICT
    return pairs.where(~is_in_conflict & is_least(pairs.rows, pairs.partners))


def _about(found: Match) -> Iterator[str]:
    if found.is_on_another_build:
        yield (
            "Variants with the same ID have other positions in the LD reference, as in another "
            "genome build, so they were matched by ID alone."
        )
    if found.n_on_other_strand:
        yield f"{found.n_on_other_strand:,} variants were on the other strand."


def require_effect_allele(study: pd.DataFrame) -> None:
    if "allele1" in study:
        raise InputError(
            "This format does not say whether beta is for allele1 or allele2. Say which, as in "
            "--effect-allele-column allele2 (SNPTEST, FinnGen) or allele1 (BOLT-LMM)."
        )
    if "effect_allele" not in study:
        raise InputError(
            "The summary statistics have no effect allele, so their signs cannot be aligned with "
            "the LD. Give --effect-allele-column NAME, or --assume-aligned if z is for the very "
            "allele that the LD reference counts."
        )


def _judge(
    recognised: int, study: pd.DataFrame, reference: pd.DataFrame, reasons: pd.Series
) -> list[str]:
    """Refuse a hopeless match, and warn of a poor one. `recognised` counts unusable rows too."""
    possible, matched = max(min(len(study), len(reference)), 1), (reasons == "").sum()
    if matched >= _POOR_MATCH * possible:
        return []
    counts = reasons[reasons != ""].value_counts()
    # A study larger than the reference must have variants that the reference lacks.
    counts[Cause.ABSENT] = counts.get(Cause.ABSENT, 0) - (len(study) - possible)
    main = counts.idxmax()
    if main == Cause.ABSENT:
        cause = why_absent(study, reference, recognised / possible)
    elif main == Cause.OTHER_ALLELES:
        cause = "Their alleles differ: are the allele columns right, and coded in the same way?"
    else:
        cause = f"The main reason, for {counts[main]:,}: {main}."
    shown = ["variant", "chromosome", "position", "effect_allele", "other_allele"]
    ours, theirs = (
        " ".join(str(value).removesuffix(".0") for value in table.filter(shown).iloc[0]).strip()
        for table in (study, reference)
    )
    message = (
        f"Only {matched:,} of {len(study):,} variants match the LD reference. {cause} "
        f"The first are '{ours}' and, in the reference, '{theirs}'."
    )
    if recognised < _HOPELESS_MATCH * possible:
        raise InputError(message)
    return [message]


def why_absent(study: pd.DataFrame, reference: pd.DataFrame, share_found: float) -> str:
    """The likeliest reason that most of a study's variants are not in the reference."""
    if "position" not in study or "position" not in reference:
        if share_found > _CHANCE_MATCH:
            return (
                "The rest have IDs that the reference lacks, and there are no positions to go by."
            )
        return "They name their variants differently, and positions are lacking."
    ours, theirs = study["position"].dropna(), reference["position"].dropna()
    possible = max(min(len(ours), len(theirs)), 1)
    shares = {shift: (ours + shift).isin(theirs).sum() / possible for shift in (0, 1, -1)}
    if "chromosome" in study and "chromosome" in reference:
        names = [", ".join(table["chromosome"].unique()[:3]) for table in (study, reference)]
        if shares[0] > _POOR_MATCH or not study["chromosome"].isin(reference["chromosome"]).any():
            return "Their chromosomes differ: '{}' and, in the reference, '{}'.".format(*names)
    if max(shares[1], shares[-1]) > _POOR_MATCH:
        return (
            "Their positions differ by 1: one of the files counts from 0. Add 1 to its positions."
        )
    if shares[0] > _CHANCE_MATCH:
        return "The genome build is the same, but they hold different variants. Use a denser panel."
    return "They are probably on different genome builds."
