"""Whether chromosomes 23 to 26 are PLINK's codes for a human's X, Y, PAR and MT.

In cattle, sheep, dogs and many others they are autosomes. So every file keeps its own names, and
a number is taken for a letter only when two files meet and neither shows that it cannot be.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pandas as pd

_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
# Given a chromosome, a start and an end: whether the file has any variant there.
HasVariants = Callable[[str, int, int], bool]

# These hold for GRCh37, GRCh38 and T2T. Arrays also call a stretch of X near 90 Mb "XY".
_PAR1 = (1, 2_390_000)
_NEVER_PAR = (3_000_000, 80_000_000)
_NEVER_MT = (20_000, 500_000_000)


@dataclass(frozen=True)
class Numbering:
    """`codes` are the numbers that may stand for letters. By default all four may."""

    codes: frozenset[str] = frozenset(_CODES)

    @classmethod
    def shown_by(cls, names: Collection[str], has_variants: HasVariants) -> Numbering:
        """What a file with these chromosomes allows."""

        def has(name: str, span: tuple[int, int]) -> bool:
            return name in names and has_variants(name, *span)

        if (
            any(name.isdecimal() and int(name) > 26 for name in names)
            or any(code in names and letter in names for code, letter in _CODES.items())
            or has("26", _NEVER_MT)
        ):
            return cls(frozenset())
        # A file that sets the pseudo-autosomal regions apart has none of them on X.
        if "25" in names and (has("25", _NEVER_PAR) or has("23", _PAR1) or has("X", _PAR1)):
            return cls(frozenset(_CODES) - {"25"})
        return cls()

    @classmethod
    def of(cls, table: pd.DataFrame) -> Numbering:
        """What a table with `chromosome`, and perhaps `position`, allows."""

        def has_variants(name: str, start: int, end: int) -> bool:
            rows = table[table["chromosome"] == name]
            return "position" in rows and rows["position"].between(start, end).any()

        return cls.shown_by(set(table["chromosome"].dropna().unique()), has_variants)

    def __and__(self, other: Numbering) -> Numbering:
        return Numbering(self.codes & other.codes)

    def names_for(self, chromosome: str) -> list[str]:
        """Its own name, then the others that it may have. The PARs have X's positions.

        >>> Numbering().names_for("23"), Numbering(frozenset()).names_for("23")
        (['23', 'X', '25', 'XY'], ['23'])
        """

        def meaning(name: str) -> str:
            letter = _CODES[name] if name in self.codes else name
            return "X" if letter == "XY" else letter

        known = (name for pair in _CODES.items() for name in pair)
        others = (name for name in known if meaning(name) == meaning(chromosome))
        return list(dict.fromkeys([chromosome, *others]))


def has_other_names(chromosome: str) -> bool:
    """For most chromosomes the numbering makes no difference, and need not be worked out."""
    return len(Numbering().names_for(chromosome)) > 1


def named_like(table: pd.DataFrame, model: pd.DataFrame) -> pd.DataFrame:
    """The table, with the model's names for its chromosomes."""
    if "chromosome" not in table or "chromosome" not in model:
        return table
    numbering, theirs = Numbering.of(table) & Numbering.of(model), set(model["chromosome"].unique())
    renamed = {
        name: next((other for other in numbering.names_for(name) if other in theirs), name)
        for name in table["chromosome"].unique()
    }
    return table.assign(chromosome=table["chromosome"].map(renamed).astype(object))
