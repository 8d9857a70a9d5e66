"""Files that list variants: .bim, .pvar, a table with a header, or one ID a line."""

from pathlib import Path

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io import text
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.formats import looks_like_header, plain, recognise
from susiemix_ppl.io.region import chromosome_names
from susiemix_ppl.io.text import Layout

COLUMNS = ["variant", "chromosome", "position", "effect_allele", "other_allele"]

_BIM = ["chromosome", "variant", "centimorgans", "position", "effect_allele", "other_allele"]


def read_variant_list(path: Path) -> pd.DataFrame:
    """Those of `COLUMNS` that the file has. The effect allele is the one that is counted."""
    if path.suffix == ".parquet":
        part = optional("pyarrow.parquet").read_table(text.existing(path)).to_pandas()
        names, part = list(map(str, part.columns)), part.set_axis(range(part.shape[1]), axis=1)
        return _standard(part, _roles(names), path)
    layout = _layout(path)
    roles = _roles(layout.columns)
    strings = [index for role, index in roles.items() if role not in {"chromosome", "position"}]
    blocks = (block for block in text.blocks(layout) if block.strip())
    parts = [text.parse(block, layout, list(roles.values()), strings) for block in blocks]
    if not parts:
        raise InputError(f"{path} lists no variants.")
    return _standard(pd.concat(parts, ignore_index=True), roles, path)


def _layout(path: Path) -> Layout:
    first = text.find_header(path, any)
    if first is None:
        raise InputError(f"{path} is empty.")
    if path.suffix != ".bim" and (found := text.find_header(path, _is_header)):
        return found
    if len(first.columns) not in {1, len(_BIM)}:
        raise InputError(f"{path} is not a .bim file, a list of IDs or a table with a header.")
    names = _BIM if len(first.columns) > 1 else ["variant"]
    return Layout(path, first.separator, names, first.line - 1)


def _is_header(columns: list[str]) -> bool:
    return looks_like_header(columns, {}) and not any(plain(c).isdecimal() for c in columns)


def _roles(names: list[str]) -> dict[str, int]:
    roles = recognise(names, {})[1]
    if "allele1" in roles and "allele2" in roles:
        # Counting either allele throughout gives the same LD.
        roles |= {"effect_allele": roles["allele1"], "other_allele": roles["allele2"]}
    return {role: roles[role] for role in COLUMNS if role in roles}


def _standard(part: pd.DataFrame, roles: dict[str, int], path: Path) -> pd.DataFrame:
    table = pd.DataFrame({"variant": ""}, index=part.index, dtype=object)
    for role, index in roles.items():
        if role == "chromosome":
            table[role] = chromosome_names(part[index])
        elif role == "position":
            table[role] = text.numbers(part[index], f"The position column of {path}", is_count=True)
        else:
            values = text.as_text(part[index])
            table[role] = values if role == "variant" else values.str.upper()
    return table
