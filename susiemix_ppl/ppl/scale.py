"""The scale of a genetic value's hyperpriors, which its likelihood gives.

The stock hyperpriors are shares of the trait's variance. Under another likelihood that is the
variance of the Gaussian trait that says as much: 1/(p(1 − p)) for cases and controls. The
likelihood is written after the genetic value, so the number is found when the model is compiled.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from susiemix_ppl.errors import InputError
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.ppl.density import UNCOMPILED, Density
from susiemix_ppl.ppl.site import Tensor, sites_in, terms_of


def scale_of(model: pm.Model, prior: Prior) -> Tensor:
    if prior.residual_variance:
        return pt.constant(prior.residual_variance, dtype="float64")
    return _TraitVariance(model.root)()


def value_of(scale: Tensor) -> float:
    return scale.owner.op.value() if scale.owner else float(scale.data)


class _TraitVariance(Op):
    """It has no inputs, so PyTensor folds it into a constant. It is 1 until there is a trait."""

    def __init__(self, model: pm.Model) -> None:
        self._model, self._known = model, dict[Any, float]()

    def make_node(self) -> Apply:
        return Apply(self, [], [pt.dscalar()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = np.array(self.value())

    def value(self) -> float:
        data = (hash(each.get_value(borrow=True).tobytes()) for each in self._model.data_vars)
        if (state := (len(terms_of(self._model)), *data)) not in self._known:
            # The fit compiles the model too, and so comes back here.
            self._known[state] = 1.0
            with suppress(InputError):
                self._known[state] = self._without_effects()
        return self._known[state]

    def _without_effects(self) -> float:
        for found in sites_in(self._model):
            if getattr(found.site.scale, "owner", None) and found.site.scale.owner.op is self:
                density = Density(self._model, found, mode=UNCOMPILED)
                eta = np.zeros(found.output.type.shape)
                variance = density.local(density.without_effects(), eta).trait_variance
                return variance if 0 < variance < np.inf else 1.0
        return 1.0
