"""The cores and memory that this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from susiemix_ppl.errors import SMALLER, InputError

_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    """In a container or a cluster job this is its share of the machine, not all of it."""
    import loky

    return loky.cpu_count()


def available_memory() -> int:
    """Free bytes, within any limit of the container, the cluster job or `ulimit -v`."""
    limits = *_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")
    process = psutil.Process()
    used = process.memory_info()
    left = [limit - used.rss for limit in limits]
    if hasattr(process, "rlimit") and (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        left.append(addresses - used.vms)
    return max(min([psutil.virtual_memory().available, *left]), 0)


def _limits(controller: str, file: str) -> Iterator[int]:
    """The number in this file, for each control group around this process that sets a limit.

    Version 1 has a tree for each controller. Version 2 has one, whose controller is "".
    """
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        # A container has only its own part of the tree, at the top.
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield int((_ALL_GROUPS / controller / folder / file).read_text())


def require_memory(n_floats: float, purpose: str) -> None:
    """Refuse at once what would otherwise end in swapping or a killed process."""
    needed = 8 * n_floats
    if needed > 1e8 and needed > (available := available_memory()):
        raise InputError(
            f"The problem is too large for memory: {purpose} needs {needed / 1e9:,.1f} GB and "
            f"{available / 1e9:,.1f} GB is free. {SMALLER}"
        )
