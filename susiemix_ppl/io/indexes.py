"""Whether an index is that of the file beside it.

One that is left from an earlier version hides variants, and the libraries do not check. Times of
change cannot tell, because copying and downloading reset them.
"""

import gzip
import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path

_LARGEST_BLOCK = 2**16
_TABIX_DEPTH = 5


def bgen_contigs(path: Path) -> list[str] | None:
    """The chromosomes of a .bgi index, if its variants end where the file does."""
    query = "SELECT chromosome, max(file_start_position + size_in_bytes) FROM Variant GROUP BY 1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}.bgi?mode=ro", uri=True)) as index:
            ends = dict(index.execute(query))
    except sqlite3.Error:
        return None
    return list(ends) if max(ends.values(), default=0) == path.stat().st_size else None


def has_tabix_index(path: Path) -> bool:
    """The records of a .tbi or .csi index must end where the file does."""
    # This is the order in which htslib looks for them.
    index = next(filter(Path.exists, (Path(f"{path}.csi"), Path(f"{path}.tbi"))), None)
    if index is None:
        return False
    try:
        block, offset = divmod(_end_of_records(gzip.decompress(index.read_bytes())), _LARGEST_BLOCK)
        if not 0 < path.stat().st_size - block < 2 * _LARGEST_BLOCK:
            return False
        with path.open("rb") as file:
            file.seek(block)
            rest = gzip.decompress(file.read())
    except OSError, EOFError, zlib.error, struct.error:
        return False
    return len(rest) >= offset and not rest[offset:].strip()


def _end_of_records(index: bytes) -> int:
    """The last virtual offset of any chunk. See the tabix and CSI specifications."""
    at = 4

    def read(layout: str) -> tuple[int, ...]:
        nonlocal at
        values = struct.unpack_from(f"<{layout}", index, at)
        at += struct.calcsize(f"<{layout}")
        return values

    is_csi = index.startswith(b"CSI")
    if is_csi:
        _, depth, n_extra = read("3i")
        (n_contigs,) = read(f"{n_extra}xi")
    else:
        depth, (n_contigs, *_, n_extra) = _TABIX_DEPTH, read("8i")
        read(f"{n_extra}x")
    end, n_real_bins = 0, (8 ** (depth + 1) - 1) // 7
    for _ in range(n_contigs):
        for _ in range(*read("i")):
            number, n_chunks = read("I8xi" if is_csi else "Ii")
            offsets = read(f"{2 * n_chunks}Q")
            if number < n_real_bins:  # The one beyond them holds counts.
                end = max((end, *offsets))
        if not is_csi:
            read(f"{8 * read('i')[0]}x")
    return end
