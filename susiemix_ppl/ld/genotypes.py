"""Genotypes reduced to X'X: mean-filled, adjusted and scaled."""

import numpy as np

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld.adjustment import Adjustment
from susiemix_ppl.ld.dosages import Dosages
from susiemix_ppl.ld.gram import DenseGram, FactorGram, Gram
from susiemix_ppl.machine import require_memory
from susiemix_ppl.variants.reasons import Cause, Reason


class Genotypes:
    """The usable columns of X, reduced once for all traits that have this adjustment.

    Attributes
    ----------
    gram
        X'X of the kept columns. It is held as X itself when there are more variants than people.
    kept, set_aside
        The columns that vary, and the reason for each of the others.
    scale
        What each kept column was multiplied by, once it was adjusted.
    """

    gram: Gram

    def __init__(self, dosages: Dosages, adjustment: Adjustment, standardize: bool = True) -> None:
        self._dosages, self.adjustment = dosages, adjustment
        name, (n, p) = dosages.name, dosages.shape
        # Relatives cannot be whitened a few at a time.
        is_whole = n < p or adjustment.decorrelation is not None
        if adjustment.decorrelation is not None:
            require_memory(3 * n * p, f"whitening {n:,} relatives at {p:,} variants")
        matrix, centred = self._factor() if is_whole else self._cross_products()
        if is_whole and n >= p:
            matrix = matrix @ matrix.T
        squares = np.einsum("ji,ji->j", matrix, matrix) if n < p else np.diagonal(matrix)

        constant = centred <= 1e-24 * n * dosages.means**2
        unusable = constant | (squares <= 1e-10 * centred)
        self.kept = np.flatnonzero(~unusable)
        if not len(self.kept):
            raise InputError(f"No column of {name} varies, once covariates are accounted for.")
        self.set_aside = {
            j: Reason(Cause.CONSTANT if constant[j] else Cause.EXPLAINED)
            for j in np.flatnonzero(unusable).tolist()
        }
        sds = np.sqrt(squares[self.kept] / (n - 1))
        self.scale = 1 / sds if standardize else np.ones(len(self.kept))
        self.gram = (FactorGram if n < p else DenseGram)(matrix).select(self.kept, self.scale)

    def cross(self, adjusted: Floats) -> Floats:
        """X'y for a y that is adjusted already."""
        if isinstance(self.gram, FactorGram):
            return self.gram.factor @ adjusted
        return self._dosages.cross(self.adjustment.transposed(adjusted))[self.kept] * self.scale

    def columns(self, variants: Ints) -> Floats:
        """(variant, person) these of the kept columns, as `gram` has them."""
        if isinstance(self.gram, FactorGram):
            return self.gram.factor[variants]
        adjusted = self.adjustment(self._dosages.centred(self.kept[variants]))
        return adjusted * self.scale[variants, None]

    def _factor(self) -> tuple[Floats, Floats]:
        """X' once adjusted, and each column's sum of squares before the covariates go."""
        matrix, basis = self.adjustment.whitened(self._dosages.centred()), self.adjustment.basis
        centred = np.einsum("ji,ji->j", matrix, matrix)
        if basis.shape[1] > 1 or not self.adjustment.is_plain:
            matrix -= (matrix @ basis) @ basis.T
        return matrix, centred

    def _cross_products(self) -> tuple[Floats, Floats]:
        """X'X once adjusted, and each column's sum of squares before the covariates go."""
        p, basis, weights = self._dosages.shape[1], self.adjustment.basis, self.adjustment.weights
        products, along = np.zeros((p, p)), np.zeros((basis.shape[1], p))
        origin = None
        for rows, chunk in self._dosages.by_people():
            # Shifting by the first person avoids cancellation and keeps whole numbers whole.
            origin = chunk[0].copy() if origin is None else origin
            shifted = chunk - origin
            if weights is not None:
                shifted *= np.sqrt(weights[rows, None])
            along += basis[rows].T @ shifted
            shifted = _single_if_exact(shifted) if weights is None else shifted
            products += shifted.T @ shifted
        centred = np.diagonal(products) - along[0] ** 2
        for part in chunks(p, 1024):
            products[part] -= along[:, part].T @ along
        return products, centred


def _single_if_exact(values: Floats) -> Floats:
    """Hard calls multiply without error in single precision, at over twice the speed."""
    single = values.astype(np.float32)
    largest = max(single.max(), -single.min())
    exact = len(values) * float(largest) ** 2 < 2**24 and np.array_equal(np.rint(single), values)
    return single if exact else values
