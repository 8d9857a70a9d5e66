"""Learning the ways in which a study's effects are shared among its traits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.variational.grid import Grid
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.sharing import Sharing, Turning, usual_patterns
from susiemix_ppl.model.single_effect import Regression

_MOST_DIRECTIONS, _LEAST_MEMBERS = 6, 5
# The spreads that are tried about each direction, for a mean squared size of 1 along it.
_SPREADS = (0.0, 0.02, 0.1)
# The usual patterns count as so many effects, so that none is ever ruled out.
_PRIOR_EFFECTS = 10.0
_LEAST_PROBABILITY = 0.02


class ClearEffects(NamedTuple):
    """A locus's `Turning`, and (effect, channel) precisions and scores at each lead, as for z."""

    names: np.ndarray
    back: Floats
    precisions: Floats
    scores: Floats

    @classmethod
    def of(cls, locus: Locus, grid: Grid) -> ClearEffects:
        """None, unless the locus has several traits."""
        model, state, rows = grid.model, grid.best.state, []
        whitened, n = model.whitened(state.noise.ratio), model.hyperprior.per_variance
        for effect, own in zip(state.effects, state.projections, strict=True):
            if locus.traits and effect and effect.presence > 0.9:
                lead, score = effect.alpha.argmax(), whitened.score(state.projections.sum(0) - own)
                rows.append((whitened.diagonal[:, lead] / n, score[:, lead] / np.sqrt(n)))
        names, back = locus.traits.turning[:2] if locus.traits else ((), np.empty((0, 0)))
        precisions, scores = np.reshape(rows, (len(rows), 2, len(names))).swapaxes(0, 1)
        return cls(np.array(names, str), back, precisions, scores)

    @property
    def turning(self) -> Turning:
        return Turning(tuple(self.names.tolist()), self.back)


def with_patterns(prior: Prior, loci: Sequence[ClearEffects]) -> Prior:
    """Directions are found by clustering. Then EM weighs them, beside the usual patterns."""
    loci = [locus for locus in loci if len(locus.scores)]
    if (
        sum(len(locus.scores) for locus in loci) < _LEAST_MEMBERS
        or prior.effect_variance is not None
    ):
        return prior
    names = sorted({name for locus in loci for name in locus.turning.names})
    usual = usual_patterns(
        max((locus.turning for locus in loci), key=lambda t: len(t.names)), names
    )
    patterns = usual + _candidates(loci, names, prior.effect_chi_square.median)
    likelihoods = np.hstack([_likelihoods(locus, patterns, prior) for locus in loci])
    counts = np.zeros(len(patterns))
    counts[: len(usual)] = [_PRIOR_EFFECTS * each["probability"] for each in usual]
    chances = np.full(len(patterns), 1 / len(patterns))
    for round_ in range(200):
        shares = chances[:, None] * likelihoods
        chances = counts + (shares / shares.sum(axis=0)).sum(axis=1)
        chances /= chances.sum()
        if round_ == 150:
            chances[(chances < _LEAST_PROBABILITY) & (counts == 0)] = 0
    weighed = zip(patterns, chances.tolist(), strict=True)
    return replace(prior, patterns=[each | {"probability": p} for each, p in weighed if p])


def _candidates(
    loci: Sequence[ClearEffects], names: list[str], unit: float
) -> list[dict[str, Any]]:
    rows = []
    for locus in loci:
        z = np.zeros((len(locus.scores), len(names)))
        z[:, np.searchsorted(names, locus.names)] = locus.scores / locus.precisions @ locus.back.T
        rows.append(z)
    z = np.concatenate(rows)
    # An effect on one trait alone has its pattern already.
    z = z[np.sort(np.abs(z), axis=1)[:, -2] > 2.5]
    lengths, candidates = np.linalg.norm(z, axis=1), []
    for members, direction in _clusters(z / lengths[:, None]):
        sizes = direction * np.median(lengths[members]) / np.sqrt(unit)
        named = dict(zip(names, sizes.round(4).tolist(), strict=True))
        spreads = [float(spread * np.max(sizes**2)) for spread in _SPREADS]
        candidates += [{"probability": 1.0, "spread": each, "sizes": named} for each in spreads]
    return candidates


def _clusters(units: Floats) -> list[tuple[Any, Floats]]:
    """Directions that many of these unit vectors are near, each after those vectors."""
    found, left = list[tuple[Any, Floats]](), np.arange(len(units))
    while len(left) >= _LEAST_MEMBERS and len(found) < _MOST_DIRECTIONS:
        is_near = np.abs(units[left] @ units[left].T) > 0.8
        members = left[is_near[is_near.sum(axis=1).argmax()]]
        if len(members) < _LEAST_MEMBERS:
            break
        direction = np.linalg.eigh(units[members].T @ units[members])[1][:, -1]
        found.append((members, direction * np.sign(direction[np.abs(direction).argmax()])))
        left = np.setdiff1d(left, members)
    return found


def _likelihoods(locus: ClearEffects, patterns: list[dict[str, Any]], prior: Prior) -> Floats:
    """(pattern, effect), each effect on a scale of its own."""
    sharing = Sharing.of_patterns(locus.turning, patterns)
    regression = Regression(locus.precisions.T, sharing).under(prior.effect_chi_square)
    return regression.sizes(locus.scores.T).patterns / sharing.probabilities[:, None] + 1e-100
