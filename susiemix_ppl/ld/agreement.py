"""The test of z against the LD.

In-sample, z varies along an eigenvector of the LD no more than its eigenvalue allows, whatever
the effects are. A panel has weak directions in which z varies far more.
"""

from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines import ibss
from susiemix_ppl.engines.ibss import Model, State
from susiemix_ppl.prior import Prior
from susiemix_ppl.whitening.build import in_sample_problem
from susiemix_ppl.whitening.noise import Directions, Noise, NoiseSpace, best_noise
from susiemix_ppl.whitening.problem import ROUNDING_SCATTER, Moments, Problem
from susiemix_ppl.whitening.spectrum import Spectrum

# The log likelihood ratio past which z and the LD are taken to disagree.
CLEAR_EVIDENCE = 6.0
_BLOCK = 400


def evidence_in_blocks(moments: Moments) -> float:
    """The log likelihood ratio for mismatch, from blocks of variants: no full decomposition."""
    gram, dof = moments.gram, moments.degrees_of_freedom
    plain = in_sample_problem(moments, Spectrum.empty(len(gram)))
    state = probe(plain, Prior(background_ratio=0, residual_variance=moments.trait_variance))
    residual_z = (moments.xty - state.images.sum(axis=0)) / np.sqrt(dof)

    eigenvalues, energies = [], []
    for block in _blocks(len(gram)):
        values, vectors = np.linalg.eigh(gram.block(block, block) / dof)
        if values[0] < -1e-2:
            return np.inf
        eigenvalues.append(np.maximum(values, 0))
        energies.append((residual_z[block] @ vectors) ** 2)
    ld = np.concatenate(eigenvalues)
    basis = np.column_stack([ld, ld**2, ld, np.ones_like(ld), np.sqrt(ld)])
    return _log_likelihood_ratio(Directions(basis, np.ones_like(ld)), np.concatenate(energies))


def evidence_in_full(problem: Problem, state: State) -> float:
    """The same ratio from a fit to the whole spectrum, which a strong background cannot fool."""
    return _log_likelihood_ratio(problem.directions, ibss.energies(state, problem))


def probe(problem: Problem, prior: Prior) -> State:
    """A rough fit, to take the strong signals out of z."""
    log_weights = np.full(problem.n_variants, -np.log(problem.n_variants))
    model = Model(problem, replace(prior, L=min(prior.L, problem.n_variants)), log_weights)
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
    _, mismatched = highest(least, "residual", "background", "scatter", "drift")
    return max(mismatched - in_sample, 0.0)
