"""Leaving out rare or poorly imputed variants, and people who are not wanted."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Ints, chunks
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.people.sample_ids import listed_people
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.small import small_table

NONE_LEFT = "No variant of the region is left after filtering."
_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Filters:
    """The least MAF and INFO that a variant may have, and a file that lists the people to use."""

    min_maf: float = 0.0
    min_info: float = 0.0
    keep: str | Path | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_maf <= 0.5:
            raise InputError(
                f"min_maf must be from 0 to 0.5, such as 0.01 for 1%; got {self.min_maf!r}."
            )
        if not 0 <= self.min_info <= 1:
            raise InputError(f"min_info must be from 0 to 1, such as 0.8; got {self.min_info!r}.")
        if self.keep is not None:
            object.__setattr__(self, "keep", text.existing(self.keep).absolute())

    def reasons(self, variants: pd.DataFrame) -> np.ndarray:
        """Why each variant is left out, or "". One whose value is missing stays."""
        values = variants.reindex(columns=["frequency", "maf", "info"])
        frequency = values["frequency"].fillna(values["maf"])
        reasons = np.full(len(variants), "", dtype=object)
        if self.min_info:
            reasons[values["info"] < self.min_info] = f"INFO below {self.min_info:g}"
        if self.min_maf:
            maf = np.minimum(frequency, 1 - frequency).round(9)
            reasons[maf < self.min_maf] = f"MAF below {self.min_maf:g}"
        return reasons

    def require_columns(self, roles: Any, has_panel: bool) -> None:
        """Refuse a filter that summary statistics with these columns give no means to apply."""
        if self.min_info and "info" not in roles:
            raise InputError(
                "--min-info needs a column of imputation quality, and the summary statistics have "
                "none. Name it with --info-column, or leave --min-info out."
            )
        if self.min_maf and not (has_panel or has_frequency(roles)):
            raise InputError(
                "--min-maf needs allele frequencies, and the summary statistics have none. Name "
                "their column with --frequency-column, give --panel, or leave --min-maf out."
            )

    def people(self, file: GenotypeFile) -> Ints:
        """The rows of the file's people who are to be used."""
        if self.keep is None:
            return np.arange(file.n_people)
        return _listed(file, Path(self.keep), Path(self.keep).stat().st_mtime_ns)


def has_frequency(roles: Any) -> bool:
    return "frequency" in roles or "maf" in roles


@lru_cache(maxsize=5)
def _listed(file: GenotypeFile, keep: Path, _stamp: int) -> Ints:
    rows = listed_people(small_table(keep), file.people)
    if len(rows) < 3:
        raise InputError(
            f"{keep} names {len(rows)} of the people in {file.path.name}, whose IDs are like "
            f"{file.people['person'][0]}. It needs a row for each person to keep: IID, or FID IID."
        )
    return rows


def frequency_and_info(dosages: Any) -> pd.DataFrame:
    """By variant. `info` is MaCH's r², the variance over 2f(1 − f), which calls do not have.

    >>> frequency_and_info(np.array([[0, 0.5], [1, 1.5], [np.nan, 1]])).round(2).to_numpy().tolist()
    [[0.25, nan], [0.5, 0.33]]
    """
    n, p = dosages.shape
    counts, sums, squares = np.zeros((3, p))
    is_imputed, ploidy = np.zeros(p, bool), 2.0
    for rows in chunks(n, max(_CHUNK_CELLS // max(p, 1), 1)):
        values = dosages[rows]
        is_missing = np.isnan(values)
        counts += len(values)
        if is_missing.any():
            values, counts = np.where(is_missing, 0, values), counts - is_missing.sum(axis=0)
        sums += values.sum(axis=0, dtype=float)
        squares += np.einsum("ij,ij->j", values, values)
        is_imputed |= (values != np.rint(values)).any(axis=0)
        ploidy = max(ploidy, np.round(values.max(initial=0)))
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sums / counts
        info = (squares / counts - mean**2) / (mean * (1 - mean / ploidy))
    info = np.where(is_imputed, np.clip(info, 0, 1), np.nan)
    return pd.DataFrame({"frequency": mean / ploidy, "info": info})
