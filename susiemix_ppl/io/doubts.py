"""Signs that the files or flags of a locus are not what the user meant."""

import pandas as pd

from susiemix_ppl.data.locus import Locus
from susiemix_ppl.data.sample_sizes import SIGNIFICANT_Z, CaseControl
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.region import Region

# More flipped alleles than this are a mistake in making a file, and too many to set aside.
_MOST_FLIPPED_SHARE = 0.03
_EDGE_SHARE = 0.05


def about_matrix(locus: Locus, is_listed: bool) -> list[str]:
    flipped = _count_flipped(locus)
    order = "" if is_listed else "be in another order than the summary statistics, or may "
    warning = (
        f"{flipped:,} of {len(locus.variants):,} variants look flipped: the LD matrix may {order}"
        "not count the alleles that z is for. Make it with PLINK 1.9's --keep-allele-order or "
        "PLINK 2's ref-based, and give --ld-variants; or give the genotypes as --panel."
    )
    if flipped > max(2, _MOST_FLIPPED_SHARE * len(locus.variants)):
        raise InputError(warning)
    return [warning] if flipped else []


def refuse_unsigned_z(locus: Locus) -> None:
    """A file may give every effect for its risk allele, but the LD then agrees with it."""
    z = locus.variants["z"]
    if len(z) >= 30 and z.min() >= 0 and _count_flipped(locus) > 2:
        raise InputError(
            "No z-score is negative, and the LD says that some should be. Give signed statistics."
        )


def about_sample_size(n: float | CaseControl | None, table: pd.DataFrame) -> list[str]:
    if n is None or isinstance(n, CaseControl) or "n" not in table:
        return []
    stated = table["n"].median()
    if not (n < stated / 10 or n > stated * 10):
        return []
    return [
        f"n was given as {n:,.0f}, but the file says about {stated:,.0f}. It must be the size of "
        "the study, not of the panel."
    ]


def about_edge(variants: pd.DataFrame, region: Region | None) -> list[str]:
    if region is None or "position" not in variants:
        return []
    top = variants.iloc[variants["z"].abs().argmax()]
    if abs(top["z"]) < SIGNIFICANT_Z or pd.isna(top["position"]):
        return []
    first, last = variants["position"].min(), variants["position"].max()
    if min(top["position"] - first, last - top["position"]) > _EDGE_SHARE * (last - first):
        return []
    return [
        f"The top variant, {top.name}, is at the edge of the region. If the peak lies beyond it, "
        "the credible sets are wrong: widen the region."
    ]


def _count_flipped(locus: Locus) -> int:
    reasons = [*locus.set_aside.values(), *locus.ld.suspects.values()]
    return sum(reason.startswith("likely flipped") for reason in reasons)
