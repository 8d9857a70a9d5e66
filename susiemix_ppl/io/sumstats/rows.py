"""A file's rows, with a column for each role, as the one table that every format becomes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from susiemix_ppl.data.sample_sizes import CaseControl, total_of
from susiemix_ppl.data.statistic import Chances, usually
from susiemix_ppl.io.sumstats.roles import Reading
from susiemix_ppl.io.sumstats.zscores import z_scores
from susiemix_ppl.variants.names import with_alleles

_KEPT = (
    *("chromosome", "position", "n", "unused_n", "cases", "controls", "weight", "p"),
    *("frequency", "maf", "info"),
)
_NO_FAULT = ("", "UNFINISHED")


@dataclass(frozen=True, eq=False)
class Sumstats:
    """A file's rows for the additive test, in its order.

    Attributes
    ----------
    table
        `variant`, `z`, `se`, and `fault`, which says why a row is unusable or is empty. Where the
        file has them: `chromosome`, `position`, `effect_allele`, `other_allele`,
        `reference_allele`, `beta` (or the log odds ratio), `p`, `frequency` (of the effect
        allele), `maf`, `info`, `n`, `cases`, `controls` and `weight`. Where z is unknown,
        `most_z` is the most that its size can be.
    statistic
        How likely each kind of test is, going by the format and by which columns gave z.
    notes, warnings
        What was assumed in reading the file, and what was doubted.
    """

    table: pd.DataFrame
    format: str
    statistic: Chances
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def sumstats_of(
    rows: pd.DataFrame, reading: Reading, named: Mapping[str, str], n: float | CaseControl | None
) -> Sumstats:
    rows = reading.format.mend(rows, reading.layout.columns, reading.names)
    is_binary = rows.filter(["odds_ratio", "controls"]).notna().any(axis=None)
    is_binary |= isinstance(n, CaseControl)
    if "n" in named:
        rows = rows.drop(columns=["cases", "controls"], errors="ignore")
    if n is not None:
        rows = rows.assign(unused_n=rows.get("unused_n", rows.get("n", np.nan)), n=total_of(n))
    scores = z_scores(rows, reading.names, named)
    table, notes = scores.table, scores.notes
    if "flip" in rows:
        table.loc[rows["flip"] == 1, ["z", "beta"]] *= -1
    if "fault" in rows:
        codes = rows["fault"][~rows["fault"].isin(_NO_FAULT)]
        codes = codes[codes.str.fullmatch("[A-Z_]+").astype(bool)]
        table.loc[codes.index, "fault"] = "its test failed: " + codes
        table.loc[codes.index, "most_z"] = np.nan

    if (
        "effect_allele" in (described := _with_alleles(rows, reading))
        and "effect_allele" not in rows
    ):
        notes.append("The effect allele was taken to be the last in each ID, as in REF:ALT.")
    if "p" not in rows:
        described["p"] = scores.p
    kept = [
        role
        for role in described
        if role.split()[0] in _KEPT or ("allele" in role and role != "minor_allele")
    ]
    table = pd.concat([table, described[kept]], axis=1)
    table.insert(0, "variant", rows.get("variant", ""))
    present = [name for name in table if name in {"z", "se"} or table[name].notna().any()]
    expected = usually("score") if is_binary else reading.format.statistic
    expected = _by_way_of_p(expected) if scores.is_from_p else expected
    return Sumstats(
        table[present], reading.format.name, expected, tuple(notes), tuple(scores.warnings)
    )


def _by_way_of_p(chances: Chances) -> Chances:
    """Most linear regressions take p from a t test, so z from that p is no Wald statistic."""
    moved = 0.95 * chances["wald"]
    return {**chances, "wald": chances["wald"] - moved, "lrt": chances["lrt"] + moved}


def _with_alleles(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Both alleles and the effect allele's frequency, from whatever says so."""
    if "alternate" in rows and "reference_allele" in rows and "other_allele" not in rows:
        is_reference = rows["effect_allele"] == rows["reference_allele"]
        other = rows["reference_allele"].mask(is_reference, rows["alternate"])
        rows = rows.assign(other_allele=other)
    # A column of alleles whose name is unknown may be the effect allele, so the user is asked.
    if "effect_allele" in rows or not _has_unread_alleles(reading):
        rows = with_alleles(rows)
    for frequency, allele in (("alt_frequency", "alternate"), ("maf", "minor_allele")):
        if "frequency" not in rows and {frequency, allele, "effect_allele"} <= set(rows):
            is_own = rows[allele] == rows["effect_allele"]
            rows = rows.assign(frequency=rows[frequency].where(is_own, 1 - rows[frequency]))
    return rows.copy(deep=False)


def _has_unread_alleles(reading: Reading) -> bool:
    unread = set(range(len(reading.layout.columns))) - set(reading.roles.values())
    columns = ("".join(reading.layout.cells(at)).upper() for at in unread)
    return any(letters and set(letters) <= set("ACGTID") for letters in columns)
