"""One LD and one n for several traits, which lets one decomposition serve them all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from susiemix_ppl.arrays import Bools, Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.ld import spectrum
from susiemix_ppl.ld.gram import DenseGram, FactorGram, Gram
from susiemix_ppl.machine import require_memory
from susiemix_ppl.model.moments import Corrected, Moments

# Two samples of one population differ in r by less than this, beyond their sampling error.
_SAME_POPULATION = 0.06


def on_one_ld(traits: Mapping[str, Moments], is_measured: Bools, has_ld: Bools) -> Moments:
    """Each trait keeps its z, as if it were from the largest n.

    The masks are (trait, variant), and some trait has LD for every variant.
    """
    _require_one_population(traits, has_ld)
    each = list(traits.values())
    gram, is_own = _mean_gram([own for own, has in zip(each, has_ld, strict=True) if has.all()])
    size, dof = max(own.effective_n for own in each), max(own.degrees_of_freedom for own in each)
    if not np.isclose(factor := size / gram.diagonal[gram.diagonal > 0].mean(), 1, rtol=1e-9):
        gram = gram.scaled(float(factor), is_sharing=True)
    xty = np.array([own.xty * np.sqrt(size / own.effective_n) for own in each])
    yty = dof * np.array([own.trait_variance for own in each])
    moments = Moments(gram, xty, yty, dof, known_noise=1.0, strengths=(1.0,) * len(each))
    has_errors = any(own.corrected for own in each) or not is_measured.all()
    # Only in a large sample is there room for the traits' y'y to be approximate.
    if is_own and not has_errors and dof > 1.5 * len(gram):
        return moments
    return replace(moments, corrected=_weakest(moments, each, is_measured))


def _require_one_population(traits: Mapping[str, Moments], has_ld: Bools) -> None:
    """Traits with different LD would be taken for traits with different causal variants."""
    names, each = list(traits), list(traits.values())
    model = int(has_ld.sum(axis=1).argmax())
    for name, own, has in zip(names, each, has_ld, strict=True):
        both = np.flatnonzero(has & (own.gram.diagonal > 0) & (each[model].gram.diagonal > 0))
        some = both[:: len(both) // 150 + 1]
        gaps = own.gram.correlation(some, some) - each[model].gram.correlation(some, some)
        chance = sum(1 / min(e.degrees_of_freedom, _people_in(e.gram)) for e in (own, each[model]))
        if len(some) and np.mean(gaps**2) > _SAME_POPULATION**2 + 2 * chance:
            raise InputError(
                f"Traits {names[model]} and {name} have different LD, so they are not from one "
                "population. For different people, use --cohorts, or smx.Cohorts in Python."
            )


def _people_in(gram: Gram) -> float:
    return gram.factor.shape[1] if isinstance(gram, FactorGram) else np.inf


def _mean_gram(traits: Sequence[Moments]) -> tuple[Gram, bool]:
    """X'X of all traits' people together, and whether that is every trait's own."""
    p, distinct = len(traits[0].gram), dict[int, Floats]()
    probe = np.cos(np.arange(p) ** 2.0)
    for index, own in enumerate(traits):
        if not any(own.gram is traits[k].gram for k in distinct):
            seen = own.gram.times(probe) / own.effective_n
            if not any(np.allclose(seen, other, atol=1e-5) for other in distinct.values()):
                distinct[index] = seen
    grams = [traits[index].gram for index in distinct]
    if len(grams) == 1:
        return grams[0], True
    if sum(map(_people_in, grams)) < p:
        return FactorGram(np.hstack([gram.storage.matrix for gram in grams])), False
    require_memory(3 * p**2, f"the LD of {p:,} variants in all traits' people")
    return DenseGram(sum((gram.rows(np.arange(p)) for gram in grams), np.zeros((p, p)))), False


def _weakest(moments: Moments, traits: Sequence[Moments], is_measured: Bools) -> Corrected:
    """An ideal study that in no direction says more than any one trait's statistics do.

    Those lose some of it to a panel's error, to rare variants, or to variants that they lack.
    """
    whole = moments.gram.spectrum
    rotated, noise = whole.rotate(moments.xty), None
    for t, (own, rows) in enumerate(zip(traits, is_measured, strict=True)):
        if own.corrected is None and rows.all():
            continue
        # From X'y at the measured variants to U'y, as far as they can say.
        loadings = whole.loadings[rows]
        inverse = (whole.loadings / whole.values).T
        if not rows.all():
            part = spectrum.of_factor(loadings.T, 1e-5 * moments.effective_n)
            inverse = part.loadings / part.values**2 @ (loadings @ part.loadings).T
        rotated[t], kept = inverse @ moments.xty[t, rows], inverse @ loadings
        if own.corrected is not None:
            scale = np.sqrt(moments.effective_n / own.effective_n)
            before, after = (
                scale * inverse @ each.loadings[rows]
                for each in (own.gram.spectrum, own.corrected.spectrum)
            )
            kept += after @ after.T - before @ before.T
        values, vectors = np.linalg.eigh(kept)
        own_noise = vectors / np.clip(values, 1e-6, 1) @ vectors.T
        noise = own_noise if noise is None else _larger(noise, own_noise)
    if noise is None:
        return Corrected(whole, rotated)
    root = np.linalg.inv(np.linalg.cholesky(noise)).T
    weaker = spectrum.of_factor(whole.loadings @ root)
    return Corrected(weaker, weaker.rotate(rotated @ root @ (whole.loadings @ root).T))


def _larger(first: Floats, second: Floats) -> Floats:
    """The covariance that has the larger of two variances along each axis that both share.

    >>> _larger(np.diag([1.0, 4.0]), np.diag([2.0, 3.0])).round(9).tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    ratios, axes = eigh(second, first)
    spanned = first @ axes
    return spanned * np.maximum(ratios, 1) @ spanned.T + 0.0
