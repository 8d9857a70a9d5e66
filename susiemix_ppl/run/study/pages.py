"""A study's pages. Each worker prepares those of its loci, and the merge frames and links them."""

from collections.abc import Sequence
from pathlib import Path

from susiemix_ppl.report import tables
from susiemix_ppl.report.appearance import association
from susiemix_ppl.report.columns import NOTABLE_PIP
from susiemix_ppl.report.locus import locus_body
from susiemix_ppl.report.page import framed, library, page_name
from susiemix_ppl.run.analysis import Analysis
from susiemix_ppl.run.folder import PAGES, write_signed

OUTSIDE_COLUMNS = ["locus", "variant", "pip", "z"]


def prepared(done: Analysis, name: str, inputs: Sequence[str | Path]) -> dict[str, bytes]:
    """A part's members: the top −log₁₀ p, notable variants in no set, and a page if it has news."""
    result, comparison = done
    top = result.variants["z"].abs().argmax()
    is_outside = result.pip.to_numpy() >= NOTABLE_PIP
    for found in result.credible_sets:
        is_outside[found.indices] = False
    members = {"top": str(association(result.variants)[top]).encode()}
    if is_outside.any():
        outside = result.variants[is_outside].reset_index().assign(locus=name)
        members["outside"] = tables.as_rows(outside, OUTSIDE_COLUMNS).encode()
    is_doubted = result.diagnostics.warnings or (comparison and not comparison.agrees)
    if result.signals or is_doubted or is_outside.any():
        members["page"] = locus_body(result, name, None, comparison, inputs).encode()
    return members


def write_libraries(out: Path) -> None:
    (out / PAGES).mkdir()
    for kind in ("js", "css"):
        write_signed(out / PAGES / f"susiemix.{kind}", library(kind))


def write_page(out: Path, name: str, body: bytes, warnings: Sequence[str]) -> str:
    """Returns the way to it from the overview."""
    link = f"{PAGES}/{page_name(name)}"
    write_signed(out / link, framed(f"Fine-mapping of {name}", body.decode(), ".", warnings))
    return link
