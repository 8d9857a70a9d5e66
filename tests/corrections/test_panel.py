import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.corrections.missing_people import MissingPeople
from susiemix_ppl.corrections.panel.correction import corrected
from susiemix_ppl.corrections.panel.error_model import ErrorModel
from susiemix_ppl.corrections.panel.rotated import RotatedZ
from susiemix_ppl.ld.gram import DenseGram
from susiemix_ppl.model.moments import Moments

N = 8000


@pytest.fixture(scope="module")
def study():
    """The study's genotypes and trait, and a panel of 300 other people."""
    everyone = smx.simulate.genotypes(N + 300, 200, min_maf=0.05, random_seed=11).astype(float)
    trait = smx.simulate.trait(everyone[:N], n_effects=1, sparse_share=0.06, random_seed=12)
    return everyone[:N], trait, everyone[N:]


def test_a_panel_is_noticed_and_gives_no_false_set(study):
    X, trait, panel = study
    z, R = twins.z_scores(X, trait.y), np.corrcoef(panel.T)
    fit = smx.fit(smx.SummaryStats(z, R, N))
    assert fit.diagnostics.ld.status == "mismatch"
    assert 0 < fit.diagnostics.ld.resolution < 1
    assert twins.true_sets(fit, trait.causal) == [True]
    assert_allclose(smx.fit(smx.SummaryStats(z, n=N, panel=panel)).pip, fit.pip, atol=1e-3)


def test_the_fit_allows_for_more_error_than_is_seen():
    """z is given an error of known variance. docs/model.md has the margin of 1.75."""
    rng, scatter = np.random.default_rng(0), 0.05
    R = 0.97 ** np.abs(np.subtract.outer(range(500), range(500)))
    z = rng.multivariate_normal(np.zeros(500), R) + np.sqrt(scatter) * rng.normal(size=500)
    values = np.linalg.eigvalsh(R)
    resolution = smx.SummaryStats(z, R, 10**5).locus.ld.resolution
    assert resolution == pytest.approx(np.mean(values / (values + 1.75 * scatter)), rel=0.1)


def test_in_sample_ld_is_noticed_even_when_rounded(study):
    X, trait, _ = study
    z, R = twins.z_scores(X, trait.y).round(4), np.corrcoef(X.T).round(6)
    fit = smx.fit(smx.SummaryStats(z, R, N))
    assert fit.diagnostics.ld.agrees
    assert_allclose(fit.pip, smx.fit(smx.IndividualData(X, trait.y)).pip, atol=0.02)


@pytest.mark.parametrize(("declared", "status"), [(True, "in-sample"), (False, "declared panel")])
def test_either_case_can_be_declared(study, declared, status):
    fit = smx.fit(twins.summary(study[0], study[1].y, in_sample=declared))
    assert fit.diagnostics.ld.status == status


@pytest.mark.parametrize("in_sample", [True, False])
def test_a_flipped_allele_is_named_and_set_aside(study, in_sample):
    X, trait, panel = study
    z = twins.z_scores(X, trait.y)
    flipped = np.argsort(-np.abs(z))[6]
    z[flipped] *= -1
    fit = smx.fit(smx.SummaryStats(z, np.corrcoef((X if in_sample else panel).T), N))
    assert dict(fit.diagnostics.set_aside)[str(flipped)].startswith("likely flipped allele")
    assert fit.diagnostics.ld.agrees == in_sample
    assert twins.true_sets(fit, trait.causal) == [True]


def test_a_panels_errors_give_the_dense_likelihood():
    R, z = 0.8 ** np.abs(np.subtract.outer(range(6), range(6))), np.array([3.0, 5, 4, 1, 0, -1])
    moments = Moments(DenseGram(1e4 * R), 100 * z, 1e4, 1e4)
    rotated_z = RotatedZ.of(moments, MissingPeople(np.ones(6)))
    spectrum, rotated = corrected(rotated_z, ErrorModel(1, inflation=0.2, scatter=0.1)).corrected
    precision = np.linalg.inv(1.2 * R + 0.1 * np.eye(6))
    assert_allclose(spectrum.loadings @ spectrum.loadings.T, 1e4 * R @ precision @ R)
    assert_allclose(spectrum.loadings @ rotated, 100 * R @ precision @ z)


def test_a_z_far_above_its_neighbours_is_set_aside():
    rng, R = np.random.default_rng(0), 0.98 ** np.abs(np.subtract.outer(range(200), range(200)))
    z = 9 * R[30] + rng.multivariate_normal(np.zeros(200), R) + 0.1 * rng.normal(size=200)
    z[150] += 7
    fit = smx.fit(smx.SummaryStats(z, R, 10**5))
    assert dict(fit.diagnostics.set_aside)["150"].startswith("outlier")
    assert twins.true_sets(fit, [30]) == [True]


def test_losing_the_top_variant_is_said_loudly(study):
    X, trait, _ = study
    z = twins.z_scores(X, trait.y)
    z[np.argmax(np.abs(z))] *= -1
    with pytest.warns(smx.FitWarning, match="The top variant"):
        smx.fit(smx.SummaryStats(z, np.corrcoef(X.T), N))


def test_variants_with_a_small_n_are_named_and_do_no_harm(study):
    X, trait, _ = study
    z, n = twins.z_scores(X, trait.y), np.full(200, N)
    partial = [trait.causal[0], *range(0, 200, 9)]
    z[partial], n[partial] = twins.z_scores(X[: N // 2], trait.y[: N // 2])[partial], N // 2
    fit = smx.fit(smx.SummaryStats(z, np.corrcoef(X.T), n))
    assert fit.diagnostics.ld.suspects["9"].startswith("much smaller N")
    assert twins.true_sets(fit, trait.causal) == [True]


def test_effects_are_per_allele_and_score_statistics_agree_with_walds(study):
    X, trait, _ = study
    R, expected = np.corrcoef(X.T), smx.fit(smx.IndividualData(X, trait.y)).summary()
    wald = smx.fit(smx.SummaryStats.from_effects(*twins.marginal(X, trait.y), R, N))
    assert_allclose(wald.summary()["sparse_mean"], expected["sparse_mean"], atol=1e-5)
    score = np.corrcoef(X.T, trait.y)[-1, :-1] * np.sqrt(N)
    assert_allclose(
        smx.fit(smx.SummaryStats(score, R, N, statistic="score")).pip, wald.pip, atol=1e-5
    )
    counts = smx.CaseControl(cases=1000, controls=N - 1000)
    assert_allclose(smx.fit(smx.SummaryStats(score, R, counts)).pip, wald.pip, atol=1e-5)


def test_an_indefinite_matrix_is_repaired_or_refused(study):
    X, trait, _ = study
    z, R = twins.z_scores(X, trait.y), np.corrcoef(X.T)
    error = np.triu(np.random.default_rng(0).normal(size=R.shape), 1)
    fit = smx.fit(smx.SummaryStats(z, np.clip(R + 0.004 * (error + error.T), -1, 1), N))
    assert "repaired" in " ".join(fit.diagnostics.notes)
    assert twins.true_sets(fit, trait.causal) == [True]
    with pytest.raises(smx.InputError, match="no repair is sound"):
        smx.SummaryStats(z, np.clip(R + 0.3 * (error + error.T), -1, 1), N)


def test_r_squared_is_refused_but_positive_r_is_not(study):
    X, trait, _ = study
    with pytest.raises(smx.InputError, match="r²"):
        smx.SummaryStats(twins.z_scores(X, trait.y), np.corrcoef(X.T) ** 2, N)
    R = 0.9 ** np.abs(np.subtract.outer(range(50), range(50)))
    z = 25 * (R[20] - R[24]) + np.random.default_rng(1).multivariate_normal(np.zeros(50), R)
    assert twins.members(smx.fit(smx.SummaryStats(z, R, 10**5))) == [[20], [24]]


def test_a_small_panels_matrix_is_decomposed_by_its_rank():
    everyone = smx.simulate.genotypes(3100, 800, min_maf=0.1, random_seed=1).astype(float)
    X, panel = everyone[:3000], everyone[3000:]
    z = twins.z_scores(X, smx.simulate.trait(X, n_effects=1, random_seed=2).y)
    as_matrix, as_genotypes = (
        smx.SummaryStats(z, np.corrcoef(panel.T), 3000),
        smx.SummaryStats(z, n=3000, panel=panel),
    )
    assert_allclose(smx.fit(as_matrix).pip, smx.fit(as_genotypes).pip, atol=1e-3)


def test_without_ld_one_signal_is_fitted(study):
    X, trait, _ = study
    data = smx.SummaryStats(twins.z_scores(X, trait.y), n=N)
    fit = smx.fit(data)
    assert_allclose(fit.pip, smx.fit(smx.IndividualData(X, trait.y)).pip, atol=0.01)
    assert np.isnan(fit.credible_sets_at(0.99999)[0].purity)
    assert not smx.fit(smx.SummaryStats(np.linspace(-2.9, 2.9, 20), n=N)).credible_sets
    with pytest.raises(smx.InputError, match="Without LD"):
        smx.fit(data, smx.Prior(L=3))


def test_susiers_flipped_allele(regression):
    arrays = regression("flipped_allele")
    fit = smx.fit(smx.SummaryStats(arrays["z"], arrays["R"], arrays["n"]))
    assert twins.true_sets(fit, arrays["causal"]) == [True]
    assert "flipped" in dict(fit.diagnostics.set_aside)[str(arrays["flipped"])]


def test_a_real_mismatched_panel_gives_no_set_until_an_effect_is_added(regression):
    z, R, n = (regression("panel_mismatch")[name] for name in ("z", "R", "n"))
    for size, expected in {0: [], 15: [True]}.items():
        fit = smx.fit(smx.SummaryStats(z + size * R[100], R, n))
        assert fit.diagnostics.ld.status == "mismatch"
        assert twins.true_sets(fit, [100]) == expected


@pytest.mark.parametrize("size", [4, 7, 20])
@pytest.mark.parametrize("order", ["shuffled", "reversed"])
def test_ld_in_another_order_is_refused_however_weak_the_signal(study, size, order):
    rng, R = np.random.default_rng(size), np.corrcoef(study[0].T)
    z = size * R[90] + rng.multivariate_normal(np.zeros(200), R)
    with pytest.raises(smx.InputError, match="in another order"):
        smx.SummaryStats(rng.permutation(z) if order == "shuffled" else z[::-1], R, 10**5)


@pytest.mark.parametrize("kind", ["R", "panel"])
def test_ld_is_decomposed_once_for_any_trait_and_can_be_saved(study, kind, tmp_path, monkeypatch):
    X, trait, panel = study
    z, given = twins.z_scores(X, trait.y), {"R": np.corrcoef(panel.T), "panel": panel[:150]}[kind]
    ld, expected = smx.LD(**{kind: given}), smx.fit(smx.SummaryStats(z, n=N, **{kind: given})).pip
    smx.SummaryStats(z / 2, ld, 2 * N)
    ld.save(tmp_path / "ld.npz")
    monkeypatch.setattr(type(ld.gram), "_decompose", None)
    for reused in (ld, smx.LD.load(tmp_path / "ld.npz")):
        assert_allclose(smx.fit(smx.SummaryStats(z, reused, N)).pip, expected, atol=1e-8)
