"""Matching the variants of a study to those of an LD reference, allele by allele."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.variants.names import stems
from susiemix_ppl.variants.region import Region

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
# Once more than this share of variants is on the other strand, A/T and C/G ones cannot be placed.
_MIXED_STRANDS = 0.02
_POOR_MATCH, _HOPELESS_MATCH, _CHANCE_MATCH = 0.5, 0.2, 0.05
_UNKNOWN_ALLELES = ("", "0")
_ABSENT = "not in the LD reference"
_OTHER_ALLELES = "its alleles differ from those of the LD reference"


class Matches(NamedTuple):
    """For each row of the study: its row of the reference, or −1 and the reason.

    `signs` is −1 where the reference counts the study's other allele.
    """

    rows: Ints
    signs: Floats
    reasons: list[str]
    notes: list[str]
    warnings: list[str]


def settle_positions(study: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Of several position columns, for several genome builds, keep the reference's."""
    builds = [name for name in study if name.startswith("position ")]
    if not builds or "position" not in reference:
        return study
    return study.assign(position=study[likeliest_build(study, reference)]).drop(columns=builds)


def likeliest_build(study: pd.DataFrame, reference: pd.DataFrame) -> str:
    builds = [name for name in study if name.startswith("position ")]
    return max(builds, key=lambda name: study[name].isin(reference["position"]).sum())


def on_build_of(reference: pd.DataFrame, region: Region, study: pd.DataFrame) -> Region:
    """Where a region of the study lies in a reference that may be on another genome build."""
    if "position" not in study:
        return region
    both = study[study["variant"] != ""].merge(reference, on="variant")
    shifts = (both["position_y"] - both["position_x"]).dropna()
    if not (shifts != 0).mean() > 0.5:
        return region
    least, most = shifts.quantile([0.01, 0.99], interpolation="nearest").astype(int)
    return Region(region.chromosome, max(region.start + least, 1), region.end + most)


def match_variants(study: pd.DataFrame, reference: pd.DataFrame, assume_aligned: bool) -> Matches:
    """Match by position and alleles, or by ID and alleles. Rows with a `fault` are left out."""
    study, reference = study.reset_index(drop=True), reference.reset_index(drop=True)
    pairs, notes = _candidates(study, reference)
    has_alleles = "effect_allele" in reference and not assume_aligned
    if has_alleles:
        require_effect_allele(study)
        pairs = _compare_alleles(pairs, study, reference)
    else:
        pairs = pairs.assign(sign=1.0, rank=0, other_strand=False, palindromic=False)
        pairs = pairs.assign(identity=pairs["row"], is_snv=False)

    reasons = pd.Series(_ABSENT, study.index, dtype=object)
    reasons[pairs["study"].unique()] = _OTHER_ALLELES
    pairs = pairs[pairs["sign"] != 0]
    recognised = pairs["study"].nunique()
    reasons[study["fault"] != ""] = study["fault"]
    pairs = pairs[(study["fault"] == "").to_numpy()[pairs["study"]]]
    pairs = _best(pairs, reasons)
    pairs = _resolve_strand(pairs, reasons, notes)
    pairs = _one_per_reference(pairs, study, reasons)

    rows, signs = np.full(len(study), -1), np.ones(len(study))
    rows[pairs["study"]], signs[pairs["study"]], reasons[pairs["study"]] = (
        pairs["row"],
        pairs["sign"],
        "",
    )
    warnings = _judge(recognised, study, reference, reasons)
    notes.append(
        f"{len(pairs):,} of {len(study):,} variants matched the LD reference"
        + (f", {(signs < 0).sum():,} with swapped alleles." if has_alleles else ".")
    )
    return Matches(rows, signs, reasons.tolist(), notes, warnings)


def _candidates(study: pd.DataFrame, reference: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Pairs of rows with the same ID or the same place."""

    def sharing(keys: list[str]) -> pd.DataFrame:
        left = study[keys].assign(study=study.index).dropna()
        right = reference[keys].assign(row=reference.index)
        return left[left[keys[0]] != ""].merge(right, on=keys)[["study", "row"]]

    # rs1 and rs1_A_G are the same, if their alleles are.
    study, reference = (table.assign(stem=stems(table["variant"])) for table in (study, reference))
    same = [sharing(["variant"]).assign(same_id=True), sharing(["stem"]).assign(same_id=False)]
    by_id = pd.concat(same).drop_duplicates(["study", "row"], ignore_index=True)
    place = [key for key in ("chromosome", "position") if key in study and key in reference]
    if "position" not in place:
        return by_id, []
    ours, theirs = study["position"].to_numpy(), reference["position"].to_numpy()
    if len(by_id) and np.mean(ours[by_id["study"]] != theirs[by_id["row"]]) > 0.5:
        return by_id, [
            "Variants with the same ID have other positions in the LD reference, as in another "
            "genome build, so they were matched by ID alone."
        ]
    pairs = pd.concat([by_id, sharing(place).assign(same_id=False)])
    return pairs.drop_duplicates(["study", "row"], ignore_index=True), []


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


def _compare_alleles(
    pairs: pd.DataFrame, study: pd.DataFrame, reference: pd.DataFrame
) -> pd.DataFrame:
    def alleles(table: pd.DataFrame, rows: pd.Series) -> list[tuple[str, str]]:
        both = table.reindex(columns=["effect_allele", "other_allele"], fill_value="")
        return list(map(tuple, both.to_numpy()[rows]))

    sides = alleles(study, pairs["study"]), alleles(reference, pairs["row"])
    columns = ["sign", "rank", "other_strand", "palindromic"]
    return pairs.join(pd.DataFrame(list(map(_relation, *sides)), pairs.index, columns)).assign(
        identity=[frozenset(theirs) for theirs in sides[1]],
        is_snv=[set(ours) <= _COMPLEMENT.keys() for ours in sides[0]],
    )


def signs_between(ours: pd.DataFrame, theirs: pd.DataFrame) -> Floats:
    """Row by row of effect and other alleles: 1 if they agree, −1 if swapped, and 0 if neither."""
    pairs = (table.itertuples(index=False, name=None) for table in (ours, theirs))
    return np.array([sign for sign, *_ in map(_relation, *pairs)])


def _relation(ours: tuple[str, str], theirs: tuple[str, str]) -> tuple[float, int, bool, bool]:
    """The sign (0 if they differ), a rank (lower is surer), other strand?, and A/T or C/G?

    >>> _relation(("A", "G"), ("C", "T"))
    (-1.0, 2, True, False)
    """
    if set(ours) == {"I", "D"} and len(theirs[0]) != len(theirs[1]):
        shorter, longer = sorted(theirs, key=len)
        ours = (longer, shorter) if ours[0] == "I" else (shorter, longer)
    palindromic = _COMPLEMENT.get(theirs[0]) == theirs[1]
    flipped = _COMPLEMENT.get(ours[0], "?"), _COMPLEMENT.get(ours[1], "?")
    for rank, (effect, other) in ((0, ours), (2, flipped)):
        for sign, (first, second) in ((1.0, theirs), (-1.0, theirs[::-1])):
            is_lone = other in _UNKNOWN_ALLELES or second in _UNKNOWN_ALLELES
            if effect == first and (other == second or (is_lone and not rank)):
                # A/AT and AT/A can be two different variants, so the same order is preferred.
                is_swapped_indel = sign < 0 and len(first) != len(second) and not is_lone
                return sign, rank + is_swapped_indel, rank > 0, palindromic
    return 0.0, 9, False, False


def _best(pairs: pd.DataFrame, reasons: pd.Series) -> pd.DataFrame:
    """Each study variant's surest match. Of repeated reference rows, the first is taken."""
    pairs = pairs.assign(doubt=pairs["rank"] + 3 * ~pairs["same_id"].astype(bool))
    pairs = pairs[pairs["doubt"] == pairs.groupby("study")["doubt"].transform("min")]
    is_ambiguous = pairs.groupby("study")["identity"].transform("nunique") > 1
    reasons[pairs.loc[is_ambiguous, "study"].unique()] = "it matches several reference variants"
    return pairs[~is_ambiguous].sort_values("row").drop_duplicates("study")


def _resolve_strand(pairs: pd.DataFrame, reasons: pd.Series, notes: list[str]) -> pd.DataFrame:
    """A/T and C/G variants look the same on both strands, so the other variants must say."""
    palindromic = pairs["palindromic"].astype(bool)
    telling = pairs[~palindromic & pairs["is_snv"].astype(bool)]
    share = telling["other_strand"].mean() if len(telling) else 0
    if share:
        notes.append(f"{telling['other_strand'].sum():,} variants were on the other strand.")
    if share > 1 - _MIXED_STRANDS:
        return pairs.assign(sign=pairs["sign"].where(~palindromic, -pairs["sign"]))
    if share > _MIXED_STRANDS:
        reasons[pairs.loc[palindromic, "study"]] = "it is A/T or C/G, and the strands are mixed"
        return pairs[~palindromic]
    return pairs


def _one_per_reference(
    pairs: pd.DataFrame, study: pd.DataFrame, reasons: pd.Series
) -> pd.DataFrame:
    reasons[pairs["study"]] = "duplicate of another row"
    pairs = pairs[pairs["rank"] == pairs.groupby("row")["rank"].transform("min")]
    z = (pairs["sign"] * study["z"].to_numpy()[pairs["study"]]).groupby(pairs["row"])
    conflict = z.transform("max") - z.transform("min") > 0.01
    reasons[pairs.loc[conflict, "study"]] = "listed more than once, with different statistics"
    return pairs[~conflict].sort_values("study").drop_duplicates("row")


def _judge(
    recognised: int, study: pd.DataFrame, reference: pd.DataFrame, reasons: pd.Series
) -> list[str]:
    """Refuse a hopeless match, and warn of a poor one. `recognised` counts unusable rows too."""
    possible, matched = max(min(len(study), len(reference)), 1), (reasons == "").sum()
    if matched >= _POOR_MATCH * possible:
        return []
    counts = reasons[reasons != ""].value_counts()
    # A study larger than the reference must have variants that the reference lacks.
    counts[_ABSENT] = counts.get(_ABSENT, 0) - (len(study) - possible)
    main = counts.idxmax()
    if main == _ABSENT:
        cause = why_absent(study, reference, recognised / possible)
    elif main == _OTHER_ALLELES:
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
