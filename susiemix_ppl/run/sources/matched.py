"""One locus from a file of summary statistics and its LD."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.data.statistic import Statistic
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.ld.matrices import read_ld
from susiemix_ppl.io.sumstats.file import Sumstats, read_sumstats
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.filters import NONE_LEFT, Filters, frequency_and_info, has_frequency
from susiemix_ppl.run.sources.locus_variants import covered, decodable, named, on_one_chromosome
from susiemix_ppl.run.sources.references.counted_alleles import likeliest_signs
from susiemix_ppl.variants.alignment import (
    Matches,
    match_variants,
    on_build_of,
    settle_positions,
    why_absent,
)
from susiemix_ppl.variants.names import stems, with_alleles, with_places
from susiemix_ppl.variants.numbering import named_like
from susiemix_ppl.variants.region import Region

_IF_SIGNED = f"If it is signed r, it counts other alleles than z is for. {doubts.ALLELE_ADVICE}"
_MARGINAL = ["beta", "se", "p", "frequency", "info"]


def read_summary_stats(  # noqa: PLR0913
    sumstats: str | Path,
    *,
    ld: str | Path | None = None,
    panel: str | Path | None = None,
    n: float | CaseControl | None = None,
    region: str | Region | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
    ld_variants: str | Path | None = None,
    in_sample: bool | None = None,
    statistic: Statistic | None = None,
    assume_aligned: bool = False,
    min_maf: float = 0.0,
    min_info: float = 0.0,
    keep: str | Path | None = None,
) -> SummaryStats:
    """One locus from association results and an LD matrix, a panel of genotypes, or neither.

    Parameters
    ----------
    ld, panel
        A matrix of signed correlations, or reference genotypes. With neither, one signal is fitted.
    n
        The sample size, if the file has none or another is to be used.
    region
        Such as "1:1000000-2000000". By default, all the variants, which must be on one chromosome.
    columns
        Role → column name, for a header that is not recognised. A column in the role "weight"
        gives prior weights, which are then used unless the `Prior` has its own.
    trait
        Which to read, of a file with several genes, phenotypes or populations.
    ld_variants
        The variants of the LD matrix, in its order. Without them, it must be that of the file.
    in_sample
        True if the LD is from the very people behind z, False if not, None to test that.
    statistic
        "wald", "score" or "lrt", as in `SummaryStats`. By default the LD and the columns decide.
    assume_aligned
        Whether to skip the comparison of alleles.
    min_maf, min_info
        The least that a variant may have. If the file has no frequencies, the panel's are used.
    keep
        A file that lists the people of the panel to use, such as those of one ancestry.
    """
    if ld is not None and panel is not None:
        raise InputError("Give either an LD matrix or a panel, not both.")
    if ld_variants is not None and ld is None:
        raise InputError(
            "ld_variants lists the variants of an LD matrix. Give ld, or leave it out."
        )
    if keep is not None and panel is None:
        raise InputError("keep chooses among the people of a panel. Give panel, or leave it out.")
    region = None if region is None else Region.parse(region)
    filters = Filters(min_maf, min_info, keep)
    options: dict[str, Any] = {"n": n, "in_sample": in_sample, "statistic": statistic}

    def read(region: Region | None) -> Sumstats:
        stats = read_sumstats(sumstats, region, columns, trait, n)
        filters.require_columns(stats.table, has_panel=panel is not None)
        return stats

    if panel is not None:
        stats = read(region)
        data = with_panel(stats, open_genotypes(panel), region, assume_aligned, filters, **options)
    elif ld is None:
        stats = read(region)
        matches = _in_order(on_one_chromosome(stats.table))
        _drop_filtered(matches, stats.table, filters)
        data = _summary_stats(stats, matches, **options)
    else:
        R, listed = read_ld(ld, ld_variants)
        if listed is None:
            stats, matches = _matched_by_order(read, region, len(R))
            _prepare_matrix(stats, matches, R, None, False, assume_aligned, filters)
            data = _with_matrix(stats, matches, R, None, **options)
        else:
            data = with_listed(read(region), R, listed, region, assume_aligned, filters, **options)
    return data.with_history(warnings=doubts.about_edge(data.locus.variants, region))


def with_panel(
    stats: Sumstats,
    file: GenotypeFile,
    region: Region | None,
    assume_aligned: bool,
    filters: Filters,
    **options: Any,
) -> SummaryStats:
    listed = covered(file, region)
    if region and (moved := on_build_of(listed, region, stats.table)) != region:
        listed = covered(file, moved)
    listed = decodable(listed)
    stats, matches = _matched(stats, listed, region, assume_aligned)
    _drop_filtered(matches, stats.table, filters)
    order, people = _kept(matches), filters.people(file)
    dosages = file.dosages(listed.iloc[matches.rows[order]], people)[:]
    if filters.min_maf and not has_frequency(stats.table):
        in_panel = frequency_and_info(dosages)[["frequency"]].set_axis(order)
        _drop_filtered(matches, in_panel.reindex(range(len(stats.table))), filters)
        dosages, order = dosages[:, matches.rows[order] >= 0], _kept(matches)
        matches.notes.append("The summary statistics have no frequencies, so MAF is the panel's.")
    if filters.keep:
        matches.notes.append(f"LD is from {len(people):,} of the panel's {file.n_people:,} people.")
    # The panel is turned to the study's alleles, so that effects stay the user's own.
    dosages *= matches.signs[order].astype(np.float32)
    return _summary_stats(stats, matches, listed, panel=dosages, **options)


def with_listed(
    stats: Sumstats,
    R: Floats,
    listed: pd.DataFrame,
    region: Region | None,
    assume_aligned: bool,
    filters: Filters,
    **options: Any,
) -> SummaryStats:
    """With an LD matrix and the list of its variants. R may be overwritten."""
    is_stated, listed = "effect_allele" in listed, with_places(listed)
    if not is_stated and "effect_allele" in stats.table:
        listed = with_alleles(listed)
    stats, matches = _matched(stats, listed, region, assume_aligned)
    _prepare_matrix(stats, matches, R, listed, is_stated, assume_aligned, filters)
    return _with_matrix(stats, matches, R, listed, **options)


def _prepare_matrix(
    stats: Sumstats,
    matches: Matches,
    R: Floats,
    listed: pd.DataFrame | None,
    is_stated: bool,
    assume_aligned: bool,
    filters: Filters,
) -> None:
    _drop_invariant(matches, R)
    _drop_filtered(matches, stats.table, filters)
    if not assume_aligned:
        _settle_signs(stats, matches, R, listed, is_stated)


def _drop_filtered(matches: Matches, variants: pd.DataFrame, filters: Filters) -> None:
    """This follows the matching, so that strict filters do not pass for a poor match."""
    reasons = filters.reasons(variants)
    failing = np.flatnonzero((matches.rows >= 0) & (reasons != ""))
    for row in failing:
        matches.rows[row], matches.reasons[row] = -1, reasons[row]
    if len(failing) and (matches.rows < 0).all():
        raise NotCoveredError(NONE_LEFT)


def _drop_invariant(matches: Matches, R: Floats) -> None:
    # A variant that does not vary has NaN, or 0, for its whole row.
    is_empty = ~(np.diagonal(R) > 0)
    undefined = np.isnan(R).sum(axis=1)
    is_empty |= undefined >= max(len(R) - 1, 2)
    for row in np.flatnonzero((matches.rows >= 0) & is_empty[matches.rows]):
        matches.rows[row], matches.reasons[row] = -1, "does not vary in the LD reference"


def _settle_signs(
    stats: Sumstats, matches: Matches, R: Floats, listed: pd.DataFrame | None, is_stated: bool
) -> None:
    """Alleles that a list `is_stated` to have are checked. Others are found."""
    order = _kept(matches)
    named = matches.signs[order] if listed is not None and "effect_allele" in listed else None
    signs, counted = likeliest_signs(R, matches.rows[order], stats.table.iloc[order], named)
    if is_stated:
        doubts.refuse_other_alleles(matches.signs[order], signs, counted)
    else:
        matches.signs[order] = signs
        matches.notes.append(f"The LD matrix was taken to count {counted}.")


def _with_matrix(
    stats: Sumstats, matches: Matches, R: Floats, listed: pd.DataFrame | None, **options: Any
) -> SummaryStats:
    order = _kept(matches)
    rows, signs = matches.rows[order], matches.signs[order]
    if not np.array_equal(rows, np.arange(len(R))):
        R = R[np.ix_(rows, rows)]
    is_unsigned = len(R) >= 30 and 0 <= R.min() < 0.01
    if is_unsigned:
        # Signs would hide it, so the test for r² is run on the matrix as it was given.
        try:
            SummaryStats(
                stats.table["z"].to_numpy()[order] * signs,
                R,
                n=1e9,
                in_sample=True,
                statistic="score",
            )
        except InputError as error:
            raise InputError(f"{error} {_IF_SIGNED}") from None
    R *= signs
    R *= signs[:, None]
    data = _summary_stats(stats, matches, listed, R=R, **options)

    if is_unsigned and data.locus.ld.status == "mismatch":
        raise InputError(
            "The LD matrix looks like r² (squared correlations): it has no negative entry, and "
            f"z contradicts it. Give signed r (PLINK: --r). {_IF_SIGNED}"
        )
    return data.with_history(warnings=doubts.about_matrix(data.locus, is_listed=listed is not None))


def _matched(
    stats: Sumstats, listed: pd.DataFrame, region: Region | None, assume_aligned: bool
) -> tuple[Sumstats, Matches]:
    """The study's rows near the reference's variants, and their matches."""
    table = settle_positions(stats.table, listed)
    if region:
        table = region.rows_of(table)
    listed = named_like(listed, table)
    ours, theirs = (stems(each["variant"]) for each in (table, listed))
    nearby = (ours.isin(theirs) | table["variant"].isin(listed["variant"])) & (ours != "")
    if {"chromosome", "position"} <= set(listed) and "position" in table:
        for _, variants in listed.groupby("chromosome"):
            nearby |= Region.spanning(variants).holds(table)
    if not nearby.any() and "position" in table and "chromosome" in listed:
        raise NotCoveredError(
            f"The summary statistics have no variants where the LD reference has, which begins "
            f"at {Region.spanning(listed)}. Are they for the same region? "
            + why_absent(table, listed, 0)
        )
    # A file for one locus is kept whole, so that what the reference lacks is all listed.
    table = table[nearby] if not region and 0 < nearby.mean() < 0.5 else table
    matches = match_variants(table, listed, assume_aligned)
    on_one_chromosome(listed.iloc[matches.rows[_kept(matches)]])
    return replace(stats, table=table), matches


def _in_order(table: pd.DataFrame) -> Matches:
    rows = np.where(table["fault"] == "", np.arange(len(table)), -1)
    return Matches(rows, np.ones(len(table)), table["fault"].tolist(), [], [])


def _matched_by_order(
    read: Callable[[Region | None], Sumstats], region: Region | None, size: int
) -> tuple[Sumstats, Matches]:
    """The matrix has a row for each variant of the region, or for each of the file."""
    stats = read(region)
    if region and len(stats.table) != size:
        stats = read(None)
    if len(stats.table) != size:
        raise InputError(
            f"The LD matrix has {size:,} rows and the summary statistics {len(stats.table):,} "
            "variants. Give the matrix's own variants with --ld-variants FILE (a .bim will do)."
        )
    matches = _in_order(stats.table)
    matches.notes.append("The LD matrix was taken to have the order of the z-scores.")
    inside = region.holds(stats.table).to_numpy() if region else np.full(size, True)
    reasons = [reason for reason, keep in zip(matches.reasons, inside, strict=True) if keep]
    matches = matches._replace(
        rows=matches.rows[inside], signs=matches.signs[inside], reasons=reasons
    )
    return replace(stats, table=on_one_chromosome(stats.table[inside])), matches


def _kept(matches: Matches) -> Ints:
    """The matched rows of the study, in the order of the reference."""
    kept = np.flatnonzero(matches.rows >= 0)
    if not len(kept):
        commonest = pd.Series(matches.reasons).mode()[0]
        raise InputError(f"No variant is usable. The commonest reason: {commonest}.")
    return kept[np.argsort(matches.rows[kept], kind="stable")]


def _summary_stats(
    stats: Sumstats,
    matches: Matches,
    listed: pd.DataFrame | None = None,
    *,
    n: float | CaseControl | None,
    **options: Any,
) -> SummaryStats:
    order, table = _kept(matches), stats.table.reset_index(drop=True)
    if listed is not None:
        table = _completed(table, listed, matches)
    labelled = named(table)
    kept, warnings = table.iloc[order], [*stats.warnings, *matches.warnings]
    warnings += doubts.about_unknown_z(table, labelled.index)
    marginal = kept.reindex(columns=_MARGINAL)
    marginal["p"] = marginal["p"].fillna(2 * ndtr(-kept["z"].abs()))
    variants = labelled.iloc[order]
    variants = variants.join(marginal.dropna(axis=1, how="all").set_axis(variants.index))
    if "weight" in kept:
        variants = variants.assign(prior_weight=kept["weight"].to_numpy())

    top = int(np.argmax(table["z"].abs().fillna(0)))
    warnings += doubts.about_dropped(
        labelled.index[top], matches.reasons[top], table["z"][top], kept["z"].abs().max()
    )
    options |= {"n": sample_size(kept) if n is None else n, "variants": variants}
    options["statistic"] = options["statistic"] or stats.statistic
    z, se = kept["z"].to_numpy(), kept["se"].to_numpy()
    if "beta" in kept:
        # Where z is not beta/se, it is beta that gives the scale.
        implied = (kept["beta"] / kept["z"]).to_numpy()
        se = np.where((np.abs(z) > 2) & (implied > 0), implied, se)
    if np.isfinite(se).all():
        data = SummaryStats.from_effects(z * se, se, **options)
    else:
        data = SummaryStats(z, **options)
    doubts.refuse_unsigned_z(data.locus)
    warnings += doubts.about_sample_size(n, kept)
    dropped = [pair for pair in zip(labelled.index, matches.reasons, strict=True) if pair[1]]
    notes = [f"The summary statistics were read as {stats.format}.", *stats.notes, *matches.notes]
    return data.with_history(dropped, notes, warnings)


def _completed(table: pd.DataFrame, listed: pd.DataFrame, matches: Matches) -> pd.DataFrame:
    """Fill in from the reference what the study does not say of its variants."""
    theirs = listed.iloc[matches.rows].set_axis(table.index)[matches.rows >= 0]
    if "other_allele" in theirs and "effect_allele" in table:
        is_swapped = matches.signs[theirs.index] < 0
        theirs = theirs.assign(
            other_allele=theirs["other_allele"].mask(is_swapped, theirs["effect_allele"])
        )
    table = table.assign(variant=table["variant"].mask(table["variant"] == "", theirs["variant"]))
    lacking = [name for name in ("chromosome", "position", "other_allele") if name not in table]
    return table.join(theirs.filter(lacking))


def sample_size(table: pd.DataFrame) -> Floats | CaseControl:
    def filled(name: str) -> Floats:
        return table[name].where(table[name] > 0).fillna(table[name].median()).to_numpy()

    if all(name in table and (table[name] > 0).any() for name in ("cases", "controls")):
        return CaseControl(filled("cases"), filled("controls"))
    if "n" not in table or table["n"].isna().all():
        raise InputError("The summary statistics do not state the sample size. Give it with --n.")
    return filled("n")
