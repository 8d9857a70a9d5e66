"""Several cohorts' genotypes as one X, in which each variant has a column for each cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from susiemix_ppl.arrays import Bools, Floats, Ints
from susiemix_ppl.ld import spectrum
from susiemix_ppl.ld.gram import FactorGram, Gram, Storage
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.machine import require_memory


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
    with each column times the root of its background's weight. `own` are the cohorts' X'X with
    zeros for the variants that their LD lacks, which have no background.
    """

    def __init__(
        self, parts: Sequence[Gram], own: Sequence[Gram], correlation: Floats, weights: Floats
    ) -> None:
        super().__init__(parts, np.eye(len(parts)))
        self._own, self._root = own, root_of(correlation)
        roots = np.broadcast_to(np.sqrt(weights), len(own[0]))
        weighted = [each.select(np.arange(len(each)), roots) for each in own]
        self._background = _Mixed(weighted, self._root)
        self._has_ld = np.concatenate([each.diagonal > 0 for each in own])
        self._scale = np.tile(roots, len(own)) * self._has_ld

    @property
    def background_trace(self) -> float:
        return float(self.diagonal @ self._scale**2)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        size, block = len(self.parts[0]), np.zeros((len(rows), len(columns)))
        for c, part in enumerate(self.parts):
            down, across = rows // size == c, columns // size == c
            block[np.ix_(down, across)] = part.block(rows[down] % size, columns[across] % size)
        return block

    @cached_property
    def spectrum(self) -> Spectrum:
        """The cohorts' own directions, turned. Those without a background stay, at 0."""
        own = [each.spectrum for each in self._own]
        loadings = block_diag(*(each.loadings for each in own))
        require_memory(4 * loadings.size, f"the eigendecomposition of {len(self):,} variants")
        factor = mixed(self._root, loadings.T * self._scale)
        values, turn = (np.flip(each, -1).copy() for each in np.linalg.eigh(factor @ factor.T))
        dual = loadings.T, turn / np.concatenate([each.values for each in own])[:, None]
        turned = Spectrum(np.maximum(values, 0), loadings @ turn, complete=True, dual=dual)
        return self._filled_in(turned, self._has_ld)

    def leading(self, stage: int | None) -> Spectrum:
        if stage is None:
            return self.spectrum
        # The same directions U, with X'U in place of SZ'U.
        head, is_weighted = self._background.leading(stage), self._scale > 0
        assert head.dual is not None
        loadings = np.linalg.inv(self._root) @ head.loadings.reshape(self.n_cohorts, -1)
        loadings = loadings.reshape(len(self), -1) / np.where(is_weighted, self._scale, 1)[:, None]
        dual = mixed(self._root, head.dual[0].astype(float)) * self._scale, head.dual[1]
        return self._filled_in(replace(head, loadings=loadings, dual=dual), is_weighted)

    def _filled_in(self, spectrum: Spectrum, is_known: Bools) -> Spectrum:
        """With the loadings of all other columns, from X'X."""
        assert spectrum.dual is not None
        (basis, weights), size = spectrum.dual, len(self.parts[0])
        for c, part in enumerate(self.parts):
            own = slice(c * size, (c + 1) * size)
            others = np.flatnonzero(~is_known[own] & (part.diagonal > 0))
            spectrum.loadings[own][others] = part.rows(others) @ basis[:, own].T @ weights
        return spectrum


def mixed(mixing: Floats, vectors: Floats) -> Floats:
    """The last axis holds one cohort after the other."""
    by_cohort = vectors.reshape(*vectors.shape[:-1], len(mixing), vectors.shape[-1] // len(mixing))
    return (mixing.astype(vectors.dtype) @ by_cohort).reshape(vectors.shape)


def root_of(covariance: Floats) -> Floats:
    """The symmetric square root."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
