"""One adapter per peer. None is installed with this package: a setting says where each is.

SUSIEMIX_RSCRIPT      the Rscript of an R that has susieR 0.16 and jsonlite
SUSIEMIX_SPATEST      the Rscript of an R that has SPAtest
SUSIEMIX_SUSIE_INF    a checkout of FinucaneLab/fine-mapping-inf
SUSIEMIX_SUSHIE       the Python of an environment that has sushie
SUSIEMIX_XMAP         the Rscript of an R that has XMAP
SUSIEMIX_MVSUSIER     the Rscript of an R that has mvsusieR
SUSIEMIX_PEER_CACHE   a folder in which to keep their answers between runs (optional)
"""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from validation.scoring import Answer

Arrays = dict[str, Any]


def remembered(
    run: Callable[..., dict[str, Answer]], arrays: Arrays, *modes: str
) -> dict[str, Answer]:
    """`run(arrays, *modes)`. A peer's answer depends on its input alone, so it can be kept."""
    folder = os.environ.get("SUSIEMIX_PEER_CACHE")
    if not folder:
        return run(arrays, *modes)
    digest = hashlib.sha256(repr((run.__module__, modes, list(arrays))).encode())
    for array in arrays.values():
        digest.update(np.asarray(array, dtype=np.float32).tobytes())
    file = Path(folder, digest.hexdigest() + ".json")
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(run(arrays, *modes), default=np.ndarray.tolist))
    return {name: as_answer(*fields[:4]) for name, fields in json.loads(file.read_text()).items()}


def as_answer(pip: list[float], sets: list[list[int]], seconds: float, lfsr: Any = ()) -> Answer:
    members = [np.array(each, dtype=int) for each in sets]
    return Answer(np.array(pip, dtype=float), members, seconds, np.array(lfsr, dtype=float))
