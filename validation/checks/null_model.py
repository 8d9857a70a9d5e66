"""Relatives, and groups that differ in risk or in variance, give no false sets."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

import susiemix_ppl as smx
from susiemix_ppl.arrays import Floats, Ints
from validation import people, real, scoring
from validation.scoring import Answer, Outcome, Truth
from validation.session import Session, Verdict, generator

MODELLED, IGNORED = "with the null model", "without"
MICE = "mice"
_N = 4000
_REGIONS_IN_A_TASK = 5

Outcomes = tuple[list[Outcome], list[Outcome]]


def run(session: Session) -> list[Verdict]:
    numbers = range(session.size(20, 3))
    null: list[Outcome] = []
    with_effect: list[Outcome] = []
    for design in [_two_groups, _pedigree, *[_mice] * (real.available() and not session.quick)]:
        for empty, causal in session.map(design, [(session.seed, k) for k in numbers]):
            null, with_effect = null + empty, with_effect + causal
    has_set = scoring.counts(null).assign(has_set=lambda table: table["sets"] > 0)
    session.save("null", has_set.pivot_table("has_set", "scenario", "method"))
    session.save("one_effect", scoring.summarise(with_effect))

    ours, theirs = (has_set[has_set["method"] == method] for method in (MODELLED, IGNORED))
    verdicts = [
        scoring.share(f"null loci with a set, {name}", rows["has_set"], at_most=0.05)
        for name, rows in ours.groupby("scenario", sort=False)
    ]
    # If these loci did not fool a plain fit, they would test nothing.
    verdicts.append(scoring.share("the same without it", theirs["has_set"], at_least=0.15))
    if mice := [outcome for outcome in with_effect if outcome.scenario == MICE]:
        found = scoring.counts(mice).query("method == @MODELLED")["found"]
        verdicts.append(scoring.false_sets("false sets in mice", mice, MODELLED, 0.05))
        verdicts.append(scoring.share("effects found in mice", found, at_least=0.9))
    return verdicts


def _outcomes(
    name: str,
    X: Floats | Ints,
    trait: Callable[[Floats], Floats],
    rng: np.random.Generator,
    covariates: Floats | None = None,
    kinship: smx.Kinship | None = None,
) -> tuple[Outcome, Outcome]:
    """With no effect, and with one. `trait` is given the standardised causal genotypes, or 0."""
    causal, x = people.common_variant(X, rng)

    def outcome(size: int) -> Outcome:
        y = trait(size * x)
        inputs = {
            MODELLED: smx.IndividualData(X, y, covariates, kinship=kinship),
            IGNORED: smx.IndividualData(X, y, covariates, saddlepoint=False),
        }
        answers = {key: Answer.of(smx.finemap(data, cores=1)) for key, data in inputs.items()}
        return Outcome(name, Truth(causal[:size]), answers)

    return outcome(0), outcome(1)


def _apart(pairs: list[tuple[Outcome, Outcome]]) -> Outcomes:
    return [null for null, _ in pairs], [causal for _, causal in pairs]


def _two_groups(task: tuple[int, int]) -> Outcomes:
    """The effect has a |z| of about 7."""
    rng, pairs, minority = generator("two groups", *task), [], people.minority(_N)

    def cases(x: Floats) -> Floats:
        return 1.0 * (rng.random(_N) < expit(logit(np.where(minority, 0.3, 0.04)) + 0.46 * x))

    def levels(x: Floats) -> Floats:
        return 0.12 * x + rng.normal(size=_N) * (1 + minority)

    for _ in range(_REGIONS_IN_A_TASK):
        X = people.two_groups(_N, 300, 30, rng)
        for name, trait in {"risk by group": cases, "SD by group": levels}.items():
            pairs.append(_outcomes(name, X, trait, rng, minority))
    return _apart(pairs)


def _heritable(elsewhere: Ints, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """Half of the variance is from the other chromosomes, and 6% from the effect."""

    def trait(x: Floats) -> Floats:
        noise = rng.normal(size=len(x)) * np.sqrt(0.5 - 0.06 * x.var())
        return np.sqrt(0.06) * x + np.sqrt(0.5) * people.polygenic(elsewhere, rng) + noise

    return trait


def _pedigree(task: tuple[int, int]) -> Outcomes:
    rng, pairs = generator("pedigree", *task), []
    for _ in range(_REGIONS_IN_A_TASK):
        X, unlinked = people.families(25, 24, 300, rng)
        trait, kinship = _heritable(unlinked, rng), smx.Kinship.from_genotypes(unlinked)

        def cases(x: Floats, trait: Callable[[Floats], Floats] = trait) -> Floats:
            return 1.0 * (trait(x) > 0.5)

        pairs.append(_outcomes("families", X, trait, rng, kinship=kinship))
        pairs.append(_outcomes("families, binary", X, cases, rng, kinship=kinship))
    return _apart(pairs)


def _mice(task: tuple[int, int]) -> Outcomes:
    """1,000 mice, and 100 neighbouring markers of one autosome."""
    rng, study, pairs = generator(MICE, *task), real.mice()[0], []
    X = study.X[rng.permutation(len(study.X))[:1000]]
    chromosome = str(rng.integers(1, 20))
    here, elsewhere = X[:, study.chromosome == chromosome], X[:, study.elsewhere(chromosome)]
    trait, kinship = _heritable(elsewhere, rng), smx.Kinship.from_genotypes(elsewhere)
    for start in rng.integers(here.shape[1] - 100, size=2 * _REGIONS_IN_A_TASK):
        pairs.append(_outcomes(MICE, here[:, start : start + 100], trait, rng, kinship=kinship))
    return _apart(pairs)
