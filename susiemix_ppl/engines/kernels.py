"""The compiled inner loops of the collapsed Gibbs sampler.

They share a file because numba's cache does not notice a change in another one.

The background and the effect sizes are integrated out. An effect is moved by drawing from its
conditional over all variants at once, which needs the rows of G for the other active effects.
Those rows are cached at a ladder of values of ρ, and a Metropolis step makes up the difference
to the current noise. When the variances are fixed there is none, and the move is pure Gibbs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from susiemix_ppl.arrays import Floats, Ints

OFF = -1
_RESIDUAL, _RATIO = 0, 1
# Neighbouring rungs of the ladder differ by this much in log(1 + ρ·d₁).
RUNG = 0.7

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
# Helpers need no way in from Python. That, and loops in place of array expressions, cuts the
# one-off compilation severalfold.
_helper = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


def _entry(function: Callable) -> Callable:
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # Nowhere to write the cache.
        return numba.njit(nogil=True, **_OPTIONS)(function)


class Likelihood(NamedTuple):
    """A `Problem` as bare arrays. `matrix` is empty when the spectrum is complete."""

    loadings: Floats
    rotated: Floats
    basis: Floats  # (component, group)
    counts: Floats
    energies: Floats
    xty: Floats
    diagonal: Floats
    matrix: Floats
    scale: Floats
    is_factor: bool


class Priors(NamedTuple):
    """A `Hyperprior` and π as bare arrays. Log-normals are rows of (log median, log sd)."""

    log_weights: Floats
    cumulative_weights: Floats
    log_pattern: Floats
    effect_variances: Floats
    noise: Floats
    background_probability: float


class Ladder(NamedTuple):
    """The reference noise, and rows of G at it, each in the slot that its key hashes to."""

    log_noise: Floats
    keys: Ints
    rows: Floats


class Draw(NamedTuple):
    """The sampler's state. `log_noise` has log ρ in the place of σ₀², used if `background[0]`."""

    variants: Ints  # OFF for an effect that is not active
    log_variances: Floats
    log_noise: Floats
    background: Ints


class Conditional(NamedTuple):
    """Probabilities of each variant and, last, of OFF, with the parts that give their logs."""

    probabilities: Floats
    exponents: Floats
    factors: Floats
    log_total: float


# The exact density


@_helper
def _active(variants: Ints, excluded: int) -> Ints:
    """The effects that are on, but for one."""
    effects, count = np.empty(len(variants), np.int64), 0
    for effect in range(len(variants)):
        if variants[effect] != OFF and effect != excluded:
            effects[count] = effect
            count += 1
    return effects[:count]


@_helper
def _precisions_at(basis: Floats, log_noise: Floats, ratio: float) -> Floats:
    values = np.zeros(basis.shape[1])
    for component in range(len(log_noise)):
        is_ratio = component == _RATIO
        amount = ratio * np.exp(log_noise[_RESIDUAL]) if is_ratio else np.exp(log_noise[component])
        for k in range(len(values) if amount else 0):
            values[k] += amount * basis[component, k]
    for k in range(len(values)):
        values[k] = 1 / values[k]
    return values


@_helper
def _ratio(draw: Draw) -> float:
    return np.exp(draw.log_noise[_RATIO]) * draw.background[0]


@_helper
def _precisions(data: Likelihood, draw: Draw) -> Floats:
    return _precisions_at(data.basis, draw.log_noise, _ratio(draw))


@_helper
def _log_determinant(data: Likelihood, precisions: Floats) -> float:
    """Of the precision. All groups but the last are single directions, so a log serves four."""
    total, single = data.counts[-1] * np.log(precisions[-1]), len(precisions) - 1
    for k in range(0, single - 3, 4):
        total += np.log(precisions[k] * precisions[k + 1] * precisions[k + 2] * precisions[k + 3])
    for k in range(single - single % 4, single):
        total += np.log(precisions[k])
    return total


@_helper
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@_helper
def _gram(data: Likelihood, i: int, j: int) -> float:
    if not data.matrix.size:
        return _dot(data.loadings[i], data.loadings[j])
    entry = _dot(data.matrix[i], data.matrix[j]) if data.is_factor else data.matrix[i, j]
    return data.scale[i] * entry * data.scale[j]


@_helper
def _base(data: Likelihood, precisions: Floats) -> float:
    return precisions[-1] if data.matrix.size else 0.0


@_helper
def _whiten_effects(data: Likelihood, precisions: Floats, draw: Draw) -> tuple[Floats, Floats]:
    """C with CC' = I + Φ^½ G Φ^½ over the active effects, and C⁻¹ Φ^½ c."""
    active = _active(draw.variants, OFF)
    base = _base(data, precisions)
    factor, solved = np.zeros((len(active), len(active))), np.zeros(len(active))
    weighted = np.empty(len(data.rotated))
    for a in range(len(active)):
        i, sd = draw.variants[active[a]], np.exp(0.5 * draw.log_variances[active[a]])
        for k in range(len(weighted)):
            weighted[k] = data.loadings[i, k] * (precisions[k] - base)
        for b in range(a + 1):
            j = draw.variants[active[b]]
            entry = _dot(weighted, data.loadings[j]) + (base * _gram(data, i, j) if base else 0)
            entry *= sd * np.exp(0.5 * draw.log_variances[active[b]])
            entry -= _dot(factor[a, :b], factor[b, :b])
            factor[a, b] = np.sqrt(1 + max(entry, 0)) if a == b else entry / factor[b, b]
        score = _dot(weighted, data.rotated) + base * data.xty[i]
        solved[a] = (sd * score - _dot(factor[a, :a], solved[:a])) / factor[a, a]
    return factor, solved


@_helper
def _log_bayes_factor(data: Likelihood, precisions: Floats, draw: Draw) -> float:
    """Of the active effects against none."""
    factor, solved = _whiten_effects(data, precisions, draw)
    total = 0.0
    for a in range(len(solved)):
        total += 0.5 * solved[a] ** 2 - np.log(factor[a, a])
    return total


@_helper
def _dimensions(data: Likelihood) -> float:
    return len(data.rotated) + data.counts[-1]


@_helper
def _log_likelihood(data: Likelihood, draw: Draw) -> float:
    precisions = _precisions(data, draw)
    null = _log_determinant(data, precisions) - _dot(data.energies, precisions)
    null -= _dimensions(data) * np.log(2 * np.pi)
    return 0.5 * null + _log_bayes_factor(data, precisions, draw)


@_helper
def _log_placement(data: Likelihood, priors: Priors, precisions: Floats, draw: Draw) -> float:
    """The terms of the log posterior that depend on where the effects are."""
    active = _active(draw.variants, OFF)
    prior = priors.log_pattern[len(active)]
    for effect in active:
        prior += priors.log_weights[draw.variants[effect]]
    return prior + _log_bayes_factor(data, precisions, draw)


# Conditionals, from cached rows


@_entry
def rung_at(data: Likelihood, priors: Priors, ratio: float) -> tuple[int, float]:
    """The nearest rung of the ladder, and its ρ."""
    if not priors.noise[_RATIO, 1]:
        return 0, ratio
    largest = data.basis[_RATIO, 0] + 1e-300
    rung = round(np.log1p(ratio * largest) / RUNG)
    return rung, np.expm1(rung * RUNG) / largest


@_helper
def _row(data: Likelihood, ladder: Ladder, rung: int, ratio: float, index: int) -> Floats:
    """A row of G at a rung. The two indices past the last give the diagonal of G, and c."""
    p = len(data.xty)
    key = rung * (p + 2) + index
    slot = key % len(ladder.keys)
    row = ladder.rows[slot]
    if ladder.keys[slot] == key:
        return row
    weights = _precisions_at(data.basis, ladder.log_noise, ratio)
    base = _base(data, weights)
    weights = weights[: len(data.rotated) if ratio or not base else 0]
    for k in range(len(weights)):
        other = 1 if index == p else data.rotated[k] if index > p else data.loadings[index, k]
        weights[k] = (weights[k] - base) * other
    for j in range(p):
        if index == p:
            row[j] = base * data.diagonal[j]
            for k in range(len(weights)):
                row[j] += weights[k] * data.loadings[j, k] ** 2
        else:
            row[j] = _dot(weights, data.loadings[j])
            if base:
                row[j] += base * (data.xty[j] if index > p else _gram(data, index, j))
    ladder.keys[slot] = key
    return row


@_helper
def _given_others(
    data: Likelihood, priors: Priors, ladder: Ladder, draw: Draw, effect: int
) -> tuple[Floats, Floats]:
    """Each variant's precision g and score r, with the other active effects integrated out."""
    p = len(data.xty)
    rung, ratio = rung_at(data, priors, _ratio(draw))
    scale = np.exp(ladder.log_noise[_RESIDUAL] - draw.log_noise[_RESIDUAL])
    g, r = np.empty(p), np.empty(p)
    for index, start in ((p, g), (p + 1, r)):
        row = _row(data, ladder, rung, ratio, index)
        for j in range(p):
            start[j] = scale * row[j]
    others = _active(draw.variants, effect)
    steps = np.empty((len(others), p))
    for a, other in enumerate(others):
        i, step = draw.variants[other], steps[a]
        shrink = 1 / np.sqrt(max(g[i], 0) + np.exp(-draw.log_variances[other]))
        row, fitted = _row(data, ladder, rung, ratio, i), r[i] * shrink
        for j in range(p):
            step[j] = scale * shrink * row[j]
        for b in range(a):
            earlier, overlap = steps[b], steps[b, i] * shrink
            for j in range(p):
                step[j] -= overlap * earlier[j]
        for j in range(p):
            g[j] -= step[j] ** 2
            r[j] -= fitted * step[j]
    return g, r


@_helper
def _weigh(
    priors: Priors, g: Floats, r: Floats, variance: float, log_off: float, power: float
) -> Conditional:
    p = len(g)
    exponents, factors, probabilities = np.empty(p + 1), np.empty(p + 1), np.empty(p + 1)
    for j in range(p):
        shrinkage = 1 / (1 + variance * max(g[j], 0.0))
        exponents[j] = priors.log_weights[j] + power * 0.5 * variance * shrinkage * r[j] ** 2
        factors[j] = np.sqrt(shrinkage)
    exponents[OFF], factors[OFF] = log_off, 1
    peak = -np.inf
    for exponent in exponents:
        peak = exponent if exponent > peak else peak
    total = 0.0
    for j in range(p + 1):
        probabilities[j] = (
            factors[j] * np.exp(exponents[j] - peak) if exponents[j] > peak - 40 else 0
        )
        total += probabilities[j]
    for j in range(p + 1):
        probabilities[j] *= 1 / total
    return Conditional(probabilities, exponents, factors, peak + np.log(total))


@_helper
def _conditional(priors: Priors, draw: Draw, effect: int, g: Floats, r: Floats) -> Conditional:
    others = len(_active(draw.variants, effect))
    log_off = priors.log_pattern[others] - priors.log_pattern[others + 1]
    return _weigh(priors, g, r, np.exp(draw.log_variances[effect]), log_off, 1.0)


@_entry
def conditional(
    data: Likelihood, priors: Priors, ladder: Ladder, draw: Draw, effect: int
) -> Conditional:
    """Where an effect sits, or that it is off, given all else."""
    return _conditional(priors, draw, effect, *_given_others(data, priors, ladder, draw, effect))


@_helper
def _log_probability(choices: Conditional, choice: int) -> float:
    return choices.exponents[choice] + np.log(choices.factors[choice]) - choices.log_total


@_helper
def _choose(choices: Conditional) -> int:
    left, last = np.random.random(), OFF
    for j, probability in enumerate(choices.probabilities):
        if probability:
            left, last = left - probability, j
            if left < 0:
                break
    return OFF if last == len(choices.probabilities) - 1 else last


# Moves


@_helper
def _accepts(log_ratio: float) -> bool:
    return np.log(np.random.random()) < log_ratio


@_helper
def _below(count: int) -> int:
    return int(np.random.random() * count)


@_helper
def _propose_move(
    data: Likelihood, priors: Priors, precisions: Floats, draw: Draw, effect: int, q: Conditional
) -> tuple[int, float]:
    """A place for the effect, drawn from `q`, and the log of its acceptance ratio."""
    old, new = draw.variants[effect], _choose(q)
    if new == old:
        return new, 0.0
    log_ratio = _log_probability(q, old) - _log_probability(q, new)
    log_ratio -= _log_placement(data, priors, precisions, draw)
    draw.variants[effect] = new
    log_ratio += _log_placement(data, priors, precisions, draw)
    draw.variants[effect] = old
    return new, log_ratio


@_helper
def _log_pair_choice(draw: Draw, second: int) -> float:
    """The log probability that `_move_pair` picks a given active effect and then `second`."""
    active = len(_active(draw.variants, OFF))
    idle = len(draw.variants) - active
    ways = active * (active - 1 + min(idle, 1))
    return -np.log(ways * (idle if draw.variants[second] == OFF else 1))


@_helper
def _move_pair(
    data: Likelihood, priors: Priors, ladder: Ladder, precisions: Floats, draw: Draw
) -> None:
    """Move two effects at once, or split or merge them: the way out of a local optimum.

    The first goes to a variant drawn from a flattened conditional that ignores the second, and
    the second then to the best place, or none, given the first.
    """
    variants = draw.variants
    active = _active(variants, OFF)
    if not len(active) or len(variants) < 2:
        return
    first = second = active[_below(len(active))]
    partners = _active(variants, first)
    pick = _below(len(partners) + (len(active) < len(variants)))
    if pick < len(partners):
        second = partners[pick]
    while pick == len(partners) and variants[second] != OFF:
        second = _below(len(variants))
    old_first, old_second = variants[first], variants[second]

    log_ratio = -_log_placement(data, priors, precisions, draw) - _log_pair_choice(draw, second)
    log_ratio += _log_probability(conditional(data, priors, ladder, draw, second), old_second)
    variants[second] = OFF
    g, r = _given_others(data, priors, ladder, draw, first)
    variance, peak = np.exp(draw.log_variances[first]), 0.0
    for j in range(len(g)):
        peak = max(peak, 0.5 * r[j] ** 2 / (g[j] + 1 / variance))
    flattened = _weigh(priors, g, r, variance, -np.inf, (2 + peak) ** -np.random.random())
    variants[first] = _choose(flattened)
    log_ratio += _log_probability(flattened, old_first) - _log_probability(
        flattened, variants[first]
    )
    following = conditional(data, priors, ladder, draw, second)
    variants[second] = _choose(following)
    log_ratio -= _log_probability(following, variants[second])
    log_ratio += _log_placement(data, priors, precisions, draw) + _log_pair_choice(draw, second)
    if not _accepts(log_ratio):
        variants[first], variants[second] = old_first, old_second


@_helper
def _log_prior_ratio(log_normal: Floats, old: float, new: float) -> float:
    return ((old - log_normal[0]) ** 2 - (new - log_normal[0]) ** 2) / (2 * log_normal[1] ** 2)


@_helper
def _walk(log_normal: Floats, old: float, step: float) -> tuple[float, float]:
    """A random step in a log, and the log ratio of its prior densities."""
    new = old + step * np.random.normal()
    return new, _log_prior_ratio(log_normal, old, new)


@_helper
def _update_effect_variances(
    data: Likelihood, priors: Priors, precisions: Floats, draw: Draw
) -> None:
    height = _log_bayes_factor(data, precisions, draw)
    for effect, log_normal in enumerate(priors.effect_variances):
        old = draw.log_variances[effect]
        if draw.variants[effect] == OFF:
            draw.log_variances[effect] = np.random.normal(log_normal[0], log_normal[1])
        elif log_normal[1]:
            draw.log_variances[effect], log_prior_ratio = _walk(log_normal, old, 2.2)
            trial = _log_bayes_factor(data, precisions, draw)
            if _accepts(trial - height + log_prior_ratio):
                height = trial
            else:
                draw.log_variances[effect] = old


@_helper
def _try_noise(
    data: Likelihood, priors: Priors, draw: Draw, component: int, jump: bool, height: float
) -> float:
    """One Metropolis step in a component of the noise. Returns the new log likelihood."""
    log_noise, log_normal = draw.log_noise, priors.noise[component]
    old, old_residual, had_background = log_noise[component], log_noise[0], draw.background[0]
    shears = component == _RATIO and priors.noise[_RESIDUAL, 1] > 0
    before = _log_determinant(data, _precisions(data, draw)) if shears else 0.0
    if jump:
        log_noise[component], log_ratio = np.random.normal(log_normal[0], log_normal[1]), 0.0
        draw.background[0] = np.random.random() < priors.background_probability
    else:
        is_residual = component == _RESIDUAL
        step = 3.4 / np.sqrt(_dimensions(data)) if is_residual else 0.1 * 30 ** np.random.random()
        log_noise[component], log_ratio = _walk(log_normal, old, step)
    if shears:
        # σ² and ρ trade off along a ridge. A shear that keeps the determinant follows it.
        after = _log_determinant(data, _precisions(data, draw))
        log_noise[_RESIDUAL] += (after - before) / _dimensions(data)
        log_ratio += _log_prior_ratio(priors.noise[_RESIDUAL], old_residual, log_noise[_RESIDUAL])
    trial = _log_likelihood(data, draw)
    if _accepts(trial - height + log_ratio):
        return trial
    log_noise[component], log_noise[0], draw.background[0] = old, old_residual, had_background
    return height


@_entry
def sweep(data: Likelihood, priors: Priors, ladder: Ladder, draw: Draw, seed: int) -> float:
    """Update everything once, in place. Returns the log likelihood."""
    np.random.seed(seed)
    precisions = _precisions(data, draw)
    g = r = precisions[:0]
    for effect in range(len(draw.variants)):
        # Idle effects in a row all see the same others.
        if not effect or draw.variants[effect] != OFF or draw.variants[effect - 1] != OFF:
            g, r = _given_others(data, priors, ladder, draw, effect)
        choices = _conditional(priors, draw, effect, g, r)
        new, log_ratio = _propose_move(data, priors, precisions, draw, effect, choices)
        if _accepts(log_ratio):
            draw.variants[effect] = new
    if np.random.random() < 0.5:
        _move_pair(data, priors, ladder, precisions, draw)
    _update_effect_variances(data, priors, precisions, draw)

    height = _log_likelihood(data, draw)
    # A random walk in σ² and in ρ, and then two jumps in ρ, drawn from its prior.
    for turn in range(4):
        component, jump = min(turn, _RATIO), turn > _RATIO
        if priors.noise[component, 1]:
            height = _try_noise(data, priors, draw, component, jump, height)
    return height


@_entry
def fill_in(priors: Priors, variants: Ints, sparsity: float) -> tuple[Ints, Ints, float]:
    """What the PyMC model has and a `Draw` omits: γ of idle effects, the 0/1 flags, and logit q."""
    gamma, active, count = variants.copy(), np.ones(len(variants), np.int64), len(variants)
    for effect in range(len(variants)):
        if variants[effect] == OFF:
            target = np.random.random() * priors.cumulative_weights[-1]
            gamma[effect] = np.searchsorted(priors.cumulative_weights, target, side="right")
            active[effect], count = 0, count - 1
    if not sparsity:
        return gamma, active, np.inf
    odds = np.random.gamma(1.0 + count) / np.random.gamma(sparsity + len(variants) - count)
    return gamma, active, np.log(odds)


# What is read off the draws


@_helper
def _add_inclusion(
    data: Likelihood, priors: Priors, ladder: Ladder, draw: Draw, total: Floats
) -> None:
    """Add this draw's Rao-Blackwellised estimate of every PIP to `total`.

    It is the expected place of each effect after one more move. Effects that would share a
    variant share its credit, so that the sum is the probability of at least one.
    """
    precisions = _precisions(data, draw)
    idle = len(draw.variants) - len(_active(draw.variants, OFF))
    for effect, old in enumerate(draw.variants):
        weight = 1
        if old == OFF:
            # Idle effects are exchangeable, so the first stands for them all.
            weight, idle = idle, 0
        if not weight:
            continue
        choices = conditional(data, priors, ladder, draw, effect)
        new, log_ratio = _propose_move(data, priors, precisions, draw, effect, choices)
        expected, refused = choices.probabilities, 1 - np.exp(min(log_ratio, 0.0))
        expected[old] += refused
        expected[new] -= refused
        others = _active(draw.variants, effect)
        for a, other in enumerate(others):
            sharing = 1
            for earlier in others[:a]:
                sharing += draw.variants[earlier] == draw.variants[other]
            expected[draw.variants[other]] *= sharing / (sharing + 1)
        for j in range(len(total)):
            total[j] += weight * expected[j]


@_helper
def _draw_sizes(data: Likelihood, draw: Draw, sizes: Floats) -> float:
    """Draw the active effects' sizes into `sizes`. Returns b'X'Xb."""
    precisions = _precisions(data, draw)
    factor, solved = _whiten_effects(data, precisions, draw)
    active = _active(draw.variants, OFF)
    for a in range(len(active) - 1, -1, -1):
        solved[a] = (solved[a] + np.random.normal()) / factor[a, a]
        for b in range(a):
            solved[b] -= factor[a, b] * solved[a]
        sizes[active[a]] = solved[a] * np.exp(0.5 * draw.log_variances[active[a]])
    explained = 0.0
    for a in active:
        for b in active:
            explained += sizes[a] * _gram(data, draw.variants[a], draw.variants[b]) * sizes[b]
    return explained


@_entry
def read_draws(
    data: Likelihood, priors: Priors, ladder: Ladder, draws: Draw, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Summed PIPs, effect sizes and b'X'Xb, from a `Draw` with a leading axis of draws."""
    np.random.seed(seed)
    variants, log_variances, log_noise, background = draws
    pips, sizes = np.zeros(len(data.xty)), np.zeros(variants.shape)
    explained = np.zeros(len(variants))
    for t in range(len(variants)):
        draw = Draw(variants[t].copy(), log_variances[t], log_noise[t], background[t])
        _add_inclusion(data, priors, ladder, draw, pips)
        explained[t] = _draw_sizes(data, draw, sizes[t])
    return pips, sizes, explained
