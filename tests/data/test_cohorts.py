import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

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


def test_enumeration_matches_the_dense_joint_likelihood():
    first, second = population(1, 40, 4, 0.5), population(2, 30, 4, 0.4)
    data = smx.Cohorts({"a": individual(*first), "b": individual(*second)})
    prior = smx.Prior(L=1, effect_variance=0.2, background_ratio=0.01, residual_variance=0.9)
    (Xa, ya), (Xb, yb) = (twins.reduced(X, y / y.std(ddof=1)) for X, y in (first, second))
    logs = []
    for a, b in zip(Xa.T, Xb.T, strict=True):
        own = [0.9 * (np.eye(len(X)) + 0.01 * X @ X.T) for X in (Xa, Xb)]
        cross = 0.8 * 0.2 * np.outer(a, b)
        covariance = np.block(
            [[own[0] + 0.2 * np.outer(a, a), cross], [cross.T, own[1] + 0.2 * np.outer(b, b)]]
        )
        logs.append(multivariate_normal.logpdf(np.append(ya, yb), cov=covariance))
    for engine in (smx.exact, smx.fit):
        assert_allclose(engine(data, prior).pip, softmax(logs), atol=1e-8)


@pytest.mark.slow
def test_the_sampler_and_pymc_match_enumeration_with_any_mix_of_inputs():
    X, y = population(2, 300, 5, 0.2)
    panel = smx.SummaryStats(twins.z_scores(X, y), n=300, panel=X[:100], in_sample=False)
    data = smx.Cohorts({"a": smx.IndividualData(*population(1, 200, 5, 0.25)), "b": panel})
    prior = smx.Prior(L=2)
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
        assert stats["log_likelihood"] == pytest.approx(likelihood(point))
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
