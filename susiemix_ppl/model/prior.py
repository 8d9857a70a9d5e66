"""What is assumed before seeing the data, as users state it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError

MOST_EFFECTS = 200
# The fields of a `Prior` that have a value for each variant.
BY_VARIANT = ("weights", "background_weights")


class LogNormal(NamedTuple):
    """A positive quantity's `median`, and `log_sd`, the standard deviation of its log."""

    median: float
    log_sd: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Prior:
    """What is assumed before seeing the data. A variance left as None gets its hyperprior.

    Variances refer to the standardised columns of X and to y in its own units. Hyperpriors have
    no units, so that one `Prior` suits any trait. Inside a PyMC model, both kinds of weights and
    the three variances may be PyMC expressions.

    Parameters
    ----------
    L
        The most single effects, up to 200. 0 fits the background alone.
    weights
        π: one non-negative weight per variant, on any scale. A Series is matched by label, and
        NaN stands for the median weight. It may also be a function from a locus's table of
        variants to their weights.
    background_ratio
        ρ = σ₀²/σ². 0 gives plain SuSiE.
    background_weights
        What multiplies each variant's background variance, given as `weights` is. Their scale
        matters only if `background_ratio` is given too.
    effect_variance
        σₗ²: one number, or one per effect. When it is a number, all L effects are active.
    residual_variance
        σ².
    mean_effects, count_shape
        The expected number of effects, by default about 2, and how firmly that is held: each
        effect is active with probability q ~ Beta(count_shape, b), with b set by the mean.
    effect_chi_square
        The hyperprior of nσₗ²/var(y), the z² that an effect is expected to have.
    effect_correlation, background_correlation
        The correlation between two cohorts of an effect's sizes, and of the background. By
        default the background's is whichever of 0.9, 0.5 and 0 suits the locus.
    patterns
        How an effect may be shared among `Traits`: a list of dicts. Each has a `probability`,
        relative `sizes` by trait, and a `spread` about those. `learn_prior` finds them.
    background_probability
        The probability that a locus has a background.
    background_inflation
        The hyperprior of what a background, if there is one, adds to the locus's mean χ². That is
        nρ times the mean LD score, and hardly depends on the window. docs/model.md has the default.
    background_chi_square
        In its place, the hyperprior of nρ: the z² of one variant's own background effect.
    residual_share
        The hyperprior of σ²/var(y).

    Examples
    --------
    >>> single_effect_regression = Prior(L=1, background_ratio=0)
    >>> larger_effects = Prior(effect_chi_square=LogNormal(median=100, log_sd=1))
    """

    L: int = 10
    weights: Any = None
    background_ratio: Any = None
    background_weights: Any = None
    effect_variance: Any = None
    residual_variance: Any = None
    mean_effects: float | None = None
    count_shape: float = 5.0
    effect_chi_square: LogNormal = LogNormal(25.0, 1.5)  # noqa: RUF009
    effect_correlation: float = 0.8
    background_correlation: float | None = None
    patterns: Sequence[Mapping[str, Any]] | None = None
    background_probability: float = 0.6
    background_inflation: LogNormal | None = None
    background_chi_square: LogNormal | None = None
    residual_share: LogNormal = LogNormal(1.0, 1.0)  # noqa: RUF009

    def __post_init__(self) -> None:
        if not isinstance(self.L, Integral) or not 0 <= self.L <= MOST_EFFECTS:
            raise InputError(f"L must be a whole number from 0 to {MOST_EFFECTS}, not {self.L!r}.")
        self._check_variances()
        self._check_hyperpriors()

    @property
    def expressions(self) -> dict[str, Any]:
        """The fields that hold PyMC expressions."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if hasattr(value, "owner")}

    @property
    def enrichment(self) -> Any:
        """For a prior that was learned with annotations, a DataFrame of their log enrichments."""
        return getattr(self.weights, "enrichment", None)

    @property
    def fixes_every_variance(self) -> bool:
        """Whether nothing is left to learn but the effects themselves."""
        return (
            (self.effect_variance is not None or self.L == 0)
            and self.background_ratio is not None
            and self.residual_variance is not None
        )

    def _check_variances(self) -> None:
        for name in ("background_ratio", "residual_variance", "effect_variance"):
            value = getattr(self, name)
            if name in _IN_PLACE_OF_MANY and np.prod(shape_of(value)) != 1:
                raise InputError(f"{name} must be one number. {_IN_PLACE_OF_MANY[name]}")
            if value is None or name in self.expressions:
                continue
            if name == "effect_variance" and np.shape(value) not in {(), (self.L,)}:
                raise InputError(f"effect_variance must be one number or L = {self.L} numbers.")
            for number in np.ravel(value).tolist() if name == "effect_variance" else [value]:
                if not (_is_between(number, 0, np.inf) or (name, number) == _NO_BACKGROUND):
                    zero = "0, " * (name == "background_ratio")
                    raise InputError(
                        f"{name} must be {zero}positive and finite, or None to learn it; got "
                        f"{value!r}."
                    )

    def _check_hyperpriors(self) -> None:
        scales = ("background_inflation", "background_chi_square")
        if all(getattr(self, name) is not None for name in scales):
            raise InputError(f"Give {' or '.join(scales)}, and None for the other.")
        for name in ("effect_chi_square", *scales, "residual_share"):
            value = getattr(self, name)
            if value is None and name in scales:
                continue
            if np.shape(value) != (2,) or not all(_is_between(v, 0, np.inf) for v in value):
                raise InputError(
                    f"{name} must be a LogNormal(median, log_sd) of two positive numbers, not "
                    f"{value!r}."
                )
            object.__setattr__(self, name, LogNormal(*map(float, value)))
        if self.L and self.mean_effects is not None:
            _require(_is_between(self.mean_effects, 0, self.L), "mean_effects", "between 0 and L")
        _require(_is_between(self.count_shape, 0, np.inf), "count_shape", "positive")
        for name in ("background_probability", "effect_correlation", "background_correlation"):
            value = getattr(self, name)
            is_open = value is None and name == "background_correlation"
            _require(is_open or value in (0, 1) or _is_between(value, 0, 1), name, "0 to 1")
        example = "a list of dicts like {'probability': 1, 'spread': 0, 'sizes': {'LDL': 1}}"
        _require(all(map(_is_pattern, self.patterns or ())), "patterns", example)


_NO_BACKGROUND = ("background_ratio", 0)
_IN_PLACE_OF_MANY = {
    "background_ratio": "For a background that differs by variant, give background_weights.",
    "residual_variance": (
        "For noise that differs by person, write your own likelihood around genetic_value."
    ),
}


def shape_of(value: Any) -> tuple[int, ...]:
    """Of an array or a PyMC expression."""
    if not hasattr(value, "owner"):
        return np.shape(value)
    static = value.type.shape
    return tuple(value.shape.eval(mode="FAST_COMPILE").tolist()) if None in static else static


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high


def _is_pattern(given: Any) -> bool:
    if not isinstance(given, Mapping) or given.keys() != {"probability", "spread", "sizes"}:
        return False
    return (
        _is_between(given["probability"], 0, np.inf)
        and (given["spread"] == 0 or _is_between(given["spread"], 0, np.inf))
        and isinstance(given["sizes"], Mapping)
        and all(_is_between(size, -np.inf, np.inf) for size in given["sizes"].values())
    )


def _require(holds: bool, name: str, allowed: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {allowed}.")


def times(quantity: LogNormal, factor: float) -> LogNormal:
    return quantity._replace(median=quantity.median * factor)


def grid_over(quantity: LogNormal, size: int, low: float, high: float) -> tuple[Floats, Floats]:
    """Values from `low` to `high` standard deviations, and the log prior mass around each."""
    if not quantity.log_sd:
        return np.array([quantity.median], dtype=float), np.zeros(1)
    nodes, spacing = np.linspace(low, high, size, retstep=True)
    log_masses = np.log(spacing / np.sqrt(2 * np.pi)) - nodes**2 / 2
    return quantity.median * np.exp(quantity.log_sd * nodes), log_masses
