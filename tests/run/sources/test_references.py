import numpy as np
import pandas as pd
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.variants.region import Region


@pytest.fixture
def table(files):
    return twins.table(files / "sumstats.tsv").astype({"chromosome": str})


@pytest.fixture
def read(files, tmp_path):
    def with_panel(table, **options):
        table.to_csv(tmp_path / "gwas.tsv", sep="\t", index=False)
        return smx.read_summary_stats(tmp_path / "gwas.tsv", panel=files / "panel.bed", **options)

    return with_panel


def test_a_region_on_another_build_loses_no_variants(table, read):
    moved = table.assign(position=table["position"] + 30_000)
    same, other = (read(t, region=Region.spanning(t)).locus for t in (table, moved))
    assert other.variants.index.equals(same.variants.index)


def test_a_region_that_ends_at_the_peak_is_doubted(table, read):
    top = table["position"][(table["beta"] / table["se"]).abs().idxmax()]
    assert "edge" in " ".join(read(table, region=f"1:1-{top}").locus.warnings)
    assert not read(table, region=f"1:{top - 3000}-{top + 3000}").locus.warnings


def test_unsigned_statistics_are_refused(table, read):
    with pytest.raises(smx.InputError, match="signed"):
        read(table.assign(beta=table["beta"].abs()))


def test_effects_that_are_all_for_the_risk_allele_are_not_refused(table, read):
    alleles, negative = ["effect_allele", "other_allele"], table["beta"] < 0
    turned = table.assign(beta=table["beta"].abs())
    turned.loc[negative, alleles] = table.loc[negative, alleles[::-1]].to_numpy()
    assert twins.members(smx.fit(read(turned))) == twins.members(smx.fit(read(table)))


def test_the_panels_size_given_as_n_is_doubted(table, read):
    assert "not of the panel" in " ".join(read(table.assign(n=10**6), n=500).locus.warnings)


def test_a_missing_weight_is_passed_on(table, read):
    weighted = table.assign(w=[np.nan, *np.ones(len(table) - 1)])
    weights = read(weighted, columns={"weight": "w"}).locus.variants["prior_weight"]
    assert weights.isna().tolist() == weighted["w"].isna().tolist()


@pytest.mark.parametrize("counted", ["IDs", "REF", "major", "effect"])
def test_the_allele_that_a_matrix_counts_is_found(files, table, tmp_path, counted):
    R, rng = np.load(files / "ld.npy"), np.random.default_rng(0)
    turned = rng.random(len(table)) < 0.4
    first = table["effect_allele"].mask(turned, table["other_allele"])
    second = table["other_allele"].mask(turned, table["effect_allele"])
    names = table["variant"] + ("_" + first + "_" + second if counted == "IDs" else "")
    signs = np.where(turned & (counted != "effect"), -1, 1)
    pd.DataFrame(R * np.outer(signs, signs), names, names).to_csv(tmp_path / "ld.csv")
    if counted == "major":
        table = table.assign(eaf=np.where(turned, 0.2, 0.8))
    elif counted != "IDs":
        table = table.assign(ref=first, alt=second)
    table.to_csv(tmp_path / "gwas.csv", index=False)
    locus = smx.read_summary_stats(tmp_path / "gwas.csv", ld=tmp_path / "ld.csv").locus
    assert any(counted in note for note in locus.notes if "taken to count" in note)
    assert (len(locus.variants), locus.ld.status, locus.warnings) == (len(table), "agrees", ())


def test_a_list_with_other_alleles_than_the_matrix_is_refused(files, table, tmp_path):
    listed, turned = table.copy(), table.index % 3 == 0
    alleles = ["effect_allele", "other_allele"]
    listed.loc[turned, alleles] = table.loc[turned, alleles[::-1]].to_numpy()
    listed.to_csv(tmp_path / "alleles.csv", index=False)
    listed["variant"].to_csv(tmp_path / "ids", index=False, header=False)
    study, ld = files / "sumstats.tsv", files / "ld.npy"
    with pytest.raises(smx.InputError, match="list of IDs alone"):
        smx.read_summary_stats(study, ld=ld, ld_variants=tmp_path / "alleles.csv")
    cured = smx.read_summary_stats(study, ld=ld, ld_variants=tmp_path / "ids")
    assert cured.locus.ld.status == "agrees"
