"""Peers in R. It takes seconds to start, so one process serves every locus."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from validation.peers import Arrays

_HERE = Path(__file__).parent


@cache
def _server(setting: str, script: str) -> subprocess.Popen[str]:
    """It ends when we do."""
    command, pipe = [os.environ[setting], _HERE / "serve.R", _HERE / script], subprocess.PIPE
    return subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True, bufsize=1)


def answers(setting: str, script: str, arrays: Arrays, *modes: str) -> dict[str, Any]:
    """By mode, what the script's answer() returns in the Rscript that `setting` names."""
    with TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.asarray(array, dtype=float).T.tofile(Path(folder, name))
        server = _server(setting, script)
        assert server.stdin and server.stdout
        server.stdin.write("\t".join([folder, *modes]) + "\n")
        if "done\n" not in server.stdout:
            raise RuntimeError(f"R stopped. Does {setting} have what {script} loads?")
        return json.loads(Path(folder, "answers.json").read_text())
