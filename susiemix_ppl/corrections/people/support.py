"""How much of a departure from independent, equal, Gaussian noise is acted on."""

import numpy as np

_NONE_ABOVE, _ALL_BELOW = 1e-3, 1e-5


def support(p: float) -> float:
    """None of one that chance explains, all of a clear one, and no jump in between.

    >>> [round(support(p), 2) for p in (0.01, 1e-4, 1e-9)]
    [0.0, 0.5, 1.0]
    """
    bounded = np.clip(p, _ALL_BELOW, _NONE_ABOVE)
    return float(np.log(_NONE_ABOVE / bounded) / np.log(_NONE_ABOVE / _ALL_BELOW))
