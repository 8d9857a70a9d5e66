"""How far LD in some people can be trusted in others."""

import numpy as np

from susiemix_ppl.arrays import Floats


def log_tagging(r: Floats) -> Floats:
    """The log plausibility that a variant with this LD shows all of another's effect elsewhere.

    >>> np.exp(log_tagging(np.array([1, 0.9, 0.5]))).round(2).tolist()
    [1.0, 0.66, 0.06]
    """
    return 2 * np.log(r**2 + 1e-100)
