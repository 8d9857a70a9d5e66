import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import susiemix_ppl as smx

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")


def described(p):
    table = {"chromosome": "1", "position": 100 * np.arange(1, p + 1)}
    return pd.DataFrame(table, [f"v{j}" for j in range(p)]).assign(
        effect_allele="A", other_allele="G"
    )


def population(seed, n=2000, p=60, size=0.17):
    X = smx.simulate.genotypes(n, p, min_maf=0.1, random_seed=seed).astype(float)
    noise = np.random.default_rng(seed).normal(size=n)
    return X, size * X[:, p // 2] / X[:, p // 2].std() + noise


def individual(X, y, keep=slice(None), variants=None):
    variants = described(X.shape[1]) if variants is None else variants
    return smx.IndividualData(X[:, keep], y, variants=variants.iloc[keep])


@pytest.mark.parametrize("correlations", [(0.8, 0.9), (1, 0), (0, 0.5)])
def test_every_engine_matches_the_dense_joint_likelihood(correlations):
    rng = np.random.default_rng(0)
    raw = [
        (X := rng.normal(size=(n, 4)).cumsum(axis=1), 0.2 * X[:, 1] + rng.normal(size=n))
        for n in (40, 30)
    ]
    # With one SD for every variant, an effect per allele is one per SD.
    raw = [(X / X.std(axis=0, ddof=1), y / y.std(ddof=1)) for X, y in raw]
    data = smx.Cohorts({str(c): twins.sufficient(*each) for c, each in enumerate(raw)})
    prior = smx.Prior(
        **{"L": 1, "effect_variance": 0.2, "background_ratio": 0.02, "residual_variance": 0.9},
        effect_correlation=correlations[0],
        background_correlation=correlations[1],
    )
    Xs, ys = zip(*(twins.reduced(*each) for each in raw), strict=True)
    effects, backgrounds = (np.array([[1, r], [r, 1]]) for r in correlations)
    pip, sparse, background = twins.one_joint_effect(
        block_diag(*Xs), np.concatenate(ys), 0.9 * np.eye(68), [0.2 * effects], 0.018 * backgrounds
    )
    for engine in (smx.exact, smx.fit):
        table = engine(data, prior).summary()
        assert_allclose(table["pip"], pip, atol=1e-6)
        assert_allclose(table.filter(like="sparse_mean").T, sparse, atol=1e-6)
        assert_allclose(table.filter(like="background_mean").T, background, atol=1e-6)
    assert_allclose(
        smx.fit(data, prior).summary().filter(like="_sd"),
        smx.exact(data, prior).summary().filter(like="_sd"),
        atol=1e-5,
    )
    assert_allclose(smx.sample(data, prior, random_seed=1).pip, pip, atol=0.01)


def test_a_cohort_in_four_parts_gives_the_answer_of_the_whole():
    X, y = population(3, n=20_000, p=200, size=0.05)
    y += X @ np.random.default_rng(0).normal(0, 0.004, 200)
    prior = smx.Prior(effect_correlation=1, background_correlation=1)
    whole = smx.fit(individual(X, y), prior)
    parts = smx.fit(smx.Cohorts({k: individual(X[k::4], y[k::4]) for k in range(4)}), prior)
    assert whole.credible_sets
    assert_allclose(parts.pip, whole.pip, atol=0.03)
    assert parts.background_ratio == pytest.approx(whole.background_ratio, rel=0.1)


def with_background(seed, shared):
    X, y = population(seed, size=0)
    effects = np.random.default_rng(0 if shared else seed).normal(0, 0.03, 60)
    return individual(X, y + X @ (effects / X.std(axis=0)))


@pytest.mark.parametrize(("shared", "expected"), [(True, {0.9}), (False, {0, 0.5})])
def test_a_locus_shows_whether_its_cohorts_share_their_background(shared, expected):
    result = smx.fit(smx.Cohorts({k: with_background(k, shared) for k in (1, 2, 3)}))
    assert result.provenance["prior"]["background_correlation"] in expected


def test_a_study_learns_both_correlations():
    rng, R = np.random.default_rng(0), np.eye(40)

    def locus(effects_alike):
        effects, backgrounds = np.zeros((2, 40)), rng.normal(size=(2, 40))
        effects[:, 0] = 9 * rng.normal(size=1 if effects_alike else 2)
        backgrounds[1] = backgrounds[1 if effects_alike else 0]
        z = effects + backgrounds + rng.normal(size=(2, 40))
        return smx.Cohorts({k: smx.SummaryStats(z[k], R, 50_000) for k in (0, 1)})

    first, second = (smx.learn_prior([locus(alike) for _ in range(20)]) for alike in (True, False))
    assert first.effect_correlation > 0.9 > 0.5 >= first.background_correlation
    assert second.background_correlation > 0.8 > 0.5 >= second.effect_correlation


@pytest.mark.slow
def test_the_sampler_and_pymc_match_enumeration_with_any_mix_of_inputs():
    X, y = population(2, 300, 5, 0.2)
    panel = smx.SummaryStats(twins.z_scores(X, y), n=300, panel=X[:100], in_sample=False)
    data = smx.Cohorts({"a": smx.IndividualData(*population(1, 200, 5, 0.25)), "b": panel})
    prior = smx.Prior(L=2, background_correlation=0.9)
    exact, sampled = smx.exact(data, prior), smx.sample(data, prior, draws=6000, random_seed=1)
    assert_allclose(sampled.pip, exact.pip, atol=0.015)
    for column in ("sparse_mean_a", "sparse_mean_b", "sparse_sd_b"):
        assert_allclose(sampled.summary()[column], exact.summary()[column], atol=0.015)
    assert smx.check(data, prior, random_seed=1).agrees

    model = smx.build_model(data, prior, collapsed=True)
    likelihood = model.compile_fn(
        model.potentiallogp, inputs=model.value_vars, on_unused_input="ignore"
    )
    step, point = smx.CollapsedGibbs(model=model), model.initial_point()
    for _ in range(10):
        point, [stats] = step.step(point)
        assert stats["marginal_log_likelihood"] == pytest.approx(likelihood(point))
    assert {"y_a", "y_b"} <= set(smx.build_model(data, prior).named_vars)


@pytest.mark.parametrize("engine", [smx.fit, smx.finemap])
def test_order_alleles_strand_names_and_units_change_no_pip(engine):
    (X, y), first = population(2), individual(*population(1))
    expected = engine(smx.Cohorts({"a": first, "b": individual(X, y)}))
    assert twins.true_sets(expected, [30]) == [True]
    assert len(expected.credible_sets[0]) <= len(engine(first).credible_sets_at(min_presence=0)[0])
    swapped = described(60).assign(effect_allele="C", other_allele="T").rename(index="x{}".format)
    other = individual(2 - X, 1000 * y, slice(None, None, -1), swapped)
    result = engine(smx.Cohorts({"b": other, "a": first}))
    assert_allclose(result.pip, expected.pip, atol=1e-5)
    assert_allclose(
        result.variants["sparse_mean_b"], 1000 * expected.variants["sparse_mean_b"], atol=1
    )
    assert_allclose(result.variants["beta_b"], 1000 * twins.marginal(X, y)[0])
    assert_allclose(engine(smx.Cohorts({"only": first})).pip, engine(first).pip)


@pytest.mark.parametrize("absence", ["not measured", "does not vary"])
def test_a_causal_variant_that_one_cohort_lacks_is_still_found(absence):
    rng = np.random.default_rng(0)

    def cohort(is_there):
        X = rng.normal(size=(4000, 20))
        X[:, 1] = 0.97 * X[:, 0] + 0.24 * X[:, 1]
        X[:, 0] *= is_there
        return X, 0.2 * X[:, 0] + rng.normal(size=4000)

    lacking = (
        individual(*cohort(1), slice(1, None))
        if absence == "not measured"
        else individual(*cohort(0))
    )
    result = smx.finemap(smx.Cohorts({"a": individual(*cohort(1)), "b": lacking}))
    assert twins.true_sets(result, [0]) == [True]
    assert result.pip["v0"] > 0.5
    assert np.isnan(result.variants.loc["v0", ["z_b", "sparse_mean_b"]].astype(float)).all()


def test_cohorts_that_cannot_be_joined_are_refused():
    X, y = population(1)
    far = described(60).assign(position=np.arange(60) + 10**6).rename(index="x{}".format)
    for cause, other in {
        "the same data": individual(X, y, slice(5, None)),
        "in another cohort": individual(*population(2), variants=far),
        "its own LD": smx.SummaryStats(np.ones(60), n=100),
        "Only some variants have both alleles": smx.IndividualData(*population(2)),
    }.items():
        with pytest.raises(smx.InputError, match=cause):
            smx.Cohorts({"a": individual(X, y), "b": other})


def test_a_variant_that_is_absent_from_a_panel_borrows_nothing():
    """It is a proxy of the cause in a small cohort, and is absent from the large one."""
    rng, names = np.random.default_rng(0), [f"v{j}" for j in range(20)]
    small, large = (pd.DataFrame(rng.normal(size=(500, 20)), columns=names) for _ in range(2))
    small["v1"], large["v1"] = small["v0"], 0
    z = pd.Series(30 * large.corr()["v0"]).dropna()
    cohorts = {
        "large": smx.SummaryStats(z, n=10**6, panel=large),
        "small": smx.SummaryStats(0.8 * small.corr()["v0"], n=1000, panel=small),
    }
    assert smx.fit(smx.Cohorts(cohorts)).pip["v0"] > 0.99


def test_a_strong_variant_that_one_cohort_lacks_gives_one_set():
    rng = np.random.default_rng(0)

    def cohort(keep):
        X = rng.normal(size=(5000, 20))
        X[:, 0] = X[:, 1] + 0.6 * X[:, 2] + 0.5 * X[:, 3] + 0.3 * X[:, 0]
        return individual(X, 0.4 * X[:, 0] + rng.normal(size=5000), keep)

    result = smx.finemap(smx.Cohorts({"a": cohort(slice(None)), "b": cohort(slice(1, None))}))
    assert twins.members(result) == [[0]]
    assert any("b: its LD lacks a variant" in note for note in result.diagnostics.notes)


def test_the_same_people_are_refused_whether_or_not_there_are_genotypes():
    X, y = population(1, p=300)
    other = y + 0.5 * np.random.default_rng(5).normal(size=len(y))
    some = np.random.default_rng(0).permutation(len(y))[:800]
    flipped = described(300).assign(effect_allele="G", other_allele="A")
    for cause, pair in {
        "same genotypes": (
            individual(X, y),
            individual(2 - X[some], other[some], variants=flipped),
        ),
        "noise with a correlation of 0.[89]": (twins.summary(X, y), twins.summary(X, other)),
    }.items():
        with pytest.raises(smx.InputError, match=f"a and b have .*{cause}.*smx.Traits"):
            smx.Cohorts(dict(zip("ab", pair, strict=True)))


def test_strangers_who_share_a_strong_effect_and_a_panel_are_not():
    X, y = population(1, n=6300, p=300, size=1)
    halves = slice(0, 3000), slice(3000, 6000)
    smx.Cohorts({k: individual(X[rows], y[rows]) for k, rows in enumerate(halves)})
    z = [twins.z_scores(X[rows], y[rows]) for rows in halves]
    joined = smx.Cohorts({k: smx.SummaryStats(z[k], n=3000, panel=X[6000:]) for k in (0, 1)})
    assert "z is pooled over the 2 cohorts" in joined.locus.notes[0]


def test_cohorts_that_disagree_in_direction_are_named():
    cohorts = {
        "up": individual(*population(1, size=0.3)),
        "down": individual(*population(2, size=-0.3)),
    }
    with pytest.warns(smx.FitWarning, match="raises the trait in up, and lowers it in down"):
        smx.fit(smx.Cohorts(cohorts))
