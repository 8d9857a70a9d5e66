"""The sampler's chains as a posterior."""

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines.estimates import EffectMoments, Estimates, Placements, background_moments
from susiemix_ppl.engines.gibbs.chains import Chains, ratios_of, residuals_of
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.ld.gram import Gram
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model

# The background's moments cost a pass over the spectrum for each ρ, and are smooth in it. They
# are taken in so many slices of its posterior, from so many draws in each.
_SLICES, _DRAWS_IN_A_SLICE = 8, 12
# Terms between two variants are summed only among so many with the largest effects.
_MOST_ROWS = 256


def of_chains(
    chains: Chains, grid: Grid, background: Floats | None = None
) -> tuple[Estimates, Floats]:
    """The posterior, and (chain, draw) b'X'Xb. The background's moments may be known already."""
    model = grid.model
    draws, channels, p = chains.draws, model.n_channels, model.n_variants
    n_draws = draws.log_likelihood.size
    variants = draws.variants.reshape(n_draws, model.L)
    ratios, residuals = ratios_of(draws).ravel(), residuals_of(draws).ravel()
    sizes = np.moveaxis(draws.sizes.reshape(n_draws, channels, model.L), 1, 0)
    places = np.maximum(variants, 0)
    # Effects on one variant add up before they are squared.
    totals = np.einsum("cdl,dlm->cdm", sizes, places[:, :, None] == places[:, None])
    mean, square = (
        np.array([np.bincount(places.ravel(), own.ravel(), p) for own in values]) / n_draws
        for values in (sizes, sizes * totals)
    )
    # Traits share their LD, and each cohort has its own.
    cohorts = len(model.cohorts)
    explained = np.sum(
        [
            _explained(each.gram, places, *(a[c::cohorts] for a in (sizes, totals, square)))
            for c, each in enumerate(model.cohorts)
        ],
        axis=0,
    )
    if background is None:
        background = _background(model, places, sizes, ratios, residuals)
    estimates = Estimates(
        model=model,
        pip=chains.pip,
        placements=Placements.of_draws(variants, np.full(n_draws, 1 / n_draws), ratios),
        effects=EffectMoments(mean, square, *background),
        noise=Noise(float(residuals.mean()), float(ratios.mean())),
        background_variance=float(ratios @ residuals / n_draws),
        explained=float(explained.mean()),
        background_probability=float(np.mean(ratios > 0)),
        failure=chains.failure,
        convergence=chains.figures,
        fitted_pip=np.broadcast_to(grid.best.state.rough_pip, p),
    )
    return estimates, explained.reshape(draws.log_likelihood.shape)


def _explained(gram: Gram, places: Ints, sizes: Floats, totals: Floats, square: Floats) -> Floats:
    top = np.argsort(-square.sum(axis=0))[:_MOST_ROWS]
    between = np.pad(gram.block(top, top), (0, 1))
    np.fill_diagonal(between, 0)
    rows = np.full(len(gram), -1)
    rows[top] = np.arange(len(top))
    at = rows[places]
    crossed = np.einsum("dlm,cdm->cdl", between[at[:, :, None], at[:, None]], sizes)
    return (sizes * (crossed + totals * gram.diagonal[places])).sum(axis=(0, 2))


def _background(
    model: Model, places: Ints, sizes: Floats, ratios: Floats, residuals: Floats
) -> Floats:
    moments = np.zeros((2, model.n_channels, model.n_variants))
    having = np.argsort(ratios, kind="stable")[np.count_nonzero(ratios == 0) :]
    for members in filter(len, np.array_split(having, _SLICES)):
        some = members[:: -(-len(members) // _DRAWS_IN_A_SLICE)]
        projections = model.likelihood.project_draws(*_by_variant(places[some], sizes[:, some]))
        noise = Noise(float(residuals[members].mean()), float(ratios[members].mean()))
        moments += (
            len(members) / len(ratios) * np.array(background_moments(model, noise, projections))
        )
    return moments


def _by_variant(places: Ints, sizes: Floats) -> tuple[Ints, Floats]:
    """The variants that have an effect, and their (draw, channel, variant) sizes."""
    draws, effects = np.nonzero(sizes.any(axis=0))
    variants, at = np.unique(places[draws, effects], return_inverse=True)
    coefficients = np.zeros((len(places), len(variants), len(sizes)))
    np.add.at(coefficients, (draws, at), sizes[:, draws, effects].T)
    return variants, coefficients.swapaxes(1, 2)
