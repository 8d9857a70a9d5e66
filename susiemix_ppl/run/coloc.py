"""Colocalisation of every pair of loci that overlap, between two results or two studies."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.files import locked
from susiemix_ppl.io.catalogue import Catalogue
from susiemix_ppl.report import coloc_html, tsv
from susiemix_ppl.results.colocalisation.hypotheses import HYPOTHESES, ColocPrior
from susiemix_ppl.results.colocalisation.pairs import (
    COLUMNS,
    NEEDED,
    Findings,
    Row,
    RowStatus,
    compared,
    judged,
)
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.storage.archive import ARCHIVE, Archive
from susiemix_ppl.results.storage.netcdf import load, saved_in
from susiemix_ppl.results.storage.record import as_record
from susiemix_ppl.run.folder import COLOC_FILES, publishing, require_free, require_spared
from susiemix_ppl.run.manifest import results_in
from susiemix_ppl.variants.numbering import Numbering
from susiemix_ppl.variants.region import Region, chromosome_name

Results = Mapping[str, Result]
Input = Result | Results | str | PathLike[str]

_TRAITS_IN_MEMORY = 256
_TYPES = {
    "n_variants": "Int64",
    "tentative": bool,
    **dict.fromkeys([*HYPOTHESES, "overlap_1", "overlap_2", "shared_probability", "p12"], float),
}


class Side(NamedTuple):
    """One input: where its loci are, and how to read one. A lone result may have no region."""

    regions: Mapping[str, Region | None]
    trait: Callable[[str], Findings]


def coloc(
    first: Input,
    second: Input,
    out: str | PathLike[str] | None = None,
    *,
    p1: float | None = None,
    p2: float | None = None,
    p12: float | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """H0 to H4 for each pair of signals in loci that overlap. H4 is that they share their variant.

    What cannot be compared has a row too, with the reason in `note`.

    Parameters
    ----------
    first, second
        A result, a dict of results by locus, a saved result, the output folder of a locus or a
        study, or an lbf_variable file of the eQTL Catalogue.
    out
        A folder in which to write coloc.tsv and report.html.
    p1, p2, p12
        The prior probability that a variant affects only the first trait, only the second, or both.
        Giving any of them gives the answers of R's coloc. By default each signal counts with its
        presence, and 30 pairs or more learn p12, which the table's `attrs["prior"]` then says.
    overwrite
        Whether to replace an earlier result in `out`.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> gwas, gene = (smx.fit(smx.SummaryStats([z, 0], np.eye(2), 9000)) for z in (7, -8))
    >>> coloc(gwas, gene)["H4"].round(2).tolist()
    [1.0]
    """
    given = {k: value for k, value in {"p1": p1, "p2": p2, "p12": p12}.items() if value is not None}
    prior = ColocPrior(**given) if given else None
    sources = [_source(first), _source(second)]
    if out is None:
        return _table(sources, prior)
    out = Path(out)
    require_spared((source for source in sources if isinstance(source, Path)), results_in(out))
    require_free(out, COLOC_FILES, overwrite)
    with locked(out):
        table = _table(sources, prior)
        with publishing(out, overwrite) as draft:
            tsv.write(draft / "coloc.tsv", table)
            (draft / "report.html").write_text(coloc_html(table), encoding="utf-8")
    return table


def _source(given: Input) -> Result | Results | Path:
    if isinstance(given, Mapping) and all(isinstance(each, Result) for each in given.values()):
        return given
    if not isinstance(given, Result | str | PathLike):
        raise InputError(f"coloc takes results or their paths, not a {type(given).__name__}.")
    return given if isinstance(given, Result) else saved_in(Path(given))


def _table(sources: list[Result | Results | Path], prior: ColocPrior | None) -> pd.DataFrame:
    with ExitStack() as files:
        first, second = (_opened(source, files) for source in sources)
        pairs = _overlapping(first, second)
        read1, read2 = (lru_cache(_TRAITS_IN_MEMORY)(side.trait) for side in (first, second))
        found = {(a, b): compared(read1(a), read2(b), prior) for a, b in pairs}
    rows = [{"locus_1": a, "locus_2": b, **row} for (a, b), some in found.items() for row in some]
    learned = judged(rows)
    rows += _alone(first, second, pairs)
    table = pd.DataFrame([{"tentative": False} | row for row in rows], columns=COLUMNS)
    table["status"] = table["status"].map(str)
    table.attrs["prior"] = learned
    return table.astype(dict.fromkeys(COLUMNS, object) | _TYPES)


def _opened(source: Result | Results | Path, files: ExitStack) -> Side:
    if isinstance(source, Mapping):
        sides = {str(name): _lone(result, str(name)) for name, result in source.items()}
        regions = {name: side.regions[name] for name, side in sides.items()}
        return Side(regions, lambda name: sides[name].trait(name))
    if isinstance(source, Result):
        return _lone(source, "")
    if source.name == ARCHIVE:
        archive = files.enter_context(closing(Archive(source)))
        regions = {n: Region(e.chromosome, e.start, e.end) for n, e in archive.entries.items()}
        return Side(regions, partial(_archived, archive))
    if source.suffix == ".nc":
        return _lone(load(source), _name_beside(source))
    catalogue = Catalogue(source, files.enter_context(TemporaryFile()))  # noqa: SIM115
    return Side(catalogue.regions, lambda name: Findings.of_bayes_factors(*catalogue.read(name)))


def _lone(result: Result, name: str) -> Side:
    located, region = result.variants.filter(["chromosome", "position"]).dropna(), None
    if located.shape[1] == 2 and len(located):
        chromosome, start, end = Region.spanning(located)
        region = Region(chromosome_name(chromosome), start, end)
    return Side({name or str(region or "locus"): region}, lambda _: Findings.of(as_record(result)))


def _name_beside(file: Path) -> str:
    """What the output folder that holds this file calls its locus."""
    loci = file.with_name("loci.tsv")
    if file.name in {"result.nc", "posterior.nc"}:
        with suppress(OSError, ValueError, KeyError):
            return pd.read_csv(loci, sep="\t", dtype=str, keep_default_na=False)["locus"].item()
    return ""


def _archived(archive: Archive, locus: str) -> Findings:
    entry = archive.entries[locus]
    if entry.status != "ok":
        return Findings(note=f"has no result ({entry.status}). {entry.reason}")
    return Findings.of(archive.record(locus, NEEDED))


def _overlapping(first: Side, second: Side) -> list[tuple[str, str]]:
    """Pairs of loci along the genome, so that a locus is still in memory for its next partner."""
    ours, theirs = (
        pd.DataFrame(filter(None, side.regions.values()), columns=Region._fields).set_axis(
            [name for name, region in side.regions.items() if region]
        )
        for side in (first, second)
    )
    if len(first.regions) == len(second.regions) == 1:
        # Two lone loci were meant to be compared, and their variants can say why they cannot be.
        if ours.empty or theirs.empty:
            return list(zip(first.regions, second.regions, strict=True))
        theirs = theirs.assign(start=0, end=np.inf)
    elif None in (*first.regions.values(), *second.regions.values()):
        raise InputError("A result needs chromosomes and positions to be compared with a study.")

    numbering = Numbering.of(ours) & Numbering.of(theirs)
    pairs = []
    for chromosome, here in ours.groupby("chromosome", sort=False):
        there = theirs[theirs["chromosome"].isin(numbering.names_for(chromosome))]
        names, (starts, ends) = there.index.to_numpy(), there[["start", "end"]].to_numpy().T
        for name, _, start, end in here.sort_values("start", kind="stable").itertuples():
            pairs += [(name, other) for other in names[(starts <= end) & (ends >= start)]]
    return pairs


def _alone(first: Side, second: Side, pairs: list[tuple[str, str]]) -> list[Row]:
    """Rows for the loci that met none. Of 500 loci and 20,000 genes, those are the loci."""
    if not (first.regions and second.regions):
        return [
            {
                "status": RowStatus.NO_PARTNER,
                "note": f"Study {2 if first.regions else 1} has no loci.",
            }
        ]
    k, side = (1, first) if len(first.regions) <= len(second.regions) else (2, second)
    met = {pair[k - 1] for pair in pairs}
    doubt = "" if pairs else " Are they for the same regions and genome build?"
    return [
        {
            f"locus_{k}": name,
            "status": RowStatus.NO_PARTNER,
            "note": f"No locus of trait {3 - k} overlaps {region}.{doubt}",
        }
        for name, region in side.regions.items()
        if name not in met
    ]
