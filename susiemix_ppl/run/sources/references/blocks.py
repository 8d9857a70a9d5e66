"""LD that was computed beforehand, as matrices that each cover a stretch of a chromosome."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.ld.matrices import read_ld_parts
from susiemix_ppl.io.sumstats.rows import Sumstats
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.locus_variants import named
from susiemix_ppl.run.sources.references import seams
from susiemix_ppl.run.sources.references.base import ReadSumstats, Reference, RowPairs, find_in
from susiemix_ppl.run.sources.references.block_files import Block
from susiemix_ppl.run.sources.references.matrix import with_listed
from susiemix_ppl.run.sources.references.seams import Part
from susiemix_ppl.run.sources.references.stitching import stitched
from susiemix_ppl.thresholds import SIGNIFICANT_Z
from susiemix_ppl.variants.numbering import Numbering
from susiemix_ppl.variants.reasons import Cause
from susiemix_ppl.variants.region import Region

_MOST_CELLS_AHEAD, _MOST_BLOCKS_AHEAD = 50_000_000, 3

# What this process has read of the last few blocks, for loci that are yet to ask for it.
_ahead: dict[tuple[Block, int], dict[Region, Part]] = {}


@dataclass(frozen=True)
class Blocks(Reference):
    """`unplaced` says why some blocks could not be located, and `needs` which loci use the rest."""

    inputs: Inputs
    blocks: Sequence[Block]
    unplaced: Sequence[str] = ()
    numbering: Numbering = field(default_factory=Numbering)
    needs: dict[Block, list[Region]] = field(default_factory=dict)

    def variant_lists(self, chromosomes: Iterable[str] | None = None) -> Iterable[pd.DataFrame]:
        wanted = None if chromosomes is None else set(chromosomes)
        for block in self.blocks:
            if wanted is None or block.span.chromosome in wanted:
                with suppress(InputError):
                    yield block.variants()

    def planned(self, places: pd.DataFrame, regions: Sequence[Region]) -> Blocks:
        spans = pd.DataFrame([block.span for block in self.blocks])
        own = Numbering.of(spans.melt("chromosome", value_name="position"))
        blocks, needs = replace(self, numbering=own & Numbering.of(places)), defaultdict(list)
        for region in dict.fromkeys(regions):
            for block in blocks.covering(region):
                needs[block].append(region)
        return replace(blocks, needs=dict(needs))

    def files(self) -> list[Path]:
        return [path for block in self.needs for path in (block.matrix, block.listing) if path]

    def covering(self, region: Region) -> list[Block]:
        """The block that centres the region best or, if none holds it, a run of blocks that do."""
        names = self.numbering.names_for(region.chromosome)
        near = [
            block
            for block in self.blocks
            if block.span.chromosome in names
            and block.span.start <= region.end
            and block.span.end >= region.start
        ]
        if not near:
            return []
        near.sort(key=lambda block: (block.span.start, -block.span.end))
        start = max(region.start, near[0].span.start)
        end = min(region.end, max(block.span.end for block in near))
        before = [block for block in near if block.span.start <= start]
        if whole := [block for block in before if block.span.end >= end]:
            return [max(whole, key=lambda b: min(start - b.span.start, b.span.end - end))]
        run = [max(before, key=lambda block: block.span.end)]
        for block in near:
            if run[-1].span.end < min(end, block.span.end):
                run.append(block)
        return run

    def join(self, read: ReadSumstats, region: Region | None) -> SummaryStats:
        assert region is not None
        stats, blocks = read(region), self.covering(region)
        if not blocks and self.unplaced:
            raise InputError(f"No readable LD block covers {region}. {' '.join(self.unplaced[:3])}")
        held = {block: part for block in blocks if len((part := self._part(block, region))[1])}
        if not held:
            raise NotCoveredError(f"No LD block has variants in {region}.")
        run = seams.safe_run(list(held.values()), stats.table)
        blocks, parts = list(held)[run], list(held.values())[run]
        names = ", ".join(block.matrix.name for block in blocks)
        why = f"they lie outside {names}"
        if len(blocks) < len(held):
            why += ", and no block has their LD with the association in it"
        stats, left_out = _split(stats, blocks, parts)
        warnings = seams.about_uncovered(left_out, why)
        if warnings and not _stands_alone(parts, stats.table, left_out):
            raise NotCoveredError(warnings[0])
        try:
            data = with_listed(stats, *stitched(parts), region, self.inputs)
        except InputError as error:
            raise type(error)(f"With the LD of {names}: {error}") from None
        note = f"The LD is from {names}."
        if parts[1:]:
            note += " Between variants that share no block, it is what those they overlap imply."
        dropped = [(name, str(Cause.OUTSIDE_BLOCKS)) for name in left_out.index]
        return data.with_history(dropped, [note], warnings)

    def _part(self, block: Block, region: Region) -> Part:
        """One reading of a block also serves the loci that follow."""
        key = block, block.matrix.stat().st_mtime_ns
        if region not in _ahead.get(key, ()):
            listed, needs = block.variants(), self.needs.get(block, [])
            regions = needs[needs.index(region) :] if region in needs else [region]
            rows = [np.flatnonzero(each.holds(listed)) for each in regions]
            cells = np.cumsum([len(each) ** 2 for each in rows[1:]])
            rows = rows[: 1 + np.sum(cells <= _MOST_CELLS_AHEAD)]
            matrices = read_ld_parts(block.matrix, rows, len(listed))
            _ahead[key] = {
                each: (R, listed.iloc[own])
                for each, R, own in zip(regions, matrices, rows, strict=False)
            }
        part = _ahead[key].pop(region)
        for stale in [key for key in _ahead if not _ahead[key]]:
            del _ahead[stale]
        for stale in list(_ahead)[:-_MOST_BLOCKS_AHEAD]:
            del _ahead[stale]
        return part

    def memory(self, region: Region) -> float:
        """Several copies of the locus's LD."""
        with suppress(InputError):
            counts = (region.holds(block.variants()).sum() for block in self.covering(region))
            return 3e8 + 8 * 6 * float(sum(counts)) ** 2
        return 0

    def correlations(self, variants: pd.DataFrame, pairs: RowPairs) -> Floats:
        r, by_block = np.full(len(pairs), np.nan), defaultdict(list)
        for number, pair in enumerate(pairs):
            if len(blocks := self.covering(Region.spanning(variants.iloc[list(pair)]))) == 1:
                by_block[blocks[0]].append(number)
        for block, numbers in by_block.items():
            with suppress(InputError):
                r[numbers] = _correlations(block, variants, [pairs[k] for k in numbers])
        return r


def _correlations(block: Block, variants: pd.DataFrame, pairs: RowPairs) -> list[float]:
    listed, found = block.variants(), {}
    for row in np.unique(pairs):
        with suppress(InputError):
            found[row] = find_in(listed, variants[row : row + 1])
    rows = np.unique([at for at, _ in found.values()]).astype(int)
    R = pd.DataFrame(read_ld_parts(block.matrix, [rows], len(listed))[0], rows, rows)

    def between(i: int, j: int) -> float:
        r = R.loc[found[i][0], found[j][0]] * found[i][1] * found[j][1]
        # Without alleles the sign of r is unknown, so it is taken to agree with the two z.
        return r if "effect_allele" in listed else np.copysign(r, variants["z"].iloc[[i, j]].prod())

    return [between(i, j) if i in found and j in found else np.nan for i, j in pairs]


def _split(
    stats: Sumstats, blocks: Sequence[Block], parts: Sequence[Part]
) -> tuple[Sumstats, pd.DataFrame]:
    """The statistics within the blocks' spans, and the others by name."""
    table = stats.table
    if "position" not in table:
        return stats, table[:0]
    # Statistics on another genome build are matched by their IDs.
    is_inside = table["variant"].isin(pd.concat([listed["variant"] for _, listed in parts]))
    is_inside &= table["variant"] != ""
    for block in blocks:
        is_inside |= block.span.holds(table.filter(["position"]))
    is_inside |= table["position"].isna()
    return replace(stats, table=table[is_inside]), table[~is_inside].set_axis(
        named(table).index[~is_inside]
    )


def _stands_alone(parts: Sequence[Part], table: pd.DataFrame, left_out: pd.DataFrame) -> bool:
    """Whether the covered variants have an association that a stronger one outside cannot cause."""
    size, top = table["z"].abs().max(), left_out.iloc[left_out["z"].abs().argmax()]
    if size >= abs(top["z"]):
        return True
    shadows = (seams.reaches(p, seams.sizes_at(p[1], table), top["position"]) for p in parts)
    return size > SIGNIFICANT_Z and not any(shadows)
