"""One LD matrix from those of neighbouring blocks."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import pandas as pd
from scipy import linalg

from susiemix_ppl.arrays import Floats
from susiemix_ppl.machine import require_memory


def stitched(
    parts: Sequence[tuple[Floats, pd.DataFrame]],
) -> tuple[Floats, pd.DataFrame]:
    """The matrix and its variants.

    Variants that share no block are taken to be independent given the overlap between theirs. Of
    all the matrices that agree with the blocks, that is the one with the greatest entropy.
    """
    if len(parts) == 1:
        return parts[0]
    stacked = pd.concat([listed for _, listed in parts], ignore_index=True)
    owners = np.repeat(np.arange(len(parts)), [len(listed) for _, listed in parts])
    keys = stacked.fillna("")
    keys["repeat"] = keys.groupby([*keys, owners], sort=False).cumcount()
    # Variants are numbered as they first appear, so each block's new ones come last.
    numbers = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    variants = stacked[~pd.Series(numbers).duplicated()]
    require_memory(len(variants) ** 2, "the LD of a locus that spans several blocks")
    R, known = np.zeros((len(variants), len(variants))), 0
    for owner, (block, _) in enumerate(parts):
        rows = numbers[owners == owner]
        # A variant that does not vary has NaN throughout, and keeps a diagonal of 0.
        np.nan_to_num(block, copy=False)
        shared, new = rows[rows < known], rows[rows >= known]
        earlier = np.setdiff1d(np.arange(known), shared)
        R[np.ix_(rows, rows)] = block
        if len(shared) and len(new) and len(earlier):
            weights = _regression(R[np.ix_(shared, shared)], R[np.ix_(shared, new)])
            implied = np.clip(R[np.ix_(earlier, shared)] @ weights, -1, 1)
            R[np.ix_(earlier, new)], R[np.ix_(new, earlier)] = implied, implied.T
        known += len(new)
    return R, variants


def _regression(R: Floats, targets: Floats) -> Floats:
    """R⁻¹ targets, with the least ridge that outweighs R's rounding."""
    for power in count(-6):
        ridge = 10.0**power
        try:
            linalg.cholesky(R + ridge / 2 * np.eye(len(R)), overwrite_a=True)
        except linalg.LinAlgError:
            continue
        break
    return linalg.cho_solve(linalg.cho_factor(R + ridge * np.eye(len(R))), targets)
