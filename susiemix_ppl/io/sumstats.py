"""Summary statistics of any format as one table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io import text
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.formats import TEXT_ROLES, Format, looks_like_header, recognise
from susiemix_ppl.io.region import Region, chromosome_name, chromosome_names
from susiemix_ppl.io.text import Layout, as_text
from susiemix_ppl.io.zscores import z_scores

_COUNTS = ("position", "n", "cases", "controls")
_NO_FAULT = ("", "UNFINISHED")


@dataclass(frozen=True, eq=False)
class Sumstats:
    """A file's rows for the additive test, in its order.

    Attributes
    ----------
    table
        `variant`, `z`, `se`, and `fault`, which says why a row is unusable or is empty. Where the
        file has them: `chromosome`, `position`, `effect_allele`, `other_allele`, `n`, `cases`,
        `controls` and `weight`.
    is_wald
        Whether z is beta/se from a linear regression.
    """

    table: pd.DataFrame
    format: str
    is_wald: bool


def read_sumstats(
    path: str | Path,
    region: Region | str | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
) -> Sumstats:
    """Read a file of association results, or one region of it.

    `columns` maps a role, such as "z" or "effect_allele", to the name of its column. `trait`
    chooses one of several genes, phenotypes or populations.
    """
    path, named = text.existing(path), columns or {}
    region = None if region is None else Region.parse(region)
    if path.suffix == ".parquet":
        whole = optional("pyarrow.parquet").read_table(path).to_pandas()
        layout = Layout(path, None, list(map(str, whole.columns)), 0)
    else:
        layout = text.find_header(path, lambda names: looks_like_header(names, named)) or _bare(
            path
        )
    chosen, roles = recognise(layout.columns, named)
    _require_statistics(roles, layout)

    if path.suffix == ".parquet":
        parts: Iterator[pd.DataFrame] = iter([whole.set_axis(range(whole.shape[1]), axis=1)])
    else:
        parts = _parts(layout, roles, region, use_index="position" not in named)
    tables = [_standardise(part, layout, roles, chosen, region) for part in parts]
    if not sum(map(len, tables)):
        where = f" in {region}. Are they on the same genome build?" if region else "."
        raise InputError(f"{path} has no variants with an additive test{where}")
    table = pd.concat(tables, ignore_index=True)
    traits = list(table["trait"].unique()) if "trait" in table else []
    if trait not in traits and (trait or traits[1:]):
        raise InputError(f"Choose a trait of {path} with --trait NAME: {', '.join(traits[:8])}.")
    if trait:
        table = table[table["trait"] == trait].reset_index(drop=True)
    is_binary = "odds_ratio" in roles and "beta" not in roles
    is_wald = table.pop("is_wald").mean() > 0.5 and not is_binary and "cases" not in roles
    return Sumstats(table[_present(table)], chosen.name, bool(is_wald))


def _present(table: pd.DataFrame) -> list[str]:
    return [name for name, column in table.items() if name in {"z", "se"} or column.notna().any()]


def _bare(path: Path) -> Layout:
    """CAVIAR's and old FINEMAP's .z files are an ID and a z, with no header."""
    first = text.find_header(path, any)
    if first is None:
        raise InputError(f"{path} is empty.")
    if len(first.columns) == 2 and text.to_numbers(pd.Series(first.columns[1:])).notna().all():
        return Layout(path, first.separator, ["variant", "z"], first.line - 1)
    raise InputError(
        f"{path} does not hold summary statistics: it starts '{' '.join(first.columns[:6])}'. "
        "If that is the header, name its columns, as in --z-column NAME --variant-column NAME."
    )


def _require_statistics(roles: Mapping[str, int], layout: Layout) -> None:
    has_effect = roles.keys() & {"beta", "odds_ratio"}
    has_size = roles.keys() & {"se", "p", "minus_log10_p", "log10_p", "chi_square"}
    if "z" not in roles and not (has_effect and has_size):
        raise InputError(
            f"{layout.path} gives no signed z: it needs z, or beta or an odds ratio with se or p. "
            f"Its columns are {', '.join(layout.columns)}. Name them, as in --z-column NAME."
        )


def _parts(
    layout: Layout, roles: Mapping[str, int], region: Region | None, use_index: bool
) -> Iterator[pd.DataFrame]:
    wanted = sorted(set(roles.values()))
    as_strings = [index for role, index in roles.items() if role in TEXT_ROLES]
    place = {role: roles[role] for role in ("chromosome", "position") if role in roles}
    indexed = _indexed(layout.path, region) if region and use_index and len(place) == 2 else None
    for block in text.blocks(layout) if indexed is None else [indexed]:
        if not block.strip():
            continue
        if not (region and place):
            yield text.parse(block, layout, wanted, as_strings)
        # Two columns are far quicker to parse than all, and rule most blocks out.
        elif len(rows := _rows_in(region, block, layout, place)):
            yield text.parse(block, layout, wanted, as_strings).loc[rows]


def _rows_in(region: Region, block: bytes, layout: Layout, place: Mapping[str, int]) -> pd.Index:
    # Most blocks of a sorted file have one chromosome, which shows without parsing them.
    only = text.shared_first_field(block) if place.get("chromosome") == 0 else None
    if only and chromosome_name(only) != region.chromosome:
        return pd.RangeIndex(0)
    part = text.parse(block, layout, list(place.values()), [])
    return part.index[region.holds(_columns(part, layout, place))]


def _indexed(path: Path, region: Region) -> bytes | None:
    """The region's lines by way of a tabix index, if there is one that is up to date."""
    indexes = [path.with_name(path.name + suffix) for suffix in (".tbi", ".csi")]
    fresh = [i for i in indexes if i.exists() and i.stat().st_mtime > path.stat().st_mtime - 60]
    if not fresh or not find_spec("pysam"):
        return None
    try:
        with optional("pysam").TabixFile(str(path), index=str(fresh[0]), encoding="utf-8") as file:
            contigs = [name for name in file.contigs if chromosome_name(name) == region.chromosome]
            spans = (file.fetch(name, max(region.start - 1, 0), region.end) for name in contigs)
            return "".join(f"{line}\n" for span in spans for line in span).encode()
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is truncated, or its index is not its own: {error}.") from None


def _columns(part: pd.DataFrame, layout: Layout, roles: Mapping[str, int]) -> pd.DataFrame:
    columns = {}
    for role, index in roles.items():
        values, where = part[index], f"Column {layout.columns[index]} of {layout.path}"
        if role == "chromosome":
            columns[role] = chromosome_names(values)
        elif role == "p":
            columns[role] = values
        elif role in TEXT_ROLES:
            columns[role] = as_text(values)
        else:
            columns[role] = text.numbers(values, where, is_count=role.split()[0] in _COUNTS)
    return pd.DataFrame(columns)


def _standardise(
    part: pd.DataFrame,
    layout: Layout,
    roles: Mapping[str, int],
    chosen: Format,
    region: Region | None,
) -> pd.DataFrame:
    columns = _columns(part.dropna(how="all"), layout, roles)
    if "test" in columns:
        columns = columns[columns["test"].str.upper() == "ADD"]
    if "variant" in columns and not columns.columns.str.startswith("position").any():
        columns = _located_by_name(columns)
    if region:
        columns = columns[region.holds(columns)]

    table = z_scores(columns, chosen.z_from)
    if "flip" in columns:
        table["z"] *= np.where(columns["flip"] == 1, -1, 1)
    table.insert(0, "variant", columns.get("variant", ""))
    for role, values in columns.items():
        if role.split()[0] in {*_COUNTS, "chromosome", "weight", "trait"}:
            table[role] = values
        elif "allele" in role:
            table[role] = values.str.upper()
    if {"reference", "alternate"} <= roles.keys() and "other_allele" not in roles:
        reference, alternate = columns["reference"].str.upper(), columns["alternate"].str.upper()
        table["other_allele"] = reference.where(table["effect_allele"] != reference, alternate)

    table["fault"] = pd.Series("", table.index, dtype=object)
    table.loc[table["z"].isna(), "fault"] = "it has no test statistic"
    if "fault" in columns:
        codes = columns["fault"][~columns["fault"].isin(_NO_FAULT)]
        codes = codes[codes.str.fullmatch("[A-Z_]+").astype(bool)]
        table.loc[codes.index, "fault"] = "its test failed: " + codes
    return table


def _located_by_name(columns: pd.DataFrame) -> pd.DataFrame:
    """Names such as 1:12345:A:G are all that some files say of positions."""
    parts = columns["variant"].str.extract(r"(?i)^(?:chr)?(\d{1,2}|X|Y)[:_](\d+)(?:[:_]|$)")
    if not len(parts) or parts[1].isna().any():
        return columns
    return columns.assign(chromosome=chromosome_names(parts[0]), position=parts[1].astype(float))
