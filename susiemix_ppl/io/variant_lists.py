"""Files that list variants: .bim, .pvar, a table with a header, or one ID a line."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats.columns import converted
from susiemix_ppl.io.sumstats.formats import looks_like_header
from susiemix_ppl.io.sumstats.roles import reading_of
from susiemix_ppl.io.table.header import plain
from susiemix_ppl.io.table.layout import Layout, is_parquet, parts, with_header, without_header

COLUMNS = ["variant", "chromosome", "position", "effect_allele", "other_allele"]

_BIM = ["chromosome", "variant", "centimorgans", "position", "effect_allele", "other_allele"]


def read_variant_list(path: Path) -> pd.DataFrame:
    """Those of `COLUMNS` that the file has. The effect allele is the one that is counted."""
    reading = reading_of(_layout(path), {})
    roles = dict(reading.roles)
    if "allele1" in roles and "allele2" in roles:
        # Counting either allele throughout gives the same LD.
        roles |= {"effect_allele": roles["allele1"], "other_allele": roles["allele2"]}
    reading = replace(reading, roles={role: roles[role] for role in COLUMNS if role in roles})
    if not reading.roles.keys() & {"variant", "position"}:
        raise InputError(f"{path} has no column of IDs or of positions.")
    cells = parts(reading.layout, list(reading.roles.values()))
    tables = [table for part in cells if (table := converted(part, reading, None)) is not None]
    if not tables:
        raise InputError(f"{path} lists no variants.")
    table = pd.concat(tables, ignore_index=True)
    if "variant" not in table:
        table.insert(0, "variant", pd.Series("", table.index, dtype=object))
    return table


def _layout(path: Path) -> Layout:
    if path.suffix != ".bim" and (found := with_header(path, _is_header)):
        return found
    layout = None if is_parquet(path) else without_header(path, _BIM, ["variant"])
    if layout is None or "variant" not in layout.columns:
        raise InputError(f"{path} is not a .bim file, a list of IDs or a table with a header.")
    return layout


def _is_header(columns: list[str]) -> bool:
    return looks_like_header(columns, {}) and not any(plain(c).isdecimal() for c in columns)
