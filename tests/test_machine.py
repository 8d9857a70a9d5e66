import os

import psutil
import pytest

from susiemix_ppl import machine

GB = 10**9
V1 = "5:memory:/slurm/job/step\n3:cpu,cpuacct:/slurm/job/step\n0::/\n"
V2 = "0::/slurm/job/step\n"


def limits_of_v1(group, memory, quota):
    return {
        f"memory/{group}/memory.limit_in_bytes": memory,
        f"cpu,cpuacct/{group}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{group}/cpu.cfs_period_us": 100_000,
    }


def limits_of_v2(group, memory, quota):
    return {f"{group}/memory.max": memory, f"{group}/cpu.max": f"{quota} 100000"}


@pytest.mark.parametrize(
    ("own", "files", "gigabytes", "cores"),
    [
        (V1, limits_of_v1("slurm/job/step", 2 * GB, 150_000), 2, 2),
        (V1, limits_of_v1("slurm/job", GB, 50_000) | limits_of_v1("slurm", 9 * GB, -1), 1, 1),
        (V1, limits_of_v1(".", 3 * GB, 400_000), 3, 4),
        (V1, limits_of_v1(".", 2**63 - 4096, -1), 500, 64),
        (V2, limits_of_v2("slurm/job", 2 * GB, 300_000) | limits_of_v2(".", "max", "max"), 2, 3),
        (V2, limits_of_v2("slurm/job/step", "max", "max"), 500, 64),
    ],
    ids=["v1", "v1 above", "v1 container", "v1 unlimited", "v2 above", "v2 unlimited"],
)
def test_limits_of_control_groups(tmp_path, monkeypatch, own, files, gigabytes, cores):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".rstrip() + "\n")
    memory, used = psutil.virtual_memory(), psutil.Process().memory_info()
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_ALL_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory._replace(available=500 * GB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: used._replace(rss=0))
    assert (machine.available_memory(), machine.available_cores()) == (gigabytes * GB, cores)
