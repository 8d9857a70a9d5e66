"""How an effect's sizes go together in several cohorts or traits. See docs/model.md."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats

# The variance in each trait of an effect on many, beside that of an effect on one alone.
SPREAD = 0.3


class Turning(NamedTuple):
    """Traits, in units of their noise, are `back` @ channels, whose noise is independent.

    `few` has what `on_a_few` gives for each of the locus's effects. The engines cannot sum over
    subsets of traits, so they get these as further patterns.
    """

    names: tuple[str, ...]
    back: Floats
    few: tuple[tuple[float, Floats], ...] = ()

    @property
    def forth(self) -> Floats:
        return np.linalg.inv(self.back)

    @property
    def correlation(self) -> Floats:
        """Of the traits' noise."""
        return self.back @ self.back.T


class Sharing(NamedTuple):
    """A mixture of patterns. Under each, the sizes have covariance σₗ²(spread · I + dd').

    `directions` are (pattern, channel) d.
    """

    probabilities: Floats
    spreads: Floats
    directions: Floats

    @classmethod
    def of_cohorts(cls, count: int, correlation: float) -> Sharing:
        shared = correlation * (count > 1)
        return cls(np.ones(1), np.array([1.0 - shared]), np.full((1, count), np.sqrt(shared)))

    @classmethod
    def of_traits(cls, turning: Turning, patterns: Sequence[Mapping[str, Any]] | None) -> Sharing:
        """A pattern that touches none of these traits is left out."""
        given = [
            each
            for each in patterns or ()
            if each["spread"] or any(map(each["sizes"].get, turning.names))
        ]
        given = given or [*usual_patterns(turning, turning.names)]
        on_any = sum(each["probability"] for each in given if not any(each["sizes"].values()))
        for chance, sizes in turning.few:
            named = dict(zip(turning.names, sizes, strict=True))
            given.append({"probability": on_any * chance + 1e-100, "spread": 0, "sizes": named})
        return cls.of_patterns(turning, given)

    @classmethod
    def of_patterns(cls, turning: Turning, patterns: Sequence[Mapping[str, Any]]) -> Sharing:
        chances, spreads = np.array([(p["probability"], p["spread"]) for p in patterns], float).T
        sizes = [[each["sizes"].get(name, 0) for name in turning.names] for each in patterns]
        return cls(chances / chances.sum(), spreads.copy(), sizes @ turning.forth.T)

    @property
    def n_channels(self) -> int:
        return self.directions.shape[1]

    @property
    def covariances(self) -> Floats:
        """(pattern, channel, channel) at σₗ² = 1."""
        own = self.spreads[:, None, None] * np.eye(self.n_channels)
        return own + self.directions[:, None] * self.directions[..., None]


def usual_patterns(turning: Turning, names: Sequence[str]) -> list[dict[str, Any]]:
    """One trait alone; all of them, as their noise goes together; and any number, in any way.

    None of these depends on a trait's sign. The more independent the noise, the less it says about
    which way is together, and the more the second is like the third.
    """
    values, vectors = np.linalg.eigh(turning.correlation)
    together = vectors[:, -1] * np.sqrt(2 * (values[-1] - values[-2]))
    spread = SPREAD * (0.1 + 0.9 * float(values[-2] / values[-1]) ** 2)
    alone = (len(names) - 1) / (2 * len(names) - 1)
    patterns = [
        *((alone / len(names), 0.0, {name: 1.0}) for name in names),
        ((1 - alone) / 2, spread, dict(zip(turning.names, together.tolist(), strict=True))),
        ((1 - alone) / 2, SPREAD, {}),
    ]
    return [dict(zip(("probability", "spread", "sizes"), each, strict=True)) for each in patterns]
