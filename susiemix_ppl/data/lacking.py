"""A variant that a cohort's LD lacks altogether. See "Unmeasured variants" in docs/model.md.

Either it is absent there, and its column is zeros, or it was not measured, and shows through a
variant that was. Each gets the account that the cohort's data and the others' LD make likeliest,
and its prior weight is multiplied by how plausible that account was beforehand.

No one variant may show all of it, and the rest would pass for more effects. So where the other
cohorts point to such a variant, this one's evidence is tempered until that rest is harmless.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from susiemix_ppl.arrays import Floats, Ints, chunks
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.variational.grid import search
from susiemix_ppl.ld.tagging import log_tagging
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.moments import Moments, ShownBy
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.model.single_effect import Regression

# About the log prior odds against one more effect on a given variant, which is what accounting for
# one of the cohort's signals saves.
_PRICE = 7.0
# A χ² that cannot make a signal, and one by which a variant clearly beats another.
_HARMLESS, _CLEAR = 10.0, 4.0
_NEIGHBOURS, _FEW = 60, 10


class Account(NamedTuple):
    """How each variant shows in a cohort, how plausible that is, and the cohort's weight."""

    shown_by: ShownBy
    log_plausibility: Floats
    weight: float


class _Signals(NamedTuple):
    """What a cohort shows alone.

    `luck` is how much more evidence each lead has than its signal's typical variant, and `rest` the
    log Bayes factor of every variant, given the signals.
    """

    leads: Ints
    sizes: Floats
    chi_squares: Floats
    luck: Floats
    rest: Floats


def with_lacking(locus: Locus, c: int, lacking: Ints) -> Account:
    """For cohort c and these of the kept variants."""
    moments, signals = locus.cohorts[c].moments, _signals(locus, c)
    known, (scores, precisions) = np.flatnonzero(locus.cohorts[c].has_ld), _elsewhere(locus, c)
    chi_squares, to_leads = scores**2 / precisions, moments.gram.correlation(signals.leads, known)
    sources, signs = np.arange(len(locus.kept)), np.ones(len(locus.kept))
    plausibility, misfit = np.zeros(len(locus.kept)), 0.0
    # Where many are lacking, most are absent, and some would match an unrelated signal by chance.
    doubt = 1 + np.log(max(len(lacking) / _FEW, 1)) / 2
    for some in (lacking[part] for part in chunks(len(lacking), 512)):
        r, rows = locus.closeness(some, known), np.arange(len(some))
        tagging = doubt * log_tagging(r)
        # The accounts: absent; a faint sign at some variant; and each of the cohort's signals.
        # The way to a signal's lead may go through any variant that both LDs have.
        faint = (tagging + signals.rest[known]).argmax(axis=1)
        ways = [(tagging + doubt * log_tagging(onward)).argmax(axis=1) for onward in to_leads]
        chains = [r[rows, way] * onward[way] for way, onward in zip(ways, to_leads, strict=True)]
        links = np.array([np.ones(len(some)), r[rows, faint], *chains])
        priors = doubt * log_tagging(links) - np.append([0, 0], signals.luck)[:, None]
        gains = np.full(links.shape, _PRICE)
        gains[0], gains[1] = 0, signals.rest[known[faint]]
        best = (priors + gains).argmax(axis=0)
        sources[some] = np.where(best > 1, np.append([0, 0], signals.leads)[best], known[faint])
        signs[some], plausibility[some] = (
            np.sign(links[best, rows]) * (best > 0),
            priors[best, rows],
        )

        margins = chi_squares[some] - np.max(chi_squares[known] * (r**2 > 0.1), axis=1)
        for k in np.flatnonzero((margins > -_CLEAR) & (chi_squares[some] > _HARMLESS)):
            echoes = (
                _echoes(locus, c, signals, int(some[k]), int(best[k]) - 2) if best[k] > 1 else 0
            )
            near = known[np.argsort(np.abs(known - some[k]))[:_NEIGHBOURS]]
            left = _unexplained(moments, signals.leads, near) if margins[k] > _CLEAR else 0
            misfit = max(misfit, echoes + left)
    weight = _HARMLESS / max(float(misfit), _HARMLESS)
    return Account(ShownBy(sources, signs), plausibility, weight)


def _elsewhere(locus: Locus, c: int) -> tuple[Floats, Floats]:
    """Each variant's score and precision in all other cohorts together."""
    others = [cohort.moments for cohort in locus.cohorts if cohort is not locus.cohorts[c]]
    return np.sum([e.xty for e in others], 0), np.sum([e.gram.diagonal for e in others], 0) + 1e-9


def _echoes(locus: Locus, c: int, signals: _Signals, j: int, taken: int) -> float:
    """The χ² of its further signals that the other cohorts speak against, given variant j."""
    scores, precisions = _elsewhere(locus, c)
    others = (cohort.moments.gram for cohort in locus.cohorts if cohort is not locus.cohorts[c])
    products = np.sum([gram.block(np.array([j]), signals.leads)[0] for gram in others], axis=0)
    score = scores[signals.leads] - products * scores[j] / precisions[j]
    precision = precisions[signals.leads] - products**2 / precisions[j]
    is_echo = signals.sizes * score - 0.5 * precision * signals.sizes**2 < -1
    is_echo[taken] = False
    return float(is_echo @ signals.chi_squares)


def _unexplained(moments: Moments, leads: Ints, near: Ints) -> float:
    """The χ² that these variants add to the leads', beyond what chance could."""
    ideal, excesses = moments.as_ideal(), []
    for variants in (leads, np.union1d(leads, near)):
        values, vectors = np.linalg.eigh(ideal.gram.block(variants, variants))
        is_real = values > 1e-4 * ideal.effective_n
        excesses.append(
            np.sum((ideal.xty[variants] @ vectors[:, is_real]) ** 2 / values[is_real] - 1)
        )
    return max(float(excesses[1] - excesses[0] - np.sqrt(2 * is_real.sum())), 0)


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
    chi_squares = sizes**2 / (residual * np.diagonal(inverse))
    return _Signals(leads, sizes, chi_squares, luck, np.minimum(rest, _PRICE))
