import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import susiemix_ppl as smx
from susiemix_ppl.io.annotations.by_variant import read_annotations, read_weights

VARIANTS = pd.DataFrame(
    {"chromosome": "X", "position": [10, 20, 30], "effect_allele": "A", "other_allele": "G"},
    ["a", "b", "c"],
)


@pytest.mark.parametrize(
    "content",
    [
        "variant,coding\nb,0\na,1\n",
        "SNP\tcoding\na\tTRUE\nb\tFALSE\nc\tTRUE\nc\tFALSE\n",
        "CHR BP SNP CM base coding\n23 10 rs1 0 1 1\n23 20 rs2 0 1 0\n",
        "CHR BP A1 A2 coding\nchrX 10 G A 1\nchrX 10 T A 0\nchrX 20 a g 0\nchrX 30 A C 1\n",
        "variant coding\nchrX_10_G_A 1\nchrX_20_G_A 0\n",
    ],
)
def test_tables_match_by_name_or_by_place(tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    found = read_annotations(tmp_path / "a.txt")
    assert found.names == ["coding"]
    for each in (found, found.stored(tmp_path / "kept")):
        np.testing.assert_array_equal(each.of(VARIANTS)[:, 0], [1, 0, np.nan])


def test_parquet_files_by_chromosome(tmp_path):
    for chromosome, name in {1: "a", 2: "c"}.items():
        table = pd.DataFrame({"SNP": [name], "coding": True, "score": chromosome})
        table.to_parquet(tmp_path / f"{chromosome}.annot.parquet")
    values = read_annotations(tmp_path / "{chrom}.annot.parquet").of(VARIANTS)
    np.testing.assert_array_equal(values, [[1, 1], [np.nan, np.nan], [1, 2]])


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12)), min_size=1, max_size=6))
def test_intervals_hold_their_ends_but_not_their_starts(tmp_path_factory, spans):
    path = tmp_path_factory.mktemp("bed") / "open.bed"
    rows = [f"chr23\t{start}\t{start + size}\n" for start, size in spans]
    path.write_text("".join([*rows, "chr1\t0\t99\tother\n"]).replace("\n", "\t.\n", len(rows)))
    found = read_annotations(path)
    inside = [any(start < at <= start + size for start, size in spans) for at in (10, 20, 30)]
    assert found.names == ["open", "other"]
    assert found.of(VARIANTS).T.tolist() == [inside, [0, 0, 0]]


def test_peaks_with_names_of_their_own_are_one_annotation(tmp_path):
    (tmp_path / "atac.bed").write_text("".join(f"1\t{k}\t{k + 1}\tpeak{k}\n" for k in range(30)))
    assert read_annotations(tmp_path / "atac.bed").names == ["atac"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("g.bedGraph", "X 0 10 2\nX 10 20 0\n", [2, 0, 0]),
        ("g.txt", "track type=bedGraph\nX 0 10 -3\nX 25 30 7\n", [-3, 0, 7]),
        ("g.bed", "X 0 10 0.25\nX 5 20 0.75\n", [0.5, 0.75, 0]),
        ("g.bed", "X 0 10\nX 20 20\n", [1, 0, 0]),
        ("g.tsv", "SNP coding\na 1\nb NA\nc 1\n", [1, 0, 1]),
        ("g.tsv", "SNP score\na 1\nb NA\nc 2\n", [1, np.nan, 2]),
    ],
)
def test_scores_empty_features_and_marks(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    np.testing.assert_array_equal(read_annotations(tmp_path / name).of(VARIANTS).T, [expected])


def test_a_missing_weight_is_not_taken_for_zero(tmp_path):
    (tmp_path / "w.tsv").write_text("SNP weight\na 1\nb NA\nc 1\n")
    np.testing.assert_array_equal(read_weights(tmp_path / "w.tsv").of(VARIANTS).T, [[1, np.nan, 1]])


def test_an_insertion_and_a_deletion_at_one_place_are_two_variants(tmp_path):
    (tmp_path / "i.annot").write_text("CHR BP SNP A1 A2 C\nX 10 rs1 A AT 1\nX 10 rs2 AT A 0\n")
    both = VARIANTS[:2].assign(position=10, effect_allele=["AT", "A"], other_allele=["A", "AT"])
    assert read_annotations(tmp_path / "i.annot").of(both).tolist() == [[0], [1]]


def test_a_thin_annot_file_is_read_beside_its_bim(tmp_path):
    (tmp_path / "t.X.annot").write_text("ANNOT\n0\n1\n0\n")
    with pytest.raises(smx.InputError, match=r"beside it, as t\.X\.bim"):
        read_annotations(tmp_path / "t.X.annot")
    lines = [f"X rs{k} 0 {k} A G\n" for k in (10, 20, 30, 40)]
    (tmp_path / "t.X.bim").write_text("".join(lines[:3]))
    assert read_annotations(tmp_path / "t.X.annot").of(VARIANTS).T.tolist() == [[0, 1, 0]]
    (tmp_path / "t.X.bim").write_text("".join(lines))
    with pytest.raises(smx.InputError, match="has 3 rows"):
        read_annotations(tmp_path / "t.X.annot")


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_annotations, "SNP kind\na missense\n", "not a plain number"),
        (read_annotations, "SNP\na\n", "only lists variants"),
        (read_annotations, "".join(f"1 {k} {k + 1} {k % 30}\n" for k in range(60)), "bedGraph"),
        (read_annotations, "1 0 9 0.5\n1 9 20 0.25\n1 20 30 #DIV/0!\n", "not a plain number"),
        (read_annotations, "1 0 9 enh\n1 9 20 ENH\n", "both 'enh' and 'ENH'"),
        (read_weights, "SNP x y\na 1 2\n", "Name it weight"),
        (read_weights, "SNP Z SNPVAR\na 1 -2\n", "negative"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, read, content, cause):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(smx.InputError, match=cause):
        read(tmp_path / "a.txt")
