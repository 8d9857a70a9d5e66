"""Summary statistics of any format as one table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.data.sample_sizes import CaseControl, total_of
from susiemix_ppl.data.statistic import Chances, usually
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.indexes import has_tabix_index
from susiemix_ppl.io.sumstats import gwas_vcf, traits
from susiemix_ppl.io.sumstats.columns import converted
from susiemix_ppl.io.sumstats.formats import QTLTOOLS_HEADERS, gives_z, looks_like_header
from susiemix_ppl.io.sumstats.roles import Reading, reading_for, reading_of
from susiemix_ppl.io.sumstats.zscores import z_scores
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.layout import (
    Block,
    Layout,
    is_parquet,
    parts,
    unread_parts,
    with_header,
    without_header,
)
from susiemix_ppl.io.table.numbers import decimal_mark
from susiemix_ppl.variants.names import with_alleles, with_places
from susiemix_ppl.variants.region import Region

_KEPT = (
    *("chromosome", "position", "n", "unused_n", "cases", "controls", "weight", "p"),
    *("frequency", "maf", "info"),
)
_NO_FAULT = ("", "UNFINISHED")
# REGENIE's HTP layout adds the method to the name of the test.
ADDITIVE = r"(?i)ADD(?:-WGR)?(?:-(?:LR|LOG|FIRTH|SPA|COX|POISSON))*"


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


def read_sumstats(
    path: str | Path,
    region: Region | str | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
    n: float | CaseControl | None = None,
) -> Sumstats:
    """Read a file of association results, or one region of it.

    `columns` maps a role, such as "z" or "effect_allele", to the name of its column. `trait`
    chooses one of several genes, phenotypes or populations. `n` replaces the file's sample size,
    which is then kept as `unused_n`.
    """
    region = None if region is None else Region.parse(region)
    file = SumstatsFile.open(path, columns, trait, n)
    cells = _cells(file.layout, file.wanted, file.reading, region, file.named)
    return file.parsed(map(file.unpacked, cells), region)


@dataclass(frozen=True)
class SumstatsFile:
    """How a file's cells become statistics. `trait` is that to choose among its rows."""

    layout: Layout
    reading: Reading
    wanted: list[int]
    named: Mapping[str, str]
    trait: str | None
    n: float | CaseControl | None

    @classmethod
    def open(
        cls,
        path: str | Path,
        columns: Mapping[str, str] | None,
        trait: str | None,
        n: float | CaseControl | None,
    ) -> "SumstatsFile":
        path, named = text.existing(path), columns or {}
        layout = with_header(path, lambda names: looks_like_header(names, named)) or _bare(path)
        if gwas_vcf.is_one(layout):
            wanted = [*gwas_vcf.FIXED, gwas_vcf.sample_column(layout, trait)]
            reading, trait = reading_of(gwas_vcf.unpacked_layout(layout), named), None
        else:
            reading = reading_for(trait, layout, named)
            wanted = sorted(set(reading.roles.values()))
        if not gives_z(reading.roles):
            raise InputError(
                f"{path} gives no signed z: it needs z, or beta or an odds ratio with se or p. "
                f"Its columns are {', '.join(layout.columns)}. Name them, as in --z-column NAME."
            )
        if n is not None:
            roles = {"unused_n" if role == "n" else role: at for role, at in reading.roles.items()}
            reading = replace(reading, roles=roles)
        return cls(layout, reading, wanted, named, None if reading.tag else trait, n)

    def blocks(self) -> Iterator[Callable[[], pd.DataFrame]]:
        """For each block of rows, a function that gives its cells."""
        for read in unread_parts(self.layout, self.wanted):
            yield lambda read=read: self.unpacked(read())  # type: ignore[misc]

    def unpacked(self, cells: pd.DataFrame) -> pd.DataFrame:
        return gwas_vcf.unpacked(cells) if gwas_vcf.is_one(self.layout) else cells

    def values(self, cells: pd.DataFrame, *roles: str) -> pd.DataFrame:
        """Only these roles, or kinds of role, which is far quicker than all."""
        own = self.reading.roles
        some = {role: at for role, at in own.items() if role in roles or role.split()[0] in roles}
        needed = cells[list(dict.fromkeys(some.values()))]
        table = converted(needed, replace(self.reading, roles=some), self._mark)
        return pd.DataFrame() if table is None else table

    @cached_property
    def _mark(self) -> str | None:
        return decimal_mark(self.reading.layout.sample)

    def parsed(
        self, cells: Iterable[pd.DataFrame], region: Region | None = None, is_one_trait: bool = True
    ) -> Sumstats:
        rows = _rows(cells, self.reading, region, self.trait, self._mark)
        if is_one_trait:
            _require_one_trait(rows, self.trait)
        return _sumstats(rows, self.reading, self.named, self.n)


def _bare(path: Path) -> Layout:
    """Files with no header: an ID and a z, as for CAVIAR and old FINEMAP, or QTLtools' pairs."""
    if is_parquet(path):
        raise InputError(f"{path} has no known columns. Name them, as in --z-column NAME.")
    layout = without_header(path, ["variant", "z"], *QTLTOOLS_HEADERS)
    first = dict(zip(layout.columns, layout.sample[0], strict=False))
    if first.get("phe_strd") in {"+", "-"} and not text.is_number(first["var_id"]):
        return layout
    if layout.columns[-2:] == ["variant", "z"] and text.is_number(layout.sample[0][-1]):
        return layout
    raise InputError(
        f"{path} does not hold summary statistics: it starts '{' '.join(layout.sample[0][:6])}'. "
        "If that is the header, name its columns, as in --z-column NAME --variant-column NAME."
    )


def _cells(
    layout: Layout,
    wanted: list[int],
    reading: Reading,
    region: Region | None,
    named: Mapping[str, str],
) -> Iterator[pd.DataFrame]:
    """The whole file, or the region alone by way of a tabix index that is the file's own."""
    path = layout.path
    is_placed = {"chromosome", "position"} <= reading.roles.keys() - ({"position"} & named.keys())
    if not (region and is_placed and find_spec("pysam") and has_tabix_index(path)):
        is_first = reading.roles.get("chromosome") == 0
        return parts(layout, wanted, region.may_lie_on if region and is_first else None)
    index = next(filter(Path.exists, (Path(f"{path}.csi"), Path(f"{path}.tbi"))))
    try:
        with optional("pysam").TabixFile(str(path), index=str(index), encoding="utf-8") as file:
            contigs = [name for name in file.contigs if region.may_lie_on(name)]
            spans = (file.fetch(name, max(region.start - 1, 0), region.end) for name in contigs)
            lines = [f"{line}\n" for span in spans for line in span]
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is truncated, or its index is not its own: {error}.") from None
    return iter([Block(layout, "".join(lines), 1, len(lines)).read(wanted)] if lines else [])


def _rows(
    cells: Iterable[pd.DataFrame],
    reading: Reading,
    region: Region | None,
    trait: str | None,
    mark: str | None,
) -> pd.DataFrame:
    """The rows of one trait, test and region, with a column for each role."""
    tables, labels, all_tests = [], [], set[str]()
    for part in cells:
        rows = converted(_near(region, part, reading, mark), reading, mark)
        if rows is None:
            continue
        if "test" in rows:
            tests = rows["test"].drop_duplicates()
            all_tests.update(tests)
            rows = rows[rows["test"].isin(tests[tests.str.fullmatch(ADDITIVE)])]
        rows = with_places(rows)
        rows = rows[_may_hold(region, rows)] if region else rows
        labels.append(rows.filter(regex="^(trait|label) ").drop_duplicates())
        tables.append(rows[traits.rows_for(trait, rows[labels[-1].columns])] if trait else rows)
    table = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
    table = region.rows_of(table).reset_index(drop=True) if region else table
    if not len(table):
        if trait and any(len(part) for part in labels) and not any(map(len, tables)):
            raise traits.ask_which(traits.names_of(pd.concat(labels)), trait)
        if all_tests and not any(re.fullmatch(ADDITIVE, test) for test in all_tests):
            raise InputError(
                f"{reading.layout.path} has no plain additive test, only "
                f"{', '.join(sorted(all_tests)[:5])}. Fine-mapping needs each variant tested alone."
            )
        where = f" in {region}. Are they on the same genome build?" if region else "."
        raise InputError(f"{reading.layout.path} has no variants with an additive test{where}")
    return table


def _may_hold(region: Region, rows: pd.DataFrame) -> pd.Series:
    """A block is too little to show whether 23 is X, so both are kept for now."""
    inside = region.holds(rows.filter(["position"]))
    if "chromosome" in rows:
        names = rows["chromosome"]
        inside &= names.isin(list(filter(region.may_lie_on, names.unique())))
    return inside


def _near(
    region: Region | None, part: pd.DataFrame, reading: Reading, mark: str | None
) -> pd.DataFrame:
    """Two columns are far quicker to convert than all, and rule most rows out."""
    place = {role: at for role, at in reading.roles.items() if role in {"chromosome", "position"}}
    if not (region and place):
        return part
    if "chromosome" in place and not any(
        map(region.may_lie_on, part[place["chromosome"]].unique())
    ):
        return part[:0]
    places = converted(part, replace(reading, roles=place), mark)
    return part[:0] if places is None else part.loc[places.index[_may_hold(region, places)]]


def _require_one_trait(rows: pd.DataFrame, asked: str | None) -> None:
    """A `label`, such as a gene, may be a mere annotation. It is a trait if variants recur."""
    repeats = traits.repeats_variants(rows)
    labels = rows.filter(regex="^(trait|label) " if repeats.any() else "^trait ")
    if len(names := traits.names_of(labels)) > 1:
        raise traits.ask_which(names, None)
    if len(repeats) >= 10 and repeats.mean() > 0.5:
        raise InputError(
            "Most variants are listed several times, with different statistics, as for several "
            f"traits or tests{f' of {asked}' if asked else ''}. Keep the rows of one."
        )


def _sumstats(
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
