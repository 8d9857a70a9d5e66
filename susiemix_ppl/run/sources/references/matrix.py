"""LD from one matrix, with or without a list of its variants."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.corrections.panel.squared import SQUARED, looks_squared
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.ld.matrices import read_ld
from susiemix_ppl.io.sumstats.rows import Sumstats
from susiemix_ppl.ld.reference import LD
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.locus_variants import on_one_chromosome
from susiemix_ppl.run.sources.references.aligned import AlignedStats
from susiemix_ppl.run.sources.references.base import ReadSumstats, Reference
from susiemix_ppl.run.sources.references.counted_alleles import likeliest_signs
from susiemix_ppl.variants.alignment import Alignment
from susiemix_ppl.variants.names import with_alleles, with_places
from susiemix_ppl.variants.reasons import Cause
from susiemix_ppl.variants.region import Region

_IF_SIGNED = f"If it is signed r, it counts other alleles than z is for. {doubts.ALLELE_ADVICE}"
# So large a study that the test for r² depends on z alone.
_HUGE_N = 1e9


@dataclass(frozen=True)
class Matrix(Reference):
    inputs: Inputs

    def files(self) -> list[Path]:
        return self.inputs.paths("ld", "ld_variants")

    def join(self, read: ReadSumstats, region: Region | None) -> SummaryStats:
        R, listed = read_ld(self.inputs.ld, self.inputs.ld_variants)
        if listed is not None:
            return with_listed(read(region), R, listed, region, self.inputs)
        return _with_matrix(
            _by_order(read, region, len(R)), R, self.inputs, has_stated_alleles=False
        )


def with_listed(
    stats: Sumstats, R: Floats, listed: pd.DataFrame, region: Region | None, inputs: Inputs
) -> SummaryStats:
    """R may be overwritten."""
    is_stated, listed = "effect_allele" in listed, with_places(listed)
    if not is_stated and "effect_allele" in stats.table:
        listed = with_alleles(listed)
    aligned = AlignedStats.to(listed, stats, region, inputs.assume_aligned)
    return _with_matrix(aligned, R, inputs, has_stated_alleles=is_stated)


def _by_order(read: ReadSumstats, region: Region | None, size: int) -> AlignedStats:
    """The matrix has a row for each variant of the region, or for each of the file."""
    stats = read(region)
    if region and len(stats.table) != size:
        stats = read(None)
    if len(stats.table) != size:
        raise InputError(
            f"The LD matrix has {size:,} rows and the summary statistics {len(stats.table):,} "
            "variants. Give the matrix's own variants with --ld-variants FILE (a .bim will do)."
        )
    whole = Alignment.in_order(stats.table)
    inside = region.holds(stats.table).to_numpy() if region else np.full(size, True)
    note = "The LD matrix was taken to have the order of the z-scores."
    alignment = Alignment(whole.rows[inside], whole.signs[inside], whole.reasons[inside], [note])
    return AlignedStats(replace(stats, table=on_one_chromosome(stats.table[inside])), alignment)


def _with_matrix(
    aligned: AlignedStats, R: Floats, inputs: Inputs, has_stated_alleles: bool
) -> SummaryStats:
    alignment = aligned.alignment
    # A variant that does not vary has NaN, or 0, for its whole row.
    is_constant = ~(np.diagonal(R) > 0) | (np.isnan(R).sum(axis=1) >= max(len(R) - 1, 2))
    alignment.drop(np.where(is_constant[alignment.rows], Cause.CONSTANT_IN_REFERENCE.value, ""))
    aligned.filter(inputs.filters)
    if not inputs.assume_aligned:
        _settle_signs(aligned, R, has_stated_alleles)

    order = alignment.kept
    rows, signs = alignment.rows[order], alignment.signs[order]
    look_up = None if aligned.listed is None else partial(_look_up, R, is_constant, rows, signs)
    if not np.array_equal(rows, np.arange(len(R))):
        R = R[np.ix_(rows, rows)]
    is_unsigned = len(R) >= 30 and 0 <= R.min() < 0.01
    # Signs would hide r², so the test is run on the matrix as it was given.
    if is_unsigned and looks_squared(
        aligned.stats.table["z"].to_numpy()[order] * signs, LD(R).gram, _HUGE_N
    ):
        raise InputError(f"{SQUARED} {_IF_SIGNED}")
    R *= signs
    R *= signs[:, None]
    aligned = replace(aligned, states_alleles=has_stated_alleles)
    data = aligned.as_data(inputs, look_up, R=R)
    if is_unsigned and data.locus.ld.status == "mismatch":
        raise InputError(f"{SQUARED} {_IF_SIGNED}")
    return data.with_history(
        warnings=doubts.about_matrix(data.locus, is_listed=aligned.listed is not None)
    )


def _look_up(
    R: Floats, is_constant: Bools, measured: Ints, signs: Floats, rows: Ints, columns: Ints
) -> tuple[Floats, Floats]:
    r = R[np.ix_(rows, measured[columns])] * signs[columns]
    return np.where(is_constant[rows, None], np.nan, r), np.full(len(rows), np.nan)


def _settle_signs(aligned: AlignedStats, R: Floats, has_stated_alleles: bool) -> None:
    """Check the alleles that the matrix's list states, or else work out which it counts."""
    alignment, listed, order = aligned.alignment, aligned.listed, aligned.alignment.kept
    by_name = alignment.signs[order] if listed is not None and "effect_allele" in listed else None
    signs, counted = likeliest_signs(
        R, alignment.rows[order], aligned.stats.table.iloc[order], by_name
    )
    if has_stated_alleles:
        doubts.refuse_other_alleles(alignment.signs[order], signs, counted)
    else:
        alignment.signs[order] = signs
        alignment.notes.append(f"The LD matrix was taken to count {counted}.")
