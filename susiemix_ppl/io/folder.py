"""The output folder, which gains all of a run's files or none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from susiemix_ppl.errors import InputError

# loci.tsv comes first out and last in, so that it is there only beside a whole result.
_RESULT_FILES = (
    *("loci.tsv", "variants.tsv", "variants.tsv.gz", "credible_sets.tsv", "dropped.tsv"),
    *("lbf.tsv", "lbf.tsv.gz", "comparison.tsv", "result.nc", "posterior.nc", "report.html"),
)


def require_free(folder: Path, overwrite: bool) -> None:
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} cannot be a folder: a file is in its way.")
    taken = [name for name in _RESULT_FILES if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(f"{folder} already holds {taken[0]}. Use another --out, or --overwrite.")


def remove_results(folder: Path) -> None:
    for name in _RESULT_FILES:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """A place to write. If all goes well, its files replace the folder's earlier result."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
        yield Path(draft)
        remove_results(folder)
        for file in sorted(Path(draft).iterdir(), key=lambda file: file.name == "loci.tsv"):
            os.replace(file, folder / file.name)
