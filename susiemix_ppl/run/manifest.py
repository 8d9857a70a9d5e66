"""The record of what susiemix wrote in a folder. Nothing else is ever replaced or deleted."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from susiemix_ppl.files import replacing

MANIFEST = ".susiemix-manifest.json"

# Files' paths within the folder, each with its fingerprint.
Manifest = set[tuple[str, str]]


def manifest_of(folder: Path, names: Iterable[str]) -> Manifest:
    return {(name, _fingerprint(folder / name)) for name in names}


def read_manifest(folder: Path) -> Manifest:
    """One that is missing or damaged lists nothing."""
    with suppress(OSError, ValueError, TypeError):
        listed = json.loads((folder / MANIFEST).read_bytes())
        return {(name, mark) for name, mark in listed if _is_inside(Path(name))}
    return set()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(sorted(manifest), indent=0))


def results_in(folder: Path) -> list[Path]:
    """The files that an earlier run wrote there, and that have not changed since."""
    names = {name for name, mark in read_manifest(folder) if _fingerprint(folder / name) == mark}
    # loci.tsv comes first out and last in, so that it is there only beside a whole result.
    return [folder / name for name in sorted(names, key=lambda name: (name != "loci.tsv", name))]


def _is_inside(name: Path) -> bool:
    return not name.anchor and ".." not in name.parts


def _fingerprint(path: Path) -> str:
    with suppress(OSError):
        status = path.stat()
        return _hash(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    return "unreadable"


# A run asks several times, and a study's files can be gigabytes.
@lru_cache(maxsize=200_000)
def _hash(path: Path, _stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
