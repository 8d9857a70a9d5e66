"""A signed z-score from whichever statistics a file has."""

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.text import as_text, numbers


def z_scores(columns: pd.DataFrame, order: tuple[str, ...]) -> pd.DataFrame:
    """`z`, `se` on the scale of beta or the log odds ratio, and whether z `is_wald`."""
    missing = pd.Series(np.nan, columns.index)
    with np.errstate(all="ignore"):
        beta = columns.get("beta", missing).fillna(np.log(columns.get("odds_ratio", missing)))
        se = columns.get("se", missing).where(lambda values: values > 0)
        z, is_wald = missing.copy(), pd.Series(True, columns.index)
        for way in order:
            lacking = z.isna()
            if way == "z":
                found = columns.get("z", missing)
            elif way == "se":
                found = beta / se
            else:
                rows = columns[lacking]
                size = (
                    np.sqrt(rows.get(way, missing)) if way == "chi_square" else _size_from_p(rows)
                )
                found = (np.sign(beta) * size).reindex(z.index)
                is_wald &= ~(lacking & np.isfinite(found))
            z = z.fillna(found.where(np.isfinite(found)))
        se = se.fillna((beta / z).where(lambda values: np.isfinite(values) & (values > 0)))
    return pd.DataFrame({"z": z, "se": se, "is_wald": is_wald})


def _size_from_p(rows: pd.DataFrame) -> pd.Series:
    log10_p = pd.Series(np.nan, rows.index)
    if "minus_log10_p" in rows:
        log10_p = -rows["minus_log10_p"].abs()
    if "log10_p" in rows:
        log10_p = log10_p.fillna(-rows["log10_p"].abs())
    if "p" in rows:
        log10_p = log10_p.fillna(_log10(rows["p"]))
    return np.abs(ndtri_exp(log10_p * np.log(10) - np.log(2)))


def _log10(text: pd.Series) -> pd.Series:
    """Of p-values as written, which can lie below the smallest float."""
    p = numbers(text, "The p-value column")
    if ((p < 0) | (p > 1 + 1e-6)).any():
        raise InputError("The p-value column has values outside 0 to 1. Is it −log10 p?")
    log10_p, tiny = np.log10(p), p < 1e-300
    if tiny.any() and not pd.api.types.is_numeric_dtype(text):
        parts = as_text(text[tiny]).str.replace(",", ".").str.extract(r"^([\d.]+)[eE](-\d+)$")
        log10_p[tiny] = np.log10(parts[0].astype(float)) + parts[1].astype(float)
    return log10_p
