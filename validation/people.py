"""Samples whose noise is not independent and alike: families, and two groups of unequal size."""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from validation import genotypes


class Families(NamedTuple):
    """Genotypes at a locus, and at unlinked variants that stand for the other chromosomes."""

    X: Ints
    unlinked: Ints


def families(count: int, size: int, p: int, rng: np.random.Generator) -> Families:
    """Full siblings. The locus is passed on without recombination."""
    founders = genotypes.coalescent(2 * count, p, int(rng.integers(2**31)))
    # Phase is lost, so it is made up, in a way that keeps the LD between variants.
    haplotypes = np.stack([founders > 0, founders > 1]).astype(np.int8)
    parents = np.arange(2 * count).reshape(2, -1).repeat(size, axis=1)
    X = haplotypes[rng.integers(2, size=parents.shape), parents].sum(axis=0)
    theirs = rng.binomial(2, rng.uniform(0.1, 0.9, 3000), (2 * count, 3000))
    return Families(X, rng.binomial(1, theirs[parents] / 2).sum(axis=0))


def minority(n: int) -> Floats:
    """1 for the first tenth of the people, and 0 for the rest."""
    return 1.0 * (np.arange(n) < n / 10)


def two_groups(n: int, shared: int, private: int, rng: np.random.Generator) -> Floats:
    """Genotypes, of which the last `private` vary only in the minority."""
    own = rng.binomial(2, 0.005 * 60 ** rng.random(private), (n, private)) * minority(n)[:, None]
    return np.column_stack([genotypes.coalescent(n, shared, int(rng.integers(2**31))), own])


def polygenic(X: Floats | Ints, rng: np.random.Generator) -> Floats:
    """A small effect at every variant, summing to unit variance."""
    value = X.astype(np.float32) @ np.asarray(rng.normal(size=X.shape[1]), np.float32)
    return (value - value.mean()) / value.std()


def common_variant(X: Floats | Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Its index, as an array of one, and its standardised genotypes."""
    causal = rng.choice(np.flatnonzero(X.std(axis=0) > 0.4), 1)
    x = X[:, causal[0]]
    return causal, (x - x.mean()) / x.std()
