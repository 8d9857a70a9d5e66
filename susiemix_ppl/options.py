"""How the engines are run. Each option is checked here, once, whoever gives it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.checks import require_count
from susiemix_ppl.errors import InputError
from susiemix_ppl.machine import available_cores
from susiemix_ppl.model.prior import Prior

RandomSeed = int | np.random.Generator | None

# The usual tolerance of a fit, which a sketch's products are accurate enough for.
TOL = 1e-3
# Chains that have not converged run on, up to this many draws each.
MOST_DRAWS = 20_000


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The keywords of `fit`, but for those of `SetRules`."""

    refine: bool = True
    tol: float | None = None
    max_iter: int = 1000
    warm_start: Any = None

    def __post_init__(self) -> None:
        require_count("max_iter", self.max_iter, least=1)
        if self.tol is not None and not self.tol > 0:
            raise InputError(f"tol must be positive, not {self.tol!r}.")

    def tol_under(self, prior: Prior) -> float:
        """SuSiE's own effects converge slowly, so by default they are taken further."""
        return self.tol or (TOL if self.refine and prior.effect_variance is None else TOL / 100)


class Schedule(NamedTuple):
    """Draws to discard, and the fewest and the most to keep, in each chain."""

    tune: int
    least: int
    most: int


class ChainPlan(NamedTuple):
    """`SampleOptions` with nothing left open."""

    schedule: Schedule
    chains: int
    cores: int
    random_seed: int
    progressbar: bool

    def settings(self, draws: int) -> dict[str, int]:
        """Under the names that both `sample` and PyMC give them."""
        others = {"chains": self.chains, "cores": self.cores, "random_seed": self.random_seed}
        return {"draws": draws, "tune": self.schedule.tune, **others}


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """The keywords of `sample`, but for those of `SetRules`."""

    draws: int | None = None
    tune: int = 200
    chains: int = 4
    cores: int | None = None
    random_seed: RandomSeed = None
    progressbar: bool | None = None
    initial_variants: Sequence[Sequence[int]] | None = None

    def __post_init__(self) -> None:
        require_count("tune", self.tune, least=0)
        require_count("chains", self.chains, least=1)
        for name, least in {"draws": 1, "cores": 1, "random_seed": 0}.items():
            if not isinstance(value := getattr(self, name), np.random.Generator | None):
                require_count(name, value, least)

    def planned(self, least_draws: int) -> ChainPlan:
        """`least_draws` is where chains may stop, if no number of draws was asked for."""
        seed = self.random_seed
        if seed is None or isinstance(seed, np.random.Generator):
            seed = int(np.random.default_rng(seed).integers(2**32))
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        return ChainPlan(
            Schedule(self.tune, self.draws or least_draws, self.draws or MOST_DRAWS),
            self.chains,
            min(self.cores or available_cores(), self.chains),
            seed,
            is_watched if self.progressbar is None else self.progressbar,
        )
