"""Which test z is from. They differ in the tail, where one variant explains much of a trait.

Each turns z into another correlation r with the trait. Only the right one makes r proportional to
the LD with the lead, and beta/r the ratio of the trait's spread to the genotype's.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.panel.error_model import (
    PANEL_TERMS,
    Directions,
    ErrorModel,
    best_errors,
)
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.gram import Gram

Statistic = Literal["wald", "score", "lrt"]
Chances = Mapping[Statistic, float]

NAMES: dict[Statistic, str] = {
    "wald": "Wald statistics, as from linear regression",
    "score": "score statistics, as from mixed models and tests of cases",
    "lrt": "likelihood-ratio statistics, as from the p-values of t tests",
}
# How likely each kind is beforehand, if nothing is known of the program behind z.
UNKNOWN: Chances = {"wald": 0.75, "score": 0.23, "lrt": 0.02}

# Kinds that differ by less than this in every z are one and the same.
_NEGLIGIBLE_Z = 0.01
_SURE = 0.95
# The test against the LD uses at most so many of the top variants, and so many effects among them.
_MOST_VARIANTS, _MOST_EFFECTS = 256, 5
# The scatter of z from six-digit text. A higher floor would hide a slight bend that exact LD shows.
_LEAST_SCATTER = 1e-8


class Decision(NamedTuple):
    """`note` says what was found and how. It is empty if there was nothing to decide."""

    statistic: Statistic
    note: str = ""


def usually(statistic: Statistic) -> Chances:
    """For z from a program that is known to write this kind."""
    return {kind: 0.96 if kind == statistic else 0.02 for kind in NAMES}


def z_per_r(statistic: Statistic, z: Floats, n: Floats) -> Floats:
    """
    >>> [round(float(10 / z_per_r(kind, np.array(10.0), np.array(200))), 3) for kind in NAMES]
    [0.579, 0.707, 0.63]
    """
    if statistic == "score":
        return np.sqrt(n)
    if statistic == "wald":
        return np.sqrt(z**2 + n - 2)
    # By Wallace's approximation to the t distribution, log(1 − r²) is −z² over this.
    size = (n - 2) * ((8 * n - 15) / (8 * n - 13)) ** 2
    squares = np.maximum(z**2, 1e-12)
    return np.sqrt(squares / -np.expm1(-squares / size))


def decide(
    given: Statistic | Chances, variants: pd.DataFrame, n: Floats, ld: Gram | None
) -> Decision:
    """`variants` has z, and perhaps `se` and `frequency`, for the variants of the LD."""
    chances = {given: 1.0} if isinstance(given, str) else given
    if not (isinstance(chances, Mapping) and chances and chances.keys() <= NAMES.keys()):
        raise InputError(f"statistic must be 'wald', 'score' or 'lrt', not {given!r}.")
    z = variants["z"].to_numpy()
    readings = {kind: z / z_per_r(kind, z, n) for kind in chances if chances[kind] > 0}
    readings = {kind: r for kind, r in readings.items() if np.abs(r).max() < 1}
    if sum(chances[kind] for kind in readings) < 0.1 * sum(chances.values()):
        raise InputError(
            f"n is impossibly small: |z| reaches {np.abs(z).max():.1f}, and a score statistic "
            "cannot exceed √n. Check n. Only if z is from linear regression, give --statistic wald."
        )
    kinds, r = list(readings), np.array(list(readings.values()))
    prior = np.log([chances[kind] for kind in kinds])
    if np.ptp(np.sqrt(n) * r, axis=0).max() < _NEGLIGIBLE_Z:
        return Decision(kinds[prior.argmax()])

    evidence = {
        "the LD shows": _from_ld(np.sqrt(np.median(n)) * r, float(np.median(n)), ld),
        "the standard errors and frequencies show": _from_columns(r, variants),
    }
    posterior = softmax(prior + sum(evidence.values()))
    best = int(posterior.argmax())
    support = {source: softmax(own)[best] for source, own in evidence.items()}
    source = max(support, key=support.__getitem__)
    note = f"z was read as {NAMES[kinds[best]]}"
    if posterior[best] >= _SURE:
        how = f": {source} it" if support[source] > 0.8 else ""
        return Decision(kinds[best], f"{note}{how}.")
    shares = np.max(r**2, axis=1)
    if np.ptp(shares) < 0.05 * shares[best]:
        return Decision(kinds[best])
    return Decision(
        kinds[best],
        f"{note}, but neither the LD nor the columns can show that for sure. The top variant "
        f"explains {shares.min():.0%} to {shares.max():.0%} of the trait, depending on the kind. "
        "If you know it, give --statistic.",
    )


def _log_likelihoods(misfits: Floats) -> Floats:
    """Of misfits in standard errors. Student's tails keep one that fits no kind from deciding."""
    return -2.5 * np.log1p(misfits**2 / 4)


def _from_columns(r: Floats, variants: pd.DataFrame) -> Floats:
    """(beta/r)² times a genotype's variance is the trait's, and so the same for every variant."""
    columns = variants.reindex(columns=["z", "se", "frequency", "info"]).apply(
        pd.to_numeric, errors="coerce"
    )
    z, se, frequency, info = columns.to_numpy(float, na_value=np.nan).T
    spread = frequency * (1 - frequency) * np.where(info > 0, info, 1)
    known = np.flatnonzero((se * spread > 0) & (z != 0))
    if len(known) < 20:
        return np.zeros(len(r))
    logs = np.log((se * z)[known] ** 2 * spread[known] / r[:, known] ** 2)
    logs -= np.median(logs, axis=1, keepdims=True)
    # The top variants are in LD, and so depart from Hardy–Weinberg together, as one variant would.
    error = np.hypot(1.48 * np.median(np.abs(logs), axis=1).min(), 0.01)
    weights = r[0, known] ** 8
    return _log_likelihoods(logs @ weights / weights.sum() / error)


def _from_ld(readings: Floats, n: float, ld: Gram | None) -> Floats:
    """A wrong reading bends z by about z³/2n, which no few effects explain."""
    if ld is None or len(top := _distinct_top(np.abs(readings[0]), ld)) < 10:
        return np.zeros(len(readings))
    values, vectors = np.linalg.eigh(ld.correlation(top, top))
    values, rotated = np.maximum(values, 0), readings[:, top] @ vectors
    # A term in z³ is fitted beside the errors and the effects, so that they favour no reading.
    columns, bend = vectors * values, readings[0, top] ** 3 @ vectors
    effects, weights, errors = _rough_fit(rotated[0], bend, columns, values)
    design = (columns[effects] * weights).T
    fitted = vectors @ (np.linalg.lstsq(design, rotated[0] * weights)[0] @ columns[effects])
    # The bend of the fitted z, unlike that of z itself, shares no noise with z.
    probe = fitted**3 / (2 * n) @ vectors * weights
    probe -= design @ np.linalg.lstsq(design, probe)[0]
    # A panel's error in the lead's LD bends z too, by more than its scatter elsewhere suggests.
    panel_error = np.sqrt(errors.scatter + errors.drift * np.sqrt(values).mean())
    own_bend = 3 * panel_error * n / np.abs(fitted).max() ** 3
    size = np.linalg.norm(probe) + 1e-300
    return _log_likelihoods(rotated * weights @ probe / (size * np.hypot(1, own_bend * size)))


def _distinct_top(size: Floats, ld: Gram) -> Ints:
    """The strongest variants first, without those that all but repeat a stronger one."""
    top = np.argsort(-size, kind="stable")[: 3 * _MOST_VARIANTS]
    repeats = np.tril(ld.correlation(top, top) ** 2 > 0.999, -1).any(axis=1)
    return top[~repeats][:_MOST_VARIANTS]


def _rough_fit(
    z: Floats, bend: Floats, columns: Floats, values: Floats
) -> tuple[list[int], Floats, ErrorModel]:
    """Forward selection along the LD's directions: the variants, the whitening, and the noise."""
    ones = np.ones_like(values)
    directions = Directions(np.column_stack([values, values**2, values, ones, values**0.5]), ones)
    effects, errors, least = (
        [0],
        ErrorModel(1.0, scatter=0.1),
        ErrorModel(0.3, scatter=_LEAST_SCATTER),
    )
    while True:
        for _ in range(2):
            weights = directions.variances(errors) ** -0.5
            basis = np.linalg.qr((np.vstack([columns[effects], bend]) * weights).T)[0]
            left = z * weights - basis @ (z * weights @ basis)
            free = ("background", *PANEL_TERMS)
            errors = best_errors(directions, (left / weights) ** 2, least, free, errors)
        others = columns * weights - columns * weights @ basis @ basis.T
        gains = (others @ left) ** 2 / (np.sum(others**2, axis=1) + 1e-6)
        if gains.max() < 16 or len(effects) == _MOST_EFFECTS:
            return effects, directions.variances(errors) ** -0.5, errors
        effects.append(int(gains.argmax()))
