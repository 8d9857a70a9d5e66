import json
import shutil
import zipfile
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.errors import NotCoveredError
from susiemix_ppl.report import tables, tsv
from susiemix_ppl.results.storage.archive import _rounded
from susiemix_ppl.run.analysis import analysed
from susiemix_ppl.run.manifest import results_in
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.run.study.job import Job, work
from susiemix_ppl.run.study.merge import merge
from susiemix_ppl.variants.region import Region

VARIANTS = pd.DataFrame(
    {"chromosome": "1", "position": pd.array([10, 20, 30, 40], "Int64")},
    pd.Index(list("abcd"), name="variant"),
).assign(effect_allele="A", other_allele="G", beta=0.25, p=[1e-300, 0.5, 0.5, np.nan])


def cohort(top):
    return smx.SummaryStats([top, 1, 0.5, 0], np.eye(4), 5000, variants=VARIANTS)


@dataclass(frozen=True)
class Loci:
    """A task's name lists the cohorts that cover it."""

    def load(self, task):
        if task.name == "none":
            raise NotCoveredError("The panel has no variants there.")
        if task.name in {"=one", "null"}:
            return cohort(1.5 if task.name == "null" else 9)
        return smx.Cohorts({name: cohort(ord(name) - 58) for name in task.name})


def study(out, names, method="fit", find_repeats=None):
    cohorts = sorted(set("".join(names)) & set("ABC"))
    job = Job(Loci(), smx.Settings(method=method), out / "parts", cohorts=cohorts)
    tasks = [Task(name, Region("1", 1, 50)) for name in names]
    job.parts.mkdir(parents=True)
    work(job, tasks)
    merge(job, tasks, out, find_repeats)
    shutil.rmtree(job.parts)
    return job, tasks


@pytest.mark.parametrize("method", ["fit", "auto"])
def test_any_locus_comes_back_without_its_parts(tmp_path, method):
    job, tasks = study(tmp_path, ["=one", "null", "AB"], method)
    assert tmp_path / "results.zip" in results_in(tmp_path)
    for task in tasks:
        made = analysed(job.source.load(task), job.settings_for(task)).result
        loaded = smx.load(tmp_path, locus=tsv.inert(task.name))
        assert (type(loaded), repr(loaded)) == (type(made), repr(made))
        assert getattr(loaded, "idata", None) is None
        for field in fields(made):
            saved, read = getattr(made, field.name), getattr(loaded, field.name)
            if isinstance(saved, pd.DataFrame):
                pd.testing.assert_frame_equal(read, saved, rtol=1e-8, atol=0)
            elif isinstance(saved, np.ndarray):
                assert_allclose(read, saved, rtol=1e-8)
        for saved, read in zip(made.signals, loaded.signals, strict=True):
            for name, value in vars(saved).items():
                assert_allclose(getattr(read, name), value, rtol=1e-8)
    smx.save(loaded, tmp_path / "again.nc")
    assert smx.load(tmp_path / "again.nc").pip.equals(loaded.pip)


@given(st.floats(-1e308, 1e308, allow_subnormal=False) | st.sampled_from([np.nan, -np.inf]))
def test_rounding_keeps_eight_digits_at_any_size(value):
    assert_allclose(_rounded(np.array([value])), value, rtol=2e-9)


def test_what_cannot_be_loaded_says_why(tmp_path):
    study(tmp_path, ["=one", "none"])
    causes = {None: "whole study.*'=one'", "x": "no locus 'x'", "none": "panel has no variants"}
    for locus, cause in causes.items():
        with pytest.raises(smx.InputError, match=cause):
            smx.load(tmp_path, locus)
    file = tmp_path / "results.zip"
    file.write_bytes(file.read_bytes().replace(b"PAR1", b"PAR2"))
    with pytest.raises(smx.InputError, match="cannot be read"):
        smx.load(tmp_path, "=one")
    with zipfile.ZipFile(file, "w") as future:
        future.writestr("susiemix.json", json.dumps({"format_version": 99}))
    with pytest.raises(smx.InputError, match="Upgrade"):
        smx.load(tmp_path, "=one")
    file.unlink()
    with pytest.raises(smx.InputError, match="has neither"):
        smx.load(tmp_path, "=one")


def test_sets_show_the_marginal_statistics_that_there_are(tmp_path):
    study(tmp_path, ["=one"])
    (row,) = twins.table(tmp_path / "credible_sets.tsv").itertuples()
    assert row._fields[-6:] == ("presence", "beta", "se", "p", "frequency", "info")
    assert (row.beta, row.p, np.isnan(row.info)) == (0.25, pytest.approx(1e-300, abs=0), True)


def test_every_locus_has_the_columns_of_every_cohort(tmp_path):
    study(tmp_path, ["BC", "none", "AC"], find_repeats=lambda _: {"AC": {"L1": "It repeats."}})
    variants = twins.table(tmp_path / "variants.tsv.gz").set_index(["variant", "locus"])
    z = variants.loc["a", ["z_A", "z_B", "z_C"]]
    assert_allclose(z.loc[["BC", "AC"]], [[np.nan, 8, 9], [7, np.nan, 9]])
    (row,) = twins.table(tmp_path / "credible_sets.tsv").itertuples()
    assert np.isnan(row.z_A)
    effects = twins.table(tmp_path / "effects.tsv").set_index("name")
    assert effects["z"].to_dict() == {"B": 8, "C": 9}
    assert 0 < effects["effect"]["B"] < effects["effect"]["C"]
    assert variants.loc["a", "set"].dropna().to_dict() == {"BC": "L1"}
    assert "It repeats." in smx.load(tmp_path, "AC").diagnostics.warnings


def test_one_locus_has_its_cohorts_columns(tmp_path):
    data = smx.Cohorts({"EUR": cohort(8), "a\tb": cohort(7)})
    smx.analyse(data, tmp_path, smx.Settings(method="fit"))
    for name in ("variants.tsv", "credible_sets.tsv"):
        assert twins.table(tmp_path / name).loc[0, ["z_EUR", "z_a b"]].tolist() == [8, 7]


def test_a_cohort_that_is_alone_at_a_locus_fills_its_own_columns():
    fit = smx.fit(cohort(9))
    alone = replace(fit, provenance=fit.provenance | {"cohorts": {"EUR": 5000}})
    assert tables.locus_tables("x", alone, None)["credible_sets"]["z_EUR"].tolist() == [9]
