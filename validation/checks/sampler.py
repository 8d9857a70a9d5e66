"""The sampler draws from the posterior, and these tests would notice if it did not."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import chisquare

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.estimates import OFF
from susiemix_ppl.engines.gibbs.kernels import IS_ON, LOG_RATIO, LOG_RESIDUAL, Draw
from susiemix_ppl.engines.gibbs.sampler import Sampler
from susiemix_ppl.engines.variational.grid import search
from susiemix_ppl.model.whitening import complete_likelihood
from validation import genotypes
from validation.session import Session, Verdict, generator

QUANTITIES = ["residual variance", "background ratio", "effect variance", "number of effects"]
_DRAWS, _THINNING, _BINS = 19, 10, 10


def run(session: Session) -> list[Verdict]:
    gaps = session.map(
        _against_enumeration, [(session.seed, k) for k in range(session.size(24, 4))]
    )
    session.save("enumeration", pd.DataFrame({"largest_pip_difference": gaps}))

    batches = range(session.size(20, 6))
    ranks = {
        name: np.concatenate(session.map(_ranks, [(session.seed, k, broken) for k in batches]))
        for name, broken in (("as it is", False), ("broken", True))
    }
    counts = {
        name: np.array(
            [np.bincount(column * _BINS // (_DRAWS + 1), minlength=_BINS) for column in r.T]
        )
        for name, r in ranks.items()
    }
    p = pd.DataFrame({name: chisquare(c, axis=1).pvalue for name, c in counts.items()}, QUANTITIES)
    session.save("calibration", p)
    session.save("ranks", _figure(counts))
    return [
        Verdict("largest PIP difference from enumeration", max(gaps), at_most=0.015),
        Verdict("least p-value of uniform ranks", p["as it is"].min(), at_least=0.001),
        Verdict("the same, with a broken conditional", p["broken"].min(), at_most=0.001),
    ]


def _against_enumeration(task: tuple[int, int]) -> float:
    """Every other problem has all variances free. All have twin variants and uneven weights."""
    rng, is_free = generator("enumeration", *task), task[1] % 2
    X = genotypes.window(7 if is_free else 20, rng, 200)
    X = np.column_stack([X, X[:, 0]])
    y = smx.simulate.trait(
        X, n_effects=2, sparse_share=0.15, background_share=0.05, random_seed=rng
    ).y
    prior = smx.Prior(L=2, weights=rng.uniform(0.2, 1, X.shape[1]))
    if not is_free:
        prior = replace(
            prior, L=3, effect_variance=0.06, background_ratio=0.003, residual_variance=0.8
        )
    data = smx.IndividualData(X, y)
    sampled = smx.sample(data, prior, draws=5000, cores=1, random_seed=rng, progressbar=False)
    return float((sampled.pip - smx.exact(data, prior).pip).abs().max())


def _ranks(task: tuple[int, int, bool]) -> Floats:
    """Simulation-based calibration: a draw from the prior ranks uniformly among the posterior's."""
    seed, batch, broken = task
    rng, prior = generator("calibration", seed, batch), smx.Prior(L=3)
    X = genotypes.window(30, rng, 150)
    data = smx.IndividualData(X, rng.normal(size=len(X)), saddlepoint=False)
    # The hyperpriors scale with var(y), so they are fixed once, before any trait is simulated.
    model = data.locus.model(prior)
    standardised, ranks = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), []
    source = Sampler(search(model, None, 100))
    for _ in range(100):
        truth = source.from_prior(rng)
        moments = data.with_trait(_trait(standardised, truth, rng)).locus.cohorts[0].moments
        grid = search(replace(model, likelihood=complete_likelihood(moments)), None, 100)
        # With only some variants as candidates, every kind of move takes part.
        sampler = Sampler(grid, n_candidates=20)
        if broken:
            # An effect's conditional now gives being on twice the odds that the prior does.
            sampler.priors.log_activity[:] += np.log(2) * np.arange(prior.L + 1)
        draw, drawn = sampler.from_prior(rng), []
        for _ in range(_DRAWS + 10):
            sampler.run(draw, _THINNING, int(rng.integers(2**32)))
            drawn.append(_quantities(draw, rng))
        ranks.append(np.sum(np.array(drawn[-_DRAWS:]) < _quantities(truth, rng), axis=0))
    return np.array(ranks)


def _trait(X: Floats, draw: Draw, rng: np.random.Generator) -> Floats:
    residual, ratio = np.exp(draw.noise[[LOG_RESIDUAL, LOG_RATIO]])
    b = rng.normal(size=X.shape[1]) * np.sqrt(ratio * residual * draw.noise[IS_ON])
    for variant, log_variance in zip(draw.variants, draw.log_variances, strict=True):
        b[variant] += (variant != OFF) * rng.normal() * np.exp(log_variance / 2)
    return X @ b + rng.normal(size=len(X)) * np.sqrt(residual)


def _quantities(draw: Draw, rng: np.random.Generator) -> Floats:
    """A trace of noise breaks ties at random."""
    active = draw.variants != OFF
    ratio = np.exp(draw.noise[LOG_RATIO]) * draw.noise[IS_ON]
    values = draw.noise[LOG_RESIDUAL], ratio, np.exp(draw.log_variances[active]).sum(), active.sum()
    return np.array(values) + 1e-12 * rng.random(len(values))


def _figure(counts: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    for index, axes in enumerate(figure.subplots(1, len(QUANTITIES), sharey=True)):
        for name, values in counts.items():
            axes.stairs(values[index], baseline=None, label=name)
        axes.set(title=QUANTITIES[index], xlabel="Rank of the truth, in tenths", ylim=(0, None))
    axes.legend()
    return figure
