"""From any engine's posterior to signals: effects told apart by LD, not by their labels."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.estimates import Estimates
from susiemix_ppl.model.conditional import Covariates
from susiemix_ppl.model.likelihood import Noise
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import LogNormal
from susiemix_ppl.model.single_effect import Regression, most_probable
from susiemix_ppl.results.effects import EffectSize, as_regressed
from susiemix_ppl.results.sets import Signal
from susiemix_ppl.results.ties import pooled_share, with_ties_settled

# An effect in weaker LD than this with a signal's lead is not that signal.
SAME_SIGNAL = 0.5
# A signal that is present less often than this is not worth naming.
LEAST_PRESENCE = 0.2
# Once a growing set is this impure, it is recorded as 0 and no more LD is computed for it.
_HOPELESS_PURITY = 0.01
# The share of a signal's Bayes factors that comes from a regression given the other signals.
# That keeps them finite, and in order, where the posterior is too small to have been seen.
_TAIL = 1e-3
# A signal is narrowed to make its set pure only if it keeps this much of its probability.
_PURIFIED_SHARE = 0.8


class Group(NamedTuple):
    """The effects of one signal: where they sit, how often one is there, and at what typical ρ.

    `r` is each variant's LD with the lead, and `near` which are close enough to belong.
    """

    place: Floats
    presence: float
    ratio: float
    r: Floats
    near: Bools


def signals_of(estimates: Estimates, locus: Locus) -> tuple[Signal, ...]:
    """The signals that the data speak for, the most certain first."""
    model, groups = estimates.model, _groups(estimates, locus)
    while True:
        lbfs = _log_bayes_factors(groups, estimates)
        evidence = [
            np.logaddexp.reduce((lbf + model.log_weights)[group.near])
            for lbf, group in zip(lbfs, groups, strict=True)
        ]
        # In a narrow locus the prior alone puts further effects next to a real one. The data must
        # make an effect among a signal's variants clearly likelier than the prior does.
        expected = [np.logaddexp.reduce(model.log_weights[group.near]) for group in groups]
        unsupported = np.flatnonzero(np.subtract(evidence, expected) < 1).tolist()
        # The one signal of a significant locus is always kept, and is judged by its presence.
        if not unsupported or (len(groups) == 1 and locus.is_significant):
            break
        del groups[min(unsupported, key=lambda index: groups[index].presence)]

    groups = [_purified(group, locus) for group in groups]
    order = sorted(range(len(groups)), key=lambda i: (-round(groups[i].presence, 1), -evidence[i]))
    sizes = _sizes(groups, estimates, locus)
    return tuple(
        describe(
            locus,
            name,
            groups[index].place,
            groups[index].presence,
            float(evidence[index]),
            _consistent(lbfs[index], groups[index].place, model)
            + evidence[index]
            + locus.log_plausibility,
            sizes[index],
        )
        for name, index in enumerate(order[: model.L])
    )


def _groups(estimates: Estimates, locus: Locus) -> list[Group]:
    """The most probable variant claims, from each draw, the effect in strongest LD with it.

    The rest is searched for the next signal.
    """
    weights, ratios, slots, variants, probabilities = estimates.placements
    pip, p, L, groups = estimates.pip, len(estimates.pip), max(estimates.model.L, 1), []
    draws, by_ratio = slots // L, np.argsort(ratios)
    masses = weights[draws] * probabilities
    everything, unclaimed = np.bincount(variants, masses, p).astype(float), pip + 1e-300
    for _ in range(estimates.model.L + 4):
        left = np.bincount(variants, masses, p)
        if left.sum() < LEAST_PRESENCE:
            break
        lead = int(np.argmax(unclaimed * (left > 0)))
        r = locus.closeness(np.arange(p), np.array([lead]))[:, 0]
        near = np.abs(r) >= SAME_SIGNAL
        close = np.flatnonzero(near[variants] & (masses > 0))
        closeness = masses[close] * np.abs(r[variants[close]])
        nearest = np.bincount(slots[close], closeness, len(weights) * L).reshape(-1, L).argmax(1)
        claims = close[slots[close] % L == nearest[draws[close]]]
        claimed: Floats = np.bincount(variants[claims], masses[claims], p).astype(float)
        by_draw = np.cumsum(np.bincount(draws[claims], masses[claims], len(weights))[by_ratio])
        masses[claims] = 0
        # Counts of draws are noisy, so they only decide how each PIP is shared among signals.
        share = claimed / np.maximum(everything, 1e-300)
        if estimates.fitted_pip is not None and by_draw[-1] >= LEAST_PRESENCE:
            share[near] = pooled_share(estimates, locus, np.flatnonzero(near), claimed, everything)
        place: Floats = pip * share
        unclaimed = np.maximum(unclaimed - place, 1e-300)
        if by_draw[-1] >= LEAST_PRESENCE and place.any():
            place = with_ties_settled(place, r, estimates.fitted_pip)
            ratio = float(ratios[by_ratio[np.searchsorted(by_draw, by_draw[-1] / 2)]])
            groups.append(Group(place / place.sum(), min(float(by_draw[-1]), 1.0), ratio, r, near))
    return groups


def _purified(group: Group, locus: Locus) -> Group:
    """The signal without the fringe that would make its set impure, and so less often present.

    Faint effects anywhere near the lead count towards a signal. They must not cost it its set.
    """
    if group.presence < _PURIFIED_SHARE or locus.ld.status == "no LD":
        return group
    for least in (SAME_SIGNAL, 0.6, 0.7, 0.8):
        place = group.place * (np.abs(group.r) >= least)
        if (share := float(place.sum())) < _PURIFIED_SHARE:
            break
        members = most_probable(place / share, 0.95)
        # Two variants that are both this close to the lead have |r| over 0.5.
        fringe = members[np.abs(group.r[members]) < 0.87]
        if not (np.abs(locus.correlation(fringe, members)) < SAME_SIGNAL).any():
            return group._replace(place=place / share, presence=group.presence * min(share, 1))
    return group


def _covariates(groups: list[Group], model: Model) -> Covariates:
    """A signal's covariate is the mean of its variants, each turned to agree with the lead."""
    return Covariates(model, np.array([group.place * np.sign(group.r) for group in groups]))


def _regression(
    index: int, group: Group, others: list[int], covariates: Covariates, noise: Noise
) -> tuple[Regression, LogNormal, Floats]:
    """A signal's, with the others as covariates; the prior of its σₗ²; and its scores."""
    hyperprior = covariates.model.hyperprior
    others = [other for other in others if other != index]
    precision, score = covariates.given(others, noise._replace(ratio=group.ratio))
    variance = hyperprior.effect_variances[min(index, hyperprior.L - 1)]
    return Regression(precision, hyperprior.sharing), variance, score


def _log_bayes_factors(groups: list[Group], estimates: Estimates) -> list[Floats]:
    """For each signal, by variant."""
    covariates, everyone, lbfs = _covariates(groups, estimates.model), [*range(len(groups))], []
    for index, group in enumerate(groups):
        regression, variance, score = _regression(
            index, group, everyone, covariates, estimates.noise
        )
        lbfs.append(regression.under(variance).lbf(score))
    return lbfs


def _sizes(groups: list[Group], estimates: Estimates, locus: Locus) -> list[tuple[EffectSize, ...]]:
    """Only the signals that are more likely there than not are covariates."""
    covariates = _covariates(groups, estimates.model)
    likely = [index for index, group in enumerate(groups) if group.presence > 0.5]
    return [
        as_regressed(locus, each.place, *_regression(k, each, likely, covariates, estimates.noise))
        for k, each in enumerate(groups)
    ]


def _consistent(lbf: Floats, place: Floats, model: Model) -> Floats:
    """Log Bayes factors, relative to the signal's own, that give `place` under the prior."""
    relative = lbf - np.logaddexp.reduce(lbf + model.log_weights)
    seen = np.flatnonzero(place)
    own = np.full(len(lbf), -np.inf)
    own[seen] = np.log((1 - _TAIL) * place[seen]) - model.log_weights[seen]
    return np.logaddexp(own, np.log(_TAIL) + relative)


def describe(
    locus: Locus,
    effect: int,
    place: Floats,
    presence: float,
    lbf: float,
    lbf_variable: Floats,
    sizes: tuple[EffectSize, ...],
) -> Signal:
    """Look up the LD for a signal, given its probabilities over the kept variants."""
    p, order = len(place), most_probable(place, 1 - 1e-6)
    least, total_r2 = np.zeros(len(order)), np.zeros(len(order))
    start, stop = 0, 16
    while start < len(order) and not least[:start].min(initial=1) < _HOPELESS_PURITY:
        r = np.abs(locus.correlation(order[start:stop], order[:stop]))
        is_earlier = np.tri(len(r), r.shape[1], start - 1, dtype=bool)
        least[start:stop] = np.fmin.reduce(r, axis=1, where=is_earlier, initial=1)
        total_r2[start:stop] = np.nansum(r**2, axis=1, where=is_earlier)
        start, stop = stop, stop + min(stop, 512)

    purity, mean_r2 = np.zeros(p), np.full(p, np.nan)
    purity[order] = np.minimum.accumulate(least)
    pairs = np.cumsum(np.arange(len(order)))
    mean_r2[order[:start]] = np.where(pairs, np.cumsum(total_r2) / np.maximum(pairs, 1), 1)[:start]
    if locus.ld.status == "no LD":
        purity[order[1:]] = mean_r2[order[1:]] = np.nan
    return Signal(
        effect,
        presence,
        lbf,
        locus.expand(place),
        locus.expand(lbf_variable),
        locus.expand(purity),
        locus.expand(mean_r2, np.nan),
        locus.expand(locus.correlation(np.arange(p), order[:1])[:, 0], np.nan),
        sizes,
    )
