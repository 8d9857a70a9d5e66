"""The variants of a locus whose effects are clear, and the null model refitted with them.

A large effect changes its carriers' risk, skews a trait, and runs in families. None of that is a
property of the noise.
"""

from typing import NamedTuple

import numpy as np

from susiemix_ppl.arrays import Floats, chunks
from susiemix_ppl.corrections.people import noise
from susiemix_ppl.corrections.people.null_model import NullModel
from susiemix_ppl.corrections.people.saddlepoint import Scores
from susiemix_ppl.ld.dosages import Dosages
from susiemix_ppl.thresholds import SIGNIFICANT_Z

_MOST_LEADS = 5
# So many variants, the first by a rough z, get an exact test.
_CANDIDATES = 64
_CHUNK_CELLS = 5_000_000


class Refitted(NamedTuple):
    """`tails` is the support for a quantitative trait's heavy tails that no leads explain away."""

    null: NullModel
    tails: float


def with_clear_effects(null: NullModel, dosages: Dosages) -> Refitted:
    """By forward selection, for as long as the noise is anything but plain and Gaussian."""
    refitted, tails = null, float(not null.people.is_gaussian)
    while True:
        if null.log_odds is None:
            tails = min(tails, noise.support_for_tails(refitted.residual))
        is_done = len(refitted.leads) == _MOST_LEADS or (not tails and refitted.adjustment.is_plain)
        if is_done or (lead := _next_lead(refitted, dosages)) is None:
            return Refitted(refitted, tails)
        refitted = null.with_leads(np.vstack([refitted.leads, lead]))


def _next_lead(null: NullModel, dosages: Dosages) -> Floats | None:
    """The genotypes of the most significant variant given the leads so far, if any is."""
    distribution: noise.Noise
    if null.log_odds is None:
        residual = noise.drawn_in(null.residual, 1)
        distribution, sd = noise.Residuals(residual), residual.std()
        residual = null.given_leads.projected(residual)
    else:
        residual, sd = null.residual, np.sqrt(null.variance)
        distribution = noise.Cases(null.log_odds)
    rough = dosages.cross(null.given_leads.transposed(residual)) ** 2 / (dosages.squares + 1e-300)
    candidates = np.argsort(-rough, kind="stable")[:_CANDIDATES]

    best, lead = SIGNIFICANT_Z**2, None
    for part in chunks(len(candidates), _CHUNK_CELLS // len(residual)):
        genotypes = dosages.centred(candidates[part])
        columns = null.given_leads(genotypes)
        lengths = np.linalg.norm(columns, axis=1)
        is_new = lengths > 1e-5 * np.linalg.norm(genotypes, axis=1)
        z = is_new * (columns @ residual) / (sd * lengths + 1e-300)
        if len(strong := np.flatnonzero(np.abs(z) > 4)):
            chi_squares = Scores(columns[strong], distribution).chi_square(z[strong])
            if chi_squares.max() > best:
                best, lead = chi_squares.max(), genotypes[strong[chi_squares.argmax()]]
    return lead if lead is not None and _leaves_noise(null, lead) else None


def _leaves_noise(null: NullModel, lead: Floats) -> bool:
    """A simulated trait may be exactly a sum of genotypes."""
    if null.log_odds is not None:
        return True
    return bool(np.corrcoef(null.given_leads(lead), null.residual)[0, 1] ** 2 < 1 - 1e-6)
