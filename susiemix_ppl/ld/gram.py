"""X'X, stored in whichever way is smallest, with its spectra cached for the next trait."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.ld import spectrum
from susiemix_ppl.ld.leading import LeadingSpectra, low_rank_factor
from susiemix_ppl.ld.products import combine_rows
from susiemix_ppl.ld.spectrum import Spectrum
from susiemix_ppl.machine import require_memory

# Up to so many people, XX' costs little.
FEW_PEOPLE = 2500
# The variants in each of `Gram.block_spectra`, at most.
BLOCK = 200


class Storage(NamedTuple):
    """X'X is `matrix`, or `matrix @ matrix.T` if that is a factor, scaled on both sides."""

    matrix: Floats
    scale: Floats
    is_factor: bool


class Gram(ABC):
    """X'X for the centred, and usually standardised, columns of X."""

    diagonal: Floats
    # The matrix of which this one is a multiple, and whose spectra it shares.
    _source: tuple[Gram, float] | None = None

    def __len__(self) -> int:
        return len(self.diagonal)

    @property
    def parts(self) -> Sequence[Gram]:
        """One for each cohort whose columns X has, one after the other."""
        return [self]

    @property
    def background_trace(self) -> float:
        """The sum of all eigenvalues of its spectrum."""
        return float(self.diagonal.sum())

    @abstractmethod
    def times(self, coefficients: Floats) -> Floats:
        """X'X b, for each b along the last axis."""

    @abstractmethod
    def block(self, rows: Ints, columns: Ints) -> Floats:
        """X'X at these rows and columns."""

    @abstractmethod
    def rows(self, variants: Ints) -> Floats:
        """These whole rows of X'X."""

    @abstractmethod
    def times_many(self, vectors: Floats) -> Floats:
        """`vectors @ X'X` for (vector, variant) rows, in single precision."""

    @property
    @abstractmethod
    def storage(self) -> Storage:
        """The raw arrays, for compiled code that cannot call these methods."""

    @abstractmethod
    def select(self, variants: Ints, scale: Floats | float = 1.0) -> Gram:
        """X'X for these columns of X, each multiplied by its `scale`."""

    @abstractmethod
    def _decompose(self) -> Spectrum: ...

    @abstractmethod
    def _sum_of_squares(self) -> float: ...

    @cached_property
    def typical_eigenvalue(self) -> float:
        """Σd²/Σd. For standardised columns it is n times the mean LD score, Σr² over the locus."""
        if self._source:
            return self._source[0].typical_eigenvalue * self._source[1]
        return self._sum_of_squares() / float(self.diagonal.sum())

    def scaled(self, factor: float, is_sharing: bool) -> Gram:
        """A multiple of this matrix. If they are sharing, neither is decomposed for the other."""
        multiple = self.select(np.arange(len(self)), np.sqrt(factor))
        multiple._source = (self, factor) if is_sharing else None
        return multiple

    @cached_property
    def spectrum(self) -> Spectrum:
        """The complete spectrum."""
        if self._source:
            return self._source[0].spectrum.scaled(self._source[1])
        return self._decompose()

    def leading(self, stage: int | None) -> Spectrum:
        """Ever longer heads of the spectrum. None is all that single precision can resolve."""
        if self._source:
            return self._source[0].leading(stage).scaled(self._source[1])
        return self._leading.whole if stage is None else self._leading[stage]

    @cached_property
    def block_spectra(self) -> list[tuple[Ints, Floats, Floats]]:
        """Blocks that hold each variant once, with their eigenvalues and eigenvectors."""
        if self._source:
            source, factor = self._source
            return [(block, factor * d, vectors) for block, d, vectors in source.block_spectra]
        return [(block, *np.linalg.eigh(self.block(block, block))) for block in _blocks(len(self))]

    @cached_property
    def _leading(self) -> LeadingSpectra:
        return LeadingSpectra(self)

    def correlation(self, rows: Ints, columns: Ints) -> Floats:
        """The LD between two groups of variants. NaN for one that does not vary."""
        scale = np.sqrt(np.outer(self.diagonal[rows], self.diagonal[columns]))
        with np.errstate(invalid="ignore"):
            return np.clip(self.block(rows, columns) / scale, -1, 1)


class DenseGram(Gram):
    """diag(scale) · matrix · diag(scale), which leaves the caller's matrix uncopied.

    Eigenvalues below `resolution` times the mean are taken for rounding error.
    """

    def __init__(self, matrix: Floats, scale: Floats | float = 1.0, resolution: float = 0) -> None:
        # The matrix is symmetric, so a column-major one can be read by rows as it is.
        self.matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix)
        self.scale = np.full(len(matrix), scale, dtype=float)
        self.resolution = resolution
        self.diagonal = np.diagonal(matrix) * self.scale**2

    def times(self, coefficients: Floats) -> Floats:
        return self.scale * combine_rows(self.scale * coefficients, self.matrix)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self.scale[rows, None] * self.matrix[np.ix_(rows, columns)] * self.scale[columns]

    def rows(self, variants: Ints) -> Floats:
        rows = self.matrix[variants]
        rows *= self.scale
        rows *= self.scale[variants, None]
        return rows

    def times_many(self, vectors: Floats) -> Floats:
        scale = self.scale.astype(np.float32)
        scaled, product = vectors * scale, np.empty_like(vectors)
        buffer = np.empty((512, len(self)), np.float32)
        for part in chunks(len(self), len(buffer)):
            rows = buffer[: part.stop - part.start]
            rows[:] = self.matrix[part]
            np.matmul(scaled, rows.T, out=product[:, part])
        product *= scale
        return product

    @property
    def storage(self) -> Storage:
        return Storage(self.matrix, self.scale, is_factor=False)

    def select(self, variants: Ints, scale: Floats | float = 1.0) -> DenseGram:
        matrix = self.matrix
        if not np.array_equal(variants, np.arange(len(self))):
            require_memory(len(variants) ** 2, "a copy of the LD matrix")
            matrix = matrix[np.ix_(variants, variants)]
        return DenseGram(matrix, self.scale[variants] * scale, self.resolution)

    def _decompose(self) -> Spectrum:
        factor = low_rank_factor(self)
        if factor is not None:
            return spectrum.of_factor(factor, self.resolution * float(self.diagonal.mean()))
        scaled = self.matrix * self.scale
        scaled *= self.scale[:, None]
        return spectrum.of_matrix(scaled, self.resolution * float(self.diagonal.mean()))

    def _sum_of_squares(self) -> float:
        squares, total = self.scale**2, 0.0
        for part in chunks(len(self), 32):
            # The matrix is symmetric, so what lies left of the diagonal counts twice.
            weights = np.append(2 * squares[: part.start], squares[part])
            total += squares[part] @ (self.matrix[part, : part.stop] ** 2 @ weights)
        return float(total)


class FactorGram(Gram):
    """X'X held as X', (variant, sample), for when there are more variants than people."""

    def __init__(self, factor: Floats) -> None:
        self.factor = np.ascontiguousarray(factor)
        self.diagonal = np.einsum("ji,ji->j", self.factor, self.factor)

    def times(self, coefficients: Floats) -> Floats:
        return combine_rows(coefficients, self.factor) @ self.factor.T

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self.factor[rows] @ self.factor[columns].T

    def rows(self, variants: Ints) -> Floats:
        return self.factor[variants] @ self.factor.T

    def times_many(self, vectors: Floats) -> Floats:
        return (vectors @ self.factor @ self.factor.T).astype(np.float32)

    @property
    def storage(self) -> Storage:
        return Storage(self.factor, np.ones(len(self)), is_factor=True)

    def select(self, variants: Ints, scale: Floats | float = 1.0) -> FactorGram:
        factor = self.factor[variants]
        factor *= np.reshape(scale, (-1, 1))
        return FactorGram(factor)

    def _decompose(self) -> Spectrum:
        return spectrum.of_factor(self.factor)

    def _sum_of_squares(self) -> float:
        if self.factor.shape[1] <= FEW_PEOPLE:
            return float(np.sum((self.factor.T @ self.factor) ** 2))
        head = self.leading(0)
        return float(
            head.values @ head.values + head.tail * (self.diagonal.sum() - head.values.sum())
        )


class UnknownGram(FactorGram):
    """The diagonal alone, which is all that one effect without a background needs.

    With one effect the off-diagonal terms cancel from every update and from the ELBO, so any
    will do. Those of a one-column factor take no room.
    """

    def __init__(self, diagonal: Floats) -> None:
        super().__init__(np.sqrt(diagonal)[:, None])

    def select(self, variants: Ints, scale: Floats | float = 1.0) -> UnknownGram:
        return UnknownGram(self.diagonal[variants] * scale**2)

    def correlation(self, rows: Ints, columns: Ints) -> Floats:
        return np.where(rows[:, None] == columns, 1.0, np.nan)


def _blocks(n_variants: int) -> list[Ints]:
    """Runs of neighbours, and one block from all over, for errors in long-range LD."""
    count = -(-n_variants // BLOCK)
    variants = np.arange(n_variants)
    if count == 1:
        return [variants]
    scattered = variants[:: count + 1]
    return [scattered, *np.array_split(np.delete(variants, scattered), count)]
