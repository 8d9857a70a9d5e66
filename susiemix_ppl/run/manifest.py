"""The record of what susiemix wrote in a folder. Nothing else is ever replaced or deleted."""

import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from susiemix_ppl.files import replacing

MANIFEST = ".susiemix-manifest.json"
# A file is known by its size and so many of its first bytes, which survive a copy as times do not.
_HEAD_BYTES = 65_536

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
    with suppress(OSError), path.open("rb") as file:
        return f"{path.stat().st_size}:{zlib.crc32(file.read(_HEAD_BYTES)):x}"
    return "unreadable"
