"""Writing files whole or not at all, and one process at a time."""

import os
import sys
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from susiemix_ppl.errors import InputError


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
def locked(folder: Path, *, shared: bool = False, wait: bool = False) -> Iterator[None]:
    """Make the folder and keep other runs out. If it is new and stays empty, it is removed again.

    The lock is the system's, so it ends with the process however that ends.
    """
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
            try:
                fcntl.flock(handle, mode)
            except BlockingIOError:
                raise InputError(
                    f"Another run is writing to {folder}. Use another --out, or let it finish."
                ) from None
            except OSError:  # Some network file systems have no locks.
                pass
        try:
            yield
        finally:
            with suppress(OSError):
                for path in new:
                    path.rmdir()
