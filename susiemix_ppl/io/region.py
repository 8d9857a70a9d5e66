"""Chromosome names and stretches of them."""

import re
from typing import NamedTuple

import pandas as pd

from susiemix_ppl.errors import InputError

_NUMBERED = {"23": "X", "24": "Y", "26": "MT", "M": "MT"}


def chromosome_name(name: object) -> str:
    """One spelling for each chromosome.

    >>> [chromosome_name(name) for name in ("chr1", "01", 23, "chrx")]
    ['1', '1', 'X', 'X']
    """
    plain = str(name).strip().upper().removeprefix("CHR").removesuffix(".0")
    plain = str(int(plain)) if plain.isdecimal() else plain
    return _NUMBERED.get(plain, plain)


def chromosome_names(names: pd.Series) -> pd.Series:
    codes, spellings = pd.factorize(names)
    standard = pd.Series([*map(chromosome_name, spellings), ""], dtype=object)
    return standard.iloc[codes].set_axis(names.index)


def chromosome_order(name: str) -> tuple[int, str]:
    return (int(name), "") if name.isdecimal() else (10**6, name)


class Region(NamedTuple):
    """Positions count from 1, and both ends are included."""

    chromosome: str
    start: int
    end: int

    @classmethod
    def parse(cls, text: "str | Region") -> "Region":
        """
        >>> Region.parse("chr1:1,000-2,000")
        Region(chromosome='1', start=1000, end=2000)
        """
        if isinstance(text, Region):
            return text
        match = re.fullmatch(r"([^:]+):(\d+)[-–](\d+)", re.sub(r"[\s,]", "", text))
        if not match:
            raise InputError(f"A region is CHR:START-END, such as 1:1000-2000, not '{text}'.")
        if int(match[2]) > int(match[3]):
            raise InputError(f"The region {text} ends before it starts.")
        return cls(chromosome_name(match[1]), int(match[2]), int(match[3]))

    @classmethod
    def spanning(cls, variants: pd.DataFrame) -> "Region":
        positions = variants["position"]
        return cls(variants["chromosome"].iloc[0], int(positions.min()), int(positions.max()))

    def holds(self, variants: pd.DataFrame) -> pd.Series:
        """Which variants are in the region, or could be for all that their table says."""
        inside = pd.Series(True, variants.index)
        if "position" in variants:
            inside &= variants["position"].between(self.start, self.end)
        if "chromosome" in variants:
            inside &= variants["chromosome"] == self.chromosome
        return inside

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}"
