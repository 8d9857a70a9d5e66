"""What the check of z against the LD tells the user."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["in-sample", "agrees", "mismatch", "declared panel", "no LD"]

_MEANINGS: dict[Status, str] = {
    "in-sample": "The LD is from the same people as the trait.",
    "agrees": "z and the LD agree, so no allowance was made for a panel's error.",
    "mismatch": "z and the LD disagree, as they do with a reference panel. The fit allows for it.",
    "declared panel": "The LD was declared to be from a panel. The fit allows for its error.",
    "no LD": "No LD was given, so one signal was fitted and purity is unknown.",
}


@dataclass(frozen=True)
class LDVerdict:
    """Whether z and the LD agree.

    Attributes
    ----------
    status
        "in-sample", "agrees", "mismatch", "declared panel" or "no LD".
    evidence
        The log likelihood ratio for mismatch, where it was tested. Above 6 is a mismatch.
    resolution
        The share of the locus's independent directions that are still usable: 1 is all of them.
    suspects
        Variant → why it is suspect. These were kept; clear outliers are set aside instead.
    """

    status: Status
    evidence: float | None = None
    resolution: float = 1.0
    suspects: dict[str, str] = field(default_factory=dict)

    @property
    def agrees(self) -> bool:
        """Whether the LD was taken to be the study's own."""
        return self.status in {"in-sample", "agrees"}

    def __str__(self) -> str:
        cost = f" That cost {1 - self.resolution:.0%} of the resolution."
        return _MEANINGS[self.status] + (cost if self.resolution < 1 else "")
