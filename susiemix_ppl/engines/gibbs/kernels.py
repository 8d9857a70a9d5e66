"""The compiled loops of the collapsed Gibbs sampler. A whole chain runs in one call.

They share a file because numba's cache does not notice a change in another one.

The background and the effect sizes are integrated out. An effect is moved by a draw from its
conditional over all candidates at once, which are the variants that the fit finds likeliest. That
uses their G at the nearest of a few values of ρ, and a Metropolis step on the exact density makes
up the difference. Other moves reach every variant.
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

# The slots of the arrays below that hold several things.
CENTRE, SPREAD = range(2)  # a log-normal's log median and log SD
LOG_RATIO, IS_ON = range(2)  # `Draw.background`
EIGENVALUE, COUNT, RSS = range(3)  # `LikelihoodArrays.last_groups`
DIAGONAL, SCORE = -2, -1  # `Proposal.rows` and `Work.G`, after G itself
_BASE, _LOG_DETERMINANT, _NULL_RSS = range(3)  # `Work.null`
_HELD_LOG_RESIDUAL, _HELD_LOG_DETERMINANT = range(2)  # `Work.held`
_G, _R, _FIRST_ROW = range(3)  # `Work.scan`
_CHANCES, _FACTORS, _TOTAL_G, _TOTAL_R = range(4)  # `Work.terms`
_LOG_WEIGHTS, _FIRST_SCALES = range(2)  # `Work.by_candidate`

# Nothing here allocates. Without reference counts, and with no way in from Python to the
# helpers, the loops compile several times faster and threads do not contend.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_helper = numba.njit(no_cpython_wrapper=True, fastmath={"reassoc", "contract"}, **OPTIONS)
_finite_helper = numba.njit(no_cpython_wrapper=True, fastmath=True, **OPTIONS)


class LikelihoodArrays(NamedTuple):
    """Each `Likelihood` as bare arrays. Cohort c has the directions bounds[c]:bounds[c + 1]."""

    loadings: Floats
    rotated: Floats
    values: Floats
    bounds: Ints
    last_groups: Floats  # (cohort, slot)
    xty: Floats
    matrices: Floats
    scales: Floats
    widths: Ints


class PriorArrays(NamedTuple):
    """A `Hyperprior` and π as bare arrays. Each log-normal is a row."""

    log_weights: Floats
    log_pattern: Floats
    effect_variances: Floats
    variant_scales: Floats  # (1 or effect, variant) what multiplies σₗ² there
    residuals: Floats
    ratio: Floats
    background_probability: float
    correlation: float


class Proposal(NamedTuple):
    """Where moves look. `rows` is (level of ρ, cohort, candidate, candidate): G, diag G and c."""

    candidates: Ints
    places: Ints  # each variant's among the candidates, or −1
    clumps: Ints  # by candidate, a label that all but identical ones share
    rows: Floats
    edges: Floats  # the ρ at which each level ends
    cumulative: Floats  # of a fixed distribution over all variants


class Draw(NamedTuple):
    """The sampler's state."""

    variants: Ints  # OFF for an effect that is not active
    log_variances: Floats
    log_residuals: Floats
    background: Floats  # log ρ, which counts only if the background is on


class Chain(NamedTuple):
    """Each field of `Draw`, and more, by draw."""

    variants: Ints
    log_variances: Floats
    log_residuals: Floats
    background: Floats
    log_likelihood: Floats
    sizes: Floats  # (draw, cohort, effect)
    pips: Floats  # (batch, candidate) summed inclusion probabilities


class Work(NamedTuple):
    """One chain's scratch space. `weights` to `null` follow ρ, and are at σ² = 1."""

    weights: Floats
    G: Floats  # (cohort, effect, effect + 1), with c in the last column
    null: Floats  # (cohort, slot) the last group's precision, log|H⁻¹| and y'H⁻¹y
    factor: Floats
    active: Ints
    saved: Ints
    held: Floats  # (cohort, slot) from before a move
    weighted: Floats
    scan: Floats  # (cohort, slot, candidate) g, r and the other effects' Cholesky rows
    terms: Floats  # (slot, candidate + 1) an effect's conditional, with OFF last
    by_candidate: Floats  # (slot, candidate) log π and `PriorArrays.variant_scales`


# The exact density


@_helper
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@_helper
def _ratio(draw: Draw) -> float:
    return np.exp(draw.background[LOG_RATIO]) * draw.background[IS_ON]


@_helper
def _dimensions(data: LikelihoodArrays, cohort: int) -> float:
    return data.bounds[cohort + 1] - data.bounds[cohort] + data.last_groups[cohort, COUNT]


@_helper
def _variance(priors: PriorArrays, draw: Draw, effect: int) -> float:
    scales = priors.variant_scales
    return np.exp(draw.log_variances[effect]) * scales[effect % len(scales), draw.variants[effect]]


@_helper
def _place(data: LikelihoodArrays, draw: Draw, work: Work, effect: int, partners: int) -> None:
    """Bring an effect's c, and its G with the first `partners` effects, up to date."""
    i = draw.variants[effect]
    for c in range(0 if i == OFF else len(data.widths)):
        start, stop, base = data.bounds[c], data.bounds[c + 1], work.null[c, _BASE]
        weighted, weights, row = (
            work.weighted[: stop - start],
            work.weights[start:],
            data.loadings[i],
        )
        row = row[start:]
        for k in range(len(weighted)):
            weighted[k] = weights[k] * row[k]
        work.G[c, effect, SCORE] = _dot(weighted, data.rotated[start:]) + base * data.xty[c, i]
        for other in range(partners):
            j, width = draw.variants[other], data.widths[c]
            if j != OFF:
                entry = 0.0
                if width == SQUARE_MATRIX:
                    entry = data.matrices[c, i, j]
                elif width != NO_MATRIX:
                    entry = _dot(data.matrices[c, i, :width], data.matrices[c, j])
                entry *= base * data.scales[c, i] * data.scales[c, j]
                entry += _dot(weighted, data.loadings[j, start:])
                work.G[c, effect, other] = work.G[c, other, effect] = entry


@_helper
def _refresh(data: LikelihoodArrays, draw: Draw, work: Work) -> None:
    """Bring all that follows ρ up to date."""
    ratio = _ratio(draw)
    for c in range(len(data.widths)):
        start, stop = data.bounds[c], data.bounds[c + 1]
        weights, values, rotated = (
            work.weights[start:stop],
            data.values[start:],
            data.rotated[start:],
        )
        last = 1 / (1 + ratio * data.last_groups[c, EIGENVALUE])
        base = 0.0 if data.widths[c] == NO_MATRIX else last
        log_determinant = data.last_groups[c, COUNT] * np.log(last)
        squares = data.last_groups[c, RSS] * last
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
        work.null[c, _BASE], work.null[c, _NULL_RSS] = base, squares
        work.null[c, _LOG_DETERMINANT] = log_determinant + np.log(product)
    for effect in range(len(draw.variants)):
        _place(data, draw, work, effect, effect + 1)


@_helper
def _log_density(data: LikelihoodArrays, priors: PriorArrays, draw: Draw, work: Work) -> float:
    """The log likelihood, plus the log prior of where the effects are.

    It leaves in `work.factor` the Cholesky factor C of Φ⁻¹ + G/σ², and below it C⁻¹c/σ².
    """
    cohorts, count, total, factor = len(data.widths), 0, 0.0, work.factor
    own = 1 - priors.correlation
    whole = own + cohorts * priors.correlation
    log_shape = np.log(own / whole)
    for effect in range(len(draw.variants)):
        if draw.variants[effect] != OFF:
            work.active[count] = effect
            count += 1
    size = count * cohorts
    for a in range(size + 1):
        for b in range(min(a + 1, size)):
            factor[a, b] = 0
    for c in range(cohorts):
        precision = np.exp(-draw.log_residuals[c])
        total += 0.5 * (work.null[c, _LOG_DETERMINANT] - precision * work.null[c, _NULL_RSS])
        total -= 0.5 * _dimensions(data, c) * (draw.log_residuals[c] + np.log(2 * np.pi))
        for a in range(count):
            row = work.G[c, work.active[a]]
            factor[size, a * cohorts + c] = precision * row[SCORE]
            for b in range(a + 1):
                factor[a * cohorts + c, b * cohorts + c] = precision * row[work.active[b]]
    for a in range(count):
        inverse = 1 / (own * _variance(priors, draw, work.active[a]))
        total += priors.log_weights[draw.variants[work.active[a]]]
        total += 0.5 * (cohorts * np.log(inverse) + log_shape)
        for c in range(a * cohorts, (a + 1) * cohorts):
            factor[c, c] += inverse
            for d in range(a * cohorts, c + 1):
                factor[c, d] -= inverse * priors.correlation / whole
    for a in range(size + 1):
        for b in range(min(a + 1, size)):
            entry = factor[a, b]
            for k in range(b):
                entry -= factor[a, k] * factor[b, k]
            factor[a, b] = np.sqrt(entry) if a == b else entry / factor[b, b]
    for a in range(size):
        total += 0.5 * factor[size, a] ** 2 - np.log(factor[a, a])
    return total + priors.log_pattern[count]


# Conditionals over the candidates


@_finite_helper
def _scan(priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work, effect: int) -> None:
    """Each candidate's precision g and score r at σ² = 1, with the other effects integrated out."""
    level, ratio = 0, _ratio(draw)
    while level < len(proposal.edges) and ratio > proposal.edges[level]:
        level += 1
    for c in range(len(work.scan)):
        rows, g, r, done = proposal.rows[level, c], work.scan[c, _G], work.scan[c, _R], _FIRST_ROW
        diagonal, score = rows[DIAGONAL], rows[SCORE]
        for j in range(len(g)):
            g[j], r[j] = diagonal[j], score[j]
        for other in range(len(draw.variants)):
            i = OFF if draw.variants[other] == OFF else proposal.places[draw.variants[other]]
            if i == OFF or other == effect:
                continue
            inverse = np.exp(draw.log_residuals[c]) / _variance(priors, draw, other)
            shrink = 1 / np.sqrt(max(g[i], 0.0) + inverse)
            row, step, fitted = rows[i], work.scan[c, done], r[i] * shrink
            for j in range(len(g)):
                step[j] = shrink * row[j]
            for b in range(_FIRST_ROW, done):
                earlier = work.scan[c, b]
                overlap = earlier[i] * shrink
                for j in range(len(g)):
                    step[j] -= overlap * earlier[j]
            for j in range(len(g)):
                g[j] -= step[j] ** 2
                r[j] -= fitted * step[j]
            done += 1


@_finite_helper
def _weigh(
    priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work, effect: int, flatten: float
) -> None:
    """From a scan, the effect's conditional. `flatten`, up to 1, widens it and rules out OFF."""
    size, others = len(proposal.candidates), 0
    for other in range(len(draw.variants)):
        others += other != effect and draw.variants[other] != OFF
    exponents, factors, total_g, total_r = (
        work.terms[_CHANCES],
        work.terms[_FACTORS],
        work.terms[_TOTAL_G],
        work.terms[_TOTAL_R],
    )
    scales = work.by_candidate[_FIRST_SCALES + effect % len(priors.variant_scales)]
    variance = np.exp(draw.log_variances[effect])
    own, shared = (1 - priors.correlation) * variance, priors.correlation * variance
    for j in range(size):
        exponents[j], factors[j], total_g[j], total_r[j] = 0, 1, 0, 0
    for c in range(len(work.scan)):
        precision, gs, rs = np.exp(-draw.log_residuals[c]), work.scan[c, _G], work.scan[c, _R]
        for j in range(size):
            g, r = precision * max(gs[j], 0.0), precision * rs[j]
            shrinkage = 1 / (1 + own * scales[j] * g)
            exponents[j] += 0.5 * own * scales[j] * shrinkage * r * r
            factors[j] *= shrinkage
            total_g[j] += shrinkage * g
            total_r[j] += shrinkage * r
    for j in range(size if shared else 0):
        shrinkage = 1 / (1 + shared * scales[j] * total_g[j])
        exponents[j] += 0.5 * shared * scales[j] * shrinkage * total_r[j] ** 2
        factors[j] *= shrinkage

    log_weights = work.by_candidate[_LOG_WEIGHTS]
    power = (2 + _largest(exponents[:size])) ** -flatten if flatten else 1.0
    for j in range(size):
        exponents[j] = power * exponents[j] + log_weights[j]
    log_off = priors.log_pattern[others] - priors.log_pattern[others + 1]
    exponents[size], factors[size] = -1e30 if flatten else log_off, 1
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
    priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work, effect: int, flatten: float
) -> None:
    _scan(priors, proposal, draw, work, effect)
    _weigh(priors, proposal, draw, work, effect, flatten)


@_helper
def _is_reachable(proposal: Proposal, variant: int) -> bool:
    return variant == OFF or proposal.places[variant] != OFF


@_helper
def _log_chance(proposal: Proposal, work: Work, variant: int) -> float:
    """Of a variant, or of OFF, under the last conditional."""
    return np.log(work.terms[_CHANCES, OFF if variant == OFF else proposal.places[variant]])


@_helper
def _choose(proposal: Proposal, work: Work) -> int:
    left = np.random.random() - work.terms[_CHANCES, OFF]
    for j in range(0 if left < 0 else len(proposal.candidates)):
        left -= work.terms[_CHANCES, j]
        if left < 0:
            return proposal.candidates[j]
    return OFF


# Moves. Each takes the present log density, and returns the new one.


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
def _anywhere(proposal: Proposal) -> int:
    """OFF half of the time, and otherwise any variant."""
    target, low, high = 2 * np.random.random(), 0, len(proposal.cumulative)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if proposal.cumulative[middle] <= target else (low, middle)
    return OFF if low == len(proposal.cumulative) else low


@_finite_helper
def _shift_credit(proposal: Proposal, work: Work, source: int, target: int, amount: float) -> None:
    """Move probability in the last conditional from one variant's clump to another's.

    Each clump keeps its proportions, so that chance does not part variants that are alike.
    """
    expected, clumps = work.terms[_CHANCES], proposal.clumps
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
def _credit(proposal: Proposal, draw: Draw, work: Work, effect: int, pips: Floats) -> None:
    """Add where the effect is expected to be. Effects on one variant share its credit."""
    expected = work.terms[_CHANCES]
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
    pips: Floats,
) -> float:
    """Move each effect among the candidates, then to any variant, then change its variance."""
    variants, L, is_scanned = draw.variants, len(draw.variants), False
    height = _log_density(data, priors, draw, work)
    for turn in range(3 * L):
        effect, is_gibbs = turn % L, turn < L
        old = new = variants[effect]
        old_variance, log_normal = draw.log_variances[effect], priors.effect_variances[effect]
        log_ratio = 0.0
        if is_gibbs:
            if not _is_reachable(proposal, old):
                continue
            # Effects that are off all see the same others, so one scan serves their births.
            if not (is_scanned and old == OFF):
                _scan(priors, proposal, draw, work, effect)
            _weigh(priors, proposal, draw, work, effect, 0.0)
            new = _choose(proposal, work)
            log_ratio = _log_chance(proposal, work, old) - _log_chance(proposal, work, new)
        elif turn < 2 * L and len(proposal.candidates) < len(proposal.places):
            new = _anywhere(proposal)
            log_ratio = np.log(_fixed_chance(proposal, old) / _fixed_chance(proposal, new))
        elif turn >= 2 * L and old == OFF:
            draw.log_variances[effect] = (
                log_normal[CENTRE] + log_normal[SPREAD] * np.random.standard_normal()
            )
            continue
        elif turn >= 2 * L and log_normal[SPREAD]:
            draw.log_variances[effect] += 1.5 * log_normal[SPREAD] * np.random.standard_normal()
            log_ratio = _log_prior_ratio(log_normal, old_variance, draw.log_variances[effect])

        if new != old or draw.log_variances[effect] != old_variance:
            variants[effect] = new
            if new != old:
                _place(data, draw, work, effect, L)
            trial = _log_density(data, priors, draw, work)
            log_ratio += trial - height
            if _accepts(log_ratio):
                height = trial
            else:
                variants[effect], draw.log_variances[effect] = old, old_variance
                if new != old:
                    _place(data, draw, work, effect, L)
        if is_gibbs:
            # Rao-Blackwellisation: the conditional, with what the Metropolis step refuses.
            refused = 0.0 if log_ratio >= 0 else 1 - np.exp(log_ratio) if log_ratio < 0 else 1.0
            _shift_credit(proposal, work, new, old, refused)
            _credit(proposal, draw, work, effect, pips)
            is_scanned = variants[effect] == OFF
    return height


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
def _propose_pair(priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work) -> float:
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

    _conditional(priors, proposal, draw, work, second, 0.0)
    log_ratio = _log_chance(proposal, work, old_second) - _log_pair_choice(draw, second)
    variants[second] = OFF
    _conditional(priors, proposal, draw, work, first, 1 - np.random.random())
    variants[first] = _choose(proposal, work)
    if variants[first] == OFF:
        return -np.inf
    log_ratio += _log_chance(proposal, work, old_first) - _log_chance(
        proposal, work, variants[first]
    )
    _conditional(priors, proposal, draw, work, second, 0.0)
    variants[second] = _choose(proposal, work)
    return (
        log_ratio - _log_chance(proposal, work, variants[second]) + _log_pair_choice(draw, second)
    )


@_helper
def _propose_all(
    priors: PriorArrays, proposal: Proposal, draw: Draw, work: Work, old_ratio: float, was_on: float
) -> float:
    """Redraw every effect in turn at a new ρ, so that a background can take the place of several.

    The way back is at the old ρ and in the other order. Returns the Hastings term.
    """
    L, log_ratio, is_backwards = len(draw.variants), 0.0, np.random.random() < 0.5
    new_ratio, is_on = draw.background[LOG_RATIO], draw.background[IS_ON]
    for turn in range(L):
        effect = L - 1 - turn if is_backwards else turn
        if _is_reachable(proposal, draw.variants[effect]):
            draw.background[LOG_RATIO], draw.background[IS_ON] = old_ratio, was_on
            _conditional(priors, proposal, draw, work, effect, 0.0)
            log_ratio += _log_chance(proposal, work, draw.variants[effect])
            draw.background[LOG_RATIO], draw.background[IS_ON] = new_ratio, is_on
            _conditional(priors, proposal, draw, work, effect, 0.0)
            draw.variants[effect] = _choose(proposal, work)
            log_ratio -= _log_chance(proposal, work, draw.variants[effect])
    return log_ratio


@_helper
def _log_prior_ratio(log_normal: Floats, old: float, new: float) -> float:
    return ((old - log_normal[CENTRE]) ** 2 - (new - log_normal[CENTRE]) ** 2) / (
        2 * log_normal[SPREAD] ** 2
    )


@_helper
def _propose_ratio(priors: PriorArrays, draw: Draw, jumps: bool) -> float:
    """A draw from the prior, or a step of a random length. Returns the log ratio of priors."""
    old = draw.background[LOG_RATIO]
    if jumps:
        draw.background[LOG_RATIO] = (
            priors.ratio[CENTRE] + priors.ratio[SPREAD] * np.random.standard_normal()
        )
        draw.background[IS_ON] = np.random.random() < priors.background_probability
        return 0.0
    draw.background[LOG_RATIO] += 0.15 * 20 ** np.random.random() * np.random.standard_normal()
    return _log_prior_ratio(priors.ratio, old, draw.background[LOG_RATIO])


_PAIR, _WALK, _JUMP, _JOINT, _RESIDUAL = range(5)


@_helper
def _move_together(
    data: LikelihoodArrays,
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    height: float,
) -> float:
    """Move two effects; ρ by a step, by a jump, and with all effects; and each cohort's σ²."""
    cohorts, held = len(data.widths), work.held
    for turn in range(_RESIDUAL + 2 * cohorts):
        move, cohort = min(turn, _RESIDUAL), turn % cohorts
        is_fixed = not (
            priors.residuals[cohort, SPREAD] if move == _RESIDUAL else priors.ratio[SPREAD]
        )
        if turn == _RESIDUAL:
            _refresh(data, draw, work)
        if (move != _PAIR and is_fixed) or (move == _JOINT and np.random.random() > 0.25):
            continue
        old_ratio, was_on = draw.background[LOG_RATIO], draw.background[IS_ON]
        for effect in range(len(draw.variants)):
            work.saved[effect] = draw.variants[effect]
        for c in range(cohorts):
            held[c, _HELD_LOG_RESIDUAL] = draw.log_residuals[c]
            held[c, _HELD_LOG_DETERMINANT] = (
                work.null[c, _LOG_DETERMINANT] if turn == _PAIR else held[c, _HELD_LOG_DETERMINANT]
            )

        if move == _PAIR:
            log_ratio = _propose_pair(priors, proposal, draw, work)
        elif move == _RESIDUAL:
            log_ratio = 0.0
            step = 3.4 / np.sqrt(_dimensions(data, cohort))
            draw.log_residuals[cohort] += step * np.random.standard_normal()
        else:
            jumps = move == _JUMP or (move == _JOINT and np.random.random() < 0.5)
            log_ratio = _propose_ratio(priors, draw, jumps)
        if move == _JOINT:
            log_ratio += _propose_all(priors, proposal, draw, work, old_ratio, was_on)
        if move != _RESIDUAL:
            _refresh(data, draw, work)
        for c in range(cohorts):
            if priors.residuals[c, SPREAD]:
                # σ² and ρ trade off along a ridge. A shear that keeps the determinant follows it.
                if move == _WALK or move == _JUMP:  # noqa: SIM109
                    draw.log_residuals[c] += (
                        work.null[c, _LOG_DETERMINANT] - held[c, _HELD_LOG_DETERMINANT]
                    ) / _dimensions(data, c)
                log_ratio += _log_prior_ratio(
                    priors.residuals[c], held[c, _HELD_LOG_RESIDUAL], draw.log_residuals[c]
                )

        trial = _log_density(data, priors, draw, work)
        if _accepts(trial - height + log_ratio):
            height = trial
            for c in range(cohorts):
                held[c, _HELD_LOG_DETERMINANT] = work.null[c, _LOG_DETERMINANT]
        else:
            draw.background[LOG_RATIO], draw.background[IS_ON] = old_ratio, was_on
            for effect in range(len(draw.variants)):
                draw.variants[effect] = work.saved[effect]
            for c in range(cohorts):
                draw.log_residuals[c] = held[c, _HELD_LOG_RESIDUAL]
    return height


@_helper
def _record(
    priors: PriorArrays, draw: Draw, work: Work, chain: Chain, t: int, height: float
) -> None:
    """Copy the draw, with sizes for its effects from the factor that `_log_density` left."""
    count, cohorts, factor = 0, len(draw.log_residuals), work.factor
    for effect in range(len(draw.variants)):
        chain.variants[t, effect] = draw.variants[effect]
        chain.log_variances[t, effect] = draw.log_variances[effect]
        if draw.variants[effect] != OFF:
            count, height = count + 1, height - priors.log_weights[draw.variants[effect]]
    for c in range(cohorts):
        chain.log_residuals[t, c] = draw.log_residuals[c]
    chain.background[t, LOG_RATIO], chain.background[t, IS_ON] = (
        draw.background[LOG_RATIO],
        draw.background[IS_ON],
    )
    chain.log_likelihood[t] = height - priors.log_pattern[count]
    solved = factor[count * cohorts]
    for a in range(count * cohorts - 1, -1, -1):
        solved[a] = (solved[a] + np.random.standard_normal()) / factor[a, a]
        for b in range(a):
            solved[b] -= factor[a, b] * solved[a]
        chain.sizes[t, a % cohorts, work.active[a // cohorts]] = solved[a]


def run(
    data: LikelihoodArrays,
    priors: PriorArrays,
    proposal: Proposal,
    draw: Draw,
    work: Work,
    chain: Chain,
    seed: int,
) -> None:
    """Fill `chain` with sweeps from `draw`, which is updated in place. compiled.py compiles it."""
    np.random.seed(seed)
    for j in range(len(proposal.candidates)):
        work.by_candidate[_LOG_WEIGHTS, j] = max(priors.log_weights[proposal.candidates[j]], -1e30)
        for row in range(len(priors.variant_scales)):
            work.by_candidate[_FIRST_SCALES + row, j] = priors.variant_scales[
                row, proposal.candidates[j]
            ]
    _refresh(data, draw, work)
    for t in range(len(chain.variants)):
        height = _move_each(data, priors, proposal, draw, work, chain.pips[t // BATCH])
        _move_together(data, priors, proposal, draw, work, height)
        _record(priors, draw, work, chain, t, _log_density(data, priors, draw, work))
