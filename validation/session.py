"""What every check is given, and what it returns."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from susiemix_ppl import FitWarning

# Every figure that has a standard error is a share, or a ratio near 1.
_MOST_SLACK = 0.15


@dataclass(frozen=True)
class Verdict:
    """A measured figure against its threshold. `error` is its standard error."""

    claim: str
    value: float
    at_least: float = -np.inf
    at_most: float = np.inf
    error: float = 0.0

    def holds(self, quick: bool = False) -> bool:
        """A quick run has too few loci to be held to the line, so it gets two standard errors."""
        slack = 2 * self.error if quick else 0
        return self.is_telling and bool(self.at_least - slack <= self.value <= self.at_most + slack)

    @property
    def is_telling(self) -> bool:
        """A check that is too small to notice a fault has not passed."""
        return bool(2 * self.error <= _MOST_SLACK)

    def __str__(self) -> str:
        limit = f"≥ {self.at_least:.3g}" if np.isfinite(self.at_least) else f"≤ {self.at_most:.3g}"
        error = f" ± {self.error:.2g}" if self.error else ""
        return f"{self.claim}: {self.value:.3g}{error} (must be {limit})"


@dataclass(frozen=True)
class Session:
    """One run's settings. `out` is the folder of the check that is running."""

    out: Path
    seed: int
    quick: bool
    cores: int

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def map(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], chunksize: int = 1
    ) -> list[Any]:
        """Apply a function to every task, on all cores, with a progress bar."""
        with loky.ProcessPoolExecutor(self.cores, initializer=_prepare_worker) as pool:
            results = pool.map(function, tasks, chunksize=chunksize)
            return list(tqdm(results, self.out.name, len(tasks), mininterval=5))

    def save(self, name: str, item: pd.DataFrame | Figure) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        if isinstance(item, Figure):
            item.savefig(self.out / f"{name}.png", dpi=110)
        else:
            item.to_csv(self.out / f"{name}.tsv", sep="\t", float_format="%.4g")


def generator(*keys: object) -> np.random.Generator:
    """A stream that depends on its keys alone, and so not on the order in which tasks run."""
    return np.random.default_rng(list(hashlib.sha256(repr(keys).encode()).digest()))


def _prepare_worker() -> None:
    threadpool_limits(1)
    warnings.simplefilter("ignore", FitWarning)
