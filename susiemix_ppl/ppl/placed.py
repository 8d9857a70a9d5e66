"""A genetic value's sizes and background, given where its effects are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import Draw
from susiemix_ppl.ppl.conditional import Conditional
from susiemix_ppl.ppl.density import Density
from susiemix_ppl.ppl.site import Point, Site

EFFECTS = "effect_size", "background_standardised"


@dataclass(frozen=True, eq=False)
class Placed:
    """Where the effects are, as a draw and as a point. `effects` are as `Conditional` has them."""

    site: Site
    density: Density
    draw: Draw
    point: Point
    gamma: Ints
    sds: Floats
    background_sds: Floats
    conditional: Conditional

    def effects(self) -> Floats:
        """Those that the point has."""
        sizes, background = (
            self.point.get(self.site.prefix + name, np.empty(0)) for name in EFFECTS
        )
        return np.append(sizes / self.sds, background)

    def with_effects(self, effects: Floats) -> Point:
        sizes, background = self.conditional.parts(effects)
        drawn = zip(EFFECTS, (self.sds * sizes, background), strict=True)
        return self.point | {
            self.site.prefix + name: x for name, x in drawn if name in self.site.own
        }

    def eta(self, effects: Floats) -> Floats:
        sizes, background = self.conditional.parts(effects)
        eta = (self.sds * sizes * (self.draw.variants != OFF)) @ self.site.X[self.gamma]
        if self.background_sds.any():
            eta += (self.background_sds * background) @ self.site.X
        return eta

    def error(self, innovations: Floats) -> float:
        """By how much the model's log density exceeds the approximation's."""
        effects = self.conditional.effects(innovations)
        exact = self.density(self.with_effects(effects), self.eta(effects))
        return exact - self.conditional.log_likelihood(effects)

    def resized(self, effects: Floats, effect: int, rng: np.random.Generator) -> Floats:
        """The approximation misses a size's long tail, as where no carrier is a case."""
        unit, eta = np.arange(len(effects)) == effect, self.eta(effects)
        column = self.sds[effect] * self.site.X[self.gamma[effect]]

        def density(size: Floats) -> float:
            change = size - effects[effect]
            return self.density(self.with_effects(effects + change * unit), eta + change * column)

        start = effects[[effect]]
        return np.where(unit, sliced(density, start, density(start), rng)[0], effects)


def sliced(
    log_likelihood: Callable[[Floats], float],
    start: Floats,
    height: float,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """Elliptical slice sampling under a standard normal prior (Murray, Adams and MacKay 2010)."""
    other, floor = rng.normal(size=len(start)), height + np.log(rng.random())
    angle = rng.uniform(0, 2 * np.pi)
    low, high = angle - 2 * np.pi, angle
    while high - low > 1e-9:
        trial = start * np.cos(angle) + other * np.sin(angle)
        if (reached := log_likelihood(trial)) > floor:
            return trial, reached
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = rng.uniform(low, high)
    return start, height
