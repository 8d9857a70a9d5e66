"""The sizes and the background of a Gaussian regression, given where its effects are.

They are linear in independent standard normal *innovations*, one for each effect and variant. A
move that keeps those takes the sizes and the background along to where the new effects need them.
"""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints


class Regression(NamedTuple):
    """Along directions U in which the background is independent: X'U, √w X'U, d, U'y and σ²."""

    loadings: Floats
    weighted: Floats
    values: Floats
    rotated: Floats
    noise: float

    def reweighted(self, weights: Floats) -> Regression:
        """For a background that has these weights."""
        weighted = np.sqrt(weights)[:, None] * self.loadings
        values, turn = np.linalg.eigh(weighted.T @ weighted)
        turned = self.loadings @ turn, weighted @ turn, np.maximum(values, 0), self.rotated @ turn
        return Regression(*turned, self.noise)


class Conditional:
    """Effects are *standardised*: each of the L sizes, and then each b₀, over its prior SD.

    `sds` are the sizes' prior SDs, with 0 for an effect that is off.
    """

    def __init__(
        self, regression: Regression, gamma: Ints, sds: Floats, background_sd: float
    ) -> None:
        unit = np.sqrt(regression.noise)
        self._columns = sds[:, None] * regression.loadings[gamma] / unit
        self._y, self._Z, self._sd = (
            regression.rotated / unit,
            regression.weighted,
            background_sd / unit,
        )
        self._precisions = 1 / (1 + self._sd**2 * regression.values)
        whitened = self._columns * self._precisions
        self._factor = np.linalg.cholesky(np.eye(len(sds)) + whitened @ self._columns.T)
        self._inverse = np.linalg.inv(self._factor)
        self._fitted = self._inverse @ (whitened @ self._y)

    def effects(self, innovations: Floats) -> Floats:
        own, others = self.parts(innovations)
        sizes = (self._fitted + own) @ self._inverse
        if self._sd:
            narrowing = self._sd**2 * self._precisions / (1 + np.sqrt(self._precisions))
            others = others + self._Z @ (self._pull(sizes) - narrowing * (others @ self._Z))
        return np.append(sizes, others)

    def innovations(self, effects: Floats) -> Floats:
        sizes, others = self.parts(effects)
        if self._sd:
            others = others - self._Z @ self._pull(sizes)
            widening = self._sd**2 / (1 + 1 / np.sqrt(self._precisions))
            others = others + self._Z @ (widening * (others @ self._Z))
        return np.append(sizes @ self._factor - self._fitted, others)

    def log_likelihood(self, effects: Floats) -> float:
        """Up to a constant."""
        sizes, others = self.parts(effects)
        residual = self._y - sizes @ self._columns - (self._sd and self._sd * (others @ self._Z))
        return -0.5 * float(residual @ residual)

    def parts(self, values: Floats) -> tuple[Floats, Floats]:
        """Those of the sizes, and those of the background."""
        return values[: len(self._factor)], values[len(self._factor) :]

    def _pull(self, sizes: Floats) -> Floats:
        return self._sd * self._precisions * (self._y - sizes @ self._columns)
