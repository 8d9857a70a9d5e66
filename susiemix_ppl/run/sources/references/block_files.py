"""The files of one block of LD: its matrix, its list of variants, and what it spans."""

import glob
import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.ld.matrices import list_beside
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.variants.names import with_places
from susiemix_ppl.variants.region import Region, chromosome_name

_POLYFUN_NAME = re.compile(r"chr([^_]+)_(\d+)_(\d+)\.npz")
_LIST_SUFFIXES = (".bim", ".pvar")
_NO_MATRIX = (*_LIST_SUFFIXES, ".vars", ".log", ".nosex")
_OF_MATRICES = (".ld", ".vcor1", ".phased", ".unphased")


class Block(NamedTuple):
    span: Region
    matrix: Path
    listing: Path | None

    def variants(self) -> pd.DataFrame:
        return _listed(self.matrix, self.listing)


def find_blocks(pattern: str | Path, listing: str | Path | None) -> tuple[list[Block], list[str]]:
    """The blocks along the genome, and why any others could not be placed.

    PolyFun's names give the spans, which saves reading thousands of lists.
    """
    names = (
        [pattern] if Path(pattern).is_file() else glob.glob(f"{pattern}".replace("{chrom}", "*"))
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
            blocks += [Block(span, matrix, lists[matrix]) for span in _spans(matrix, lists[matrix])]
        except InputError as error:
            unplaced.append(str(error))
    if not blocks:
        raise InputError(unplaced[0])
    return sorted(blocks, key=lambda block: block.span), unplaced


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
