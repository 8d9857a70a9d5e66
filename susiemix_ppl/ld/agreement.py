"""The test of z against the LD.

In-sample, z varies along an eigenvector of the LD no more than its eigenvalue allows, whatever
the effects are. A panel has weak directions in which z varies far more.
"""

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines import ibss
from susiemix_ppl.engines.ibss import Model, State
from susiemix_ppl.engines.variational import rough_fit
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.build import problem_for
from susiemix_ppl.whitening.noise import Directions, Noise, NoiseSpace, best_noise
from susiemix_ppl.whitening.problem import ROUNDING_SCATTER, Moments, Problem, Whitened

# The log likelihood ratio past which z and the LD are taken to disagree.
CLEAR_EVIDENCE = 6.0
_BLOCK = 400


def evidence_in_blocks(moments: Moments) -> float:
    """The log likelihood ratio for mismatch, from blocks of variants: no full decomposition."""
    gram, dof = moments.gram, moments.degrees_of_freedom
    z, blocks = moments.xty / np.sqrt(dof), []
    for block in _blocks(len(gram)):
        values, vectors = np.linalg.eigh(gram.block(block, block) / dof)
        # No effect can put z where the LD has no variance at all.
        impossible = (z[block] @ vectors[:, values < 1e-7]) ** 2
        if values[0] < -1e-2 or impossible.max(initial=0) > 1000 * ROUNDING_SCATTER:
            return np.inf
        blocks.append((block, np.maximum(values, 0), vectors))

    residual = z - gram.times(_rough_effects(moments)) / np.sqrt(dof)
    energies = np.concatenate([residual[block] @ vectors for block, _, vectors in blocks]) ** 2
    ld = np.concatenate([values for _, values, _ in blocks])
    basis = np.column_stack([ld, ld**2, ld, np.ones_like(ld), np.sqrt(ld)])
    return _log_likelihood_ratio(Directions(basis, np.ones_like(ld)), energies)


def _rough_effects(moments: Moments) -> Floats:
    """A background outside a block would pass for error within it, so it is included."""
    ratio = 0 if len(moments.gram) <= _BLOCK else None
    prior = Prior(background_ratio=ratio, residual_variance=moments.trait_variance)
    state, model = rough_fit(uniform_model(problem_for(moments, ratio), prior))
    background, _ = Whitened(model.problem, state.noise).background(state.images.sum(axis=0))
    return background + sum(effect.mean for effect in state.effects)


def evidence_in_full(problem: Problem, state: State) -> float:
    """The same ratio from a fit to the whole spectrum, which a strong background cannot fool."""
    return _log_likelihood_ratio(problem.directions, ibss.energies(state, problem))


def uniform_model(problem: Problem, prior: Prior) -> Model:
    return Model(problem, prior, np.full(problem.n_variants, -np.log(problem.n_variants)))


def probe(problem: Problem) -> State:
    """A rough fit, to take the strong signals out of z."""
    model = uniform_model(problem, Prior())
    return ibss.run(ibss.init(model), model, tol=0.05, max_iter=8).state


def _blocks(n_variants: int) -> list[Ints]:
    """Runs of neighbours, and one block from all over, for errors in long-range LD."""
    count = -(-n_variants // _BLOCK)
    variants = np.arange(n_variants)
    if count == 1:
        return [variants]
    scattered = variants[:: count + 1]
    return [scattered, *np.array_split(np.delete(variants, scattered), count)]


def _log_likelihood_ratio(directions: Directions, energies: Floats) -> float:
    def highest(least: Noise, *free: str) -> tuple[Noise, float]:
        space = NoiseSpace(least, tuple(Noise(0)._replace(**{name: 1}) for name in free))
        noise = best_noise(directions, energies, space, least._replace(residual=1.0))
        return noise, directions.log_likelihood(noise, energies)

    least = Noise(1e-6, scatter=ROUNDING_SCATTER)
    noise, in_sample = highest(least, "residual", "background")
    if noise.residual > 1:
        _, in_sample = highest(least._replace(residual=1.0), "background")
    _, mismatched = highest(least._replace(residual=1.0), *Noise._fields[1:])
    return max(mismatched - in_sample, 0.0)
