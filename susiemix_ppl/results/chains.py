"""The sampler's chains as a `Posterior`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.bayes import FullModel
from susiemix_ppl.engines.gibbs import Readings, Sampler
from susiemix_ppl.engines.kernels import OFF, Draw
from susiemix_ppl.prior import Prior
from susiemix_ppl.results.assemble import Effects, variant_table, with_set_diagnostics
from susiemix_ppl.results.convergence import judge, pip_errors
from susiemix_ppl.results.diagnostics import diagnose
from susiemix_ppl.results.posterior import count_probabilities, distinct, label_free_signals
from susiemix_ppl.results.result import VARIANCES, Posterior
from susiemix_ppl.whitening.noise import Noise
from susiemix_ppl.whitening.problem import Problem, Whitened

_BATCHES = 10
# Each draw of the background costs a pass over the spectrum, and few are needed.
_BACKGROUND_DRAWS = 120


def from_chains(
    chains: Draw,
    idata: xr.DataTree,
    model: FullModel,
    locus: Locus,
    prior: Prior,
    record: dict[str, Any],
) -> Posterior:
    """Each field of `chains` has leading axes of chain and draw."""
    problem = model.problem
    pips, sizes, explained = _read(chains, model, record["random_seed"], record["cores"])
    noise = np.exp(chains.log_noise)
    ratio = noise[..., 1] * chains.background[..., 0]
    noise[..., 1] = ratio * noise[..., 0]
    shares = explained / problem.moments.yty, problem.background_share(1.0) * noise[..., 1]
    traces = dict(zip(VARIANCES, (noise[..., 0], noise[..., 1], ratio, *shares), strict=True))
    variances = pd.DataFrame(
        [(trace.mean(), *np.quantile(trace, [0.025, 0.975])) for trace in traces.values()],
        index=list(traces),
        columns=["estimate", "lower", "upper"],
    )

    traces["n_effects"] = (chains.variants != OFF).sum(axis=-1)
    log_likelihood = idata["sample_stats"]["log_likelihood"].to_numpy()
    failure, figures = judge([*traces.values(), log_likelihood], pips)
    for name, trace in traces.items():
        idata["posterior"][name] = xr.Variable(("chain", "draw"), trace)
    if model.L:
        idata["posterior"]["effect_size"] = xr.Variable(("chain", "draw", "effect"), sizes)

    n_draws = ratio.size
    placed, weights = chains.variants.reshape(n_draws, model.L), np.full(n_draws, 1 / n_draws)
    coefficients = sparse.csr_array(
        (sizes.ravel(), (np.repeat(np.arange(n_draws), model.L), np.maximum(placed, 0).ravel())),
        shape=(n_draws, problem.n_variants),
    )
    effects = _effects(coefficients, noise.reshape(n_draws, -1), problem)
    pip = np.clip(pips.mean(axis=(0, 1)), 0, 1)
    signals = label_free_signals(locus, distinct(placed), weights, pip)
    return Posterior(
        variant_table(locus, prior, effects, pip=pip, pip_mcse=pip_errors(pips)),
        signals,
        variances,
        with_set_diagnostics(diagnose(locus, failure, figures), signals, locus, record),
        record,
        count_probabilities(placed, weights),
        idata,
    )


def _read(chains: Draw, model: FullModel, seed: int, cores: int) -> Readings:
    n_chains, n_draws = chains.variants.shape[:2]

    def read_some(numbers: Any) -> list[Readings]:
        sampler = Sampler(model)
        return [
            sampler.read(
                Draw(*(field[number] for field in chains)),
                min(_BATCHES, n_draws),
                np.random.default_rng([seed, number]),
            )
            for number in numbers
        ]

    with ThreadPoolExecutor(cores) as pool:
        parts = pool.map(read_some, np.array_split(range(n_chains), cores))
        readings = [reading for part in parts for reading in part]
    return Readings(*map(np.stack, zip(*readings, strict=True)))


def _effects(coefficients: sparse.csr_array, noises: Floats, problem: Problem) -> Effects:
    mean = coefficients.mean(axis=0)
    thinned = np.unique(np.linspace(0, len(noises) - 1, _BACKGROUND_DRAWS).astype(int))
    first, second = np.zeros((2, problem.n_variants))
    for noise, row in zip(noises[thinned], coefficients[thinned].toarray(), strict=True):
        if noise[1]:
            background, spread = Whitened(problem, Noise(*noise)).background(problem.image(row))
            first += background / len(thinned)
            second += (background**2 + spread) / len(thinned)
    return Effects(mean, coefficients.power(2).mean(axis=0) - mean**2, first, second - first**2)
