"""Why a variant is left out or suspect. Code goes by the cause; only people read the words."""

import re
from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    CONSTANT = "does not vary"
    EXPLAINED = "explained by the covariates"
    MULTI_ALLELIC = "multi-allelic"
    ABSENT = "not in the LD reference"
    CONSTANT_IN_REFERENCE = "does not vary in the LD reference"
    OUTSIDE_BLOCKS = "not covered by the LD blocks"
    OTHER_ALLELES = "its alleles differ from those of the LD reference"
    AMBIGUOUS = "it matches several reference variants"
    MIXED_STRANDS = "it is A/T or C/G, and the strands are mixed"
    DUPLICATE = "duplicate of another row"
    CONFLICT = "listed more than once, with different statistics"
    FLIPPED = "likely flipped allele"
    SMALL_N = "much smaller N"
    NOT_SHARED = "the trait with the most variants lacks it"
    OUTLIER = "outlier"


class Reason(NamedTuple):
    """
    >>> print(Reason(Cause.SMALL_N, "40% of the usual", cohort="EUR"))
    EUR: much smaller N: 40% of the usual
    """

    cause: Cause
    detail: str = ""
    cohort: str = ""

    @classmethod
    def saved_as(cls, text: str) -> Reason | None:
        """The inverse of `str`, which is how a result keeps it. None for a file's own reasons."""
        for cause in Cause:
            if parts := re.fullmatch(rf"(?:(.*): )?{re.escape(cause)}(?:: (.*))?", text):
                return cls(cause, parts[2] or "", parts[1] or "")
        return None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.cohort, self.cause, self.detail]))
