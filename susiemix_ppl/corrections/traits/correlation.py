"""The correlation of several traits' noise."""

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.corrections.noise import along_weak_directions, clear_effects
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.moments import Moments

# With less of its noise than this to itself, a trait is a repeat of others.
_LEAST_OWN_SHARE = 0.004


def estimated(moments: Moments, is_shared: Bools, traits: Floats | None) -> tuple[Floats, str]:
    """From (trait, person) values if there are any, or else from z. With words on which it was."""
    left, taken = clear_effects(moments.gram, moments.xty, moments.yty, moments.degrees_of_freedom)
    if traits is not None:
        products, how = traits @ traits.T - taken @ taken.T, "estimated from the people"
        count = moments.degrees_of_freedom - taken.shape[1]
    else:
        z = left / np.sqrt(moments.gram.diagonal + 1e-300)
        weak = along_weak_directions(moments.gram, z, np.flatnonzero(is_shared))
        products, count = weak @ weak.T, min(weak.shape[1], moments.degrees_of_freedom)
        how = f"estimated from {count:,.0f} independent contrasts among the z-scores"
    if count < 2 * len(products):
        return np.eye(len(products)), "taken to be 0, for want of data: give correlation="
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
