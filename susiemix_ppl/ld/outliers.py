"""Variants whose z-score is not what all the others predict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.engines.ibss import State
from susiemix_ppl.ld.agreement import probe
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.problem import Problem

_MOST_ROUNDS = 6
_SUSPECT_SURPRISE = 4.0
_CLEAR_SURPRISE = 6.0
# More outliers than this share are a fault of the whole locus, which the noise must absorb.
_LARGEST_SHARE = 0.2


class Surprises(NamedTuple):
    """Each z beside what the others predict, and that prediction's standard deviation."""

    z: Floats
    expected: Floats
    sd: Floats

    @property
    def size(self) -> Floats:
        return np.abs(self.z - self.expected) / self.sd

    @property
    def looks_flipped(self) -> Bools:
        if_flipped = np.abs(self.z + self.expected) / self.sd
        opposite = np.abs(self.z + self.expected) < 0.5 * np.abs(self.z - self.expected)
        return opposite & (self.size**2 - if_flipped**2 > _SUSPECT_SURPRISE**2)

    @property
    def suspect(self) -> Bools:
        return (self.size > _SUSPECT_SURPRISE) & (np.abs(self.z - self.expected) > 1)

    @property
    def clear(self) -> Bools:
        # A causal variant stands a little above its proxies in a panel, and must be kept.
        gross = np.abs(self.z - self.expected) > 3 + 0.25 * np.abs(self.z)
        return self.suspect & (self.looks_flipped | (gross & (self.size > _CLEAR_SURPRISE)))


def find_outliers(problem: Problem) -> tuple[Bools, Surprises, State]:
    """The clear outliers, every variant's surprise, and the last rough fit.

    An outlier inflates the noise and so hides smaller ones. Each round therefore replaces those
    found by their predictions and refits, which needs no new decomposition.
    """
    z = problem.moments.xty / np.sqrt(problem.moments.degrees_of_freedom)
    outliers, cleaned = np.zeros(len(z), dtype=bool), z
    for _ in range(_MOST_ROUNDS):
        state = probe(_with_z(problem, cleaned), Prior())
        known = outliers
        outliers, surprises = _peel(problem, state, z, known)
        cleaned = np.where(outliers, surprises.expected, z)
        if np.array_equal(outliers, known):
            break
    return outliers, surprises, state


def _eigenvectors(problem: Problem) -> tuple[Floats, Floats]:
    """The scale that evens out the variants' errors, and the eigenvectors after it."""
    scale = np.sqrt(problem.background_weights)
    return scale, problem.spectrum.loadings * scale[:, None] / np.sqrt(problem.spectrum.values)


def _with_z(problem: Problem, z: Floats) -> Problem:
    scale, vectors = _eigenvectors(problem)
    along = (scale * z) @ vectors
    outside = scale * z - vectors @ along
    rotated = along * np.sqrt(problem.moments.degrees_of_freedom / problem.spectrum.values)
    return replace(problem, rotated=rotated, leftover=float(outside @ outside))


def _peel(problem: Problem, state: State, z: Floats, known: Bools) -> tuple[Bools, Surprises]:
    """Take out the worst outlier until none is left: its neighbours then look ordinary again."""
    spectrum, dof = problem.spectrum, problem.moments.degrees_of_freedom
    scale, vectors = _eigenvectors(problem)
    variances = problem.directions.variances(state.noise)
    # The precision of z is white + vectors · diag(weights) · vectors', before scaling.
    white = 1 / variances[-1] if problem.directions.counts[-1] else 0.0
    weights = dof / (spectrum.values * variances[:-1]) - white

    def precision_times(vector: Floats) -> Floats:
        return scale * (white * scale * vector + vectors @ (weights * ((scale * vector) @ vectors)))

    residual = z - spectrum.loadings @ state.images.sum(axis=0) / np.sqrt(dof)
    pull = precision_times(residual)
    diagonal = scale**2 * (white + vectors**2 @ weights)
    outliers = np.zeros(len(z), dtype=bool)
    expected, sd = np.empty_like(z), np.empty_like(z)
    removed: list[Floats] = []
    while True:
        rest = ~outliers
        expected[rest], sd[rest] = z[rest] - pull[rest] / diagonal[rest], diagonal[rest] ** -0.5
        surprises = Surprises(z, expected, sd)
        candidates = rest & known if (rest & known).any() else rest & surprises.clear
        if not candidates.any() or outliers.sum() >= max(1, _LARGEST_SHARE * len(z)):
            return outliers, surprises
        worst = np.argmax(np.where(candidates, surprises.size, -1))
        column = precision_times((np.arange(len(z)) == worst).astype(float))
        column = (column - sum(old * old[worst] for old in removed)) / np.sqrt(diagonal[worst])
        pull = pull - column * pull[worst] / np.sqrt(diagonal[worst])
        diagonal = diagonal - column**2
        removed.append(column)
        outliers[worst] = True
