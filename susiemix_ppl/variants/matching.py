"""The one matcher of variants, for panels, cohorts, colocalisation and annotations.

Two variants are the same if they share a position or a name, and their alleles agree in either
order and on either strand. What a table does not say is not compared. Each user of the matcher
decides for itself what to do with a variant that has several partners, or no sign.
"""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.variants.alleles import compare_alleles, encoded, is_palindromic
from susiemix_ppl.variants.names import stems

ALLELES = ["effect_allele", "other_allele"]
# Once more than this share of variants is on each strand, A/T and C/G ones cannot be placed.
_MIXED_STRANDS = 0.02
# The doubt that another name adds. It is more than any spelling of the alleles does, so a partner
# with the same name always wins.
_OTHER_NAME = 4


class Identities(NamedTuple):
    """All that tells variants apart, as arrays of numbers that a file can hold. 0 is unknown.

    A stem is a name without the alleles in it, as rs1 is that of rs1_A_G. `alleles` is (variant,
    allele, strand).
    """

    names: Ints
    stems: Ints
    chromosomes: Ints
    positions: Ints
    alleles: Ints

    @classmethod
    def of(cls, table: pd.DataFrame) -> Identities:
        """From whichever it has of `variant`, `chromosome`, `position` and the `ALLELES`."""
        unknown: Ints = np.zeros(len(table), np.uint64)
        names = own_stems = chromosomes = unknown
        positions, alleles = np.zeros(len(table), np.int64), np.zeros((len(table), 2, 2), np.uint32)
        if "variant" in table:
            texts = table["variant"].astype("string[pyarrow]").fillna("")
            names, own_stems = _hashed(texts), _hashed(stems(texts))
        if "chromosome" in table:
            chromosomes = _hashed(table["chromosome"].fillna(""))
        if "position" in table:
            positions = np.nan_to_num(table["position"].to_numpy(float, na_value=0)).astype(
                np.int64
            )
        for at, column in enumerate(ALLELES):
            if column in table:
                alleles[:, at] = encoded(table[column])
        return cls(names, own_stems, chromosomes, positions, alleles)

    def at(self, rows: Ints) -> Identities:
        return Identities(*(field[rows] for field in self))


class Strand(Enum):
    """Where one table's alleles are, beside another's."""

    SAME, OTHER, MIXED = range(3)


class Pairs(NamedTuple):
    """Each of our `rows` with the `partners` that match it best: none, one or several.

    Attributes
    ----------
    signs
        −1 where the partner has the other effect allele, and NaN where that cannot be told.
    ranks, doubts
        How far the spelling of the alleles is from a plain match; and that, or more if the names
        differ.
    """

    rows: Ints
    partners: Ints
    signs: Floats
    ranks: Ints
    doubts: Ints

    def where(self, is_kept: Bools) -> Pairs:
        kept: list[Any] = [field[is_kept] for field in self]
        return Pairs(*kept)

    def one_to_one(self, ties_go_in_order: bool = False) -> Pairs:
        """A variant that could be any of several is none of them, or else the next in order."""
        pairs = self.where(is_least(self.doubts, self.partners))
        if ties_go_in_order:
            pairs = pairs.where(
                _turns(pairs.rows, pairs.partners) == _turns(pairs.partners, pairs.rows)
            )
        return pairs.where(_is_alone(pairs.rows) & _is_alone(pairs.partners))


class Match(NamedTuple):
    """The pairs, and what they show of the two tables.

    Attributes
    ----------
    candidates
        Our rows that share a position or a name with some variant, whatever its alleles.
    is_on_another_build
        Whether the positions disagree with the names, and so were not used.
    """

    pairs: Pairs
    candidates: Ints
    strand: Strand
    n_on_other_strand: int
    is_on_another_build: bool


def match(ours: Identities, theirs: Identities) -> Match:
    """Chromosomes must be named alike on both sides; see `named_like`."""
    by_place, by_name = _same_place(ours, theirs), _same_name(ours, theirs)
    here, there = ours.positions[by_name[0]], theirs.positions[by_name[1]]
    is_placed = (here > 0) & (there > 0)
    if not (is_placed.any() and np.mean(here[is_placed] != there[is_placed]) > 0.5):
        is_new = ~_shares_place(ours, theirs, by_name)
        return _by_alleles(ours, theirs, np.hstack([by_place, by_name[:, is_new]]))
    # Either the genome builds differ, or names such as snp1 mean nothing outside their own file.
    by_names = _by_alleles(ours, theirs, by_name)._replace(is_on_another_build=True)
    ways = _by_alleles(ours, theirs, by_place), by_names
    return max(ways, key=lambda way: len(np.unique(way.pairs.rows)))


def _same_place(ours: Identities, theirs: Identities) -> Ints:
    pairs = equal_keys(ours.positions, *sorted_keys(theirs.positions))
    return pairs[:, _shares_place(ours, theirs, pairs)]


def _shares_place(ours: Identities, theirs: Identities, pairs: Ints) -> Bools:
    rows, partners = pairs
    here, there = ours.chromosomes[rows], theirs.chromosomes[partners]
    is_near = (here == there) | (here == 0) | (there == 0)
    return (
        is_near & (ours.positions[rows] == theirs.positions[partners]) & (ours.positions[rows] > 0)
    )


def _same_name(ours: Identities, theirs: Identities) -> Ints:
    """rs1_A_G is also rs1. It is rs1_G_A only if there are columns of alleles to confirm that."""
    if not (ours.stems.any() and theirs.stems.any()):
        return np.empty((2, 0), int)
    pairs = equal_keys(ours.stems, *sorted_keys(theirs.stems))
    one, other = ours.at(pairs[0]), theirs.at(pairs[1])
    is_bare = (one.names == one.stems) | (other.names == other.stems)
    has_alleles = one.alleles.any(axis=(1, 2)) & other.alleles.any(axis=(1, 2))
    return pairs[:, (one.names == other.names) | is_bare | has_alleles]


def _by_alleles(ours: Identities, theirs: Identities, candidates: Ints) -> Match:
    rows, partners = candidates
    agreement = compare_alleles(ours.alleles[rows], theirs.alleles[partners])
    signs, is_best = agreement.signs, agreement.signs != 0
    is_namesake = (ours.names[rows] == theirs.names[partners]) & (ours.names[rows] != 0)
    doubts = agreement.ranks + _OTHER_NAME * ~is_namesake
    is_best[is_best] = is_least(doubts[is_best], rows[is_best])

    # A/T and C/G variants look the same on both strands, so the other variants must say.
    witnesses = agreement.is_on_other_strand[is_best & agreement.shows_strand]
    share, strand = witnesses.sum() / max(len(witnesses), 1), Strand.SAME
    if share > _MIXED_STRANDS:
        strand = Strand.OTHER if share > 1 - _MIXED_STRANDS else Strand.MIXED
        is_a_t_or_c_g = is_palindromic(ours.alleles[rows]) | is_palindromic(
            theirs.alleles[partners]
        )
        signs = np.where(is_a_t_or_c_g, -signs if strand is Strand.OTHER else np.nan, signs)
    pairs = Pairs(rows, partners, signs, agreement.ranks, doubts).where(is_best)
    return Match(pairs, rows, strand, int(witnesses.sum()), is_on_another_build=False)


def sorted_keys(keys: Ints) -> tuple[Ints, Ints]:
    """The keys in order, and the row of each."""
    order = np.argsort(keys, kind="stable")
    return keys[order], order


def equal_keys(wanted: Ints, keys: Ints, rows: Ints) -> Ints:
    """(2, pair) each place in `wanted`, and each row that has its key. A key of 0 matches none.

    >>> equal_keys(np.array([7, 0, 5]), *sorted_keys(np.array([5, 0, 7, 5]))).tolist()
    [[0, 2, 2], [2, 0, 3]]
    """
    firsts = keys.searchsorted(wanted)
    counts = (keys.searchsorted(wanted, "right") - firsts) * (wanted != 0)
    places = np.repeat(np.arange(len(wanted)), counts)
    offsets = np.arange(len(places)) - (np.cumsum(counts) - counts)[places]
    return np.array([places, rows[firsts[places] + offsets]])


def _hashed(texts: pd.Series) -> Ints:
    values = texts.to_numpy(object)
    return pd.util.hash_array(values) * (values != "")


def is_least(values: Ints, groups: Ints) -> Bools:
    """Whether each value is the least of its group."""
    least = np.full(groups.max(initial=0) + 1, values.max(initial=0))
    np.minimum.at(least, groups, values)
    return values == least[groups]


def _is_alone(groups: Ints) -> Bools:
    return np.bincount(groups)[groups] == 1


def _turns(values: Ints, groups: Ints) -> Floats:
    """Each value's place in the order of its group."""
    return pd.Series(values).groupby(groups).rank().to_numpy()
