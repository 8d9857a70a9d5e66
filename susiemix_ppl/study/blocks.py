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
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io import variant_names
from susiemix_ppl.io.ld import list_beside, read_ld_parts
from susiemix_ppl.io.numbering import Numbering
from susiemix_ppl.io.region import Region, chromosome_name
from susiemix_ppl.io.stitching import stitched
from susiemix_ppl.io.summary_locus import with_listed
from susiemix_ppl.io.sumstats import Sumstats
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.study.references import Pairs, find

_POLYFUN_NAME = re.compile(r"chr([^_]+)_(\d+)_(\d+)\.npz")
_LIST_SUFFIXES = (".bim", ".pvar")
_NO_MATRIX = (*_LIST_SUFFIXES, ".vars", ".log", ".nosex")
_MOST_CELLS_AHEAD, _MOST_BLOCKS_AHEAD = 50_000_000, 3

Part = tuple[Floats, pd.DataFrame]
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
        parts = [part for block in blocks if len((part := self._part(block, region))[1])]
        if not parts:
            raise NotCoveredError(f"No LD block has variants in {region}.")
        names = ", ".join(block.matrix.name for block in blocks)
        try:
            R, listed, breaks = stitched(parts)
            data = with_listed(stats, R, listed, region, **options)
        except InputError as error:
            raise type(error)(f"With the LD of {names}: {error}") from None
        note = f"The LD is from {names}."
        if parts[1:]:
            note += " Between variants that share no block, it is what those they overlap imply."
        return data.with_history(notes=[note], warnings=_about_breaks(data, breaks))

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


def _about_breaks(data: SummaryStats, breaks: list[float]) -> list[str]:
    strong = data.locus.variants.query("abs(z) > 4")["position"]
    return [
        f"The locus spans LD blocks that do not overlap, so LD across position {at:,.0f} was taken "
        "to be 0. There are associations on both sides, which may be one signal reported twice."
        for at in breaks
        if (strong < at).any() and (strong >= at).any()
    ]


def _list_of(matrix: Path) -> Path | None:
    """As chr1.ld.bin has chr1.bim. These give alleles and positions, and so come first."""
    stems = [matrix, matrix.with_suffix(""), matrix.with_suffix("").with_suffix("")]
    if matrix.suffix not in {".gz", ".bin", ".zst"}:
        del stems[2]
    candidates = (Path(f"{stem}{suffix}") for stem in stems for suffix in _LIST_SUFFIXES)
    return next(filter(Path.is_file, candidates), None) or list_beside(matrix)


def _listed(matrix: Path, listing: Path | None) -> pd.DataFrame:
    if listing is None:
        raise InputError(
            f"The LD block {matrix} has no list of its variants. Put one beside it, as "
            f"{matrix.with_suffix('.bim').name} or {matrix.name}.vars."
        )
    listed = variant_names.with_places(read_variant_list(listing))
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
