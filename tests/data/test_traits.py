import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

N, P = 3000, 240
X = smx.simulate.genotypes(N, P, min_maf=0.1, random_seed=1).astype(float)
NOISE = 0.5 + 0.5 * np.eye(3)
# Variant 40 raises the first two traits, and variant 200 lowers the last.
EFFECTS = np.zeros((P, 3))
EFFECTS[40, :2], EFFECTS[200, 2] = 0.14 / X[:, 40].std(), -0.16 / X[:, 200].std()
Y = X @ EFFECTS + np.random.default_rng(0).multivariate_normal(np.zeros(3), NOISE, N)
FIRST = smx.IndividualData(X, Y[:, 0])


def together(columns=Y, names="abc"):
    return smx.Traits({name: FIRST.with_trait(y) for name, y in zip(names, columns.T, strict=True)})


def calls(result):
    """For each of the two causal variants, the sign that is called in each trait."""
    table, signs = result.effects().set_index(["set", "name"]), {}
    for found in result.credible_sets:
        (cause,) = np.intersect1d(found.indices, [40, 200]).tolist()
        own, r = table.loc[found.name], np.corrcoef(X[:, [cause, found.indices[0]]].T)[0, 1]
        signs[cause] = (np.sign(r * own["effect"]) * (own["lfsr"] < 0.05)).tolist()
    return signs


EXPECTED = {40: [1, 1, 0], 200: [0, 0, -1]}


def test_each_effect_is_given_to_its_own_traits_in_their_own_units():
    result = smx.finemap(together(Y * [1, 100, 1]))
    assert calls(result) == EXPECTED
    assert_allclose(result.provenance["trait_correlation"], NOISE, atol=0.04)
    sure = result.effects().query("lfsr < 0.05")
    sizes = sure["effect"].abs() * X[:, sure["lead"]].std(axis=0)
    assert_allclose(sorted(sizes), [0.14, 0.16, 14], rtol=0.3)


@pytest.mark.parametrize(
    "route", ["own LD", "panel", "gaps", "people lack traits", "labels", "binary"]
)
def test_every_kind_of_input_gives_those_calls(route):
    names, rng = pd.Index([f"v{j}" for j in range(P)]), np.random.default_rng(0)
    z = pd.DataFrame(
        {name: twins.z_scores(X, y) for name, y in zip("abc", Y.T, strict=True)}, names
    )
    ld = smx.LD(panel=pd.DataFrame(X[: 800 if route == "panel" else N], columns=names))
    has = rng.random((3, N)) < 0.8

    def trait(t, name):
        if route == "people lack traits":
            return smx.IndividualData(X[has[t]], Y[has[t], t])
        if route == "labels":
            return smx.IndividualData(X[has[t]], pd.Series(Y[:, t])[has[t]])
        if route == "binary":
            return FIRST.with_trait(Y[:, t] > 0 if t == 2 else Y[:, t])
        return smx.SummaryStats(
            z[name].drop(names[38 + t :: 9] if route == "gaps" and t else []), ld, N
        )

    result = smx.finemap(smx.Traits({name: trait(t, name) for t, name in enumerate("abc")}))
    assert calls(result) == EXPECTED
    assert 0.25 < result.provenance["trait_correlation"][0][1] < 0.65
    assert ("from the people" in result.diagnostics.notes[1]) == (route in {"labels", "binary"})


@settings(max_examples=6, deadline=None)
@given(
    st.permutations("abc"), st.lists(st.sampled_from([-1e3, -1, 0.01, 1]), min_size=3, max_size=3)
)
def test_order_scale_and_sign_change_nothing_but_effects(names, scales):
    expected, result = smx.fit(together()), smx.fit(together(Y * scales, names))
    assert_allclose(result.pip, expected.pip, atol=1e-4)
    ours, theirs = (e.effects().set_index(["name", "set"])["effect"] for e in (result, expected))
    for name, before, scale in zip(names, "abc", scales, strict=True):
        assert_allclose(ours[name] / scale, theirs[before], atol=1e-4)


def test_one_trait_gives_the_plain_answer():
    assert_allclose(smx.finemap(smx.Traits({"a": FIRST})).pip, smx.finemap(FIRST).pip)


def small(p=5):
    """Two traits with weak effects, so that the noise's variance is taken to be 1."""
    R, noise = np.corrcoef(X[:, 38 : 38 + p].T), np.array([[1, 0.4], [0.4, 1]])
    z = R[2] * [[4], [2]] + 0.5 * R[0] * [[1], [-4]]
    ld, options = smx.LD(R), {"in_sample": True, "statistic": "score"}
    traits = {name: smx.SummaryStats(z[t], ld, 10_001, **options) for t, name in enumerate("ab")}
    return smx.Traits(traits, correlation=noise), R, z * 100 / np.sqrt(10_001), noise


def test_enumeration_and_the_fit_match_the_dense_joint_likelihood():
    data, R, z, noise = small()
    patterns = [
        {"probability": 0.5, "spread": 0, "sizes": {"a": 1}},
        {"probability": 0.3, "spread": 0.2, "sizes": {"a": 1, "b": -2}},
        {"probability": 0.2, "spread": 1, "sizes": {}},
    ]
    prior = smx.Prior(L=1, effect_variance=1e-3, background_ratio=1e-4, patterns=patterns)
    covariances = [np.diag([1, 0]), 0.2 * noise + np.outer([1, -2], [1, -2]), noise]
    back = data.locus.traits.turning.back
    background = 1e-4 * back * data.locus.traits.moments.strengths @ back.T
    pip, sparse, _ = twins.one_joint_effect(
        *(np.kron(np.eye(2), 100 * R), z.ravel(), np.kron(noise, R)),
        *(1e-3 * np.array(covariances), background, [0.5, 0.3, 0.2]),
    )
    for engine in (smx.exact, smx.fit):
        table = engine(data, prior).summary()
        assert_allclose(table["pip"], pip, atol=1e-6)
        assert_allclose(table.filter(like="sparse_mean").T, sparse, atol=1e-7)


def test_the_sampler_matches_enumeration():
    data, prior = small()[0], smx.Prior(L=2, background_ratio=1e-4)
    exact, sampled = smx.exact(data, prior), smx.sample(data, prior, draws=8000, random_seed=1)
    assert_allclose(sampled.pip, exact.pip, atol=0.012)
    assert_allclose(sampled.n_effects, exact.n_effects, atol=0.015)
    assert_allclose(*(each.summary().filter(like="_mean") for each in (sampled, exact)), atol=1e-3)
    assert sampled.idata["effects"]["effect_size"].dims[2:] == ("trait", "effect")


@pytest.mark.slow
def test_pymc_has_the_same_density_and_posterior():
    data, prior = small()[0], smx.Prior(L=2)
    model = smx.build_model(data, prior, collapsed=True)
    density = model.compile_fn(
        model.potentiallogp, inputs=model.value_vars, on_unused_input="ignore"
    )
    step, point = smx.CollapsedGibbs(model=model), model.initial_point()
    for _ in range(20):
        point, [stats] = step.step(point)
        assert stats["marginal_log_likelihood"] == pytest.approx(density(point))
    through_pymc = smx.sample(model, draws=1500, chains=2, cores=1, random_seed=1)
    assert_allclose(through_pymc.pip, smx.sample(data, prior, random_seed=1).pip, atol=0.03)
    explicit = smx.build_model(data, prior)
    assert {"sparse_a", "background_b", "y"} <= set(explicit.named_vars)
    assert np.isfinite(explicit.compile_logp()(explicit.initial_point()))


def test_a_few_of_many_traits_are_told_from_the_rest():
    rng = np.random.default_rng(0)
    many = rng.normal(size=(N, 12)) + np.outer(X[:, 40] / X[:, 40].std(), [0.1] * 3 + [0] * 9)
    result = smx.finemap(together(many, "abcdefghijkl"))
    assert calls(result) == {40: [1] * 3 + [0] * 9}


def test_a_shared_background_gives_no_set():
    rng = np.random.default_rng(3)
    shared = (X / X.std(axis=0)) @ rng.normal(0, 0.012, P)
    data = together(rng.normal(size=(N, 6)) + shared[:, None], "abcdef")
    assert len(smx.fit(data, smx.Prior(background_ratio=0)).credible_sets) > 2
    assert not smx.finemap(data).credible_sets


def test_a_study_learns_its_patterns_and_saves_them(tmp_path):
    rng, ld = np.random.default_rng(0), smx.LD(np.eye(30))

    def locus(sizes):
        z = rng.normal(size=(3, 30)) + np.outer(sizes, np.eye(30)[0])
        traits = {name: smx.SummaryStats(z[t], ld, 10**5) for t, name in enumerate("abc")}
        return smx.Traits(traits, np.eye(3))

    prior = smx.learn_prior(locus(rng.uniform(5, 9) * np.array([1, -1, 0])) for _ in range(30))
    sizes = max(prior.patterns, key=lambda each: each["probability"])["sizes"]
    assert_allclose(np.divide(list(sizes.values()), sizes["a"]), [1, -1, 0], atol=0.15)
    smx.save_prior(prior, tmp_path / "prior.json")
    faint = locus([3, -3, 0])
    learned = smx.fit(faint, smx.load_prior(tmp_path / "prior.json"))
    assert learned.pip[0] > smx.fit(faint).pip[0] + 0.02


def test_traits_that_cannot_go_together_are_refused_by_name():
    elsewhere = smx.IndividualData(smx.simulate.genotypes(N, P, random_seed=2), Y[:, 1])
    for cause, make in {
        "a and c are the same trait": lambda: together(Y[:, [0, 1, 0]] * [1, 1, -2]),
        "a, b and c repeat each other": lambda: together(Y[:, :2] @ [[1, 0, 1], [0, 1, 1]]),
        "a and b have different LD": lambda: smx.Traits({"a": FIRST, "b": elsewhere}),
        "51 traits are more than the 50": lambda: smx.Traits(dict.fromkeys(range(51), FIRST)),
        "a row for each of the 2": lambda: smx.Traits({"a": FIRST, "b": FIRST}, np.eye(3)),
    }.items():
        with pytest.raises(smx.InputError, match=cause):
            make()
