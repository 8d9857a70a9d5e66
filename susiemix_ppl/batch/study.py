"""A study's run from start to finish, which can be cut off anywhere and resumed."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.analysis import Settings, analyse
from susiemix_ppl.api import require_count
from susiemix_ppl.batch.merge import FindRepeats, merge
from susiemix_ppl.batch.runner import run_tasks
from susiemix_ppl.batch.task import Job, Task
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import replacing
from susiemix_ppl.io.folder import remove_results, require_free
from susiemix_ppl.machine import available_cores
from susiemix_ppl.version import __version__

# A larger input is known by its size and its time of change, not by its content.
_MOST_HASHED_BYTES = 256_000_000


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


def claim(
    out: Path, files: Iterable[Path], settings: Settings, batch: Batch, **options: Any
) -> Path:
    """The working folder for exactly these inputs and settings."""
    described = {
        "version": __version__,
        "inputs": [_identity(file) for file in files],
        **asdict(settings),
        **options,
    }
    wanted = json.loads(json.dumps(described, default=_as_json))
    manifest, text = out / "parts" / "run.json", json.dumps(wanted, indent=1, sort_keys=True)
    found = json.loads(manifest.read_text()) if manifest.exists() else None
    if found is None:
        require_free(out, batch.overwrite)
    elif found != wanted:
        if not batch.overwrite:
            changed = sorted(key for key in found | wanted if found.get(key) != wanted.get(key))
            raise InputError(
                f"{out} holds a run that differs in its {', '.join(changed)}. Use another --out, "
                "or --overwrite to discard it."
            )
        shutil.rmtree(manifest.parent / _key(json.dumps(found, indent=1, sort_keys=True)), True)
        for report in out.glob("reports/*/"):
            remove_results(report)
    # Named after the run, so that even runs that start together cannot share a part.
    parts = manifest.parent / _key(text)
    parts.mkdir(parents=True, exist_ok=True)
    if found != wanted:
        remove_results(out)
        with replacing(manifest) as draft:
            draft.write_text(text)
    return parts.absolute()


def run_study(
    job: Job, tasks: list[Task], batch: Batch, find_repeats: FindRepeats | None = None
) -> pd.DataFrame:
    """Run, merge, and return the table of loci. A shard returns only `locus` and `status`."""
    by_name, out = {task.name: task for task in tasks}, job.parts.parent.parent
    for name in batch.reports:
        if name not in by_name:
            raise InputError(f"There is no locus '{name}' to report. See loci.tsv for their names.")
    if batch.shard:
        index, count = batch.shard
        tasks = tasks[len(tasks) * (index - 1) // count : len(tasks) * index // count]
    run_tasks(job, tasks, batch.cores or available_cores(), batch.scheduler)
    if batch.shard:
        return pd.DataFrame([(t.name, job.status(t)) for t in tasks], columns=["locus", "status"])
    loci = merge(job, tasks, out, find_repeats)
    for name in batch.reports:
        task = by_name[name]
        folder = report_folder(out, name)
        analyse(job.source.load(task), folder, job.settings_for(task), name=name, overwrite=True)
    return loci


def report_folder(out: str | Path, locus: str) -> Path:
    """Whatever the locus is called, this is one plain name inside `out`."""
    safe = re.sub(r"[^\w-]", "_", locus, flags=re.ASCII)[:80]
    return Path(out, "reports", safe if safe == locus else f"{safe}-{_key(locus)[:6]}")


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _identity(file: Path) -> str:
    status = file.stat()
    if status.st_size > _MOST_HASHED_BYTES:
        return f"{status.st_size} bytes at {status.st_mtime_ns}"
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _as_json(value: Any) -> Any:
    return vars(value) if isinstance(value, CaseControl) else np.asarray(value).tolist()
