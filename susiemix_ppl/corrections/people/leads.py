"""The variants of a locus whose effects are clear, and the null model refitted with them.

A large effect changes its carriers' risk, skews a trait, and runs in families. None of that is a
property of the noise.
"""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.people.noise import support_for_tails
from susiemix_ppl.corrections.people.null_model import NullModel, Quantitative
from susiemix_ppl.corrections.people.saddlepoint import Scores
from susiemix_ppl.ld.dosages import Dosages
from susiemix_ppl.thresholds import SIGNIFICANT_Z

_MOST_LEADS = 5
# So many variants, the first by a rough z, get an exact test.
_CANDIDATES = 64


class Refitted(NamedTuple):
    """`tails` is the support for heavy tails that no leads explain away: 1 for a binary trait."""

    null: NullModel
    tails: float


def with_clear_effects(null: NullModel, dosages: Dosages) -> Refitted:
    """By forward selection, for as long as the noise is anything but plain and Gaussian."""
    refitted, tails = null, float(not null.people.is_gaussian)
    while True:
        if isinstance(null, Quantitative):
            tails = min(tails, support_for_tails(refitted.residual))
        is_done = len(refitted.leads) == _MOST_LEADS or (not tails and refitted.is_plain)
        if is_done or (lead := _next_lead(refitted, dosages)) is None:
            return Refitted(refitted, tails)
        refitted = null.with_leads(np.vstack([refitted.leads, lead]))


def _next_lead(null: NullModel, dosages: Dosages) -> Floats | None:
    """The genotypes of the most significant variant given the leads so far, if any is."""
    noise, best, lead = null.noise(support=1), SIGNIFICANT_Z**2, None
    scores = dosages.cross(null.given_leads.transposed(noise.values))
    candidates = np.argsort(-(scores**2) / (dosages.squares + 1e-300), kind="stable")[:_CANDIDATES]
    for _, genotypes in dosages.by_variants(candidates):
        columns = null.given_leads(genotypes)
        lengths = np.linalg.norm(columns, axis=1)
        is_new = lengths > 1e-5 * np.linalg.norm(genotypes, axis=1)
        z = is_new * (columns @ noise.values) / (np.sqrt(noise.variance) * lengths + 1e-300)
        if len(strong := np.flatnonzero(np.abs(z) > 4)):
            chi_squares = Scores(columns[strong], noise).chi_square(z[strong])
            if chi_squares.max() > best:
                best, lead = float(chi_squares.max()), genotypes[strong[chi_squares.argmax()]]
    return lead if lead is not None and _leaves_noise(null, lead) else None


def _leaves_noise(null: NullModel, lead: Floats) -> bool:
    """A simulated trait may be exactly a sum of genotypes."""
    return bool(np.corrcoef(null.given_leads(lead), null.residual)[0, 1] ** 2 < 1 - 1e-6)
