"""Signs that the files or flags of a locus are not what the user meant."""

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.errors import InputError
from susiemix_ppl.run.sources.tasks import Request
from susiemix_ppl.thresholds import SIGNIFICANT_Z
from susiemix_ppl.variants.reasons import Cause

# More flipped alleles than this are a mistake in making a file, and too many to set aside.
_MOST_FLIPPED_SHARE = 0.03
_EDGE_SHARE = 0.05


ALLELE_ADVICE = (
    "Give the genotypes as --panel. Or make the matrix with PLINK 1.9's --keep-allele-order or "
    "PLINK 2's ref-based, and give the .bim or .pvar of its variants as --ld-variants."
)


def about_matrix(locus: Locus, is_listed: bool) -> list[str]:
    flipped = _count_flipped(locus)
    order = "" if is_listed else "be in another order than the summary statistics, or may "
    warning = (
        f"{flipped:,} of {len(locus.variants):,} variants look flipped: the LD matrix may {order}"
        f"not count the alleles that z is for. {ALLELE_ADVICE}"
    )
    if flipped > max(2, _MOST_FLIPPED_SHARE * len(locus.variants)):
        raise InputError(warning)
    return [warning] if flipped else []


def refuse_other_alleles(listed: Floats, likeliest: Floats, counted: str) -> None:
    """The signs that a list gives may not be those that the matrix was made with."""
    differing = min(np.sum(listed != likeliest), np.sum(listed == likeliest))
    if differing > max(2, _MOST_FLIPPED_SHARE * len(listed)):
        raise InputError(
            f"The LD matrix seems to count {counted}, as PLINK's may, and not the alleles in its "
            f"list. {ALLELE_ADVICE} Or keep this matrix, and give a list of IDs alone."
        )


def about_unknown_z(table: pd.DataFrame, names: pd.Index) -> list[str]:
    """Without the peak, its proxies would be given its signal with all confidence."""
    most = table.get("most_z", pd.Series(0.0, table.index)).fillna(0).to_numpy()
    row, count = int(np.argmax(most)), int(np.sum(most > SIGNIFICANT_Z))
    if not count:
        return []
    problem = (
        f"{count:,} significant variant(s) have no z. For {names[row]}, {table['fault'].iloc[row]}."
    )
    if most[row] < table["z"].abs().max():
        return [f"{problem} If one is causal, the credible sets miss it."]
    raise InputError(
        f"{problem} It may be the peak, and a fit without that would be wrong. Give z, or beta "
        "and se with more digits, or −log10 p (METAL: LOGPVALUE ON). If its test failed, remove "
        "its row."
    )


def about_dropped(name: str, reason: str, z: float, best_kept: float) -> list[str]:
    if not abs(z) > 1.001 * best_kept:
        return []
    return [
        f"The top variant, {name} (z = {z:.1f}), was dropped: {reason}. If it is causal, the "
        "credible sets miss it."
    ]


def refuse_unsigned_z(locus: Locus) -> None:
    """A file may give every effect for its risk allele, but the LD then agrees with it."""
    z = locus.variants["z"]
    if len(z) >= 30 and z.min() >= 0 and _count_flipped(locus) > 2:
        raise InputError(
            "No z-score is negative, and the LD says that some should be. Give signed statistics."
        )


def about_sample_size(n: float | CaseControl | None, table: pd.DataFrame) -> list[str]:
    if n is None or isinstance(n, CaseControl) or "unused_n" not in table:
        return []
    stated = table["unused_n"].median()
    if not (n < stated / 10 or n > stated * 10):
        return []
    return [
        f"n was given as {n:,.0f}, but the file says about {stated:,.0f}. It must be the size of "
        "the study, not of the panel."
    ]


def about_edge(variants: pd.DataFrame, request: Request) -> list[str]:
    """A locus that was found, and not given, has its peak inside even where its variants end."""
    if not request.has_users_edges or "position" not in variants:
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
    reasons = [*locus.set_aside.values(), *locus.suspects.values()]
    return sum(reason.cause is Cause.FLIPPED for reason in reasons)
