"""Whether two spellings of a variant's alleles are the same, and which way round."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
# An allele's code has its length above a hash of its letters.
_HASH_BITS = 24
_UNKNOWN = 0


def other_strand(allele: str) -> str:
    """
    >>> other_strand("A"), other_strand("AAG"), other_strand("I")
    ('T', 'CTT', 'I')
    """
    return allele.upper().translate(_COMPLEMENT)[::-1] if _is_sequence(allele) else allele


def _is_sequence(allele: str) -> bool:
    return not allele.upper().strip("ACGT")


def _code(allele: str) -> int:
    if allele in {"", "0"}:
        return _UNKNOWN
    return min(len(allele), 255) << _HASH_BITS | zlib.crc32(allele.encode()) % 2**_HASH_BITS


_INSERTION, _DELETION = _code("I"), _code("D")


def encoded(alleles: pd.Series) -> Ints:
    """(variant, strand) codes: as the alleles are written, and on the other strand."""
    numbers, spellings = pd.factorize(alleles)
    distinct = [*(str(spelling).upper() for spelling in spellings.tolist()), ""]
    return np.array([(_code(a), _code(other_strand(a))) for a in distinct], np.uint32)[numbers]


class Agreement(NamedTuple):
    """How the alleles of each of several pairs of variants compare.

    Attributes
    ----------
    signs
        1 for the same effect allele, −1 for the other one, 0 if the alleles differ, and NaN if a
        side has none.
    ranks
        0 for a plain match, and more for one that is less sure.
    is_on_other_strand, shows_strand
        Whether they match only on the other strand, and whether that says anything of their file.
    """

    signs: Floats
    ranks: Ints
    is_on_other_strand: Bools
    shows_strand: Bools


def compare_alleles(ours: Ints, theirs: Ints) -> Agreement:
    """Row by row, of (pair, allele, strand) codes with the effect allele first."""
    own, other = (
        _spelled_like(ours[..., 0], theirs[..., 0]),
        _spelled_like(theirs[..., 0], ours[..., 0]),
    )
    is_whole = _both(own != _UNKNOWN) & _both(other != _UNKNOWN)
    is_blank = _both(own == _UNKNOWN) | _both(other == _UNKNOWN)
    plain, turned = _signs(own, other), _signs(ours[..., 1], other) * is_whole
    is_on_other_strand = (plain == 0) & (turned != 0)
    signs = np.where(is_blank, np.nan, np.where(is_on_other_strand, turned, plain))
    lengths = other >> _HASH_BITS
    # A/AT and AT/A can be two different variants, so the same order is preferred.
    is_swapped_indel = is_whole & (signs < 0) & (lengths[:, 0] != lengths[:, 1])
    is_snv = _both(lengths == 1) & _both(ours[..., 0] != ours[..., 1])
    shows_strand = is_whole & is_snv & ~is_palindromic(ours)
    return Agreement(
        signs, is_swapped_indel + 2 * is_on_other_strand, is_on_other_strand, shows_strand
    )


def is_palindromic(alleles: Ints) -> Bools:
    """A/T and C/G read the same on the other strand, with the alleles swapped."""
    return (alleles[:, 0, 1] == alleles[:, 1, 0]) & (alleles[:, 0, 0] != alleles[:, 1, 0])


def _signs(ours: Ints, theirs: Ints) -> Floats:
    """One allele is enough where a side does not give the other."""

    def fits(other: Ints) -> Bools:
        is_known = (ours != _UNKNOWN) & (other != _UNKNOWN)
        return _both((ours == other) | ~is_known) & ~_both(~is_known)

    return np.where(fits(theirs), 1.0, np.where(fits(theirs[:, ::-1]), -1.0, 0.0))


def _spelled_like(alleles: Ints, model: Ints) -> Ints:
    """With I and D replaced by the model's longer and shorter allele."""
    lengths = model >> _HASH_BITS
    is_indel = (lengths[:, 0] != lengths[:, 1]) & _both(model != _UNKNOWN)
    is_coded = is_indel & _both(
        (alleles == _INSERTION) | (alleles == _DELETION) | (alleles == _UNKNOWN)
    )
    if not is_coded.any():
        return alleles
    shorter, longer = np.sort(model, axis=1).T[:, :, None]
    spelled = np.select([alleles == _INSERTION, alleles == _DELETION], [longer, shorter], alleles)
    return np.where(is_coded[:, None], spelled, alleles)


def _both(flags: Bools) -> Bools:
    """Of both alleles. This is many times quicker than a reduction along so short an axis."""
    return flags[:, 0] & flags[:, 1]
