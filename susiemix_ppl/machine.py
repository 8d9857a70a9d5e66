"""The cores and memory that this process may use."""

import os
from pathlib import Path

import psutil

from susiemix_ppl.errors import InputError


def available_cores() -> int:
    """On a cluster this is the job's share of the node, not all of it."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> int:
    """Free bytes, within the limit of the container or the cluster job if there is one."""
    free, groups = psutil.virtual_memory().available, Path("/proc/self/cgroup")
    if not groups.exists():
        return free
    group = Path(groups.read_text().strip().rpartition(":")[2].lstrip("/"))
    files = (Path("/sys/fs/cgroup", folder, "memory.max") for folder in (group, *group.parents))
    limits = [file.read_text().strip() for file in files if file.exists()]
    used = psutil.Process().memory_info().rss
    return min([free, *(int(limit) - used for limit in limits if limit.isdigit())])


def require_memory(n_floats: float, purpose: str) -> None:
    """Refuse at once what would otherwise end in swapping or a killed process."""
    needed = 8 * n_floats
    if needed > 1e8 and needed > (available := available_memory()):
        raise InputError(
            f"The problem is too large for memory: {purpose} needs {needed / 1e9:,.1f} GB and "
            f"{available / 1e9:,.1f} GB is free. Use a narrower region or a larger machine."
        )
