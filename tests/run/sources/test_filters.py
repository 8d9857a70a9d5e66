import numpy as np
import pandas as pd
import pytest
import twins
from scipy import stats

import susiemix_ppl as smx
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.run.sources.dosages import individual_data
from susiemix_ppl.run.sources.filters import Filters, frequency_and_info


@pytest.fixture
def sumstats(files, tmp_path):
    """The top variant is poorly imputed, and the first is rare."""
    table = twins.table(files / "sumstats.tsv")
    top = (table["beta"] / table["se"]).abs().idxmax()
    table = table.assign(eaf=0.3, info=0.95)
    table.loc[top, ["info", "beta"]] = 0.4, 1.05 * table["beta"][top]
    table.loc[0, "eaf"] = 0.995
    table.drop(columns="p", errors="ignore").to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    return tmp_path / "s.tsv", table.set_index("variant"), table["variant"][top]


@pytest.mark.parametrize("ld", [{}, {"ld": "ld.npy"}, {"panel": "genotypes.bed"}], ids=str)
def test_summary_statistics_are_filtered_and_keep_their_marginals(files, sumstats, ld):
    path, table, top = sumstats
    ld = {flag: files / name for flag, name in ld.items()}
    locus = smx.read_summary_stats(path, **ld, min_maf=0.01, min_info=0.8).locus
    assert dict(locus.dropped) == {table.index[0]: "MAF below 0.01", top: "INFO below 0.8"}
    assert f"The top variant, {top}" in locus.warnings[0]
    given, read = table.loc[locus.variants.index], locus.variants
    assert np.allclose(
        read[["beta", "se", "frequency", "info"]], given[["beta", "se", "eaf", "info"]]
    )
    assert np.allclose(read["p"], stats.chi2.sf(read["z"] ** 2, 1), atol=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ld": "ld.npy", "min_info": 0.5}, "--info-column"),
        ({"ld": "ld.npy", "min_maf": 0.1}, "--frequency-column"),
        ({"ld": "ld.npy", "keep": "panel.fam"}, "--keep has no effect"),
        ({"panel": "panel.bed", "ld_variants": "panel.bim"}, "--ld-variants has no effect"),
        ({"panel": "panel.bed", "keep": "panel.bim"}, "names 0 of the people"),
    ],
)
def test_an_option_that_cannot_act_is_refused(files, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(files)
    table = twins.table("sumstats.tsv").filter(regex="variant|allele$|beta|^se|^n$")
    table.to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    with pytest.raises(smx.InputError, match=cause):
        smx.read_summary_stats(tmp_path / "s.tsv", **options)


@pytest.mark.parametrize(
    ("columns", "header"),
    [(["person"], False), (["family", "person"], False), (["person"], ["IID"])],
)
def test_keep_takes_people_from_a_cohort_or_a_panel(files, tmp_path, columns, header):
    file, keep = open_genotypes(files / "genotypes.bed"), tmp_path / "keep.txt"
    file.people[::3][columns].to_csv(keep, sep=" ", header=header, index=False)
    frequency = pd.Series(file.dosages(file.variants())[::3].mean(axis=0, dtype=float) / 2)
    rare = set(file.variants()["variant"][~frequency.between(0.2, 0.8)])
    twins.table(files / "sumstats.tsv").filter(regex="variant|allele$|beta|^se|^n$").to_csv(
        tmp_path / "s.csv", index=False
    )
    own = smx.read_individual_data(file.path, files / "phenotype.tsv", keep=keep, min_maf=0.2).locus
    other = smx.read_summary_stats(
        tmp_path / "s.csv", panel=file.path, keep=keep, min_maf=0.2
    ).locus
    assert own.n == 500
    assert set(dict(own.dropped)) == set(dict(other.dropped)) == rare != set()


def test_genotypes_give_marginals_and_say_if_the_top_variant_is_filtered():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, size=(600, 3)).astype(float)
    X[:, 0] = 0.5 * X[:, 0] + 0.3
    y, none = 3 * X[:, 0] + 0.2 * X[:, 1] + rng.normal(size=600), np.empty((600, 0))
    variants = pd.DataFrame({"variant": list("abc"), "effect_allele": "A"})
    assert frequency_and_info(X)["info"][0] == pytest.approx(0.25, abs=0.03)
    locus = individual_data(variants, X, y, none, None, Filters(min_info=0.8)).locus
    top, line = stats.linregress(X[:, 0], y), stats.linregress(X[:, 1], y)
    assert f"a (z = {top.slope / top.stderr:.1f}), was dropped: INFO" in locus.warnings[0]
    assert locus.variants.loc["b", ["beta", "se", "p", "frequency"]].tolist() == pytest.approx(
        [line.slope, line.stderr, line.pvalue, X[:, 1].mean() / 2]
    )
    with pytest.raises(smx.InputError, match="these are calls"):
        individual_data(variants[1:], X[:, 1:], y, none, None, Filters(min_info=0.8))
