"""What every source of loci offers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from susiemix_ppl.data.locus import Data
from susiemix_ppl.run.sources.references.base import Reference
from susiemix_ppl.run.sources.tasks import Request, Task
from susiemix_ppl.variants.region import Region

# Ends the name of a folder that a source fills as it goes, and that a finished study deletes.
CACHE = "-cache"


class Source(Protocol):
    """Files from which any locus can be loaded. Opening one checks them, and writes nothing."""

    @property
    def notes(self) -> Sequence[str]:
        """What was assumed or left out, whatever the locus."""

    @property
    def references(self) -> Sequence[Reference]:
        """Each cohort's LD."""

    def planned(self, regions: Sequence[Region]) -> Source:
        """With all settled that depends on which loci will be asked for."""

    def load(self, request: Request) -> Data: ...

    def files(self) -> list[Path]:
        """All that the loci depend on."""

    def options(self) -> dict[str, Any]:
        """All else that they depend on."""

    def stored(self, stem: Path, tasks: Sequence[Task]) -> Source:
        """Small enough to send to workers: the rest is in files whose names begin with `stem`."""

    def memory(self, task: Task) -> float:
        """Roughly the bytes that the task needs."""
