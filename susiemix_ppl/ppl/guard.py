"""Stops PyMC from predicting with effects that it draws from their prior.

It does that, in silence, for any variable that a trace's posterior lacks. Ours are in another
group, and a container that was saved or thinned by ArviZ no longer says so.
"""

from traceback import walk_stack
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.raise_op import CheckAndRaise

from susiemix_ppl.errors import InputError
from susiemix_ppl.ppl.site import Tensor

_ADVICE = (
    "These draws lack the effects or the background, so PyMC would take new ones from the prior. "
    "Call with_predictions(posterior, data), after summarise(model, idata) if you have only idata."
)


def guarded(parameter: Tensor) -> Tensor:
    """A variable's parameters are compiled only if it is drawn, and not if the trace has it."""
    return CheckAndRaise(InputError, _ADVICE)(parameter, _IsNotPredicting()())


class _IsNotPredicting(Op):
    """It has no inputs, so it is asked once, when a graph is compiled."""

    __props__ = ()

    def make_node(self) -> Apply:
        return Apply(self, [], [pt.scalar(dtype="bool")])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        callers = {frame.f_code.co_name for frame, _ in walk_stack(None)}
        outputs[0][0] = np.array("sample_posterior_predictive" not in callers)
