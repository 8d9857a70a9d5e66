"""What every engine makes of a model: a posterior, as bare arrays over the usable variants."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model

# The variant of an effect that is not active.
OFF = -1


class Placements(NamedTuple):
    """Where the effects are, in each of several weighted draws or fits.

    `weights` and `ratios` are by draw. The other arrays have an entry for each
    variant on which an effect may sit; `slots` is the draw times L, plus the effect.
    """

    weights: Floats
    ratios: Floats
    slots: Ints
    variants: Ints
    probabilities: Floats

    @classmethod
    def of_draws(cls, variants: Ints, weights: Floats, ratios: Floats) -> Placements:
        """From (draw, effect) variants. A second effect on the same variant counts as off."""
        flat = distinct(variants).ravel()
        slots = np.flatnonzero(flat != OFF)
        return cls(weights, ratios, slots, flat[slots], np.ones(len(slots)))


class EffectMoments(NamedTuple):
    """(channel, variant) E[b] and E[b²] of the sparse and of the background effects."""

    sparse_mean: Floats
    sparse_square: Floats
    background_mean: Floats
    background_square: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates:
    """An engine's answer.

    Attributes
    ----------
    noise, background_variance, explained
        Posterior means; the last two are σ₀² and b'X'Xb.
    failure, convergence
        Why the engine did not finish its job, if it did not, and the figures behind that.
    fitted_pip
        Only where the placements are random draws: rough PIPs that do not depend on the seed.
    """

    model: Model
    pip: Floats
    placements: Placements
    effects: EffectMoments
    noise: Noise
    background_variance: float
    explained: float
    background_probability: float
    failure: str | None = None
    convergence: dict[str, Any] = field(default_factory=dict)
    fitted_pip: Floats | None = None


def distinct(variants: Ints) -> Ints:
    """(draw, effect) variants, sorted, with each variant at most once in a draw."""
    ordered = np.sort(variants, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = OFF
    return ordered


def count_frequencies(variants: Ints, weights: Floats) -> Floats:
    """The probability of 0, 1, ..., L active effects, from (draw, effect) variants."""
    counts = (variants != OFF).sum(axis=1)
    return np.bincount(counts, weights, minlength=variants.shape[1] + 1).astype(float)


def background_moments(model: Model, noise: Noise, projections: Floats) -> tuple[Floats, Floats]:
    """(channel, variant) E[b₀] and E[b₀²] at one noise, over some draws' projections."""
    if not noise.ratio:
        return (np.zeros((model.n_channels, model.n_variants)),) * 2
    whitened = model.whitened(noise.ratio)
    drawn = model.background.mean(noise.ratio, whitened.score(projections))
    return drawn.mean(axis=0), (drawn**2).mean(axis=0) + model.background.variance(noise, whitened)
