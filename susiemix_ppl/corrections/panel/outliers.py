"""Variants whose z-score is not what all the others predict."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.corrections.panel.rotated import Probe, RotatedZ

_MOST_ROUNDS = 8
_SUSPECT_SURPRISE = 4.0
_CLEAR_SURPRISE = 6.0
# More outliers than this share are a fault of the whole locus, which the noise must absorb.
_LARGEST_SHARE = 0.3


class Surprises(NamedTuple):
    """Each z beside what the others predict, and that prediction's standard deviation."""

    z: Floats
    expected: Floats
    sd: Floats

    @property
    def size(self) -> Floats:
        return self.gap / self.sd

    @property
    def gap(self) -> Floats:
        return np.abs(self.z - self.expected)

    @property
    def is_opposite(self) -> Bools:
        return np.abs(self.z + self.expected) < 0.5 * self.gap

    @property
    def looks_flipped(self) -> Bools:
        if_flipped = np.abs(self.z + self.expected) / self.sd
        return self.is_opposite & (self.size**2 - if_flipped**2 > _SUSPECT_SURPRISE**2)

    @property
    def suspect(self) -> Bools:
        return (self.size > _SUSPECT_SURPRISE) & (self.gap > 1)

    @property
    def clear(self) -> Bools:
        # A causal variant stands a little above its proxies in a panel, and must be kept.
        gross = self.gap > 3 + 0.25 * np.abs(self.z)
        return self.suspect & (self.looks_flipped | (gross & (self.size > _CLEAR_SURPRISE)))

    @property
    def doubtful(self) -> Bools:
        return self.clear | ((self.z * self.expected < 0) & (self.gap > 4) & (self.size > 2))


def find_outliers(rotated_z: RotatedZ, least_scatter: float) -> tuple[Bools, Surprises]:
    """The clear outliers, and every variant's surprise.

    Outliers inflate the noise and so hide each other. Each round therefore replaces even the
    doubtful ones by their predictions and refits, which needs no new decomposition. Only those
    that are clear against the noise that is left count in the end.
    """
    z = rotated_z.z
    doubtful, cleaned = np.zeros(len(z), dtype=bool), z
    for _ in range(_MOST_ROUNDS):
        known = doubtful
        doubtful, surprises = _peel(
            rotated_z, rotated_z.with_z(cleaned).probe(least_scatter), known
        )
        cleaned = np.where(doubtful, surprises.expected, z)
        if np.array_equal(doubtful, known):
            break
    return doubtful & surprises.clear, surprises


def _peel(rotated_z: RotatedZ, probe: Probe, known: Bools) -> tuple[Bools, Surprises]:
    """Take out the worst outlier until none is left: its neighbours then look ordinary again."""
    spectrum, dof = rotated_z.likelihood.spectrum, rotated_z.likelihood.moments.degrees_of_freedom
    z, scale, vectors = rotated_z.z, rotated_z.scale, rotated_z.vectors
    variances = rotated_z.directions.variances(probe.errors)
    # The precision of z is white + vectors · diag(weights) · vectors', before scaling.
    white = 1 / variances[-1] if rotated_z.likelihood.spare else 0.0
    weights = dof / (spectrum.values * variances[:-1]) - white

    def precision_times(vector: Floats) -> Floats:
        return scale * (white * scale * vector + vectors @ (weights * ((scale * vector) @ vectors)))

    residual = z - spectrum.loadings @ probe.projection / np.sqrt(dof)
    pull = first_pull = precision_times(residual)
    diagonal = scale**2 * (white + vectors**2 @ weights)
    removed = np.zeros(len(z), dtype=bool)
    expected, sd = np.empty_like(z), np.empty_like(z)
    surprises = Surprises(z, expected, sd)
    columns: dict[int, Floats] = {}
    steps: list[Floats] = []
    while True:
        rest = ~removed
        expected[rest], sd[rest] = z[rest] - pull[rest] / diagonal[rest], diagonal[rest] ** -0.5
        candidates = rest & known if (rest & known).any() else rest & surprises.doubtful
        if not candidates.any() or len(steps) >= max(1, _LARGEST_SHARE * len(z)):
            break
        worst = int(np.argmax(np.where(candidates, surprises.size, -1)))
        columns[worst] = precision_times((np.arange(len(z)) == worst).astype(float))
        step = (columns[worst] - sum(old * old[worst] for old in steps)) / np.sqrt(diagonal[worst])
        pull = pull - step * pull[worst] / np.sqrt(diagonal[worst])
        diagonal = diagonal - step**2
        steps.append(step)
        removed[worst] = True

    # Those that were taken out are predicted from the others alone.
    if out := list(columns):
        covariance = np.linalg.inv([column[out] for column in columns.values()])
        expected[out], sd[out] = (
            z[out] - covariance @ first_pull[out],
            np.diagonal(covariance) ** 0.5,
        )
    return removed & surprises.doubtful, surprises
