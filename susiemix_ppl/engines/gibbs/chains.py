"""Running chains until their Monte Carlo error is small enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.estimates import OFF, distinct
from susiemix_ppl.engines.gibbs.convergence import judge
from susiemix_ppl.engines.gibbs.kernels import BATCH, IS_ON, LOG_RATIO, LOG_RESIDUAL, Chain, Draw
from susiemix_ppl.engines.gibbs.sampler import Sampler
from susiemix_ppl.options import Schedule

_GROUPS = 10


class Chains(NamedTuple):
    """Each field of a `Chain` with a first axis of chains, and PIPs by group of draws."""

    draws: Chain
    pips: Floats
    pip: Floats
    failure: str | None
    figures: dict[str, float]


def run_chains(
    sampler: Sampler,
    starts: Sequence[Draw],
    schedule: Schedule,
    rng: np.random.Generator,
    cores: int,
    advance: Callable[[int], object] = int,
) -> Chains:
    """The draws follow from `rng` alone, whatever the number of threads."""
    rounds: list[Chain] = []
    with ThreadPoolExecutor(cores) as pool:

        def run(draws: int) -> Chain:
            seeds = rng.integers(2**32, size=len(starts)).tolist()
            chains = pool.map(sampler.run, starts, [draws] * len(starts), seeds)
            return Chain(*map(np.stack, zip(*chains, strict=True)))

        run(schedule.tune)
        done, more = 0, schedule.least
        while True:
            rounds.append(run(more))
            done += more
            advance(more)
            joined = Chain(*(np.concatenate(field, axis=1) for field in zip(*rounds, strict=True)))
            chains = judged(joined, sampler)
            if chains.failure is None or not chains.figures or done >= schedule.most:
                return chains
            more = min(BATCH * (done // (2 * BATCH) + 1), schedule.most - done)


def judged(draws: Chain, sampler: Sampler, others: Sequence[Floats] = ()) -> Chains:
    """PIPs are Rao-Blackwellised where `draws` has them, and otherwise counted.

    `others` are further (chain, draw) traces that must have converged.
    """
    n_chains, n_draws, L = draws.variants.shape
    p, n_batches = sampler.model.n_variants, draws.pips.shape[1]
    firsts = np.unique(np.arange(_GROUPS) * n_batches // _GROUPS)
    lengths = np.diff(BATCH * firsts, append=n_draws)
    groups = np.repeat(np.arange(n_chains * len(firsts)), np.tile(lengths, n_chains))
    variants = distinct(draws.variants.reshape(n_chains * n_draws, L))
    cells = (p * groups[:, None] + variants)[variants != OFF]
    sums: Floats = np.bincount(cells, minlength=n_chains * len(firsts) * p).astype(float)
    sums = sums.reshape(n_chains, len(firsts), p)
    if draws.pips.size:
        sums[..., sampler.proposal.candidates] = np.add.reduceat(draws.pips, firsts, axis=1)
    pips, pip = sums / lengths[:, None], np.clip(sums.sum(axis=(0, 1)) / len(variants), 0, 1)
    traces = [
        draws.log_likelihood,
        ratios_of(draws),
        (draws.variants != OFF).sum(axis=-1),
        draws.noise[..., LOG_RESIDUAL],
        *others,
    ]
    return Chains(draws, pips, pip, *judge(traces, pips))


def ratios_of(draws: Chain) -> Floats:
    return np.exp(draws.noise[..., LOG_RATIO]) * draws.noise[..., IS_ON]


def residuals_of(draws: Chain) -> Floats:
    return np.exp(draws.noise[..., LOG_RESIDUAL])
