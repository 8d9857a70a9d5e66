"""Where and how a study runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from susiemix_ppl.checks import require_count
from susiemix_ppl.errors import InputError
from susiemix_ppl.machine import available_cores


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Where and how a study runs. None of it changes the results.

    Parameters
    ----------
    cores
        How many to use on this machine: by default, all.
    scheduler
        The address of a Dask scheduler, whose workers must see the same files.
    shard
        (i, n): do only the i-th of n shares, counting from 1, and merge nothing.
    reports
        Loci that also get a folder of their own, with a full report.
    overwrite
        Whether to discard what other inputs or settings left in the folder.
    """

    cores: int | None = None
    scheduler: str | None = None
    shard: tuple[int, int] | None = None
    reports: Sequence[str] = ()
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.cores is not None:
            require_count("cores", self.cores, least=1)
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise InputError("A shard is I/N, with I from 1 to N.")
        if self.shard and self.reports:
            raise InputError("A shard writes no reports. Give --report to the run that merges.")
        if self.scheduler and self.cores is not None:
            raise InputError("--cores has no effect with --scheduler: set it for the workers.")

    @property
    def workers(self) -> int:
        return self.cores or available_cores()
