"""Writing files whole or not at all, and one process at a time."""

import os
import random
import time
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from filelock import FileLock

from susiemix_ppl.errors import InputError

Arrays = tuple[np.ndarray, ...]

_LOCK, _ATTEMPTS = ".susiemix-lock-", 5


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def is_whole_zip(path: Path) -> bool:
    """Whether the archive is there, and all its members pass their checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(archive.namelist()) and archive.testzip() is None
    except Exception:  # Which one depends on where the damage is.
        return False


@contextmanager
def locked(folder: Path, *, group: str = "", wait: bool = False) -> Iterator[None]:
    """Make the folder and keep out all runs but those of the same `group`, if one is named.

    A folder that is new and stays empty is removed again.
    """
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        for attempt in count(1):
            folder.mkdir(parents=True, exist_ok=True)
            with _announced(folder / f"{_LOCK}{group}-{uuid.uuid4().hex}") as own:
                if own is None or not _has_rival(own, group):
                    yield
                    return
            # Two runs that start together see each other, and both step back for a moment.
            if attempt >= _ATTEMPTS and not wait:
                raise InputError(
                    f"Another run is writing to {folder}. Use another --out, or let it finish."
                )
            time.sleep(random.SystemRandom().uniform(0, min(0.03 * attempt, 3)))
    finally:
        with suppress(OSError):
            for path in new:
                path.rmdir()


@contextmanager
def _announced(path: Path) -> Iterator[Path | None]:
    """A locked file of this run's own, or None on a file system that has no locks.

    The lock is the system's, so it ends with the process however that ends.
    """
    lock = FileLock(path)
    try:
        with suppress(OSError, NotImplementedError):
            lock.acquire(timeout=1)
        yield path if lock.is_locked else None
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()


def _has_rival(own: Path, group: str) -> bool:
    """Files that no run holds any longer are removed on the way."""
    for path in set(own.parent.glob(f"{_LOCK}*")) - {own}:
        if group and path.name.startswith(f"{_LOCK}{group}-"):
            continue
        try:
            with FileLock(path, timeout=0), suppress(OSError):
                path.unlink()
        except OSError:  # A timeout, or the file of another user.
            return True
    # A rival may have removed this run's file before it was locked.
    return not own.exists()


@dataclass(frozen=True, eq=False)
class SharedArrays:
    """Arrays by name: in memory or, once `stored`, in files that workers map for themselves."""

    arrays: Mapping[str, np.ndarray | Path]

    def __getitem__(self, name: str) -> np.ndarray:
        array = self.arrays[name]
        return np.load(array, mmap_mode="r") if isinstance(array, Path) else array

    def stored(self, stem: Path) -> SharedArrays:
        paths = {name: Path(f"{stem}-{name}.npy") for name in self.arrays}
        for name, path in paths.items():
            array = np.ascontiguousarray(self[name])
            # A file that is right is left alone, since other shards may be reading it.
            if not _holds(path, array):
                with replacing(path) as draft:
                    np.save(draft, array)
        return SharedArrays(paths)


def cached_arrays(folder: Path, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, worked out by the first process to ask and mapped from files by all."""
    listing = folder / "count"
    with locked(folder, wait=True):
        try:
            paths = (folder / f"{k}.npy" for k in range(int(listing.read_text())))
            return tuple(np.load(path, mmap_mode="r") for path in paths)
        except OSError, ValueError, EOFError:
            arrays = make()
        for k, array in enumerate(arrays):
            with replacing(folder / f"{k}.npy") as draft:
                np.save(draft, array)
        listing.write_text(str(len(arrays)))
        return arrays


def _holds(path: Path, array: np.ndarray) -> bool:
    with suppress(Exception):  # Which one depends on where the damage is.
        found = np.load(path, mmap_mode="r")
        return found.shape == array.shape and zlib.crc32(found.data) == zlib.crc32(array.data)
    return False
