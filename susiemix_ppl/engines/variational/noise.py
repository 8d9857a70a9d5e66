"""The ELBO as a function of the noise, for effects that are held where they are."""

import numpy as np
from scipy.special import wrightomega

from susiemix_ppl.arrays import Floats
from susiemix_ppl.model.likelihood import Likelihood, Noise
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import impossible_fit
from susiemix_ppl.model.prior import LogNormal


class Profile:
    """The ELBO, but for the effects' KL divergence, at many values of ρ for one product each."""

    def __init__(self, model: Model, ratios: Floats) -> None:
        self.model, self.ratios = model, ratios
        self._precisions = model.likelihood.precisions(ratios)
        self._constant = 0.5 * np.log(self._precisions / (2 * np.pi)) @ model.likelihood.counts

    def __call__(self, rss: Floats) -> tuple[Floats, Floats]:
        """(ratio,) that ELBO, and the σ² behind it."""
        likelihood, prior = self.model.likelihood, self.model.hyperprior.residual
        squares = self._precisions @ rss
        if not prior.log_sd:
            residuals = np.full(len(squares), prior.median)
            return self._constant + gaussian_fit(squares, residuals, likelihood), residuals
        if squares.min() <= 0:
            raise impossible_fit()
        residuals, fit = self._free_residual(squares, likelihood, prior)
        return self._constant + fit, residuals

    def best_noise(self, rss: Floats, _: Noise) -> tuple[Noise, float]:
        heights, residuals = self(rss)
        best = heights.argmax()
        return Noise(float(residuals[best]), float(self.ratios[best])), float(heights[best])

    def _free_residual(
        self, squares: Floats, likelihood: Likelihood, prior: LogNormal
    ) -> tuple[Floats, Floats]:
        """1/E[1/σ²] under the best log-normal posterior of a fixed width, and its bound."""
        half, centre, width = likelihood.dimensions / 2, np.log(prior.median), prior.log_sd**2
        spread = 1 / (half + 1 / width)
        offset = centre - width * half
        mean = offset + wrightomega(np.log(width * squares / 2) + spread / 2 - offset)
        residual = np.exp(mean - spread / 2)
        divergence = ((mean - centre) ** 2 + spread) / width - 1 - np.log(spread / width)
        return residual, -half * mean - squares / (2 * residual) - divergence / 2


def gaussian_fit(squares: Floats, residual: Floats, likelihood: Likelihood) -> Floats:
    return -0.5 * (likelihood.dimensions * np.log(residual) + squares / residual)
