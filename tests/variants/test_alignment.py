import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.variants.alignment import align


def variants(*rows):
    """From "position effect other", and perhaps a z."""
    cells = [(f"{row} 1").split() for row in rows]
    table = pd.DataFrame(
        [c[:4] for c in cells], columns=["position", "effect_allele", "other_allele", "z"]
    )
    return table.astype({"position": float, "z": float}).assign(
        variant="", chromosome="1", fault=""
    )


@pytest.mark.parametrize(
    ("study", "reference", "expected"),
    [
        (["1 A G", "2 G A"], ["1 A G", "2 A G"], [(0, 1), (1, -1)]),
        (["1 A T", "2 C G"], ["1 T A", "2 C G"], [(0, -1), (1, 1)]),
        (["1 T C", "2 A T"], ["1 A G", "2 A T"], [(0, 1), (1, -1)]),
        (
            ["1 T C", "2 A T", "3 A G"],
            ["1 A G", "2 A T", "3 A G"],
            [(0, 1), "strands are mixed", (2, 1)],
        ),
        (["1 A AT", "1 AT A"], ["1 AT A", "1 A AT"], [(1, 1), (0, 1)]),
        (["1 A AT", "2 I D"], ["1 AT A", "2 C CGG"], [(0, -1), (1, -1)]),
        (["1 CGG C", "2 T CT"], ["1 D I", "2 A AG"], [(0, -1), (1, 1)]),
        (["1 T A", "1 G A"], ["1 G A", "1 T A"], [(1, 1), (0, 1)]),
        (
            ["1 A 0", "2 G A", "3 A G"],
            ["1 A G", "1 A C", "2 A 0", "3 A G"],
            ["several", (2, -1), (3, 1)],
        ),
        (["1 A G 2", "1 G A -2"], ["1 A G"], [(0, 1), "duplicate"]),
        (["1 A G 2", "1 A G 3"], ["1 A G"], ["different statistics"] * 2),
        (["1 A G", "2 A C", "3 A G"], ["1 A G", "2 A G"], [(0, 1), "alleles differ", "not in the"]),
    ],
)
def test_matching(study, reference, expected):
    found = align(variants(*study), variants(*reference), False)
    for row, sign, reason, outcome in zip(
        found.rows, found.signs, found.reasons, expected, strict=True
    ):
        assert outcome in reason if isinstance(outcome, str) else (row, sign) == outcome


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(position=t["position"] - 1), "differ by 1"),
        (lambda t: t.assign(position=t["position"] + 7), "genome builds"),
        (lambda t: t.assign(chromosome="NC_000001"), "chromosomes differ"),
        (lambda t: t.assign(position=t["position"] + 7 * (t.index > 5)), "different variants"),
        (lambda t: t.assign(effect_allele="1", other_allele="2"), "alleles differ"),
        (lambda t: t.assign(effect_allele="", other_allele=""), "alleles differ"),
        (lambda t: t.drop(columns="position").assign(variant="x"), "name their variants"),
    ],
)
def test_a_failed_match_gives_its_main_cause(change, cause):
    reference = variants(*(f"{100 * k} A G" for k in range(1, 41)))
    with pytest.raises(smx.InputError, match=cause):
        align(change(reference), reference, False)


def test_a_match_that_is_lost_to_faults_says_so():
    reference = variants(*(f"{k} A G" for k in range(1, 41)))
    study = reference.assign(fault=["its test failed"] * 30 + [""] * 10)
    assert "for 30: its test failed" in align(study, reference, False).warnings[0]


def summary(files, folder, table, **options):
    table.to_csv(folder / "changed.tsv", sep="\t", index=False)
    return smx.fit(
        smx.read_summary_stats(folder / "changed.tsv", panel=files / "genotypes.bed", **options)
    ).summary()


@settings(max_examples=8)
@given(st.integers(0, 99))
def test_swapping_alleles_changes_only_signs(files, tmp_path, seed):
    table, rng = twins.table(files / "sumstats.tsv"), np.random.default_rng(seed)
    expected, swap = summary(files, tmp_path, table), rng.random(len(table)) < 0.5
    table.loc[swap, ["effect_allele", "other_allele"]] = table.loc[
        swap, ["other_allele", "effect_allele"]
    ].to_numpy()
    table.loc[swap, "beta"] *= -1
    found = summary(
        files, tmp_path, table.sample(frac=1, random_state=seed).assign(chromosome="chr1")
    )
    assert_allclose(found["pip"], expected["pip"], atol=1e-6)
    assert_allclose(
        found["sparse_mean"], np.where(swap, -1, 1) * expected["sparse_mean"], atol=1e-6
    )
    assert found["effect_allele"].tolist() == table["effect_allele"].tolist()


def test_another_build_is_bridged_by_ids_or_named(files, tmp_path):
    table = twins.table(files / "sumstats.tsv")
    moved = table.assign(position=table["position"] + 777)
    assert_allclose(summary(files, tmp_path, moved)["pip"], summary(files, tmp_path, table)["pip"])
    with pytest.raises(smx.InputError, match="genome builds"):
        summary(files, tmp_path, moved.drop(columns="variant"))


def test_an_unstated_effect_allele_is_asked_for(files, tmp_path):
    table = twins.table(files / "sumstats.tsv")
    finemap = table.rename(
        columns={"variant": "rsid", "effect_allele": "allele2", "other_allele": "allele1"}
    )
    with pytest.raises(smx.InputError, match="--effect-allele-column"):
        summary(files, tmp_path, finemap)
    told = summary(files, tmp_path, finemap, columns={"effect_allele": "allele2"})
    pd.testing.assert_frame_equal(told, summary(files, tmp_path, table))


def test_prior_weights_come_from_a_column(files, tmp_path):
    table = twins.table(files / "sumstats.tsv")
    lead = summary(files, tmp_path, table)["pip"].idxmax()
    weighted = table.assign(SNPVAR=1.0 * (table["variant"] != lead))
    assert summary(files, tmp_path, weighted, columns={"weight": "SNPVAR"})["pip"][lead] == 0


@pytest.mark.parametrize(
    ("sumstats", "panel", "n", "top"),
    [
        ("gwas_ldl/ldl.txt", "gwas_ldl/panel.bed", None, "rs10903129"),
        ("gwas_bolt/bolt.sumstats.txt.gz", "gwas_bolt/panel.18.bed", 400_000, "rs4239436"),
    ],
)
def test_real_studies(shared, sumstats, panel, n, top):
    data = smx.read_summary_stats(shared / "data" / sumstats, panel=shared / "data" / panel, n=n)
    sets = smx.fit(data).credible_sets
    assert len(sets) <= 3
    assert any(top in found.variants for found in sets)
