from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import twins
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import susiemix_ppl as smx


@pytest.fixture(scope="module")
def fit(locus):
    X, trait = locus
    variants = pd.DataFrame(
        {"position": pd.array(range(120), "Int64"), "gene/é": "<b>ABC</b>"},
        index=[f"<i>v{j}" for j in range(120)],
    )
    return smx.fit(
        smx.IndividualData(np.where(np.arange(120) == 0, 1, X), trait.y, variants=variants)
    )


def test_sets_name_their_variants_and_can_be_widened(fit, locus):
    assert twins.true_sets(fit, locus[1].causal) == [True, True]
    for found, wider in zip(fit.credible_sets, fit.credible_sets_at(0.9999, 0), strict=False):
        assert found.variants == [f"<i>v{j}" for j in found.indices]
        assert found.name == wider.name
        assert set(found.indices) <= set(wider.indices)
        assert (fit.summary()["set"].iloc[found.indices] == found.name).all()


def test_an_effect_without_a_set_has_a_reason():
    prior = smx.Prior(L=1, background_ratio=0, effect_variance=0.01)
    fit = smx.fit(smx.SummaryStats([3, 3, 3], np.eye(3), 1000), prior)
    assert fit.diagnostics.no_set == {"L1": "its 3 variants have purity 0.00, below 0.5"}


def test_two_effects_on_one_variant_give_one_set():
    prior = smx.Prior(L=2, background_ratio=0, effect_variance=1e-3)
    fit = smx.fit(smx.SummaryStats([30, 0], np.eye(2), 10_000), prior)
    assert twins.members(fit) == [[0]]


def test_predictions_recover_the_genetic_value(locus):
    X, trait = locus
    fit, genetic = smx.fit(smx.IndividualData(X, trait.y + 10)), X @ trait.sparse_effects
    assert_allclose(fit.predict(X).mean(), 10 + trait.y.mean())
    assert np.corrcoef(fit.predict(X), genetic)[0, 1] > 0.97
    assert fit.sparse_share == pytest.approx(0.12, abs=0.04)
    assert_allclose(fit.predict(X[0]), fit.predict(X)[:1])
    from_z = smx.fit(twins.summary(X, trait.y)).predict(X) * trait.y.std(ddof=1)
    assert_allclose(from_z, fit.predict(X) - fit.predict(X).mean(), atol=1e-4)


def test_names_are_escaped_in_a_notebook(fit):
    assert "<i>" in repr(fit)
    assert "<i>" not in fit._repr_html_()


@pytest.mark.parametrize("kind", ["fit", "background only", "exact", "sample"])
def test_a_saved_result_comes_back_whole(fit, locus, kind, tmp_path):
    data = smx.IndividualData(locus[0][:, :6], locus[1].y)
    result = {
        "fit": lambda: fit,
        "background only": lambda: smx.fit(data, smx.Prior(L=0)),
        "exact": lambda: smx.exact(data, smx.Prior(L=2, effect_variance=0.1)),
        "sample": lambda: smx.sample(data, cores=1, random_seed=1),
    }[kind]()
    smx.save(result, tmp_path / "result.nc")
    loaded = smx.load(tmp_path / "result.nc")
    assert type(loaded) is type(result)
    pd.testing.assert_frame_equal(loaded.set_summary(), result.set_summary())
    for field in fields(result):
        saved, read = getattr(result, field.name), getattr(loaded, field.name)
        if isinstance(saved, pd.DataFrame):
            pd.testing.assert_frame_equal(read, saved)
        elif isinstance(saved, xr.DataTree):
            xr.testing.assert_equal(read, saved)
        elif field.name.endswith("signals"):
            np.testing.assert_equal([vars(s) for s in read], [vars(s) for s in saved])
        else:
            assert_array_equal(read, saved)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text").write_text("hello")
    xr.Dataset(attrs={"format_version": 99}).to_netcdf(tmp_path / "future", engine="h5netcdf")
    for name, cause in {
        "text": "cannot be read",
        "absent": "cannot be read",
        "future": "Upgrade",
    }.items():
        with pytest.raises(smx.InputError, match=cause):
            smx.load(tmp_path / name)
