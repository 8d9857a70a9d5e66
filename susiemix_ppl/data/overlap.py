"""People in several data sets: cohorts would count them twice, and traits allow for them."""

from itertools import combinations

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.corrections.noise import along_weak_directions, clear_effects, has_noise
from susiemix_ppl.corrections.traits.correlation import ByPerson
from susiemix_ppl.data.joining import Joined
from susiemix_ppl.errors import SharedPeopleError

_CURE = (
    "Cohorts must not share people: give each person once. For several traits, tissues or studies "
    "in overlapping people, use --traits, or smx.Traits in Python."
)
_MOST_VARIANTS = 300
# The standard errors by which chance must be exceeded.
_CLEAR = 4.5
# The eigenvalues of LD that hold little of any effect, and yet are well known from a panel.
_WEAK = 0.01, 1.0


def refuse_shared_people(joined: Joined, noises: Floats) -> None:
    """`noises` has each cohort's σ²."""
    for pair in combinations(range(len(noises)), 2):
        both = np.flatnonzero(joined.z.iloc[:, list(pair)].notna().all(axis=1))
        if len(both) > 2 and (why := _sign_of_sharing(joined, noises, pair, both)):
            first, second = joined.z.columns[list(pair)]
            raise SharedPeopleError(f"Cohorts {first} and {second} {why}. {_CURE}")


def _sign_of_sharing(joined: Joined, noises: Floats, pair: tuple[int, int], both: Ints) -> str:
    first, second = joined.z.iloc[both, list(pair)].to_numpy().T
    if np.allclose(first, second, rtol=0.01, atol=0.02):
        return "have the same z-scores, so they are the same data"
    if all(joined.locus.cohorts[c].sample for c in pair):
        count = _count_shared(*(_fingerprints(joined, c, both) for c in pair))
        return f"have the same genotypes in at least {count:,} people" * bool(count)
    r = _noise_correlation(joined, noises, pair, both)
    return f"have noise with a correlation of {r:.2f}, as overlapping people give" * bool(r)


def traits_by_person(joined: Joined) -> ByPerson | None:
    """If all have genotypes, and their people are the same or can be matched by their labels."""
    samples = [cohort.sample for cohort in joined.locus.cohorts if cohort.sample]
    shared = np.flatnonzero(joined.z.notna().all(axis=1))
    if len(samples) < len(joined.locus.cohorts) or not len(shared):
        return None
    scores, prints, known = [], [], dict[int, Floats]()
    is_labelled = all(sample.people is not None and sample.people.is_unique for sample in samples)
    for c, (dosages, genotypes, trait, people, *_) in enumerate(samples):
        if id(dosages) not in known:
            known[id(dosages)] = _fingerprints(joined, c, shared)
        index = people.to_flat_index() if is_labelled and people is not None else None
        # What each person's genotype is multiplied by in X'y.
        scores.append(pd.Series(genotypes.adjustment.transposed(trait), index))
        prints.append(pd.Series(known[id(dosages)], index))
    # Labels or places that are alike by chance would not have the same genotypes.
    table = pd.concat(prints, axis=1)
    is_matched = (table.max(axis=1) == table.min(axis=1))[table.count(axis=1) > 1]
    if not is_matched.mean() > 0.9:
        return None
    values = pd.concat(scores, axis=1).to_numpy().T
    return ByPerson(np.nan_to_num(values), ~np.isnan(values))


def _fingerprints(joined: Joined, c: int, variants: Ints) -> Floats:
    """A number for each person, which only those with the same genotypes share."""
    sample, placed = joined.locus.cohorts[c].sample, joined.placed[c]
    assert sample is not None
    rows = joined.locus.kept[variants[:: len(variants) // _MOST_VARIANTS + 1]]
    own = pd.Index(placed.rows).get_indexer(rows)
    calls = np.rint(sample.dosages.centred(own) + sample.dosages.means[own, None])
    calls = np.where(placed.signs[own, None] < 0, 2 - calls, calls)
    return np.random.default_rng(0).integers(2**36, size=len(rows)).astype(float) @ calls


def _count_shared(first: Floats, second: Floats) -> int:
    """The genotypes that occur once in each, if chance cannot explain so many, or else 0.

    Within one locus strangers match too. But two strangers who do are no likelier to be in
    different cohorts than any two people are.
    """
    _, kinds, counts = np.unique(np.append(first, second), return_inverse=True, return_counts=True)
    is_split = np.bincount(kinds[: len(first)], minlength=len(counts))[counts == 2] == 1
    chance = 2 * len(first) * len(second) / len(kinds) ** 2
    expected = chance * len(is_split)
    margin = _CLEAR * np.sqrt(expected * (1 - chance)) + 3
    return int(is_split.sum() - expected) if is_split.sum() > expected + margin else 0


def _noise_correlation(joined: Joined, noises: Floats, pair: tuple[int, int], both: Ints) -> float:
    """0 unless it is clear.

    Shared effects and a shared panel's errors make z alike too. But they only add variance, whereas
    shared people leave the difference of two z with less variance than independent noise has.
    """
    z = []
    for c in pair:
        own = joined.locus.cohorts[c].moments
        left, _ = clear_effects(
            own.gram, own.xty[None], np.array([own.yty]), own.degrees_of_freedom
        )
        z.append(left[0] / np.sqrt(noises[c] * own.gram.diagonal + 1e-300))
    weak = along_weak_directions(
        joined.locus.cohorts[pair[0]].moments.gram, np.array(z), both, _WEAK
    )
    count = weak.shape[1]
    if count < 5 or not has_noise(weak):
        return 0.0
    covariance = weak @ weak.T / count
    r = covariance[0, 1] / (np.sqrt(covariance[0, 0] * covariance[1, 1]) + 1e-300)
    is_too_alike = np.linalg.eigvalsh(covariance)[0] < np.exp(-_CLEAR * np.sqrt(2 / count))
    is_clear = np.arctanh(min(abs(r), 1 - 1e-9)) * np.sqrt(count - 3) > _CLEAR
    return float(r) if is_too_alike and is_clear else 0.0
