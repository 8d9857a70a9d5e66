"""The compiled loops of the collapsed Gibbs sampler. A whole chain runs in one call.

They share a file because numba's cache does not notice a change in another one.

The background and the effect sizes are integrated out. An effect is moved by a draw from its
conditional over all candidates at once, which are the variants that the fit finds likeliest. That
uses their G at the nearest of a few values of ρ, and a Metropolis step on the exact density makes
up the difference. Other moves reach every variant.

An effect's sizes are sums of independent Gaussian *terms*: one in each channel if its pattern has a
spread, and one shared by all if that has a direction. Only shared terms join one trait to another,
so they are eliminated last, and the work grows no faster than the number of traits.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.engines.estimates import OFF

# What `LikelihoodArrays.widths` holds in place of the number of a factor's columns.
NO_MATRIX, SQUARE_MATRIX = 0, -1
# Inclusion probabilities are summed over batches of this many draws.
BATCH = 25
# The order of a sweep's moves. Each move is reversible, so a sweep in a random order is too.
FORWARDS, BACKWARDS, NO_MOVES = range(3)

# The slots of the arrays below that hold several things.
CENTRE, SPREAD = range(2)  # a log-normal's log median and log SD
LOG_RATIO, IS_ON, LOG_RESIDUAL = range(3)  # `Draw.noise`
EIGENVALUE, RSS = range(2)  # `LikelihoodArrays.last_groups`
_LOG_DETERMINANT, _NULL_RSS = range(2)  # `Work.null`
_EFFECT, _CHANNEL, _FIRST = range(3)  # `Work.terms`
_CHANCES, _FACTORS, _GAINS = range(3)  # `Scan.conditional`
_LOG_WEIGHTS, _ONES, _FIRST_SCALES = range(3)  # `Scan.by_candidate`
# The channel of a term that all share.
_SHARED = -1

# Nothing here allocates. Without reference counts, and with no way in from Python to the
# helpers, the loops compile several times faster and threads do not contend.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_helper = numba.njit(no_cpython_wrapper=True, fastmath={"reassoc", "contract"}, **OPTIONS)
_finite_helper = numba.njit(no_cpython_wrapper=True, fastmath=True, **OPTIONS)
# A call copies every field of its arguments, which would cost these more than their work does.
_small_helper = numba.njit(no_cpython_wrapper=True, fastmath=True, forceinline=True, **OPTIONS)


class LikelihoodArrays(NamedTuple):
    """A `Likelihood` as bare arrays. Channel c is cohort c % cohorts of trait c // cohorts."""

    loadings: Floats  # (cohort, variant, direction)
    rotated: Floats  # (trait, direction), as are the values
    values: Floats
    last_groups: Floats  # (trait, slot)
    spare: float
    xty: Floats  # (channel, variant)
    matrices: Floats  # X'X by cohort, as are its scales and widths
    scales: Floats
    widths: Ints


class PriorArrays(NamedTuple):
    """A `Hyperprior` and π as bare arrays. Each log-normal is a row.

    An effect that is off may draw its pattern from any distribution, if the density makes up for
    that. `offers` adds up one that favours the patterns of the fit.
    """

    log_weights: Floats
    log_activity: Floats
    effect_variances: Floats
    variant_scales: Floats  # (1 or effect, variant) what multiplies σₗ² there
    residual: Floats
    ratio: Floats
    background_probability: float
    spreads: Floats
    directions: Floats
    is_directed: Ints
    offers: Floats
    log_prior_over_offer: Floats


class Proposal(NamedTuple):
    """Where moves look, and the candidates' G and c at a few levels of ρ."""

    candidates: Ints
    places: Ints  # each variant's among the candidates, or −1
    clumps: Ints  # by candidate, a label that all but identical ones share
    kinds: Ints  # by trait, a label that those with the same G share
    rows: Floats  # (level, kind, cohort, candidate, cohort, candidate)
    diagonals: Floats  # (level, kind, cohort, cohort, candidate)
    scores: Floats  # (level, channel, candidate)
    edges: Floats  # the ρ at which each level ends
    cumulative: Floats  # of a fixed distribution over all variants


class Draw(NamedTuple):
    """The sampler's state."""

    variants: Ints  # OFF for an effect that is not active
    patterns: Ints
    log_variances: Floats
    noise: Floats  # log ρ counts only if the background is on


class Chain(NamedTuple):
    """Each field of `Draw`, and more, by draw."""

    variants: Ints
    patterns: Ints
    log_variances: Floats
    noise: Floats
    log_likelihood: Floats
    sizes: Floats  # (draw, channel, effect)
    pips: Floats  # (batch, candidate) summed inclusion probabilities


class Scan(NamedTuple):
    """Scratch space for an effect's conditional. The last axis is that of the candidates."""

    g: Floats  # (channel, cohort up to its own) precisions, given the others' own terms
    r: Floats  # (channel) scores, likewise
    own: Floats  # (term, cohort) the Cholesky rows of those terms
    shared: Floats  # (term, channel) and of their shared terms
    fitted: Floats  # the whitened score of each term, and then of each shared one again
    n_shared: Ints
    vector: Floats
    system: Floats  # (row, column) what is left to eliminate at each candidate
    conditional: Floats  # (slot) with OFF after the candidates
    by_candidate: Floats  # (slot) log π and `PriorArrays.variant_scales`


class Work(NamedTuple):
    """One chain's scratch space. `weights` to `null` follow ρ, and are at σ² = 1."""

    weights: Floats
    bases: Floats  # by trait, the last group's precision
    G: Floats  # (effect, effect, channel, cohort)
    scores: Floats  # (effect, channel)
    null: Floats  # (slot) log|H⁻¹| and y'H⁻¹y
    terms: Ints  # (term, slot) its effect and channel, and the first term that it touches
    sds: Floats
    factor: Floats
    active: Ints
    saved: Ints  # the variants and the patterns before a move
    weighted: Floats
    entries: Floats


# The exact density


@_helper
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@_small_helper
def _add(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] += target.dtype.type(factor) * source[j]


@_small_helper
def _set(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] = target.dtype.type(factor) * source[j]


@_small_helper
def _fill(target: Floats, value: float) -> None:
    for j in range(len(target)):
        target[j] = value


@_small_helper
def _ratio(draw: Draw) -> float:
    return np.exp(draw.noise[LOG_RATIO]) * draw.noise[IS_ON]


@_helper
def _dimensions(data: LikelihoodArrays) -> float:
    return data.values.size + len(data.values) * data.spare


@_small_helper
def _variance(priors: PriorArrays, draw: Draw, effect: int) -> float:
    scales = priors.variant_scales
    return np.exp(draw.log_variances[effect]) * scales[effect % len(scales), draw.variants[effect]]


@_small_helper
def _xtx(data: LikelihoodArrays, cohort: int, i: int, j: int) -> float:
    entry, width = 0.0, data.widths[cohort]
    if width == SQUARE_MATRIX:
        entry = data.matrices[cohort, i, j]
    elif width != NO_MATRIX:
        entry = _dot(data.matrices[cohort, i, :width], data.matrices[cohort, j])
    return entry * data.scales[cohort, i] * data.scales[cohort, j]


@_helper
def _place(data: LikelihoodArrays, draw: Draw, work: Work, effect: int, partners: int) -> None:
    """Bring an effect's c, and its G with the first `partners` effects, up to date."""
    i, cohorts, weighted = draw.variants[effect], len(data.widths), work.weighted
    for e in range(0 if i == OFF else cohorts):
        for other in range(partners):
            if draw.variants[other] != OFF:
                work.entries[other] = _xtx(data, e, i, draw.variants[other])
        for t in range(len(data.values)):
            c, base, weights, row = (
                t * cohorts + e,
                work.bases[t],
                work.weights[t],
                data.loadings[e, i],
            )
            for k in range(len(weighted)):
                weighted[k] = weights[k] * row[k]
            work.scores[effect, c] = _dot(weighted, data.rotated[t]) + base * data.xty[c, i]
            for other in range(partners):
                j = draw.variants[other]
                for d in range(0 if j == OFF else cohorts):
                    entry = _dot(weighted, data.loadings[d, j])
                    entry += base * work.entries[other] if d == e else 0.0
                    work.G[effect, other, c, d] = work.G[other, effect, c - e + d, e] = entry


@_helper
def _refresh(data: LikelihoodArrays, draw: Draw, work: Work) -> None:
    """Bring all that follows ρ up to date."""
    ratio, log_determinant, squares = _ratio(draw), 0.0, 0.0
    for t in range(len(data.values)):
        weights, values, rotated = work.weights[t], data.values[t], data.rotated[t]
        last = 1 / (1 + ratio * data.last_groups[t, EIGENVALUE])
        work.bases[t] = base = 0.0 if data.widths[0] == NO_MATRIX else last
        squares += data.last_groups[t, RSS] * last
        for k in range(len(weights)):
            weights[k] = 1 / (1 + ratio * values[k])
            squares += weights[k] * rotated[k] ** 2
        # One log serves many directions.
        product = 1.0
        for k in range(len(weights)):
            product *= weights[k]
            weights[k] -= base
            if product < 1e-200:
                log_determinant, product = log_determinant + np.log(product), 1.0
        log_determinant += np.log(product) + data.spare * np.log(last)
    work.null[_LOG_DETERMINANT], work.null[_NULL_RSS] = log_determinant, squares
    for effect in range(len(draw.variants)):
        _place(data, draw, work, effect, effect + 1)


@_helper
def _list_terms(priors: PriorArrays, draw: Draw, work: Work, skipped: int) -> int:
    """Those of all active effects but one, trait by trait and then shared. Returns how many."""
    size, traits, cohorts, terms = 0, len(work.bases), work.G.shape[3], work.terms
    for t in range(traits + 1):
        first = size if t < traits else 0
        for effect in range(len(draw.variants)):
            pattern = draw.patterns[effect]
            share = priors.spreads[pattern] if t < traits else priors.is_directed[pattern]
            if share and draw.variants[effect] != OFF and effect != skipped:
                for e in range(cohorts if t < traits else 1):
                    terms[size, _EFFECT], terms[size, _FIRST] = effect, first
                    terms[size, _CHANNEL] = t * cohorts + e if t < traits else _SHARED
                    work.sds[size] = np.sqrt(share * _variance(priors, draw, effect))
                    size += 1
    terms[size, _FIRST] = 0
    return size


@_small_helper
def _between(priors: PriorArrays, draw: Draw, work: Work, a: int, b: int) -> float:
    """G between term a and an earlier one that it touches."""
    effect, other = work.terms[a, _EFFECT], work.terms[b, _EFFECT]
    channel, theirs = work.terms[a, _CHANNEL], work.terms[b, _CHANNEL]
    G, total = work.G[other, effect], 0.0
    channels, cohorts = G.shape
    if channel != _SHARED:
        return G[theirs, channel % cohorts]
    for c in range(max(theirs, 0), channels if theirs == _SHARED else theirs + 1):
        pulled = _dot(G[c], priors.directions[draw.patterns[effect], c - c % cohorts :])
        total += pulled * (priors.directions[draw.patterns[other], c] if theirs == _SHARED else 1)
    return total


@_helper
def _log_placement(priors: PriorArrays, draw: Draw) -> float:
    """The log prior of which effects are on, where, and with what patterns."""
    count, total = 0, 0.0
    for effect in range(len(draw.variants)):
        if draw.variants[effect] != OFF:
            count, total = count + 1, total + priors.log_weights[draw.variants[effect]]
            total += priors.log_prior_over_offer[draw.patterns[effect]]
    return total + priors.log_activity[count]


@_helper
def _log_likelihood(data: LikelihoodArrays, priors: PriorArrays, draw: Draw, work: Work) -> float:
    """It leaves in `work.factor` the Cholesky factor C of the terms' precision, and C⁻¹c below."""
    size, factor, terms = _list_terms(priors, draw, work, OFF), work.factor, work.terms
    precision = np.exp(-draw.noise[LOG_RESIDUAL])
    total = 0.5 * (work.null[_LOG_DETERMINANT] - precision * work.null[_NULL_RSS])
    total -= 0.5 * _dimensions(data) * (draw.noise[LOG_RESIDUAL] + np.log(2 * np.pi))
    for a in range(size):
        effect, channel, scale = terms[a, _EFFECT], terms[a, _CHANNEL], precision * work.sds[a]
        for b in range(terms[a, _FIRST], a + 1):
            factor[a, b] = scale * work.sds[b] * _between(priors, draw, work, a, b) + (a == b)
        scores, direction = work.scores[effect], priors.directions[draw.patterns[effect]]
        factor[size, a] = scale * (
            _dot(scores, direction) if channel == _SHARED else scores[channel]
        )
    for a in range(size + 1):
        for b in range(terms[a, _FIRST], min(a + 1, size)):
            entry = factor[a, b]
            for k in range(max(terms[a, _FIRST], terms[b, _FIRST]), b):
                entry -= factor[a, k] * factor[b, k]
            factor[a, b] = np.sqrt(entry) if a == b else entry / factor[b, b]
    for a in range(size):
        total += 0.5 * factor[size, a] ** 2 - np.log(factor[a, a])
    return total


@_helper
def _log_density(data: LikelihoodArrays, priors: PriorArrays, draw: Draw, work: Work) -> float:
    return _log_likelihood(data, priors, draw, work) + _log_placement(priors, draw)


# Conditionals over the candidates


@_small_helper
def _cholesky_row(work: Work, scan: Scan, term: int, n_own: int) -> tuple[Floats, int]:
    """A term's (channel, candidate) row, and the first of the channels that it spans."""
    channel = work.terms[term, _CHANNEL]
    if channel == _SHARED:
        return scan.shared[term - n_own], 0
    return scan.own[term], channel - channel % scan.own.shape[1]


@_finite_helper
def _scan(
    priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work, scan: Scan, effect: int
) -> None:
    """Eliminate the other effects' terms from the candidates' regressions, at σ² = 1."""
    level, ratio, vector = 0, _ratio(draw), scan.vector
    while level < len(proposal.edges) and ratio > proposal.edges[level]:
        level += 1
    channels, cohorts, n = scan.g.shape
    for c in range(channels):
        _set(scan.r[c], 1.0, proposal.scores[level, c])
        for d in range(c % cohorts + 1):
            kind = proposal.kinds[c // cohorts]
            _set(scan.g[c, d], 1.0, proposal.diagonals[level, kind, c % cohorts, d])
    size, n_own = _list_terms(priors, draw, work, effect), 0
    for a in range(size):
        other, channel = work.terms[a, _EFFECT], work.terms[a, _CHANNEL]
        # An effect that is on no candidate is left out, by giving its terms no weight.
        i = max(proposal.places[draw.variants[other]], 0)
        weight = 1.0 * (proposal.places[draw.variants[other]] != OFF)
        row, low = _cholesky_row(work, scan, a, n_own)
        fitted = pivot = 0.0
        for c in range(low, low + len(row)):
            shared = priors.directions[draw.patterns[other], c]
            vector[c] = weight * (shared if channel == _SHARED else 1.0 * (c == channel))
            fitted += vector[c] * proposal.scores[level, c, i]
        for c in range(low, low + len(row)):
            rows, e = proposal.rows[level, proposal.kinds[c // cohorts]], c % cohorts
            _set(row[c - low], vector[c - e], rows[0, i, e])
            for d in range(1, cohorts):
                if vector[c - e + d]:
                    _add(row[c - low], vector[c - e + d], rows[d, i, e])
        for b in range(work.terms[a, _FIRST], a):
            (earlier, start), overlap = _cholesky_row(work, scan, b, n_own), 0.0
            for c in range(len(earlier)):
                overlap += vector[start + c] * earlier[c, i]
            fitted -= overlap * scan.fitted[0, b]
            for c in range(len(earlier)):
                _add(row[start - low + c], -overlap, earlier[c])
        for c in range(len(row)):
            pivot += vector[low + c] * row[c, i]
        shrink = 1 / np.sqrt(max(pivot, 0.0) + np.exp(draw.noise[LOG_RESIDUAL]) / work.sds[a] ** 2)
        scan.fitted[0, a] = scan.fitted[1, a - n_own] = fitted * shrink
        for c in range(len(row)):
            step = row[c]
            for j in range(n):
                step[j] *= np.float32(shrink)
        for c in range(0 if channel == _SHARED else cohorts):
            _add(scan.r[low + c], -fitted * shrink, row[c])
            for d in range(c + 1):
                g, left, right = scan.g[low + c, d], row[c], row[d]
                for j in range(n):
                    g[j] -= left[j] * right[j]
        n_own += channel != _SHARED
    scan.n_shared[0] = size - n_own


@_finite_helper
def _eliminate(
    scan: Scan, q: int, last: int, variance: float, scales: Floats, least: float
) -> None:
    """Integrate term q out of each candidate's system. Rounding must not take it below `least`."""
    system, factors, gains = scan.system, scan.conditional[_FACTORS], scan.conditional[_GAINS]
    pivots = system[q, q]
    for j in range(len(pivots)):
        shrinkage = 1 / (1 + variance * scales[j] * max(pivots[j], least))
        factors[j] *= shrinkage
        gains[j] = variance * scales[j] * shrinkage
    for a in range(q + 1, last + 1):
        for b in range(q + 1, a + 1):
            entries, left, right = system[a, b], system[a, q], system[b, q]
            for j in range(len(entries)):
                entries[j] -= gains[j] * left[j] * right[j]


@_finite_helper
def _integrate(priors: PriorArrays, draw: Draw, scan: Scan, effect: int) -> None:
    """From a scan, the effect's Bayes factor at each candidate, as √factor · exp(exponent).

    A system has rows for its own terms in one trait at a time, the other effects' shared terms, its
    shared term, and the score.
    """
    system, (channels, cohorts, n), pattern = scan.system, scan.g.shape, draw.patterns[effect]
    others, is_directed = scan.n_shared[0], priors.is_directed[pattern]
    mine, direction = cohorts + others, priors.directions[pattern]
    last, precision = mine + is_directed, np.exp(-draw.noise[LOG_RESIDUAL])
    variance = precision * np.exp(draw.log_variances[effect])
    scales = scan.by_candidate[_FIRST_SCALES + effect % len(priors.variant_scales)]
    _fill(scan.conditional[_FACTORS], 1.0)
    for a in range(cohorts, last + 1):
        for b in range(cohorts, a + 1):
            _fill(system[a, b], scan.fitted[1, b - cohorts] if a == last and b < mine else 0.0)
    for c in range(channels):
        e = c % cohorts
        if is_directed:
            _set(system[mine, e], direction[c - e], scan.g[c, 0])
            for d in range(1, cohorts):
                _add(system[mine, e], direction[c - e + d], scan.g[c - e + max(d, e), min(d, e)])
            _add(system[mine, mine], direction[c], system[mine, e])
            _add(system[last, mine], direction[c], scan.r[c])
            for other in range(others):
                _add(system[mine, cohorts + other], direction[c], scan.shared[other, c])
        if priors.spreads[pattern]:
            _set(system[last, e], 1.0, scan.r[c])
            for d in range(e + 1):
                _set(system[e, d], 1.0, scan.g[c, d])
            for other in range(others):
                _set(system[cohorts + other, e], 1.0, scan.shared[other, c])
            for q in range(cohorts if e == cohorts - 1 else 0):
                _eliminate(scan, q, last, priors.spreads[pattern] * variance, scales, 0.0)
    for q in range(cohorts, last):
        if q < mine:
            _eliminate(scan, q, last, 1.0, scan.by_candidate[_ONES], 1e-9 - 1)
        else:
            _eliminate(scan, q, last, variance, scales, 0.0)
    exponents, left = scan.conditional[_CHANCES], system[last, last]
    without = _dot(scan.fitted[1, :others], scan.fitted[1])
    for j in range(n):
        exponents[j] = -0.5 * precision * (left[j] + without)


@_finite_helper
def _weigh(priors: PriorArrays, draw: Draw, scan: Scan, effect: int, flatten: float) -> None:
    """From a scan, the effect's conditional. `flatten`, up to 1, widens it and rules out OFF."""
    _integrate(priors, draw, scan, effect)
    size, others = scan.g.shape[2], 0
    for other in range(len(draw.variants)):
        others += other != effect and draw.variants[other] != OFF
    exponents, factors = scan.conditional[_CHANCES], scan.conditional[_FACTORS]
    log_weights = scan.by_candidate[_LOG_WEIGHTS]
    power = (2 + max(_largest(exponents[:size]), 0)) ** -flatten if flatten else 1.0
    for j in range(size):
        exponents[j] = power * exponents[j] + log_weights[j]
    # Many traits make every factor tiny, so OFF is put on their scale.
    factors[size] = unit = _largest(factors[:size]) + 1e-300
    log_off = priors.log_activity[others] - priors.log_activity[others + 1] - 0.5 * np.log(unit)
    log_off -= priors.log_prior_over_offer[draw.patterns[effect]]
    exponents[size] = -1e30 if flatten else log_off
    peak, total = _largest(exponents), 0.0
    for j in range(size + 1):
        exponents[j] = np.sqrt(factors[j]) * _rough_exp(max(exponents[j] - peak, -64.0))
        total += exponents[j]
    for j in range(size + 1):
        exponents[j] *= 1 / total


@_finite_helper
def _largest(values: Floats) -> float:
    a = b = c = d = values[0]
    for j in range(len(values) // 4):
        a, b = max(a, values[4 * j]), max(b, values[4 * j + 1])
        c, d = max(c, values[4 * j + 2]), max(d, values[4 * j + 3])
    for j in range(len(values) // 4 * 4, len(values)):
        a = max(a, values[j])
    return max(max(a, b), max(c, d))


@_finite_helper
def _rough_exp(x: float) -> float:
    """exp on −64 to 0, in arithmetic that the compiler can vectorise. Proposals need no more."""
    x /= 256
    x = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(8):
        x *= x
    return x


@_helper
def _conditional(
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    scan: Scan,
    effect: int,
    flatten: float,
) -> None:
    _scan(priors, proposal, draw, work, scan, effect)
    _weigh(priors, draw, scan, effect, flatten)


@_helper
def _is_reachable(proposal: Proposal, variant: int) -> bool:
    return variant == OFF or proposal.places[variant] != OFF


@_helper
def _log_chance(proposal: Proposal, scan: Scan, variant: int) -> float:
    """Of a variant, or of OFF, under the last conditional."""
    return np.log(scan.conditional[_CHANCES, OFF if variant == OFF else proposal.places[variant]])


@_helper
def _choose(proposal: Proposal, scan: Scan) -> int:
    left = np.random.random() - scan.conditional[_CHANCES, OFF]
    for j in range(0 if left < 0 else len(proposal.candidates)):
        left -= scan.conditional[_CHANCES, j]
        if left < 0:
            return proposal.candidates[j]
    return OFF


# Moves


@_helper
def _accepts(log_ratio: float) -> bool:
    return np.log(np.random.random()) < log_ratio


@_helper
def _below(count: int) -> int:
    return int(np.random.random() * count)


@_helper
def _fixed_chance(proposal: Proposal, variant: int) -> float:
    if variant == OFF:
        return 1.0
    return proposal.cumulative[variant] - (proposal.cumulative[variant - 1] if variant else 0)


@_helper
def _first_above(cumulative: Floats, target: float) -> int:
    low, high = 0, len(cumulative)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= target else (low, middle)
    return low


@_helper
def _anywhere(proposal: Proposal) -> int:
    """OFF half of the time, and otherwise any variant."""
    variant = _first_above(proposal.cumulative, 2 * np.random.random())
    return OFF if variant == len(proposal.cumulative) else variant


@_helper
def _offered(priors: PriorArrays) -> int:
    return _first_above(priors.offers[:-1], np.random.random()) if len(priors.offers) > 1 else 0


@_finite_helper
def _shift_credit(proposal: Proposal, scan: Scan, source: int, target: int, amount: float) -> None:
    """Move probability in the last conditional from one variant's clump to another's.

    Each clump keeps its proportions, so that chance does not part variants that are alike.
    """
    expected, clumps = scan.conditional[_CHANCES], proposal.clumps
    giver = OFF if source == OFF else clumps[proposal.places[source]]
    taker = OFF if target == OFF else clumps[proposal.places[target]]
    if giver == taker or amount == 0:
        return
    given = taken = 1e-300
    for j in range(len(clumps)):
        given += expected[j] * (clumps[j] == giver)
        taken += expected[j] * (clumps[j] == taker)
    loss, gain = amount / given, amount / taken
    for j in range(len(clumps)):
        expected[j] *= 1 + (gain if clumps[j] == taker else -loss if clumps[j] == giver else 0.0)


@_helper
def _credit(proposal: Proposal, draw: Draw, scan: Scan, effect: int, pips: Floats) -> None:
    """Add where the effect is expected to be. Effects on one variant share its credit."""
    expected = scan.conditional[_CHANCES]
    for other in range(len(draw.variants)):
        variant, sharing = draw.variants[other], 1
        if other != effect and variant != OFF and proposal.places[variant] != OFF:
            for earlier in range(other):
                sharing += earlier != effect and draw.variants[earlier] == variant
            expected[proposal.places[variant]] *= sharing / (sharing + 1)
    for j in range(len(pips)):
        pips[j] += expected[j]


@_helper
def _move_each(
    data: LikelihoodArrays,
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    scan: Scan,
    pips: Floats,
    order: int,
) -> None:
    """Move each effect among the candidates, then anywhere, then change its σₗ² and pattern."""
    variants, L, is_scanned = draw.variants, len(draw.variants), False
    height = _log_density(data, priors, draw, work)
    for count in range(3 * L):
        turn = count if order == FORWARDS else 3 * L - 1 - count
        effect, is_gibbs = turn % L, turn < L
        old = new = variants[effect]
        old_variance, log_normal = draw.log_variances[effect], priors.effect_variances[effect]
        old_pattern, log_ratio = draw.patterns[effect], 0.0
        if is_gibbs:
            if not _is_reachable(proposal, old):
                continue
            # Effects that are off all see the same others, so one scan serves their births.
            if not (is_scanned and old == OFF):
                _scan(priors, proposal, draw, work, scan, effect)
            _weigh(priors, draw, scan, effect, 0.0)
            new = _choose(proposal, scan)
            log_ratio = _log_chance(proposal, scan, old) - _log_chance(proposal, scan, new)
        elif turn < 2 * L and len(proposal.candidates) < len(proposal.places):
            new = _anywhere(proposal)
            log_ratio = np.log(_fixed_chance(proposal, old) / _fixed_chance(proposal, new))
        elif turn >= 2 * L and old == OFF:
            draw.log_variances[effect] = (
                log_normal[CENTRE] + log_normal[SPREAD] * np.random.standard_normal()
            )
            draw.patterns[effect] = _offered(priors)
            continue
        elif turn >= 2 * L:
            if len(priors.offers) > 1 and np.random.random() < 0.7:
                draw.patterns[effect] = _offered(priors)
            if log_normal[SPREAD]:
                # The more channels an effect has, the better they fix its variance.
                step = 1.5 / len(data.xty) ** (0.7 * np.random.random() if len(data.xty) > 1 else 0)
                draw.log_variances[effect] += (
                    step * log_normal[SPREAD] * np.random.standard_normal()
                )
                log_ratio = _log_prior_ratio(log_normal, old_variance, draw.log_variances[effect])

        is_resized = draw.log_variances[effect] != old_variance
        if new != old or is_resized or draw.patterns[effect] != old_pattern:
            variants[effect] = new
            if new != old:
                _place(data, draw, work, effect, L)
            trial = _log_density(data, priors, draw, work)
            log_ratio += trial - height
            if _accepts(log_ratio):
                height = trial
            else:
                variants[effect], draw.log_variances[effect] = old, old_variance
                draw.patterns[effect] = old_pattern
                if new != old:
                    _place(data, draw, work, effect, L)
        if is_gibbs:
            # Rao-Blackwellisation: the conditional, with what the Metropolis step refuses.
            refused = 0.0 if log_ratio >= 0 else 1 - np.exp(log_ratio) if log_ratio < 0 else 1.0
            _shift_credit(proposal, scan, new, old, refused)
            _credit(proposal, draw, scan, effect, pips)
            is_scanned = variants[effect] == OFF


@_helper
def _log_pair_choice(draw: Draw, second: int) -> float:
    """The log probability that `_propose_pair` picks a given active effect and then `second`."""
    idle = 0
    for variant in draw.variants:
        idle += variant == OFF
    active = len(draw.variants) - idle
    return -np.log(
        active * (active - 1 + min(idle, 1)) * (idle if draw.variants[second] == OFF else 1)
    )


@_helper
def _propose_pair(
    priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work, scan: Scan
) -> float:
    """Move two effects at once, or split or merge them: the way out of a local optimum.

    The first goes to a variant drawn from a flattened conditional that ignores the second, and
    the second then to the best place, or none, given the first. Returns the Hastings term.
    """
    variants, L, count = draw.variants, len(draw.variants), 0
    for effect in range(L):
        if variants[effect] != OFF:
            work.active[count] = effect
            count += 1
    if not count or L < 2:
        return -np.inf
    at, pick = _below(count), _below(count - 1 + (count < L))
    first = second = work.active[at]
    if pick < count - 1:
        second = work.active[pick + (pick >= at)]
    while pick == count - 1 and variants[second] != OFF:
        second = _below(L)
    old_first, old_second = variants[first], variants[second]
    if not (_is_reachable(proposal, old_first) and _is_reachable(proposal, old_second)):
        return -np.inf

    _conditional(priors, proposal, draw, work, scan, second, 0.0)
    log_ratio = _log_chance(proposal, scan, old_second) - _log_pair_choice(draw, second)
    variants[second] = OFF
    flatten = 1 - np.random.random()
    _conditional(priors, proposal, draw, work, scan, first, flatten)
    log_ratio += _log_chance(proposal, scan, old_first)
    # One effect on several traits may also be one on each.
    if len(priors.offers) > 1 and np.random.random() < 0.5:
        draw.patterns[first] = _offered(priors)
        _weigh(priors, draw, scan, first, flatten)
    variants[first] = _choose(proposal, scan)
    if variants[first] == OFF:
        return -np.inf
    log_ratio -= _log_chance(proposal, scan, variants[first])
    _conditional(priors, proposal, draw, work, scan, second, 0.0)
    variants[second] = _choose(proposal, scan)
    return (
        log_ratio - _log_chance(proposal, scan, variants[second]) + _log_pair_choice(draw, second)
    )


@_helper
def _propose_all(
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    scan: Scan,
    old_ratio: float,
    was_on: float,
) -> float:
    """Redraw every effect in turn at a new ρ, so that a background can take the place of several.

    The way back is at the old ρ and in the other order. Returns the Hastings term.
    """
    L, log_ratio, is_backwards = len(draw.variants), 0.0, np.random.random() < 0.5
    new_ratio, is_on = draw.noise[LOG_RATIO], draw.noise[IS_ON]
    for turn in range(L):
        effect = L - 1 - turn if is_backwards else turn
        if _is_reachable(proposal, draw.variants[effect]):
            draw.noise[LOG_RATIO], draw.noise[IS_ON] = old_ratio, was_on
            _conditional(priors, proposal, draw, work, scan, effect, 0.0)
            log_ratio += _log_chance(proposal, scan, draw.variants[effect])
            draw.noise[LOG_RATIO], draw.noise[IS_ON] = new_ratio, is_on
            _conditional(priors, proposal, draw, work, scan, effect, 0.0)
            draw.variants[effect] = _choose(proposal, scan)
            log_ratio -= _log_chance(proposal, scan, draw.variants[effect])
    return log_ratio


@_helper
def _log_prior_ratio(log_normal: Floats, old: float, new: float) -> float:
    return ((old - log_normal[CENTRE]) ** 2 - (new - log_normal[CENTRE]) ** 2) / (
        2 * log_normal[SPREAD] ** 2
    )


@_helper
def _propose_ratio(priors: PriorArrays, draw: Draw, jumps: bool) -> float:
    """A draw from the prior, or a step of a random length. Returns the log ratio of priors."""
    old = draw.noise[LOG_RATIO]
    if jumps:
        draw.noise[LOG_RATIO] = (
            priors.ratio[CENTRE] + priors.ratio[SPREAD] * np.random.standard_normal()
        )
        draw.noise[IS_ON] = np.random.random() < priors.background_probability
        return 0.0
    draw.noise[LOG_RATIO] += 0.15 * 20 ** np.random.random() * np.random.standard_normal()
    return _log_prior_ratio(priors.ratio, old, draw.noise[LOG_RATIO])


_PAIR, _WALK, _JUMP, _JOINT, _RESIDUAL = range(5)


@_helper
def _move_together(
    data: LikelihoodArrays,
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    scan: Scan,
    order: int,
) -> None:
    """Move two effects; ρ by a step, by a jump, and with all effects; and σ², twice."""
    noise, log_determinant = draw.noise, work.null[_LOG_DETERMINANT]
    height = _log_density(data, priors, draw, work)
    for count in range(_RESIDUAL + 2):
        turn = count if order == FORWARDS else _RESIDUAL + 1 - count
        move = min(turn, _RESIDUAL)
        is_fixed = not (priors.residual[SPREAD] if move == _RESIDUAL else priors.ratio[SPREAD])
        if turn == _RESIDUAL:
            _refresh(data, draw, work)
        if (move != _PAIR and is_fixed) or (move == _JOINT and np.random.random() > 0.25):
            continue
        old_ratio, was_on, old_residual = noise[LOG_RATIO], noise[IS_ON], noise[LOG_RESIDUAL]
        for effect in range(len(draw.variants)):
            work.saved[0, effect], work.saved[1, effect] = (
                draw.variants[effect],
                draw.patterns[effect],
            )

        if move == _PAIR:
            log_ratio = _propose_pair(priors, proposal, draw, work, scan)
        elif move == _RESIDUAL:
            log_ratio = 0.0
            noise[LOG_RESIDUAL] += 3.4 / np.sqrt(_dimensions(data)) * np.random.standard_normal()
        else:
            jumps = move == _JUMP or (move == _JOINT and np.random.random() < 0.5)
            log_ratio = _propose_ratio(priors, draw, jumps)
        if move == _JOINT:
            log_ratio += _propose_all(priors, proposal, draw, work, scan, old_ratio, was_on)
        if move != _RESIDUAL:
            _refresh(data, draw, work)
        if priors.residual[SPREAD]:
            # σ² and ρ trade off along a ridge. A shear that keeps the determinant follows it.
            if move == _WALK or move == _JUMP:  # noqa: SIM109
                shear = work.null[_LOG_DETERMINANT] - log_determinant
                noise[LOG_RESIDUAL] += shear / _dimensions(data)
            log_ratio += _log_prior_ratio(priors.residual, old_residual, noise[LOG_RESIDUAL])

        trial = _log_density(data, priors, draw, work)
        if _accepts(trial - height + log_ratio):
            height, log_determinant = trial, work.null[_LOG_DETERMINANT]
        else:
            noise[LOG_RATIO], noise[IS_ON], noise[LOG_RESIDUAL] = old_ratio, was_on, old_residual
            for effect in range(len(draw.variants)):
                draw.variants[effect], draw.patterns[effect] = (
                    work.saved[0, effect],
                    work.saved[1, effect],
                )


@_helper
def _record(
    data: LikelihoodArrays, priors: PriorArrays, draw: Draw, work: Work, chain: Chain, t: int
) -> None:
    """Copy the draw, with sizes for its effects."""
    for effect in range(len(draw.variants)):
        chain.variants[t, effect] = draw.variants[effect]
        chain.patterns[t, effect] = draw.patterns[effect]
    _set(chain.log_variances[t], 1.0, draw.log_variances)
    _set(chain.noise[t], 1.0, draw.noise)
    chain.log_likelihood[t] = _log_likelihood(data, priors, draw, work)
    size, factor, terms = _list_terms(priors, draw, work, OFF), work.factor, work.terms
    solved = factor[size]
    for a in range(size - 1, -1, -1):
        solved[a] = (solved[a] + np.random.standard_normal()) / factor[a, a]
        for b in range(terms[a, _FIRST], a):
            solved[b] -= factor[a, b] * solved[a]
        effect, channel, term = terms[a, _EFFECT], terms[a, _CHANNEL], solved[a] * work.sds[a]
        for c in range(chain.sizes.shape[1] if channel == _SHARED else 0):
            chain.sizes[t, c, effect] += term * priors.directions[draw.patterns[effect], c]
        if channel != _SHARED:
            chain.sizes[t, channel, effect] += term


def run(  # noqa: PLR0913
    data: LikelihoodArrays,
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    scan: Scan,
    chain: Chain,
    seed: int,
    order: int,
) -> None:
    """Fill `chain` with sweeps from `draw`, which is updated in place. compiled.py compiles it."""
    np.random.seed(seed)
    _fill(scan.by_candidate[_ONES], 1.0)
    for j, variant in enumerate(proposal.candidates):
        scan.by_candidate[_LOG_WEIGHTS, j] = max(priors.log_weights[variant], -1e30)
        for row in range(len(priors.variant_scales)):
            scan.by_candidate[_FIRST_SCALES + row, j] = priors.variant_scales[row, variant]
    for effect in range(len(draw.variants)):
        if draw.variants[effect] == OFF:
            draw.patterns[effect] = _offered(priors)
    _refresh(data, draw, work)
    for t in range(len(chain.variants)):
        if order == BACKWARDS:
            _move_together(data, priors, proposal, draw, work, scan, order)
            _refresh(data, draw, work)
        if order != NO_MOVES:
            _move_each(data, priors, proposal, draw, work, scan, chain.pips[t // BATCH], order)
        if order == FORWARDS:
            _move_together(data, priors, proposal, draw, work, scan, order)
        _record(data, priors, draw, work, chain, t)
