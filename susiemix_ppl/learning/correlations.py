"""Learning how alike the cohorts' effects are, and their backgrounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.engines.variational.sweep import State
from susiemix_ppl.model.background import CORRELATIONS
from susiemix_ppl.model.prior import Prior

_FIELDS = ("effect_correlation", "background_correlation")
_VALUES = (0.0, 0.5, 0.8, 0.9, 0.97, 1.0)
# How far a study is expected to be from the prior that it starts with.
_LEEWAY = 0.3


def log_evidences(locus: Locus, prior: Prior, grid: Grid) -> Floats:
    """(field, value) from refits of the best fit. All 0 where there is nothing to correlate."""
    heights, start = np.zeros((len(_FIELDS), len(_VALUES))), grid.best.state
    if len(locus.moments) == 1:
        return heights
    for row, field in zip(heights, _FIELDS, strict=True):
        for index, value in enumerate(_VALUES):
            other = replace(prior, **{field: value})  # type: ignore[arg-type]
            if field == "effect_correlation":
                model = replace(grid.exact_model, hyperprior=locus.hyperprior(other))
            else:
                model = locus.model(other).accurate_to(grid.mean_ratio / 2)
            refit = Grid(model, grid.max_iter)
            # A background of another shape is first given the size that suits it.
            ratio = start.noise.ratio * model.background.ratio.median
            ratio /= grid.model.background.ratio.median or 1
            refit.add(refit.fit(State.of(start.effects, start.noise, refit.model).at(ratio)))
            row[index] = refit.log_evidence
    return heights


def with_correlations(prior: Prior, loci: Sequence[Floats]) -> Prior:
    """Each takes its likeliest value, unless the loci hardly tell the values apart."""
    for field, heights in zip(_FIELDS, np.sum(loci, axis=0), strict=True):
        if np.ptp(heights) > 1:
            start = getattr(prior, field)
            start = next(iter(CORRELATIONS)) if start is None else start
            penalties = 0.5 * ((np.array(_VALUES) - start) / _LEEWAY) ** 2
            best = _VALUES[int(np.argmax(heights - penalties))]
            prior = replace(prior, **{field: best})  # type: ignore[arg-type]
    return prior
