"""At one variant, a matrix between channels, stored as the entries that need not be zero."""

from functools import cache
from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, Ints


class Pairs(NamedTuple):
    """The diagonal comes first. Each entry below it `counts` twice, for itself and its mirror."""

    first: Ints
    second: Ints
    counts: Floats

    def products(self, vectors: Floats) -> Floats:
        """The entries of vv', for vectors with a last axis of channels."""
        return vectors[..., self.first] * vectors[..., self.second]

    def forms(self, vectors: Floats) -> Floats:
        """What turns the entries of a matrix M into v'Mv."""
        return self.counts * self.products(vectors)

    def matrices(self, entries: Floats) -> Floats:
        """From (entry, variant) to (variant, channel, channel)."""
        size = self.first.max() + 1
        matrices = np.zeros((entries.shape[1], size, size))
        matrices[:, self.first, self.second] = matrices[:, self.second, self.first] = entries.T
        return matrices


@cache
def pairs_of(channels: int, are_coupled: bool) -> Pairs:
    """
    >>> pairs_of(2, are_coupled=True).forms(np.array([1.0, 3.0])).tolist()
    [1.0, 9.0, 6.0]
    """
    below = np.tril_indices(channels if are_coupled else 0, -1)
    first, second = (np.append(np.arange(channels), each) for each in below)
    return Pairs(first, second, 1.0 + (first != second))
