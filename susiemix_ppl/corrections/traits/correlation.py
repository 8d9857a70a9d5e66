"""The correlation of several traits' noise."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.corrections.noise import along_weak_directions, clear_effects, has_noise
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.moments import Moments

# With less of its noise than this to itself, a trait is a repeat of others.
_LEAST_OWN_SHARE = 0.004
# Directions of LD that hold little of any effect, and are well known. If there are not so many for
# each trait, weaker ones are added.
_EIGENVALUES, _PER_TRAIT = ((0.01, 1.0), (0.001, 1.0)), 20


class ByPerson(NamedTuple):
    """(trait, person) the adjusted traits, which are 0 for those who lack one, and who has each."""

    values: Floats
    has: Bools

    def products(self, yty: Floats) -> Floats:
        """Y'Y, for traits with these sums of squares."""
        scaled = self.values * np.sqrt(yty / np.sum(self.values**2, axis=1))[:, None]
        return scaled @ scaled.T


def estimated(moments: Moments, is_shared: Bools, people: ByPerson | None) -> tuple[Floats, str]:
    """From the people if they are known, or else from z. With words on which it was.

    Too few data give the identity, and no words.
    """
    left, taken = clear_effects(moments.gram, moments.xty, moments.yty, moments.degrees_of_freedom)
    if people is not None:
        # An effect makes two traits alike only in those who have both.
        overlaps = ByPerson(people.has * 1.0, people.has).products(np.ones(len(left)))
        products = people.products(moments.yty) - overlaps * (taken @ taken.T)
        count, how = moments.degrees_of_freedom - taken.shape[1], "estimated from the people"
    else:
        z = left / np.sqrt(moments.gram.diagonal + 1e-300)
        for eigenvalues in _EIGENVALUES:
            weak = along_weak_directions(moments.gram, z, np.flatnonzero(is_shared), eigenvalues)
            if weak.shape[1] >= _PER_TRAIT * len(z):
                break
        products, count = weak @ weak.T, min(weak.shape[1], moments.degrees_of_freedom)
        count *= has_noise(weak)
        how = f"estimated from {count:,.0f} independent contrasts among the z-scores"
    if count < 2 * len(products):
        return np.eye(len(products)), ""
    sds = np.sqrt(np.diagonal(products)) + 1e-150
    return _with_margin(products / np.outer(sds, sds), count), how


def _with_margin(correlation: Floats, count: float) -> Floats:
    """An estimate from few observations understates its least variances, and overstates the rest.

    Each eigenvalue is replaced by the variance to be expected along its vector in new data, by the
    formula of Ledoit and Péché (2011) with a Cauchy kernel.
    """
    values, vectors = np.linalg.eigh(correlation)
    values, share = np.maximum(values, 1e-12), len(values) / count
    smoothed = values * (1 - 1j * np.sqrt(share))
    others = (1 / (smoothed[:, None] - values) * (1 - np.eye(len(values)))).mean(axis=1)
    expected = values / np.abs(1 - share + share * smoothed * others + 1 / count) ** 2
    covariance = vectors * expected @ vectors.T
    sds = np.sqrt(np.diagonal(covariance))
    return covariance / np.outer(sds, sds)


def require_distinct(correlation: Floats, z: pd.DataFrame) -> None:
    """`z` has a column for each trait."""
    values, vectors = np.linalg.eigh(correlation)
    involved = z.columns[np.abs(vectors[:, 0]) > 0.1] if values[0] < _LEAST_OWN_SHARE else []
    sizes = z.abs().dropna().to_numpy()
    for t, name in enumerate(z.columns if len(sizes) > 2 else ()):
        is_same = np.isclose(sizes[:, :t], sizes[:, [t]], rtol=0.01, atol=0.02).all(axis=0)
        involved = [z.columns[is_same.argmax()], name] if is_same.any() else involved
    if len(involved):
        *others, last = involved
        what = (
            "are the same trait"
            if len(others) == 1
            else "repeat each other: one is a sum of the rest"
        )
        raise InputError(f"Traits {', '.join(others)} and {last} {what}. Leave one out.")
