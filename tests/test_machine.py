import subprocess
import sys

import numpy as np
import psutil
import pytest

from susiemix_ppl import machine

GB = 10**9
V1 = "5:memory:/slurm/job/step\n3:cpu,cpuacct:/slurm/job/step\n0::/\n"
V2 = "0::/slurm/job/step\n"


V1_LIMIT, V2_LIMIT = "memory/{}/memory.limit_in_bytes".format, "{}/memory.max".format


@pytest.mark.parametrize(
    ("own", "files", "gigabytes"),
    [
        (V1, {V1_LIMIT("slurm/job/step"): 2 * GB}, 2),
        (V1, {V1_LIMIT("slurm/job"): GB, V1_LIMIT("slurm"): 9 * GB}, 1),
        (V1, {V1_LIMIT("."): 3 * GB}, 3),
        (V1, {V1_LIMIT("."): 2**63 - 4096}, 500),
        (V2, {V2_LIMIT("slurm/job"): 2 * GB, V2_LIMIT("."): "max"}, 2),
        (V2, {V2_LIMIT("slurm/job/step"): "max"}, 500),
    ],
    ids=["v1", "v1 above", "v1 container", "v1 unlimited", "v2 above", "v2 unlimited"],
)
def test_limits_of_control_groups(tmp_path, monkeypatch, own, files, gigabytes):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".rstrip() + "\n")
    memory, used = psutil.virtual_memory(), psutil.Process().memory_info()
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_ALL_GROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory._replace(available=500 * GB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: used._replace(rss=0))
    assert machine.available_memory() == gigabytes * GB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.parametrize("size", [9_000, 30_000])
def test_oversized_input_is_refused_under_a_limit_on_addresses(tmp_path, size):
    np.lib.format.open_memmap(tmp_path / "ld.npy", "w+", np.float32, (size, size))
    (tmp_path / "z.txt").write_text("".join(f"rs{j} 1.5\n" for j in range(size)))
    code = (
        "import psutil, sys; from susiemix_ppl.cli import commands, main; me = psutil.Process(); "
        "me.rlimit(psutil.RLIMIT_AS, [me.memory_info().vms + 8 * 10**8] * 2); sys.exit(main())"
    )
    arguments = ["fit", "--sumstats", "z.txt", "--ld", "ld.npy", "--n", "9000", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "too large for memory" in done.stderr) == (2, True), done.stderr
