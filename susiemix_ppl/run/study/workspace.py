"""A study's folder, which belongs to one set of inputs and settings."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import locked, replacing
from susiemix_ppl.results.storage.archive import ARCHIVE, Archive
from susiemix_ppl.run.folder import (
    PRIOR_FILES,
    STUDY_FILES,
    recover,
    remove_results,
    require_free,
    require_spared,
)
from susiemix_ppl.run.manifest import MANIFEST, results_in
from susiemix_ppl.version import __version__

# A larger input is known by its size and its time of change, not by its content.
_MOST_HASHED_BYTES = 256_000_000
_KEY_LENGTH = 16
# A run that is to replace another keeps its own description, and the other's reports, in this file.
_PLAN = "replacing.json"


@contextmanager
def workspace(
    out: Path, inputs: Sequence[Path], options: Mapping[str, Any], overwrite: bool, is_shard: bool
) -> Iterator[Path]:
    """The working folder for exactly these inputs and options. Only shards may share `out`.

    Nothing of an earlier run is touched until `retire_earlier`.
    """
    described = {"version": __version__, "inputs": list(map(_identity, inputs)), **options}
    text = json.dumps(described, indent=1, sort_keys=True, default=_as_json)
    # Named after the run, so that even runs that start together cannot share a part.
    parts = out / "parts" / _key(text)
    require_free(out, STUDY_FILES, overwrite=True)
    require_free(parts.parent, (), overwrite=True)
    with locked(out, group=parts.name * is_shard):
        # Shards that start together take turns here.
        with locked(parts.parent, wait=True):
            recover(out)
            is_new = not parts.exists()
            _enrol(parts, text, inputs, overwrite)
        try:
            yield parts.absolute()
        except InputError:
            # A run that is refused before its first result must not stand in the way of the next.
            if is_new and not is_shard and not any(parts.glob("*.zip")):
                shutil.rmtree(parts)
            raise


def _enrol(parts: Path, text: str, inputs: Sequence[Path], overwrite: bool) -> None:
    out, description = parts.parent.parent, parts.parent / "run.json"
    runs = [path for path in parts.parent.glob("[0-9a-f]" * _KEY_LENGTH) if path.is_dir()]
    others, results = [run for run in runs if run != parts], results_in(out)
    found = _read(description)
    if description.exists() and not (found or runs):
        raise InputError(f"{description} is not susiemix's. Move it, or use another --out.")
    reports = _reports_in(out)
    require_spared(inputs, [*others, *results, *(f for r in reports for f in results_in(r))])

    # The folder is still this run's if another began to replace it, but never finished.
    is_own = parts in runs and (not others or found == json.loads(text))
    is_own &= all(path.name in STUDY_FILES + PRIOR_FILES or path.parent != out for path in results)
    # Shards and resumed runs need not repeat --overwrite.
    if (others or results) and not (is_own or is_replacing(parts)):
        if others and not overwrite:
            wanted = json.loads(text)
            changed = sorted(key for key in found | wanted if found.get(key) != wanted.get(key))
            how = ", ".join(changed) if found and changed else "inputs or settings"
            raise InputError(
                f"{out} holds a run that differs in its {how}. Use another --out, or --overwrite "
                "to replace it."
            )
        # Parts may be deleted once a study is done, but what is left is still a result.
        require_free(out, STUDY_FILES, overwrite)
        parts.mkdir(exist_ok=True)
        with replacing(parts / _PLAN) as draft:
            draft.write_text(json.dumps({"run": text, "reports": [path.name for path in reports]}))
    elif not is_replacing(parts):
        parts.mkdir(exist_ok=True)
        _describe(parts, text)


def is_replacing(parts: Path) -> bool:
    """Whether this run has yet to take the place of another."""
    return (parts / _PLAN).exists()


def retire_earlier(parts: Path) -> None:
    """Once a run's results are in place, delete the parts and reports of those that it replaces."""
    if not is_replacing(parts):
        return
    plan = json.loads((parts / _PLAN).read_text())
    for folder in (parts.parent.parent / "reports" / Path(name).name for name in plan["reports"]):
        remove_results(folder)
        with suppress(OSError):
            (folder / MANIFEST).unlink()
            folder.rmdir()
    for run in set(parts.parent.glob("[0-9a-f]" * _KEY_LENGTH)) - {parts}:
        shutil.rmtree(run, ignore_errors=True)
    _describe(parts, plan["run"])
    (parts / _PLAN).unlink()


def _describe(parts: Path, text: str) -> None:
    if _read(parts.parent / "run.json") != json.loads(text):
        with replacing(parts.parent / "run.json") as draft:
            draft.write_text(text)


def _read(description: Path) -> dict[str, Any]:
    """It only explains a refusal, so a run can do without one that is damaged."""
    with suppress(OSError, ValueError):
        found = json.loads(description.read_bytes())
        if isinstance(found, dict) and {"version", "inputs", "prior"} <= found.keys():
            return found
    return {}


def report_folder(out: str | Path, locus: str) -> Path:
    """Whatever the locus is called, this is one plain name inside `out`."""
    safe = re.sub(r"[^\w-]", "_", locus, flags=re.ASCII)[:80]
    return Path(out, "reports", safe if safe == locus else f"{safe}-{_key(locus)[:6]}")


def _reports_in(out: Path) -> list[Path]:
    """The folders of the loci of an earlier run. Any others under reports/ are the user's."""
    if not (folders := set(out.glob("reports/*"))):
        return []
    with suppress(InputError), closing(Archive(out / ARCHIVE)) as archive:
        return sorted({report_folder(out, name) for name in archive.entries} & folders)
    return []


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_LENGTH]


def _identity(file: Path) -> str:
    status = file.stat()
    if status.st_size > _MOST_HASHED_BYTES:
        return f"{status.st_size} bytes at {status.st_mtime_ns}"
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _as_json(value: Any) -> Any:
    return vars(value) if isinstance(value, CaseControl) else np.asarray(value).tolist()
