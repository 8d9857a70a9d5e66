"""The marginal likelihood of a prior over many loci, by weighing their draws anew."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.learning.evidence import DRAWS, Evidence
from susiemix_ppl.learning.parameters import Parameters

N_PARAMETERS = len(Parameters._fields)


class StudyLikelihood:
    """A function of the `Parameters`, followed by one log enrichment for each annotation.

    Annotations are centred on `typical` and divided by `units`: 1 for a binary one, and two
    standard deviations for another, so that one penalty suits both.
    """

    def __init__(self, loci: Sequence[Evidence], L: int) -> None:
        self.L, self.n_loci = L, len(loci)
        tables = [Parameters(*locus.fitted_under).log_probabilities(L) for locus in loci]
        self._outcomes = sparse.vstack(
            [_counts(locus.draws, locus.outcomes, len(tables[0])) for locus in loci], "csr"
        )
        self._fitted = np.concatenate(
            [np.bincount(e.draws, t[e.outcomes], DRAWS) for e, t in zip(loci, tables, strict=True)]
        )
        self._effects = sparse.block_diag(
            [_counts(e.effect_draws, e.effect_rows, len(e.controls)) for e in loci], "csr"
        )
        self._sizes = np.array([len(locus.controls) for locus in loci])
        self._controls = np.concatenate([locus.controls for locus in loci])

        values = np.concatenate([locus.annotations for locus in loci])
        known = ~np.isnan(values)
        self.known_share = self._controls @ known / self.n_loci
        shares = self._controls[:, None] * known / np.maximum(self._controls @ known, 1e-300)
        self.typical = np.einsum("ra,ra->a", shares, np.nan_to_num(values))
        centred = np.nan_to_num(values - self.typical)
        sds = np.sqrt(np.einsum("ra,ra->a", shares, centred**2))
        is_binary = (np.isin(values, (0, 1)) | ~known).all(axis=0)
        self.units = np.where(is_binary | (sds == 0), 1, 2 * sds)
        self._values = centred / self.units

    def __call__(self, vector: Floats, annotations: Ints) -> tuple[float, Floats]:
        """The log likelihood with these annotations, and its (locus, parameter) scores."""
        own, values = vector[:N_PARAMETERS], self._values[:, annotations]
        exponents = values @ vector[N_PARAMETERS:]
        shares = self._controls * np.exp(np.minimum(exponents, 50))
        totals = np.repeat(self._by_locus(shares), self._sizes)
        logs = self._outcomes @ self._table(own) - self._fitted
        logs += self._effects @ (exponents - np.log(totals))
        heights = logsumexp(logs.reshape(-1, DRAWS), axis=1, keepdims=True)
        weights = np.exp(logs.reshape(-1, DRAWS) - heights).ravel()

        steps = 1e-5 * np.eye(N_PARAMETERS)
        slopes = [(self._table(own + h) - self._table(own - h)) / 2e-5 for h in steps]
        by_draw = self._outcomes @ np.transpose(slopes) * weights[:, None]
        found = weights @ self._effects
        surplus = found - np.repeat(self._by_locus(found), self._sizes) * shares / totals
        scores = by_draw.reshape(self.n_loci, DRAWS, -1).sum(axis=1)
        return float(heights.sum()), np.hstack([scores, self._by_locus(surplus[:, None] * values)])

    def _table(self, own: Floats) -> Floats:
        return Parameters(*own).log_probabilities(self.L)

    def _by_locus(self, rows: Floats) -> Floats:
        return np.add.reduceat(rows, np.cumsum(self._sizes) - self._sizes)


def _counts(draws: Ints, columns: Ints, width: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(draws)), (draws, columns)), shape=(DRAWS, width))
