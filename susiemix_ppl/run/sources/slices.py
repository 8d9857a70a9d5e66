"""Summary statistics cut into a file for each locus, so that a worker reads only its own rows."""

import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Ints
from susiemix_ppl.files import is_whole_zip, locked, replacing
from susiemix_ppl.run.sources.tasks import Task

# Rows of a file, and the `index` of the task that each is for.
Piece = tuple[pd.DataFrame, Ints]

_MOST_HELD_ROWS = 400_000


@dataclass(frozen=True)
class Slices:
    """They hold the file's own cells, so a locus is read just as it would be by itself."""

    stem: Path

    def path(self, index: int) -> Path:
        return Path(f"{self.stem}-{index}.cells")

    def read(self, index: int) -> list[pd.DataFrame]:
        with zipfile.ZipFile(self.path(index)) as archive:
            members = map(archive.read, archive.namelist()[1:])
            tables = [pd.read_feather(io.BytesIO(content)) for content in members]
        return [pd.concat(tables, ignore_index=True).rename(columns=int)] if tables else []

    def write(self, tasks: Sequence[Task], cut: Callable[[list[Task]], Iterator[Piece]]) -> None:
        """Those that are missing or damaged. Of shards that start together, one cuts for all."""
        with locked(self.stem.parent, wait=True), ExitStack() as finished:
            waiting = [t for t in tasks if not (t.excluded or is_whole_zip(self.path(t.index)))]
            if not waiting:
                return
            drafts = {
                t.index: finished.enter_context(replacing(self.path(t.index))) for t in waiting
            }
            for task in waiting:
                with zipfile.ZipFile(drafts[task.index], "w") as archive:
                    archive.writestr("locus", task.name)
            held: list[Piece] = []
            for piece in cut(waiting):
                held.append(piece)
                if sum(len(owners) for _, owners in held) > _MOST_HELD_ROWS:
                    _append(held, drafts)
                    held = []
            if held:
                _append(held, drafts)


def _append(pieces: list[Piece], drafts: dict[int, Path]) -> None:
    cells = pd.concat([cells for cells, _ in pieces], ignore_index=True).rename(columns=str)
    owners = np.concatenate([owners for _, owners in pieces])
    for index, rows in cells.groupby(owners):
        content = io.BytesIO()
        rows.reset_index(drop=True).to_feather(content, compression="lz4")
        with zipfile.ZipFile(drafts[index], "a") as archive:
            archive.writestr(str(len(archive.namelist())), content.getvalue())
