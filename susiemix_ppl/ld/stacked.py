"""Several cohorts' genotypes as one X, in which each variant has a column for each cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.ld import spectrum
from susiemix_ppl.ld.gram import FactorGram, Gram, Storage
from susiemix_ppl.ld.spectrum import Spectrum


class _Mixed(Gram):
    """S X'X S, for X'X with a block for each cohort, and a symmetric S that mixes the cohorts."""

    def __init__(self, parts: Sequence[Gram], mixing: Floats) -> None:
        self._parts, self.mixing, self.n_cohorts = parts, mixing, len(parts)
        self.diagonal = (mixing**2 @ [part.diagonal for part in parts]).ravel()

    @property
    def parts(self) -> Sequence[Gram]:
        return self._parts

    def times(self, coefficients: Floats) -> Floats:
        return self._through("times", coefficients)

    def times_many(self, vectors: Floats) -> Floats:
        return self._through("times_many", vectors)

    def _through(self, product: str, vectors: Floats) -> Floats:
        each = np.split(mixed(self.mixing, vectors), self.n_cohorts, axis=-1)
        products = [getattr(p, product)(own) for p, own in zip(self.parts, each, strict=True)]
        return mixed(self.mixing, np.concatenate(products, axis=-1))

    def rows(self, variants: Ints) -> Floats:
        cohorts, variants = np.divmod(variants, len(self.parts[0]))
        rows = [part.rows(variants) for part in self.parts]
        scaled = np.stack(rows, axis=1) * self.mixing[cohorts, :, None]
        return mixed(self.mixing, scaled.reshape(len(variants), len(self)))

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self.rows(rows)[:, columns]

    @property
    def storage(self) -> Storage:
        return self._as_factor.storage

    def select(self, variants: Ints, scale: Floats | float = 1.0) -> Gram:
        return self._as_factor.select(variants, scale)

    @property
    def _as_factor(self) -> FactorGram:
        factor = block_diag(*(part.spectrum.loadings for part in self.parts))
        return FactorGram(mixed(self.mixing, factor.T).T)

    def _decompose(self) -> Spectrum:
        return spectrum.of_factor(self._as_factor.factor)

    def _sum_of_squares(self) -> float:
        return float(self.spectrum.values @ self.spectrum.values)


class StackedGram(_Mixed):
    """X'X of the cohorts together. Its spectra are those of ZCZ', for a `correlation` C.

    Backgrounds that have that correlation between the cohorts are independent along them. Z is X
    with zeros for the columns that have no background, and `backgrounds` are each cohort's Z'Z.
    """

    def __init__(
        self, parts: Sequence[Gram], backgrounds: Sequence[Gram], correlation: Floats
    ) -> None:
        super().__init__(parts, np.eye(len(parts)))
        self._root = root_of(correlation)
        self._background = _Mixed(backgrounds, self._root)
        self._has_background = np.concatenate([each.diagonal > 0 for each in backgrounds])

    @property
    def background_trace(self) -> float:
        return float(self.diagonal @ self._has_background)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        size, block = len(self.parts[0]), np.zeros((len(rows), len(columns)))
        for c, part in enumerate(self.parts):
            down, across = rows // size == c, columns // size == c
            block[np.ix_(down, across)] = part.block(rows[down] % size, columns[across] % size)
        return block

    @cached_property
    def spectrum(self) -> Spectrum:
        whole = self._background.spectrum
        return self._unmixed(replace(whole, dual=(whole.loadings.T, np.diag(1 / whole.values))))

    def leading(self, stage: int | None) -> Spectrum:
        return self.spectrum if stage is None else self._unmixed(self._background.leading(stage))

    def _unmixed(self, of_background: Spectrum) -> Spectrum:
        """The same directions U, with X'U in place of SZ'U."""
        assert of_background.dual is not None
        basis, weights = of_background.dual
        basis = mixed(self._root, basis.astype(float)) * self._has_background
        loadings = np.linalg.inv(self._root) @ of_background.loadings.reshape(self.n_cohorts, -1)
        loadings = loadings.reshape(self.n_cohorts, -1, of_background.rank)
        has, bases = (np.split(a, self.n_cohorts, axis=-1) for a in (self._has_background, basis))
        for c, part in enumerate(self.parts):
            others = np.flatnonzero(~has[c] & (part.diagonal > 0))
            loadings[c, others] = part.rows(others) @ bases[c].T @ weights
        return replace(of_background, loadings=np.concatenate(loadings), dual=(basis, weights))


def mixed(mixing: Floats, vectors: Floats) -> Floats:
    """The last axis holds one cohort after the other."""
    by_cohort = vectors.reshape(*vectors.shape[:-1], len(mixing), vectors.shape[-1] // len(mixing))
    return (mixing.astype(vectors.dtype) @ by_cohort).reshape(vectors.shape)


def root_of(covariance: Floats) -> Floats:
    """The symmetric square root."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
