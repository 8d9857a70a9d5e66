"""Strand, the order of alleles and I/D spelling change no answer, by any route to the matcher."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.example.locus import write_bed
from susiemix_ppl.io.annotations.by_variant import read_annotations
from susiemix_ppl.variants.alleles import other_strand
from susiemix_ppl.variants.matching import ALLELES, Identities, match
from susiemix_ppl.variants.overlap import TraitVariants, shared
from susiemix_ppl.variants.union import union_of

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.FitWarning")

P, N = 40, 3000
KINDS = [("A", "G"), ("A", "T"), ("T", "C"), ("CAG", "C"), ("G", "C"), ("T", "TA"), ("C", "A")]
# The effect is on an A/T variant, which reads the same on both strands.
CAUSAL = 22
VARIANTS = pd.DataFrame({"variant": [f"rs{j}" for j in range(P)], "chromosome": "1"}).assign(
    position=100 * np.arange(1, P + 1),
    effect_allele=[KINDS[j % 7][0] for j in range(P)],
    other_allele=[KINDS[j % 7][1] for j in range(P)],
)


def population(seed):
    X = smx.simulate.genotypes(N, P, min_maf=0.1, random_seed=seed).astype(float)
    return X, 0.15 * X[:, CAUSAL] / X[:, CAUSAL].std() + np.random.default_rng(seed).normal(size=N)


FIRST, SECOND = population(1), population(2)


@st.composite
def spellings(draw):
    """The variants as another file might give them, and −1 where it counts the other allele."""
    is_swapped = np.array(draw(st.lists(st.booleans(), min_size=P, max_size=P)))
    alleles = VARIANTS[["effect_allele", "other_allele"]].to_numpy().tolist()
    if draw(st.booleans()):
        complement = str.maketrans("ACGT", "TGCA")
        alleles = [[allele.translate(complement)[::-1] for allele in pair] for pair in alleles]
    if draw(st.booleans()):
        codes = {1: ["I", "D"], -1: ["D", "I"]}
        alleles = [codes.get(np.sign(len(a) - len(b)), [a, b]) for a, b in alleles]
    effect, other = np.transpose(
        [pair[::-1] if swap else pair for pair, swap in zip(alleles, is_swapped, strict=True)]
    )
    names = VARIANTS["variant"].str.replace("rs", draw(st.sampled_from(["rs", "own"])))
    table = VARIANTS.assign(variant=names, effect_allele=effect, other_allele=other)
    return table, np.where(is_swapped, -1, 1)


PLAIN = VARIANTS, np.ones(P)


def data(people, spelling):
    (X, y), (table, signs) = people, spelling
    return smx.IndividualData(1 + signs * (X - 1), y, variants=table.set_index("variant"))


def by_panel(ours, theirs):
    with TemporaryDirectory() as name:
        table, signs = ours
        table.assign(z=signs * twins.z_scores(*FIRST)).to_csv(
            f"{name}/s.tsv", sep="\t", index=False
        )
        write_bed(Path(name, "p.bed"), 1 + theirs[1] * (FIRST[0][:500] - 1), theirs[0])
        result = smx.fit(smx.read_summary_stats(f"{name}/s.tsv", panel=f"{name}/p.bed", n=N))
    assert twins.true_sets(result, [CAUSAL]) == [True]
    return np.array([result.pip, signs * result.variants["sparse_mean"]])


def by_cohorts(ours, theirs):
    result = smx.fit(smx.Cohorts({"a": data(FIRST, ours), "b": data(SECOND, theirs)}))
    assert twins.true_sets(result, [CAUSAL]) == [True]
    return np.array([result.pip, ours[1] * result.variants["z_b"]])


def by_coloc(ours, theirs):
    table = smx.coloc(smx.fit(data(FIRST, ours)), smx.fit(data(SECOND, theirs)))
    assert table["n_variants"].tolist() == [P]
    return table[["H3", "H4"]].to_numpy()


def by_annotations(ours, theirs):
    with TemporaryDirectory() as name:
        theirs[0].assign(score=np.arange(P)).to_csv(f"{name}/a.tsv", sep="\t", index=False)
        values = read_annotations(f"{name}/a.tsv").of(ours[0].set_index("variant"))
    assert values[:, 0].tolist() == list(range(P))
    return values


@pytest.mark.parametrize("route", [by_panel, by_cohorts, by_coloc, by_annotations])
def test_spelling_changes_no_answer(route):
    expected = route(PLAIN, PLAIN)

    @given(spellings(), spellings())
    def is_unchanged(ours, theirs):
        assert_allclose(route(ours, theirs), expected, atol=1e-4)

    is_unchanged()


def on_other_strand(rows):
    table = VARIANTS.copy()
    table.loc[rows, ALLELES] = table.loc[rows, ALLELES].map(other_strand)
    return table


def test_a_third_cohort_meets_one_strand_in_the_first_two():
    first, flipped = VARIANTS[:20], on_other_strand(VARIANTS.index)
    tables = [table.set_index("variant") for table in (first, flipped, VARIANTS)]
    union, placed = union_of(tables)
    pd.testing.assert_frame_equal(union, tables[2], check_dtype=False, check_index_type=False)
    assert [set(signs) for _, signs in placed] == [{1}] * 3


def test_a_cohort_of_mixed_strands_gives_no_evidence_on_a_t_and_c_g():
    mixed = on_other_strand(VARIANTS.index % 2 == 0), np.ones(P)
    result = smx.fit(smx.Cohorts({"a": data(FIRST, PLAIN), "b": data(SECOND, mixed)}))
    assert result.variants["z_b"].isna().tolist() == [j % 7 in (1, 4) for j in range(P)]
    assert "b: 12 A/T and C/G variant(s) were left out" in " ".join(result.diagnostics.notes)
    assert twins.true_sets(result, [CAUSAL]) == [True]


@pytest.mark.parametrize("at", range(3))
def test_only_the_cohort_of_mixed_strands_loses_variants(at):
    tables = [VARIANTS, on_other_strand(VARIANTS.index)]
    tables.insert(at, on_other_strand(VARIANTS.index % 2 == 0))
    _, placed = union_of([table.set_index("variant") for table in tables])
    assert [np.sum(signs == 0) for _, signs in placed] == [12 * (k == at) for k in range(3)]


def test_names_that_only_number_a_files_rows_do_not_overrule_positions():
    shifted = VARIANTS[1:].assign(variant=VARIANTS["variant"][:-1].to_numpy())
    found = match(Identities.of(shifted), Identities.of(VARIANTS))
    assert (found.pairs.partners.tolist(), found.is_on_another_build) == ([*range(1, P)], False)


def test_ids_with_other_alleles_in_them_are_other_variants():
    ours, theirs = (
        Identities.of(pd.DataFrame({"variant": names}))
        for names in (["rs1_A_G", "rs2_A_G"], ["rs1_A_T", "rs2"])
    )
    assert match(ours, theirs).pairs.rows.tolist() == [1]


def test_a_position_is_on_one_chromosome():
    assert not len(
        match(
            Identities.of(VARIANTS.assign(variant="", chromosome="2")), Identities.of(VARIANTS)
        ).pairs.rows
    )


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ({"a": 1, "c": 2}, {"b": 1, "a": 1, "c": 2}, [1, 0, 2]),
        ({0: 1, 1: 1, 2: 2}, {0: 1, 1: 1, 2: 2}, [0, 1, 2]),
        ({"s1": 1, "s2": 2}, {"s1": 2, "s2": 1}, [1, 0]),
    ],
    ids=["by name at one position", "in order at one position", "by position, if as good"],
)
def test_cohorts_without_alleles_share_their_variants(first, second, rows):
    _, (_, placed) = union_of([pd.Series(each).to_frame("position") for each in (first, second)])
    assert (placed.rows.tolist(), set(placed.signs)) == (rows, {1})


def test_colocalisation_needs_no_agreement_on_a_lone_allele():
    ours, theirs = (
        TraitVariants(pd.DataFrame({"position": [1], "effect_allele": a})) for a in "AG"
    )
    assert np.ravel(shared(ours, theirs)).tolist() == [0, 0]


def test_positions_may_count_from_zero():
    tables = [pd.DataFrame({"position": positions}) for positions in ([0, 1, 2], [0, 2])]
    union, (_, placed) = union_of(tables)
    assert (len(union), placed.rows.tolist()) == (3, [0, 2])
