"""A variant that a cohort's LD lacks altogether. See "Unmeasured variants" in docs/model.md.

Either it is absent there, and its column is zeros, or it was not measured, and acts through
variants that were. Each gets the account that the cohort's data and the others' LD make likeliest,
and its prior weight is multiplied by how plausible that account was beforehand.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.variational.grid import search
from susiemix_ppl.ld.gram import DenseGram, FactorGram
from susiemix_ppl.ld.tagging import log_tagging
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.single_effect import Regression

# About the log prior odds against one more effect on a given variant. Accounting for one of the
# cohort's signals saves this much, and each further signal that it takes in costs as much.
_PRICE = 7.0
# A further signal may be an echo of the same variant if it has this r² with the first, or with the
# variant, and the other cohorts give it less than this χ².
_ECHO_R2, _ECHO_CHI_SQUARE = 0.02, 6.0


class _Signals(NamedTuple):
    """What a cohort shows alone.

    `luck` is how much more evidence each lead has than its signal's typical variant, and `rest` the
    log Bayes factor of every variant, given the signals.
    """

    leads: Ints
    sizes: Floats
    luck: Floats
    rest: Floats


def with_lacking(locus: Locus, c: int, lacking: Ints) -> tuple[Moments, Floats]:
    """Cohort c's moments with columns for these kept variants, and each one's log plausibility."""
    moments, everyone = locus.cohorts[c].moments, np.arange(len(locus.kept))
    signals, known = _signals(locus, c), np.flatnonzero(locus.cohorts[c].has_ld)
    to_leads = moments.gram.correlation(known, signals.leads)
    weights, plausibility = np.zeros((len(lacking), len(signals.leads))), np.zeros(len(lacking))
    tags, signs = np.zeros(len(lacking), int), np.zeros(len(lacking))
    for part in chunks(len(lacking), 512):
        r, rows = locus.closeness(lacking[part], known), np.arange(part.stop - part.start)
        tagging = log_tagging(r)
        best = (tagging + signals.rest[known]).argmax(axis=1)
        height = np.maximum(tagging[rows, best] + signals.rest[known[best]], 0)
        tags[part], signs[part] = known[best], np.sign(r[rows, best]) * (height > 0)
        plausibility[part] = np.where(height > 0, tagging[rows, best], 0)
        for index, onward in enumerate(to_leads.T):
            # The way to a lead may go through any variant that both LDs have.
            through = (tagging + log_tagging(onward)).argmax(axis=1)
            chain = r[rows, through] * onward[through]
            own = log_tagging(chain) - signals.luck[index]
            wins = np.flatnonzero(own + _PRICE > height)
            height[wins], at = own[wins] + _PRICE, part.start + wins
            signs[at], weights[at], plausibility[at] = 0, 0, own[wins]
            weights[at, index] = np.sign(chain[wins])

    mixes, n_echoes = _with_echoes(locus, c, lacking, signals, weights)
    singles = sparse.eye_array(len(everyone), format="csr")
    columns = (
        sparse.diags_array(signs) @ singles[tags] + sparse.csr_array(mixes) @ singles[signals.leads]
    )
    return _mapped(
        moments, singles + singles[lacking].T @ columns
    ), plausibility - _PRICE * n_echoes


def _signals(locus: Locus, c: int) -> _Signals:
    cohort = locus.cohorts[c]
    with np.errstate(divide="ignore"):
        log_weights = np.log(cohort.has_ld / np.sum(cohort.has_ld))
    ideal = cohort.moments.as_ideal()
    grid = search(Model.of([ideal], Prior(), log_weights), None, 100)
    model, state = grid.model, grid.best.state
    state = state.without([k for k, e in enumerate(state.effects) if e and e.presence <= 0.5])
    places = [effect.alpha / effect.presence for effect in state.active]
    leads, firsts = np.unique(np.array([each.argmax() for each in places], int), return_index=True)
    luck = np.array([entr(each).sum() + np.log(each.max()) for each in places])[firsts]

    whitened, residual = model.whitened(state.noise.ratio), state.noise.residual
    (score,) = whitened.score(np.zeros(model.likelihood.projection_shape))
    (rows,) = whitened.rows(leads) if len(leads) else [np.empty((0, len(score)))]
    inverse = np.linalg.pinv(rows[:, leads], 1e-5)
    sizes = inverse @ score[leads]
    precision = np.maximum(whitened.diagonal - (rows * (inverse @ rows)).sum(axis=0), 0)
    regression = Regression(precision / residual, model.hyperprior.sharing)
    left = (score - sizes @ rows)[None] / residual
    rest = regression.under(model.hyperprior.effect_variances[0]).lbf(left)
    return _Signals(leads, sizes, luck, np.minimum(rest, _PRICE))


def _with_echoes(
    locus: Locus, c: int, lacking: Ints, signals: _Signals, weights: Floats
) -> tuple[Floats, Ints]:
    """A strong variant that no one neighbour tags in full shows as several signals."""
    leads, gram = signals.leads, locus.cohorts[c].moments.gram
    is_linked = (np.abs(weights) @ gram.correlation(leads, leads) ** 2) > _ECHO_R2
    is_linked |= locus.closeness(lacking, leads) ** 2 > _ECHO_R2
    score, precision = np.zeros((2, *weights.shape))
    for other in (
        each.moments.as_ideal() for each in locus.cohorts if each is not locus.cohorts[c]
    ):
        own = other.gram.diagonal[lacking, None]
        pull, has = other.gram.block(lacking, leads) / (own + 1e-300), own > 0
        score += has * (other.xty[leads] - pull * other.xty[lacking, None])
        precision += has * (other.gram.diagonal[leads] - pull**2 * own)
    is_echo = is_linked & (score**2 <= _ECHO_CHI_SQUARE * precision + 1e-9) & (weights == 0)
    is_echo &= weights.any(axis=1, keepdims=True)
    weights = weights + is_echo * signals.sizes * (weights @ (1 / signals.sizes))[:, None]
    squares = np.einsum("jl,lm,jm->j", weights, gram.correlation(leads, leads), weights)
    return weights / np.sqrt(squares + 1e-300)[:, None], is_echo.sum(axis=1)


def _mapped(moments: Moments, columns: sparse.sparray) -> Moments:
    """Those of X columns', where each new column is a mix of the old."""
    matrix, scale, is_factor = moments.gram.storage
    scaled, corrected = columns @ sparse.diags_array(scale), moments.corrected
    gram = FactorGram(scaled @ matrix) if is_factor else DenseGram(scaled @ (scaled @ matrix).T)
    if corrected is not None:
        loadings = columns @ corrected.spectrum.loadings
        corrected = corrected._replace(spectrum=replace(corrected.spectrum, loadings=loadings))
    return replace(moments, gram=gram, xty=columns @ moments.xty, corrected=corrected)
