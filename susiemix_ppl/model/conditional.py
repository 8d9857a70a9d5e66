"""One effect's regression, with other signals as covariates in every channel."""

from collections.abc import Sequence

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model


class Covariates:
    """Signals, each a (variant,) mix of the variants that it may sit on."""

    def __init__(self, model: Model, mixes: Floats) -> None:
        self.model, self.mixes, likelihood = model, mixes, model.likelihood
        # Traits do not touch each other, so one projection serves them all.
        in_each = np.tile(np.eye(likelihood.n_cohorts), likelihood.n_traits)[..., None]
        self._projections = np.array([[likelihood.project(c * m) for c in in_each] for m in mixes])

    def given(self, others: Sequence[int], noise: Noise) -> tuple[Floats, Floats]:
        """(pair, variant) precisions and (channel, variant) scores, given these signals."""
        likelihood, whitened = self.model.likelihood, self.model.whitened(noise.ratio)
        precision, score = whitened.diagonal, whitened.score(0 * self._projections[0, 0])
        if len(others):
            mixes, by_trait = self.mixes[others], (likelihood.n_traits, likelihood.n_cohorts, -1)
            # (trait, covariate, cohort, variant) G times each covariate.
            products = score - whitened.score(np.concatenate(self._projections[others]))
            products = products.reshape(len(products), *by_trait).swapaxes(0, 1)
            between = np.einsum("tacj,sj->tasc", products, mixes).reshape(*products.shape[:2], -1)
            pull = np.einsum("tab,tbcj->tacj", np.linalg.pinv(between, 1e-6), products)
            own = np.einsum("tcj,sj->tsc", score.reshape(by_trait), mixes).reshape(len(pull), -1)
            score = score - np.einsum("ta,tacj->tcj", own, pull).reshape(score.shape)
            lost = np.einsum("tacj,tadj->tcdj", products, pull)
            (first, second, _), width = likelihood.pairs, likelihood.n_cohorts
            precision = precision - lost[first // width, first % width, second % width]
            precision[: len(score)] = np.maximum(precision[: len(score)], 0)
        return precision / noise.residual, score / noise.residual
