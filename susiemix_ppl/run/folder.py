"""The output folder, which gains all of a run's files or none, and loses none of the user's."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from susiemix_ppl.errors import InputError
from susiemix_ppl.run.manifest import (
    MANIFEST,
    manifest_of,
    read_manifest,
    results_in,
    write_manifest,
)

# The folder of a study's pages.
PAGES = "pages"
# The old result is kept in this folder while a new one takes its place.
PREVIOUS = "susiemix-previous"
# A result is first written to a folder whose name starts like this.
_DRAFT = ".susiemix-draft-"

_COMMON_FILES = (
    "loci.tsv",
    "credible_sets.tsv",
    "tentative_sets.tsv",
    "effects.tsv",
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


def require_free(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Refuse if writing files of these names would cost the user anything not asked for."""
    paths = [folder / name for name in names]
    for place in sorted({folder, *(path.parent for path in paths)}):
        if any(path.exists() and not path.is_dir() for path in (place, *place.parents)):
            raise InputError(f"{place} cannot be a folder: a file is in its way.")
    results = results_in(folder)
    for path in sorted(set(paths) - set(results)):
        if path.exists():
            raise InputError(
                f"{path} has the name of a result, but is not as susiemix 0.3 or later wrote "
                "it. It will not be replaced: move or delete it, or use another --out."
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


def remove_results(folder: Path, but: Collection[Path] = ()) -> None:
    doomed = [path for path in results_in(folder) if path not in but]
    for path in doomed:
        path.unlink(missing_ok=True)
    for subfolder in {path.parent for path in doomed} - {folder}:
        with suppress(OSError):
            subfolder.rmdir()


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
        names = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
        require_free(folder, names, overwrite)
        write_manifest(draft, manifest_of(draft, names))
        if earlier := results_in(folder):
            _link([*earlier, folder / MANIFEST], folder, copy)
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
    if earlier := results_in(previous):
        with TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch:
            _link([*earlier, previous / MANIFEST], previous, Path(scratch, "old"))
            _move_in(Path(scratch, "old"), folder)
            previous.rename(Path(scratch, "done"))


def _move_in(draft: Path, folder: Path) -> None:
    """Until it is done the manifest lists both results, so that a kill leaves no file unclaimed."""
    names = [path.relative_to(draft) for path in reversed(results_in(draft))]
    write_manifest(folder, read_manifest(folder) | read_manifest(draft))
    remove_results(folder, but={folder / name for name in names} - {folder / "loci.tsv"})
    for name in (*names, Path(MANIFEST)):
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
