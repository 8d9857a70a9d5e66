"""LD that was computed beforehand, as matrices that each cover a stretch of a chromosome."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.sample_sizes import SIGNIFICANT_Z
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.ld.matrices import list_beside, read_ld_parts
from susiemix_ppl.io.sumstats.file import Sumstats
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.run.sources.locus_variants import named
from susiemix_ppl.run.sources.matched import with_listed
from susiemix_ppl.run.sources.references import seams
from susiemix_ppl.run.sources.references.panel import Pairs, find
from susiemix_ppl.run.sources.references.seams import Part
from susiemix_ppl.run.sources.references.stitching import stitched
from susiemix_ppl.variants.names import with_places
from susiemix_ppl.variants.numbering import Numbering
from susiemix_ppl.variants.region import Region, chromosome_name

_POLYFUN_NAME = re.compile(r"chr([^_]+)_(\d+)_(\d+)\.npz")
_LIST_SUFFIXES = (".bim", ".pvar")
_NO_MATRIX = (*_LIST_SUFFIXES, ".vars", ".log", ".nosex")
_OF_MATRICES = (".ld", ".vcor1", ".phased", ".unphased")
_MOST_CELLS_AHEAD, _MOST_BLOCKS_AHEAD = 50_000_000, 3

# What this process has read of the last few blocks, for loci that are yet to ask for it.
_ahead: dict[tuple["Block", int], dict[Region, Part]] = {}


class Block(NamedTuple):
    span: Region
    matrix: Path
    listing: Path | None

    def variants(self) -> pd.DataFrame:
        return _listed(self.matrix, self.listing)


@dataclass(frozen=True)
class Blocks:
    """`unplaced` says why some blocks could not be located, and `needs` which loci use the rest."""

    blocks: tuple[Block, ...]
    unplaced: tuple[str, ...] = ()
    numbering: Numbering = field(default_factory=Numbering)
    needs: dict[Block, list[Region]] = field(default_factory=dict)

    @classmethod
    def matching(cls, pattern: str | Path, listing: str | Path | None = None) -> "Blocks":
        """PolyFun's names give the spans, which saves reading thousands of lists."""
        names = (
            [pattern]
            if Path(pattern).is_file()
            else glob.glob(f"{pattern}".replace("{chrom}", "*"))
        )
        paths = sorted(Path(name).absolute() for name in names if Path(name).is_file())
        lists = {path: Path(listing).absolute() if listing else _list_of(path) for path in paths}
        others = {*lists.values(), *(path for path in paths if path.suffix in _NO_MATRIX)}
        matrices = [path for path in paths if path not in others]
        if not matrices:
            raise InputError(f"No LD matrix matches {pattern}.")
        if listing and len(matrices) > 1:
            raise InputError("--ld-variants is for one matrix. Put each block's list beside it.")
        blocks, unplaced = [], []
        for matrix in matrices:
            try:
                blocks += [
                    Block(span, matrix, lists[matrix]) for span in _spans(matrix, lists[matrix])
                ]
            except InputError as error:
                unplaced.append(str(error))
        if not blocks:
            raise InputError(unplaced[0])
        return cls(tuple(sorted(blocks, key=lambda block: block.span)), tuple(unplaced))

    def variant_lists(self, chromosomes: Iterable[str] | None = None) -> Iterable[pd.DataFrame]:
        wanted = None if chromosomes is None else set(chromosomes)
        for block in self.blocks:
            if wanted is None or block.span.chromosome in wanted:
                with suppress(InputError):
                    yield block.variants()

    def planned(self, places: pd.DataFrame, regions: Sequence[Region]) -> "Blocks":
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

    def join(self, stats: Sumstats, region: Region, **options: Any) -> SummaryStats:
        blocks = self.covering(region)
        if not blocks and self.unplaced:
            raise InputError(f"No readable LD block covers {region}. {' '.join(self.unplaced[:3])}")
        read = {block: part for block in blocks if len((part := self._part(block, region))[1])}
        if not read:
            raise NotCoveredError(f"No LD block has variants in {region}.")
        run = seams.safe_run(list(read.values()), stats.table)
        blocks, parts = list(read)[run], list(read.values())[run]
        names = ", ".join(block.matrix.name for block in blocks)
        why = f"they lie outside {names}"
        if len(blocks) < len(read):
            why += ", and no block has their LD with the association in it"
        stats, left_out = _split(stats, blocks, parts)
        warnings = seams.about_uncovered(left_out, why)
        if warnings and not _stands_alone(parts, stats.table, left_out):
            raise NotCoveredError(warnings[0])
        try:
            data = with_listed(stats, *stitched(parts), region, **options)
        except InputError as error:
            raise type(error)(f"With the LD of {names}: {error}") from None
        note = f"The LD is from {names}."
        if parts[1:]:
            note += " Between variants that share no block, it is what those they overlap imply."
        dropped = [(name, "not covered by the LD blocks") for name in left_out.index]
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

    def correlations(self, variants: pd.DataFrame, pairs: Pairs) -> Floats:
        r, by_block = np.full(len(pairs), np.nan), defaultdict(list)
        for number, pair in enumerate(pairs):
            if len(blocks := self.covering(Region.spanning(variants.iloc[list(pair)]))) == 1:
                by_block[blocks[0]].append(number)
        for block, numbers in by_block.items():
            with suppress(InputError):
                r[numbers] = _correlations(block, variants, [pairs[k] for k in numbers])
        return r


def _correlations(block: Block, variants: pd.DataFrame, pairs: Pairs) -> list[float]:
    listed, found = block.variants(), {}
    for row in np.unique(pairs):
        with suppress(InputError):
            found[row] = find(variants[row : row + 1], listed)
    rows = np.unique([at for at, _ in found.values()]).astype(int)
    R = pd.DataFrame(read_ld_parts(block.matrix, [rows], len(listed))[0], rows, rows)

    def between(i: int, j: int) -> float:
        r = R.loc[found[i][0], found[j][0]] * found[i][1] * found[j][1]
        # A list without alleles leaves the sign open, so it is that which a shadow would have.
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


def _list_of(matrix: Path) -> Path | None:
    """As chr1.unphased.vcor1.bin has chr1.pvar. These give alleles and positions, so come first."""
    stems = [matrix, matrix.with_suffix("")]
    while stems[-1].suffix in _OF_MATRICES:
        stems.append(stems[-1].with_suffix(""))
    candidates = (Path(f"{stem}{suffix}") for stem in stems for suffix in _LIST_SUFFIXES)
    return next(filter(Path.is_file, candidates), None) or list_beside(matrix)


def _listed(matrix: Path, listing: Path | None) -> pd.DataFrame:
    if listing is None:
        raise InputError(
            f"The LD block {matrix} has no list of its variants. Put one beside it, as "
            f"{matrix.with_suffix('.bim').name} or {matrix.name}.vars."
        )
    listed = with_places(read_variant_list(listing))
    # PLINK 2's own list has the matrix's rows, which a filter may have made fewer.
    if (own := list_beside(matrix)) and own != listing and own.suffix == ".vars":
        ids = read_variant_list(own)["variant"]
        if not ids.equals(listed["variant"]) and ids.isin(listed["variant"]).all():
            listed = listed.drop_duplicates("variant").set_index("variant").loc[ids].reset_index()
    if not {"chromosome", "position"} <= set(listed) or listed["position"].isna().any():
        raise InputError(
            f"{listing} does not give every variant's chromosome and position, which an LD block "
            "needs. Put a .bim or .pvar of its variants beside it."
        )
    return listed


def _spans(matrix: Path, listing: Path | None) -> list[Region]:
    if name := _POLYFUN_NAME.fullmatch(matrix.name):
        return [Region(chromosome_name(name[1]), int(name[2]), int(name[3]))]
    return [Region.spanning(rows) for _, rows in _listed(matrix, listing).groupby("chromosome")]
