"""The cells of a table of variants, each column read as its role requires."""

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats.formats import LOG_P
from susiemix_ppl.io.sumstats.roles import MISSING_P, Reading
from susiemix_ppl.io.table.numbers import numbers, positions, to_numbers
from susiemix_ppl.io.table.text import as_text
from susiemix_ppl.variants.region import chromosome_names

_TEXT = {"variant", "test", "fault", "trait", "label", "details"}
_COUNTS = {"n", "cases", "controls"}
# No fit depends on these, and their names are also used for other things.
_OPTIONAL = {
    *("frequency", "alt_frequency", "maf", "info", "lower", "upper", "gene_distance", "unused_n"),
}


def converted(cells: pd.DataFrame, reading: Reading, mark: str | None) -> pd.DataFrame | None:
    """A column for each role, or None if all rows are blank. `mark` is the decimal mark."""
    cells = cells.dropna(how="all") if len(cells) else cells
    if not len(cells):
        return None
    columns: dict[str, pd.Series] = {}
    for role, index in reading.roles.items():
        values, where, kind = cells[index], reading.layout.where(index), role.split()[0]
        if kind == "chromosome":
            columns[role] = chromosome_names(values)
        elif kind == "position":
            columns[role] = positions(values, where, mark)
        elif kind in _TEXT:
            columns[role] = as_text(values)
        elif "allele" in kind or kind == "alternate":
            columns[role] = as_text(values.astype("string[pyarrow]").str.upper())
        elif kind in _OPTIONAL:
            columns[role] = to_numbers(values)
        elif kind == "limits":
            pair = as_text(values).str.extract(r"^\W*?(-?[\d.]+)[\s,;–-]+?(-?[\d.]+)\W*$")
            columns |= {"lower": to_numbers(pair[0]), "upper": to_numbers(pair[1])}
        elif kind == "p":
            columns["p"], columns["log10_p"] = _p_values(values, where, mark)
        else:
            columns[role] = numbers(values, where, mark, is_count=kind in _COUNTS)
    for role in LOG_P:
        if role in columns:
            # Beside a p that may have run out of digits, the logarithm is the better source.
            # Its base is settled once all rows are read.
            logarithm = -columns.pop(role).abs()
            columns["log10_p"] = logarithm.fillna(columns.get("log10_p", np.nan))
    return pd.DataFrame(columns)


def _p_values(cells: pd.Series, where: str, mark: str | None) -> tuple[pd.Series, pd.Series]:
    """p and its logarithm. As written, p can lie below the smallest float, or be "<1e-300"."""
    is_text = not pd.api.types.is_numeric_dtype(cells)
    if is_text and (is_bound := cells.str.startswith("<", na=False)).any():
        cells = cells.mask(is_bound, "0")
    p = numbers(cells, where, mark)
    p = p.mask(np.isin(p, MISSING_P))
    if ((p < 0) | (p > 1 + 1e-6)).any():
        raise InputError(
            f"{where} has values outside 0 to 1. If they are logarithms, say of which kind: "
            "--minus-log10-p-column NAME for base 10, or --ln-p-column NAME for natural ones."
        )
    with np.errstate(divide="ignore"):
        log10_p, tiny = np.log10(p), p < 1e-300
        if is_text and tiny.any():
            parts = as_text(cells[tiny]).str.extract(r"^([\d.,]+)[eE](-\d+)$")
            exact = np.log10(to_numbers(parts[0])) + to_numbers(parts[1])
            log10_p[tiny] = exact.fillna(log10_p[tiny])
    return p, log10_p
