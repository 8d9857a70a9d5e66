"""A few sweeps that find the clear effects, for those who prepare a locus for the engines."""

import numpy as np

from susiemix_ppl.engines.variational.noise import Profile
from susiemix_ppl.engines.variational.placement import placement_for
from susiemix_ppl.engines.variational.sweep import State, ascend
from susiemix_ppl.model.model import Model


def rough_fit(model: Model, sweeps: int = 2) -> State:
    """So many sweeps without a background, and as many with one."""
    placement, state = placement_for(model.hyperprior, model.log_weights), State.empty(model)
    for ratios in (np.zeros(1), model.background.grid(step=0.3)[0]):
        update_noise = Profile(model, ratios).best_noise
        state = ascend(state, model, placement, update_noise, tol=0.05, max_iter=sweeps).state
    return state
