"""The model's settings."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError

MOST_EFFECTS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Prior:
    """What is assumed before seeing the data. A variance left as None is learned.

    Variances refer to the standardised columns of X and to y in its own units.

    Parameters
    ----------
    L
        The most single effects, up to 200. 0 fits the background alone.
    weights
        π: one non-negative weight per variant, on any scale. A Series is matched by label.
    background_ratio
        ρ = σ₀²/σ². 0 gives plain SuSiE.
    effect_variance
        σₗ²: one number, or one per effect. When it is given, all L effects are active.
    residual_variance
        σ².

    Examples
    --------
    >>> single_effect_regression = Prior(L=1, background_ratio=0)
    """

    L: int = 10
    weights: ArrayLike | None = None
    background_ratio: float | None = None
    effect_variance: ArrayLike | None = None
    residual_variance: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.L, Integral) or not 0 <= self.L <= MOST_EFFECTS:
            raise InputError(f"L must be a whole number from 0 to {MOST_EFFECTS}, not {self.L!r}.")
        if self.background_ratio != 0:
            _require_positive("background_ratio", self.background_ratio, "0, positive")
        _require_positive("residual_variance", self.residual_variance)
        if self.effect_variance is not None:
            if np.shape(self.effect_variance) not in {(), (self.L,)}:
                raise InputError(f"effect_variance must be one number or L = {self.L} numbers.")
            for variance in np.ravel(self.effect_variance).tolist():
                _require_positive("effect_variance", variance)

    @property
    def effect_variances(self) -> Floats | None:
        """One fixed variance per effect, or None when they are learned."""
        if self.effect_variance is None:
            return None
        return np.full(self.L, self.effect_variance, dtype=float)

    @property
    def fixes_every_variance(self) -> bool:
        """Whether nothing is left to learn but the effects themselves."""
        return (
            (self.effect_variance is not None or self.L == 0)
            and self.background_ratio is not None
            and self.residual_variance is not None
        )


def _require_positive(name: str, value: object, allowed: str = "positive") -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(
            f"{name} must be {allowed} and finite, or None to learn it; got {value!r}."
        )
