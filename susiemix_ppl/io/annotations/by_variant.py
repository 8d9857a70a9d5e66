"""Files of annotations or of prior weights: tables by variant, and BED intervals."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.annotations.intervals import read_intervals
from susiemix_ppl.io.patterns import per_chromosome
from susiemix_ppl.io.sumstats.columns import converted
from susiemix_ppl.io.sumstats.formats import FORMATS, ORDINARY
from susiemix_ppl.io.sumstats.roles import Reading
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import plain
from susiemix_ppl.io.table.layout import Layout, is_parquet, parts, with_header
from susiemix_ppl.io.table.numbers import decimal_mark, numbers
from susiemix_ppl.io.variant_lists import COLUMNS, read_variant_list
from susiemix_ppl.variants.lookups import PLACE, ByVariant, Lookup, landmarks_of
from susiemix_ppl.variants.matching import Identities
from susiemix_ppl.variants.names import with_alleles, with_places

_IDENTIFIERS = {role: ORDINARY[role].split() for role in COLUMNS}
_IDENTIFIERS["effect_allele"] += ["allele1"]
_IDENTIFIERS["other_allele"] += ["allele2", "allele0"]
# LDSC's centimorgans and its column of ones say nothing of function.
_NOT_VALUES = {"", "unnamed0", "cm", "base"}.union(*_IDENTIFIERS.values())
_ENDS = {"end", "chromend", "stop"}
_WEIGHTS = ("priorweight", "weight", "weights", "snpvar", "prior")
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def read_annotations(pattern: str | Path) -> Lookup:
    paths = per_chromosome(pattern)
    is_annot = ".annot" in paths[0].suffixes
    if not (is_parquet(paths[0]) or is_annot) and _is_bed(paths[0]):
        return read_intervals(Path(pattern), paths)
    layouts = list(map(_layout, paths))
    return _by_variant(Path(pattern), layouts, _value_names(layouts[0]), has_marks=True)


def read_weights(pattern: str | Path) -> ByVariant:
    layouts = list(map(_layout, per_chromosome(pattern)))
    names = _value_names(layouts[0])
    chosen = [name for known in _WEIGHTS for name in names if plain(name) == known][:1] or names
    if len(chosen) > 1:
        raise InputError(
            f"Which of {', '.join(names)} in {pattern} has the weights? Name it weight."
        )
    weights = _by_variant(Path(pattern), layouts, chosen)
    if (weights.arrays["values"] < 0).any():
        raise InputError(f"{pattern} has negative weights. If they are logarithms, undo that.")
    return weights


def _is_header(cells: list[str]) -> bool:
    names = set(map(plain, cells))
    identifies = names & {*_IDENTIFIERS["variant"], *_IDENTIFIERS["position"]}
    return bool(identifies) and not any(map(text.is_number, cells[:3]))


def _is_bed(path: Path) -> bool:
    layout = with_header(path, _is_header)
    return layout is None or bool(_ENDS & set(map(plain, layout.columns)))


def _layout(path: Path) -> Layout:
    layout = with_header(path, _is_header)
    if layout is None and ".annot" in path.suffixes and (thin := with_header(path, bool)):
        return thin
    if layout is None or not ("variant" in _roles(layout) or set(PLACE) <= set(_roles(layout))):
        raise InputError(
            f"{path} needs a header, with a column of IDs (variant or SNP), or of chromosomes and "
            "positions (CHR and BP)."
        )
    return layout


def _roles(layout: Layout) -> dict[str, int]:
    names = list(map(plain, layout.columns))
    found = {role: [names.index(n) for n in ns if n in names] for role, ns in _IDENTIFIERS.items()}
    return {role: columns[0] for role, columns in found.items() if columns}


def _value_names(layout: Layout) -> list[str]:
    names = [name for name in layout.columns if plain(name) not in _NOT_VALUES]
    if not names:
        raise InputError(
            f"{layout.path} only lists variants. It needs a column of numbers, and a row for each "
            "variant, with 0 for one that is not annotated."
        )
    if len(set(names)) < len(names):
        raise InputError(f"{layout.path} has two columns of the same name. Remove one.")
    return names


def _by_variant(
    path: Path, layouts: Sequence[Layout], names: list[str], has_marks: bool = False
) -> ByVariant:
    """The values go through a file, since a genome's may not fit in memory.

    With `has_marks`, a column of nothing but 1 and NA means 1 and 0.
    """
    extremes = np.full((2, len(names)), np.nan)
    identities, landmarks, count, example = [], [], 0, ""
    with TemporaryFile() as scratch:
        for variants, values in (part for layout in layouts for part in _parts(layout, names)):
            identities.append(Identities.of(variants))
            landmarks.append(landmarks_of(variants))
            example = example or described(variants)
            scratch.write(values.tobytes())
            count += len(values)
            stacked = np.vstack([extremes, values])
            extremes = np.array([np.fmin.reduce(stacked), np.fmax.reduce(stacked)])
        if not any(part.names.any() or part.positions.any() for part in identities):
            raise InputError(f"{path} lists no variants.")
        scratch.flush()
        values = np.memmap(scratch, np.float32, "r+", shape=(count, len(names)))
    for column in np.flatnonzero(has_marks & (extremes == 1).all(axis=0)):
        values[:, column] = values[:, column] == 1
    whole = Identities(*map(np.concatenate, zip(*identities, strict=True)))
    places = landmarks_of(pd.concat(landmarks))
    return ByVariant(path, names, places, ByVariant.arrays_for(whole, values), example)


def _parts(layout: Layout, names: list[str]) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    if lacking := [name for name in names if name not in layout.columns]:
        raise InputError(f"{layout.path} lacks the column {lacking[0]}, which the others have.")
    reading, mark = Reading(layout, FORMATS[-1], _roles(layout)), decimal_mark(layout.sample)
    columns = list(map(layout.columns.index, names))
    listed, done = None if reading.roles else _listed_beside(layout.path), 0
    for cells in parts(layout, [*reading.roles.values(), *columns]):
        if listed is None:
            variants = converted(cells, reading, mark)
        else:
            cells = cells.dropna(how="all")
            variants = listed.reindex(range(done, done := done + len(cells))).set_axis(cells.index)
        if variants is None or variants.empty:
            continue
        own = [_numbers(cells.loc[variants.index, k], layout.where(k), mark) for k in columns]
        yield with_alleles(with_places(variants)), np.column_stack(own)
    if listed is not None and done != len(listed):
        raise InputError(f"{layout.path} has {done:,} rows, but its .bim has {len(listed):,}.")


def _listed_beside(path: Path) -> pd.DataFrame:
    """The variants of one of LDSC's thin annot files, which have values alone."""
    bim = path.with_name(path.name.partition(".annot")[0] + ".bim")
    if not bim.exists():
        raise InputError(
            f"{path} names no variants, as LDSC's thin annot files do not. Put the .bim that it "
            f"was made for beside it, as {bim.name}."
        )
    return read_variant_list(bim)


def _numbers(cells: pd.Series, where: str, mark: str | None) -> np.ndarray:
    first = cells.dropna()[:1].astype(str).str.strip().str.lower()
    if first.isin(_TRUTHS).any():
        cells = cells.astype("string[pyarrow]").str.strip().str.lower().replace(_TRUTHS)
    try:
        with np.errstate(over="ignore"):
            values = numbers(cells, where, mark).to_numpy(np.float32)
    except InputError as error:
        raise InputError(
            f"{error} Remove a column of labels, or give each label a column of 0 and 1."
        ) from None
    if np.isinf(values).any():
        raise InputError(f"{where} has infinite values. Write NA for a missing one.")
    return values


def described(variants: pd.DataFrame) -> str:
    """The first variant, for a message."""
    first = variants.iloc[0].dropna()
    is_placed = set(PLACE) <= set(first.index)
    place = f"{first['chromosome']}:{int(first['position'])}" if is_placed else ""
    return " at ".join(filter(None, [str(first.get("variant", "")), place]))
