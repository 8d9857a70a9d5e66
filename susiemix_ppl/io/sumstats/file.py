"""A file of summary statistics: its columns' roles, and the rows of one test, trait and region."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.indexes import has_tabix_index
from susiemix_ppl.io.sumstats import gwas_vcf, traits
from susiemix_ppl.io.sumstats.columns import converted
from susiemix_ppl.io.sumstats.formats import QTLTOOLS_HEADERS, gives_z, looks_like_header
from susiemix_ppl.io.sumstats.roles import Reading, reading_for, reading_of
from susiemix_ppl.io.sumstats.rows import Sumstats, sumstats_of
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.layout import (
    Layout,
    Lines,
    is_parquet,
    parts,
    unread_parts,
    with_header,
    without_header,
)
from susiemix_ppl.io.table.numbers import decimal_mark
from susiemix_ppl.variants.names import with_places
from susiemix_ppl.variants.region import Region

# REGENIE's HTP layout adds the method to the name of the test.
_ADDITIVE = r"(?i)ADD(?:-WGR)?(?:-(?:LR|LOG|FIRTH|SPA|COX|POISSON))*"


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
    return file.parsed(file.cells(region), region)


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
    ) -> SumstatsFile:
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

    def cells(self, region: Region | None) -> Iterator[pd.DataFrame]:
        """At least those of the region."""
        return map(
            self.unpacked, _cells(self.layout, self.wanted, self.reading, region, self.named)
        )

    def chosen(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The rows of the additive test, and of the trait if one was asked for."""
        if "test" in self.reading.roles:
            tests = cells[self.reading.roles["test"]]
            names = tests.dropna().drop_duplicates()
            cells = cells[tests.isin(names[names.str.strip().str.fullmatch(_ADDITIVE)])]
        if self.trait and len(cells):
            labels = self.values(cells, "trait", "label")
            is_own = traits.rows_for(self.trait, labels)
            cells = cells.loc[labels.index[is_own]]
        return cells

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
        rows = self._rows(cells, region)
        if is_one_trait:
            _require_one_trait(rows, self.trait)
        return sumstats_of(rows, self.reading, self.named, self.n)

    def _rows(self, cells: Iterable[pd.DataFrame], region: Region | None) -> pd.DataFrame:
        """The rows of one trait, test and region, with a column for each role."""
        tables, passed_over = [], []
        for part in cells:
            part = _near(region, part, self.reading, self._mark)
            rows = converted(self.chosen(part), self.reading, self._mark)
            if rows is None:
                passed_over.append(self.values(part, "test", "trait", "label").drop_duplicates())
            else:
                rows = with_places(rows)
                tables.append(rows[_may_hold(region, rows)] if region else rows)
        table = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
        table = region.rows_of(table).reset_index(drop=True) if region else table
        if not len(table):
            raise self._why_empty(
                pd.concat([pd.DataFrame(), *(() if tables else passed_over)]), region
            )
        return table

    def _why_empty(self, others: pd.DataFrame, region: Region | None) -> InputError:
        """`others` has the tests and traits that the file does hold."""
        path, tests = self.layout.path, sorted(set(others.get("test", ())))
        if tests and not any(re.fullmatch(_ADDITIVE, test) for test in tests):
            return InputError(
                f"{path} has no plain additive test, only {', '.join(tests[:5])}. Fine-mapping "
                "needs each variant tested alone."
            )
        if self.trait and not any(
            role.startswith(("trait", "label")) for role in self.reading.roles
        ):
            return traits.ask_which([], self.trait)
        if self.trait and len(others):
            return traits.ask_which(
                traits.names_of(others.filter(regex="^(trait|label) ")), self.trait
            )
        where = f" in {region}. Are they on the same genome build?" if region else "."
        return InputError(f"{path} has no variants with an additive test{where}")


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
    return iter([Lines(layout, "".join(lines), 1, len(lines)).read(wanted)] if lines else [])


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
