"""The LD of a region, to be used for any number of traits and kept between sessions."""

from os import PathLike
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats, Ints, spread
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import replacing
from susiemix_ppl.ld.adjustment import Adjustment, covariate_basis
from susiemix_ppl.ld.dosages import Dosages, as_matrix
from susiemix_ppl.ld.genotypes import Genotypes
from susiemix_ppl.ld.gram import DenseGram, FactorGram, Gram
from susiemix_ppl.ld.spectrum import Spectrum

# LD is seldom stored to more digits than would give a smaller eigenvalue any meaning.
_RESOLUTION = 1e-5


class LD:
    """Correlations between variants, which keep whatever decomposition a fit makes of them.

    Give it to `SummaryStats` in place of R. It holds no trait and no sample size.

    Parameters
    ----------
    R
        (variant, variant) signed correlations.
    panel
        (person, variant) genotypes in place of R, which is not formed for a small panel.

    Attributes
    ----------
    gram, varying
        The correlations of the variants that vary, and which those are.
    labels
        The names of all variants, if the input had any.
    sds
        The SDs of a panel's genotypes.

    Examples
    --------
    >>> LD([[1, 0.9], [0.9, 1]])
    LD(2 variants)
    """

    gram: Gram
    varying: Ints
    sds: Floats | None = None

    def __init__(self, R: Any = None, *, panel: Any = None) -> None:
        if (R is None) == (panel is None):
            raise InputError("Give either R or a panel, not both.")
        if R is None:
            matrix, self.labels = as_matrix("panel", panel), checks.labels_of(panel, 1)
            centring = Adjustment(covariate_basis(np.empty((matrix.shape[0], 0))))
            genotypes = Genotypes(Dosages("panel", matrix), centring)
            gram, self.varying = genotypes.gram, genotypes.kept
            self.sds = spread(1 / genotypes.scale, self.varying, matrix.shape[1])
        else:
            matrix, self.labels = checks.symmetric_matrix("R", R)
            if np.abs(np.diagonal(matrix) - 1).max() > 0.02:
                raise InputError(
                    "R must hold correlations, with ones on its diagonal. Convert a covariance "
                    "matrix, and remove variants that do not vary."
                )
            gram, self.varying = DenseGram(matrix, 1.0, _RESOLUTION), np.arange(len(matrix))
        self.n_variants = matrix.shape[1]
        self.gram = gram.select(np.arange(len(gram)), gram.diagonal**-0.5)

    def __repr__(self) -> str:
        return f"LD({self.n_variants:,} variants)"

    def save(self, path: str | PathLike[str]) -> None:
        """Write a NumPy archive, with the whole decomposition if one was made."""
        arrays: dict[str, Any] = self.gram.storage._asdict()
        arrays |= {"varying": self.varying, "size": self.n_variants}
        arrays["resolution"] = getattr(self.gram, "resolution", 0)
        if self.labels is not None:
            arrays["labels"] = np.array(self.labels.tolist())
        if spectrum := vars(self.gram).get("spectrum"):
            negative = np.empty(0) if spectrum.negative is None else spectrum.negative
            arrays |= {"values": spectrum.values, "loadings": spectrum.loadings}
            arrays["negative"] = negative
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        ld = cls.__new__(cls)
        try:
            with np.load(path) as saved:
                ld.varying, ld.n_variants = saved["varying"], int(saved["size"])
                ld.labels = pd.Index(saved["labels"]) if "labels" in saved else None
                if saved["is_factor"]:
                    ld.gram = FactorGram(saved["matrix"])
                else:
                    ld.gram = DenseGram(saved["matrix"], saved["scale"], float(saved["resolution"]))
                if "values" in saved:
                    whole = saved["values"], saved["loadings"]
                    ld.gram.spectrum = Spectrum(*whole, complete=True, negative=saved["negative"])
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"{path} cannot be read as a saved LD: {error}") from None
        return ld
