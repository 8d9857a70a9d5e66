import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest

from susiemix_ppl import InputError
from susiemix_ppl.engines.gibbs import compiled
from susiemix_ppl.files import locked


def test_only_runs_of_one_group_share_a_folder(tmp_path):
    with locked(tmp_path, group="a"), locked(tmp_path, group="a"):
        for group in ("b", ""):
            with pytest.raises(InputError, match="Another run"), locked(tmp_path, group=group):
                pass
    assert not list(tmp_path.iterdir())


def test_runs_that_wait_take_turns(tmp_path):
    def add(_):
        with locked(tmp_path, wait=True):
            (tmp_path / "sum").write_text(str(int((tmp_path / "sum").read_text()) + 1))

    (tmp_path / "sum").write_text("0")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(40)))
    assert (tmp_path / "sum").read_text() == "40"


def test_the_lock_of_a_killed_run_is_cleared(tmp_path):
    code = "import os, pathlib, susiemix_ppl.files as f\nwith f.locked(pathlib.Path()): os._exit(0)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir())
    with locked(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fcntl")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_mcmc_and_its_output_need_no_locks(files, tmp_path, code):
    program = f"""if True:
        import fcntl, os, sys
        def refuse(*_): raise OSError({code}, os.strerror({code}))
        fcntl.flock = fcntl.lockf = refuse
        from susiemix_ppl.cli import main
        sys.exit(main())"""
    arguments = "finemap", "--sumstats", "sumstats.tsv", "--ld", "ld.npy", "--out", tmp_path
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=files, capture_output=True, timeout=200
    )
    assert (done.returncode, b"(MCMC)" in done.stdout) == (0, True), done.stderr


def test_a_kernel_that_cannot_be_cached_still_runs(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    kernel = numba.njit(cache=True)(lambda x: x + 1)
    monkeypatch.setattr(kernel._cache, "save_overload", refuse)
    monkeypatch.setattr(compiled, "dispatcher", lambda: kernel)
    assert compiled.kernel_for(1)(1) == 2
