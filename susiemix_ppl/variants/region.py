"""Chromosome names and stretches of them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.variants.numbering import Numbering, has_other_names

_SPELLINGS = {"M": "MT", "0X": "X", "0Y": "Y", "PAR": "XY", "PAR1": "XY", "PAR2": "XY"}


def chromosome_name(name: object) -> str:
    """One spelling for each chromosome. Whether 23 is X is left to `Numbering`.

    >>> [chromosome_name(name) for name in ("chr1", "01", 23, "chrx")]
    ['1', '1', '23', 'X']
    """
    plain = str(name).strip().upper().removeprefix("CHR").removesuffix(".0")
    plain = str(int(plain)) if plain.isdecimal() else plain
    return _SPELLINGS.get(plain, plain)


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
    def parse(cls, text: str | Region) -> Region:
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
    def spanning(cls, variants: pd.DataFrame) -> Region:
        positions = variants["position"]
        return cls(variants["chromosome"].iloc[0], int(positions.min()), int(positions.max()))

    def holds(self, variants: pd.DataFrame) -> pd.Series:
        """Which variants are in the region, or could be for all that their table says."""
        inside = pd.Series(True, variants.index)
        if "position" in variants:
            inside &= variants["position"].between(self.start, self.end)
        if "chromosome" in variants:
            numbering = Numbering.of(variants) if has_other_names(self.chromosome) else Numbering()
            inside &= variants["chromosome"].isin(numbering.names_for(self.chromosome))
        return inside

    def may_lie_on(self, chromosome: object) -> bool:
        """Whether a file's chromosome is worth reading, before its numbering is known."""
        return chromosome_name(chromosome) in Numbering().names_for(self.chromosome)

    def rows_of(self, variants: pd.DataFrame) -> pd.DataFrame:
        """The variants that it holds, under its own name for their chromosome."""
        rows = variants[self.holds(variants)]
        return self.relabel(rows) if "chromosome" in rows else rows

    def relabel(self, variants: pd.DataFrame) -> pd.DataFrame:
        return variants.assign(chromosome=pd.Series(self.chromosome, variants.index, dtype=object))

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}"


def ends_of(regions: Sequence[Region]) -> pd.DataFrame:
    """A `chromosome` and `position` for each, which show how the chromosomes are numbered."""
    return pd.DataFrame(regions, columns=["chromosome", "start", "position"])
