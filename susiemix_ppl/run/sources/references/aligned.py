"""A locus's statistics beside the variants of their LD, on the way to being `SummaryStats`."""

import zlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.unmeasured import LookUp, Unmeasured
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.sumstats.rows import Sumstats
from susiemix_ppl.ld.reference import LD
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.filters import NONE_LEFT, Filters
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.locus_variants import named, on_one_chromosome
from susiemix_ppl.run.sources.memo import memo
from susiemix_ppl.variants.alignment import Alignment, align, why_absent
from susiemix_ppl.variants.builds import settle_positions
from susiemix_ppl.variants.matching import ALLELES
from susiemix_ppl.variants.names import stems
from susiemix_ppl.variants.numbering import named_like
from susiemix_ppl.variants.region import Region

_MARGINAL = ["beta", "se", "p", "frequency", "info"]


@dataclass(frozen=True)
class AlignedStats:
    """`listed` are the reference's variants, if it names them."""

    stats: Sumstats
    alignment: Alignment
    listed: pd.DataFrame | None = None
    # Alleles that were read from names do not say which of them the reference counts.
    states_alleles: bool = True

    @classmethod
    def to(
        cls, listed: pd.DataFrame, stats: Sumstats, region: Region | None, assume_aligned: bool
    ) -> Self:
        """Of a file for more than the locus, only the rows near the reference's are kept."""
        table = settle_positions(stats.table, listed)
        if region:
            table = region.rows_of(table)
        renamed = named_like(listed, table)
        nearby = _is_nearby(table, renamed)
        # A file for one locus is kept whole, so that what the reference lacks is all listed.
        table = table[nearby] if not region and 0 < nearby.mean() < 0.5 else table
        alignment = align(table, renamed, assume_aligned)
        on_one_chromosome(renamed.iloc[alignment.rows[alignment.kept]])
        return cls(replace(stats, table=table), alignment, listed)

    def filter(self, filters: Filters, variants: pd.DataFrame | None = None) -> None:
        """By the file's own frequencies and INFO, or those of `variants`, row for row.

        This follows the matching, so that strict filters do not pass for a poor match.
        """
        had_any = (self.alignment.rows >= 0).any()
        self.alignment.drop(filters.reasons(self.stats.table if variants is None else variants))
        if had_any and (self.alignment.rows < 0).all():
            raise NotCoveredError(NONE_LEFT)

    def as_data(self, inputs: Inputs, look_up: LookUp | None = None, **ld: Any) -> SummaryStats:
        """`ld` is `R` or `panel` for the rows that are kept, turned to the study's alleles.

        `look_up` takes rows of `listed`, and places among those that are kept.
        """
        stats, alignment = self.stats, self.alignment
        table = stats.table.reset_index(drop=True)
        if self.listed is not None:
            table = _completed(table, self.listed, alignment)
        labelled, order = named(table), alignment.kept
        kept, top = table.iloc[order], int(np.argmax(table["z"].abs().fillna(0)))
        warnings = [*stats.warnings, *alignment.warnings]
        warnings += doubts.about_unknown_z(table, labelled.index)
        warnings += doubts.about_dropped(
            labelled.index[top], alignment.reasons[top], table["z"][top], kept["z"].abs().max()
        )
        data = _summary_stats(
            kept,
            n=stated_size(kept) if inputs.n is None else inputs.n,
            variants=_described(kept, labelled.iloc[order]),
            statistic=inputs.statistic or stats.statistic,
            in_sample=inputs.in_sample,
            **_shared(ld),
        )
        doubts.refuse_unsigned_z(data.locus)
        data = data.beside(look_up and self._unmeasured(labelled, look_up))
        warnings += doubts.about_sample_size(inputs.n, kept)
        dropped = [
            (name, str(why))
            for name, why in zip(labelled.index, alignment.reasons, strict=True)
            if why
        ]
        notes = [
            f"The summary statistics were read as {stats.format}.",
            *stats.notes,
            *alignment.notes,
        ]
        return data.with_history(dropped, notes, warnings)

    def _unmeasured(self, study: pd.DataFrame, look_up: LookUp) -> Unmeasured | None:
        """The reference's other variants, within the span of the study's."""
        assert self.listed is not None
        listed, order = self.listed.reset_index(drop=True), self.alignment.kept
        matched = listed.iloc[self.alignment.rows[order]]
        others = listed.drop(matched.index).drop(
            columns=[] if self.states_alleles else ALLELES, errors="ignore"
        )
        if {"chromosome", "position"} <= set(listed):
            others = others[Region.spanning(matched).holds(others)]
            others = others.assign(chromosome=study["chromosome"].iloc[order[0]])
            # On another genome build they would have no place among the study's.
            if (study["position"].iloc[order] != matched["position"].to_numpy()).mean() > 0.5:
                return None
        if others.empty:
            return None
        table = named(others)
        is_in_file = table.index.isin(study.index)
        if "position" in table:
            is_in_file |= table["position"].isin(study["position"].dropna()).to_numpy(bool)
        return Unmeasured(table, ~is_in_file, others.index.to_numpy(), look_up)


def _shared(ld: dict[str, Floats]) -> dict[str, Any]:
    """Traits with the same LD get one `LD`, which is then decomposed once."""
    held = memo()
    if held is None or not ld:
        return ld
    (matrix,) = ld.values()
    if (key := (matrix.shape, zlib.crc32(np.ascontiguousarray(matrix).data))) not in held:
        held[key] = LD(**ld)
    return {"R": held[key]}


def _is_nearby(table: pd.DataFrame, listed: pd.DataFrame) -> pd.Series:
    ours = stems(table["variant"])
    nearby = (ours.isin(stems(listed["variant"])) & (ours != "")).fillna(False).astype(bool)
    if {"chromosome", "position"} <= set(listed) and "position" in table:
        for _, variants in listed.groupby("chromosome"):
            nearby |= Region.spanning(variants).holds(table)
    if not nearby.any() and "position" in table and "chromosome" in listed:
        raise NotCoveredError(
            f"The summary statistics have no variants where the LD reference has, which begins "
            f"at {Region.spanning(listed)}. Are they for the same region? "
            + why_absent(table, listed, 0)
        )
    return nearby


def _described(kept: pd.DataFrame, variants: pd.DataFrame) -> pd.DataFrame:
    """The variants with their marginal statistics and any prior weights."""
    marginal = kept.reindex(columns=_MARGINAL)
    marginal["p"] = marginal["p"].fillna(2 * ndtr(-kept["z"].abs()))
    variants = variants.join(marginal.dropna(axis=1, how="all").set_axis(variants.index))
    return variants.assign(prior_weight=kept["weight"].to_numpy()) if "weight" in kept else variants


def _summary_stats(kept: pd.DataFrame, **options: Any) -> SummaryStats:
    z, se = kept["z"].to_numpy(), kept["se"].to_numpy()
    if "beta" in kept:
        # Where z is not beta/se, it is beta that gives the scale.
        implied = (kept["beta"] / kept["z"]).to_numpy()
        se = np.where((np.abs(z) > 2) & (implied > 0), implied, se)
    if np.isfinite(se).all():
        return SummaryStats.from_effects(z * se, se, **options)
    return SummaryStats(z, **options)


def _completed(table: pd.DataFrame, listed: pd.DataFrame, alignment: Alignment) -> pd.DataFrame:
    """Fill in from the reference what the study does not say of its variants."""
    theirs = listed.iloc[alignment.rows].set_axis(table.index)[alignment.rows >= 0]
    if "other_allele" in theirs and "effect_allele" in table:
        is_swapped = alignment.signs[theirs.index] < 0
        theirs = theirs.assign(
            other_allele=theirs["other_allele"].mask(is_swapped, theirs["effect_allele"])
        )
    table = table.assign(variant=table["variant"].mask(table["variant"] == "", theirs["variant"]))
    lacking = [name for name in ("chromosome", "position", "other_allele") if name not in table]
    return table.join(theirs.filter(lacking))


def stated_size(table: pd.DataFrame) -> Floats | CaseControl:
    """The sample size that the statistics themselves give."""

    def filled(name: str) -> Floats:
        return table[name].where(table[name] > 0).fillna(table[name].median()).to_numpy()

    if all(name in table and (table[name] > 0).any() for name in ("cases", "controls")):
        return CaseControl(filled("cases"), filled("controls"))
    if "n" not in table or table["n"].isna().all():
        raise InputError("The summary statistics do not state the sample size. Give it with --n.")
    return filled("n")
