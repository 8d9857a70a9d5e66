"""Genotypes with LD, and traits with sparse and background effects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from susiemix_ppl.arrays import Bools, Floats, Ints, chunks
from susiemix_ppl.errors import InputError

Seed = int | np.random.Generator | None

_FOUNDERS = 200


@dataclass(frozen=True, eq=False)
class Trait:
    """A simulated trait of variance about 1. Effects are per allele."""

    y: Floats
    causal: Ints
    sparse_effects: Floats
    background_effects: Floats


def genotypes(
    n: int, p: int, *, ld_length: float = 50, min_maf: float = 0.02, random_seed: Seed = None
) -> NDArray[np.int8]:
    """(person, variant) allele counts, with blocks of LD and mostly uncommon variants.

    Founder haplotypes mutate on a genealogy that recombination keeps rearranging, and each
    person's haplotypes are mosaics of them. LD decays over about `ld_length` variants. No
    founder allele is rarer than `min_maf`, and a `random_seed` makes the result repeat.

    >>> genotypes(n=100, p=30, random_seed=0).shape
    (100, 30)
    """
    if min(n, p) < 1 or ld_length <= 0 or not 0 <= min_maf <= 0.3:
        raise InputError("n, p and ld_length must be positive, and min_maf from 0 to 0.3.")
    rng = np.random.default_rng(random_seed)
    copied = rng.integers(_FOUNDERS, size=2 * n)
    counts = np.empty((p, n), dtype=np.int8)
    for row, founders in zip(counts, _founder_alleles(rng, ld_length, min_maf), strict=False):
        switched = rng.integers(2 * n, size=rng.poisson(2 * n * 0.2 / ld_length))
        copied[switched] = rng.integers(_FOUNDERS, size=len(switched))
        alleles = founders[copied]
        alleles[rng.integers(2 * n, size=rng.poisson(2 * n * 2e-4))] ^= True
        row[:] = alleles.reshape(2, n).sum(axis=0)
    return counts.T


def _founder_alleles(rng: np.random.Generator, ld_length: float, min_maf: float) -> Iterator[Bools]:
    """The genealogy is an order of the founders, with a depth for each gap between them."""
    order, depths = rng.permutation(_FOUNDERS), rng.random(_FOUNDERS + 1)
    least = max(min_maf * _FOUNDERS, 1)

    def clade() -> slice:
        """Its size k has probability about 1/k, as the count of a neutral allele does."""
        while True:
            leaf, size = rng.integers(_FOUNDERS), least * (_FOUNDERS / least) ** rng.random()
            cuts = np.flatnonzero(np.r_[True, depths[1:-1] < 1 / size, True])
            after = np.searchsorted(cuts, leaf, side="right")
            if least <= cuts[after] - cuts[after - 1] <= _FOUNDERS - least:
                return slice(cuts[after - 1], cuts[after])
            if rng.random() < 0.02:
                depths[:] = rng.random(_FOUNDERS + 1)

    while True:
        for _ in range(rng.poisson(6 / ld_length)):
            moved = np.arange(_FOUNDERS)[clade()]
            rest = np.delete(np.arange(_FOUNDERS), moved)
            shuffle = np.insert(rest, rng.integers(len(rest) + 1), moved)
            order, depths[:-1] = order[shuffle], depths[shuffle]
            depths[rng.integers(_FOUNDERS, size=10)] = rng.random(10)
        alleles = np.zeros(_FOUNDERS, dtype=bool)
        alleles[order[clade()]] = True
        yield ~alleles if rng.random() < 0.2 else alleles


def trait(
    X: ArrayLike,
    *,
    n_effects: int = 3,
    sparse_share: float = 0.05,
    background_share: float = 0.0,
    n_background: int | None = None,
    random_seed: Seed = None,
) -> Trait:
    """A trait for (person, variant) genotypes.

    Parameters
    ----------
    n_effects, sparse_share
        The number of sparse effects, and the share of the trait's variance that they explain.
    background_share
        The share that the background explains.
    n_background
        How many variants have a background effect. By default all do, as the model assumes.
    random_seed
        A number or a generator, to make the result repeat.
    """
    counts, rng = np.asarray(X), np.random.default_rng(random_seed)
    n, p = counts.shape
    sds = np.concatenate([counts[:, part].std(axis=0) for part in chunks(p, 256)])
    if not np.isfinite(sds).all():
        raise InputError("X has NaN or infinite values. Fill them before simulating a trait.")
    varying = np.flatnonzero(sds)
    if not 0 <= n_effects <= len(varying):
        raise InputError(f"n_effects must be from 0 to {len(varying)}, the variants that vary.")
    if min(sparse_share, background_share) < 0 or sparse_share + background_share >= 1:
        raise InputError("The shares of variance must not be negative, and must sum to under 1.")

    def explaining(share: float, variants: Ints, sizes: Floats) -> tuple[Floats, Floats]:
        effects = np.zeros(p)
        if not share or not len(variants):
            return effects, np.zeros(n)
        effects[variants] = sizes / sds[variants]
        values = np.concatenate([counts[rows] @ effects for rows in chunks(n, 2048)])
        scale = np.sqrt(share) / values.std()
        return scale * effects, scale * (values - values.mean())

    causal = np.sort(rng.choice(varying, n_effects, replace=False))
    sizes = rng.choice([-1, 1], n_effects) * rng.uniform(0.6, 1.4, n_effects)
    sparse, sparse_values = explaining(sparse_share, causal, sizes)
    small = rng.permutation(varying)[:n_background]
    background, small_values = explaining(background_share, small, rng.normal(size=len(small)))
    noise_share = 1 - sparse_values.var() - small_values.var()
    y = sparse_values + small_values + np.sqrt(noise_share) * rng.normal(size=n)
    return Trait(y, np.flatnonzero(sparse), sparse, background)
