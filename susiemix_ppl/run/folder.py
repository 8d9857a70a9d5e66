"""The output folder, which gains all of a run's files or none, and loses none of the user's."""

import gzip
import mmap
import os
import re
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from susiemix_ppl.errors import InputError

# A name does not make a file ours, so each has a mark: what every version has written in it.
# loci.tsv comes first out and last in, so that it is there only beside a whole result.
_MARKS = {
    "loci.tsv": rb"\Alocus\tstatus\treason\t",
    "variants.tsv": rb"\Alocus\tvariant\tchromosome\tposition\teffect_allele\t.*\tpip\t",
    "credible_sets.tsv": rb"\Alocus\tset\t.*\tpip\t.*\tpurity\t",
    "tentative_sets.tsv": rb"\Alocus\tset\t.*\tpurity\t.*\treason\s",
    "dropped.tsv": rb"\Alocus\tvariant\treason\s",
    "lbf.tsv": rb"\Alocus\tvariant\tchromosome\tposition(\tlbf_variable\d+)*\r?\n",
    "comparison.tsv": rb"\Alocus\tvariant\tfit\tposterior\t",
    "coloc.tsv": rb"\Alocus_1\tsignal_1\tlead_1\tlocus_2\t",
    "enrichment.tsv": rb"\Aannotation\testimate\tlower\tupper\tused\r?\n",
    # One that `save_prior` wrote has no summary, and is the user's.
    "prior.json": rb'\A\{\s*"susiemix_prior": \d+,\s*"summary"',
    "results.zip": rb"(?s)\APK\x03\x04.{26}susiemix\.json",
    "result.nc": rb'(?s)\A\x89HDF.*"susiemix',
    "posterior.nc": rb'(?s)\A\x89HDF.*"susiemix',
    "report.html": rb"Made by susiemix-ppl",
}
_RESULT_FILES = (*_MARKS, "variants.tsv.gz", "lbf.tsv.gz")
_LONGEST_HEADER = 10_000
# The folder of a study's pages. Each is signed with its name, so a renamed copy is the user's.
PAGES = "pages"
# Where a result is while another takes its place, and how the folders of unfinished ones begin.
PREVIOUS, _DRAFT = "susiemix-previous", ".susiemix-draft-"

_COMMON_FILES = (
    "loci.tsv",
    "credible_sets.tsv",
    "tentative_sets.tsv",
    "dropped.tsv",
    "report.html",
)
STUDY_FILES = (
    *(*_COMMON_FILES, "variants.tsv.gz", "lbf.tsv.gz", "results.zip"),
    *(f"{PAGES}/susiemix.js", f"{PAGES}/susiemix.css"),
)
PRIOR_FILES = ("prior.json", "enrichment.tsv")
COLOC_FILES = ("coloc.tsv", "report.html")


def locus_files(method: str) -> tuple[str, ...]:
    of_check = ("comparison.tsv", "posterior.nc") if method == "check" else ()
    return (*_COMMON_FILES, "variants.tsv", "lbf.tsv", "result.nc", *of_check)


def results_in(folder: Path) -> list[Path]:
    """The files that an earlier run wrote there, but for those in `PAGES`."""
    return [folder / name for name in _RESULT_FILES if _is_result(folder / name)]


def write_signed(path: Path, text: str) -> None:
    """Write a file of `PAGES`, so that later runs know it as ours."""
    path.write_bytes(_signature(path) + text.encode())


def _signature(path: Path) -> bytes:
    words = f"susiemix-ppl wrote {path.name}"
    return os.fsencode(f"<!-- {words} -->\n" if path.suffix == ".html" else f"/* {words} */\n")


def _is_signed(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_signature(path))) == _signature(path)
    return False


def _is_result(path: Path) -> bool:
    mark = re.compile(_MARKS[path.name.removesuffix(".gz")])
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            if ".tsv" in path.name:
                return bool(mark.search(file.readline(_LONGEST_HEADER)))
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return bool(mark.search(content))
    except (OSError, EOFError, ValueError, zlib.error):
        return False


def require_free(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Refuse if writing files of these names would cost the user anything not asked for."""
    paths = [folder / name for name in names]
    for place in sorted({folder, *(path.parent for path in paths)}):
        if any(path.exists() and not path.is_dir() for path in (place, *place.parents)):
            raise InputError(f"{place} cannot be a folder: a file is in its way.")
    results = results_in(folder)
    for path in paths:
        if path not in results and path.exists() and not _is_signed(path):
            raise InputError(
                f"{path} has the name of a result, but is not one that susiemix wrote, or is "
                "damaged. It will not be replaced: move it, or use another --out."
            )
    if results and not overwrite:
        raise InputError(
            f"{folder} already holds {results[0].name}. Use another --out, or --overwrite."
        )


def require_spared(inputs: Iterable[Path], doomed: Iterable[Path]) -> None:
    """An earlier result can be the input of the run that would replace it."""
    places = {path.resolve() for path in doomed}
    for path in inputs:
        if places & {path.resolve(), *path.resolve().parents}:
            raise InputError(
                f"{path} is an input of this run, which would also delete it. Use another --out."
            )


def _with_pages(folder: Path) -> list[Path]:
    return [*results_in(folder), *filter(_is_signed, folder.glob(f"{PAGES}/*"))]


def remove_results(folder: Path, but: Collection[Path] = ()) -> None:
    doomed = [path for path in _with_pages(folder) if path not in but]
    for path in doomed:
        path.unlink(missing_ok=True)
    if any(path.parent != folder for path in doomed):
        with suppress(OSError):
            (folder / PAGES).rmdir()


@contextmanager
def publishing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """A place to write. If all goes well, its files replace the folder's earlier result.

    While they do, that result is whole in `PREVIOUS`. The caller has locked the folder.
    """
    recover(folder)
    with TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch:
        draft, copy = Path(scratch, "new"), Path(scratch, "old")
        draft.mkdir()
        yield draft
        # The folder may have changed since the run began, and locks may not reach other machines.
        require_free(folder, _names_in(draft), overwrite)
        if earlier := _with_pages(folder):
            _link(earlier, folder, copy)
            copy.rename(folder / PREVIOUS)
        try:
            _move_in(draft, folder)
        except BaseException:
            _restore(folder)
            raise
        if earlier:
            (folder / PREVIOUS).rename(copy)


def recover(folder: Path) -> None:
    """After a run was killed, put back the result that it was replacing, and clear its drafts."""
    _restore(folder)
    for draft in folder.glob(f"{_DRAFT}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _restore(folder: Path) -> None:
    previous = folder / PREVIOUS
    if earlier := _with_pages(previous):
        with TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch:
            _link(earlier, previous, Path(scratch, "old"))
            _move_in(Path(scratch, "old"), folder)
            previous.rename(Path(scratch, "done"))


def _names_in(draft: Path) -> list[str]:
    files = (str(path.relative_to(draft)) for path in draft.rglob("*") if path.is_file())
    return sorted(files, key=lambda name: name == "loci.tsv")


def _move_in(draft: Path, folder: Path) -> None:
    names = _names_in(draft)
    remove_results(folder, but={folder / name for name in names if name != "loci.tsv"})
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        os.replace(draft / name, folder / name)


def _link(paths: list[Path], source: Path, target: Path) -> None:
    """A second name for each file takes no room, but not every file system has them."""
    for path in paths:
        twin = target / path.relative_to(source)
        twin.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path, twin)
        except OSError:
            shutil.copy2(path, twin)
