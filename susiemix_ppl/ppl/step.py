"""Our sampler as a PyMC step method."""

import os
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep
from threadpoolctl import ThreadpoolController

from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.collapsed import CollapsedMove
from susiemix_ppl.ppl.informed import InformedMove
from susiemix_ppl.ppl.site import Form, Point, sites_in

_MOVES: dict[Form, Any] = {Form.COLLAPSED: CollapsedMove, Form.GENETIC_VALUE: InformedMove}
# So many of a chain's first tuning steps count as early.
_EARLY = 10


class CollapsedGibbs(BlockedStep):
    """Updates the effects of every `genetic_value` and collapsed `build_model` in a model.

    It reads the weights and variances from the current point, so it composes with NUTS or any
    other step for the user's own variables.

    Parameters
    ----------
    vars
        The variables to update, which must include a locus's `gamma`. By default, all of a genetic
        value's, and those of a collapsed locus that nothing else in the model depends on.
    model
        By default, the one in context.
    """

    name = "collapsed_gibbs"

    def __init__(self, vars: Any = None, *, model: pm.Model | None = None, **_: Any) -> None:
        model = pm.modelcontext(model).root
        wanted = None if vars is None else {model.values_to_rvs.get(v, v).name for v in vars}
        sites = [found for found in sites_in(model) if found.site.form in _MOVES]
        if not sites:
            raise InputError(
                "The model needs a genetic_value under a likelihood, or a build_model(data, prior, "
                "collapsed=True). For the explicit model use PyMC's stock samplers: pm.sample() "
                "with no step, and then summarise."
            )
        moves = (_MOVES[found.site.form](model, found, wanted) for found in sites)
        self.moves = [move for move in moves if move.state.variables]
        updated = [variable for move in self.moves for variable in move.state.variables.values()]
        if strays := sorted((wanted or set()) - {variable.name for variable in updated}):
            raise InputError(f"CollapsedGibbs cannot update {', '.join(strays)}. Use another step.")
        self.vars = [model.rvs_to_values[variable] for variable in updated]
        self._statistics = [move.state.site.dimension(move.statistic) for move in self.moves]
        self.stats_dtypes_shapes: Any = {name: (np.float64, []) for name in self._statistics}
        self.stats_dtypes = [dict.fromkeys(self._statistics, np.float64)]
        self.rng, self._process = np.random.default_rng(), os.getpid()
        # Compiling here spares each chain's process from doing it again.
        self.reset_tuning()
        self.step(model.initial_point(0))
        self.reset_tuning()

    def reset_tuning(self) -> None:
        self._early_steps = _EARLY

    def stop_tuning(self) -> None:
        self._early_steps = 0

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        # PyMC does not limit the threads of forked chains, and OpenBLAS's then wait on each other.
        # A chain's own process keeps the limit, for the other steps too.
        limit, statistics = _openblas().limit(limits=1), {}
        try:
            for move, name in zip(self.moves, self._statistics, strict=True):
                point, statistics[name] = move.step(point, self.rng, self._early_steps > 0)
        finally:
            if os.getpid() == self._process:
                limit.restore_original_limits()
        self._early_steps -= 1
        return point, [statistics]


@cache
def _openblas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
