"""Where a locus goes past its LD blocks, or from one to the next: what can still be analysed.

Between blocks the LD is a guess. A signal that reaches a seam casts a shadow beyond it, which the
guess does not explain, and which would pass for signals of its own.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.thresholds import SIGNIFICANT_Z

# An LD matrix and its variants.
Part = tuple[Floats, pd.DataFrame]

# A shadow with a smaller |z| than this cannot make a signal.
_HARMLESS_Z = 3.0


def sizes_at(listed: pd.DataFrame, table: pd.DataFrame) -> Floats:
    """The |z| that the statistics have for each listed variant, or 0."""
    size, found = table["z"].abs(), pd.Series(np.nan, listed.index)
    for key in ("position", "variant"):
        if key in table:
            known = size.groupby(table[key]).max().drop("", errors="ignore")
            found = found.fillna(listed[key].map(known).astype(float))
    return found.fillna(0).to_numpy()


def reaches(part: Part, sizes: Floats, edge: float) -> bool:
    """Whether these associations may show beyond a position at the end of their block.

    LD past the edge is taken to be at most what it is from halfway there, on either side.
    """
    R, positions = part[0], part[1]["position"].to_numpy(float)
    for row in np.flatnonzero(sizes > _HARMLESS_Z + 1):
        is_far = np.abs(positions - positions[row]) >= abs(edge - positions[row]) / 2
        if sizes[row] * np.fmax.reduce(np.abs(R[row, is_far]), initial=0) > _HARMLESS_Z:
            return True
    return False


def safe_run(parts: Sequence[Part], table: pd.DataFrame) -> slice:
    """The neighbouring blocks about the top variant whose seams no association reaches."""
    sizes = [sizes_at(listed, table) for _, listed in parts]
    places = [listed["position"].to_numpy(float) for _, listed in parts]
    cuts = [0]
    for left, right in pairwise(range(len(parts))):
        end, start = places[left].max(), places[right].min()
        # A variant in the overlap has its LD with both blocks.
        if reaches(parts[left], sizes[left] * (places[left] < start), end) or reaches(
            parts[right], sizes[right] * (places[right] > end), start
        ):
            cuts.append(right)

    def claim(run: slice) -> tuple[float, float]:
        size, place = np.concatenate(sizes[run]), np.concatenate(places[run])
        top = place[size.argmax()]
        before = top - place.min() if run.start else np.inf
        after = place.max() - top if run.stop < len(parts) else np.inf
        return float(size.max()), min(before, after)

    return max((slice(*ends) for ends in pairwise([*cuts, len(parts)])), key=claim)


def about_uncovered(left_out: pd.DataFrame, why: str) -> list[str]:
    """`left_out` is indexed by name."""
    size = left_out["z"].abs()
    if not (count := (size > SIGNIFICANT_Z).sum()):
        return []
    return [
        f"{count:,} significant variant(s) are not covered, such as {size.idxmax()} (|z| = "
        f"{size.max():.1f}): {why}. Fine-map them with --panel, or with one matrix that spans the "
        "whole locus."
    ]
