"""Every kind of table, as R, pandas and Excel save it."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.checks import refuse_missing_codes
from susiemix_ppl.io.people.phenotype_bed import read_phenotype_bed
from susiemix_ppl.io.people.values import read_covariates, read_phenotype
from susiemix_ppl.io.table.small import small_table
from susiemix_ppl.io.variant_lists import read_variant_list
from susiemix_ppl.run.loci import read_regions


def like_r(table, path, **options):
    table.rename(index=lambda k: str(k + 1)).to_csv(path, quoting=csv.QUOTE_NONNUMERIC, **options)


SAVERS = {
    "to_csv": lambda t, path: t.to_csv(path),
    "to_csv with tabs": lambda t, path: t.to_csv(path, sep="\t"),
    "to_csv twice": lambda t, path: t.reset_index(names="Unnamed: 0").to_csv(path, index=False),
    "a subset": lambda t, path: t.rename(index=lambda k: 2 * k + 2).to_csv(path),
    "write.csv": like_r,
    "write.csv2": lambda t, path: like_r(t, path, sep=";", decimal=","),
    "write.table": lambda t, path: like_r(t, path, sep=" ", index_label=False),
    "unquoted": lambda t, path: t.to_csv(path, sep="\t", index_label=False),
    "UTF-16": lambda t, path: t.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "cp1252": lambda t, path: t.to_csv(path, index=False, encoding="cp1252"),
}
NAMES = ["Müller", "v2", "v3", "v4"]
PEOPLE = pd.DataFrame({"family": "0", "person": list(map(str, range(40)))})


@pytest.fixture(params=SAVERS)
def saved(request, tmp_path):
    def save(table):
        SAVERS[request.param](pd.DataFrame(table), tmp_path / "table")
        return tmp_path / "table"

    return save


@pytest.fixture
def typed(tmp_path):
    def save(content):
        (tmp_path / "table").write_text(content, encoding="utf-8")
        return tmp_path / "table"

    return save


def test_summary_statistics_and_variant_lists(saved):
    columns = {"chromosome": list("1122"), "position": [5, 6, 7, 8], "variant": NAMES}
    path = saved({**columns, "z": [0.5, -1, 2, 3]})
    table = smx.read_sumstats(path).table
    assert table["z"].tolist() == [0.5, -1, 2, 3]
    assert (
        table[list(columns)].to_dict("list") == columns == read_variant_list(path).to_dict("list")
    )


@pytest.mark.parametrize("header", [["chr", "start", "end", "name"], ["V1", "V2", "V3", "V4"]])
def test_regions(saved, header):
    rows = [[1, 1, 200, ""], [2, 10, 400, "Müller"], [3, 50, 600, "c"]]
    tasks = read_regions(saved(pd.DataFrame(rows, columns=header)), False)
    found = [(task.name, str(task.region)) for task in tasks]
    assert found == [("1:2-200", "1:2-200"), ("Müller", "2:11-400"), ("c", "3:51-600")]


@pytest.mark.parametrize("first", ["1\t9\t20\t", "1 9 20", "track name=x\n1\t9\t20"])
def test_a_region_without_a_name_is_kept(typed, first):
    rest = "\n2\t9\t20\tb\n3\t9\t20\tc\n"
    assert [task.name for task in read_regions(typed(first + rest), False)] == ["1:10-20", "b", "c"]


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("column", ["IID", "participant"])
def test_phenotypes_and_covariates(saved, kind, column):
    ids = np.random.default_rng(0).permutation(60)[:40]
    path = saved({column: ids.astype(kind), "größe": ids + 0.5})
    expected = {k: k + 0.5 for k in ids if k < 40}
    assert read_phenotype(path, PEOPLE, "größe")[0].to_dict() == expected
    assert read_covariates(path, PEOPLE)[0].to_dict() == {0: expected}


def test_row_numbers_are_not_ids(saved):
    with pytest.raises(smx.InputError, match="No sample ID"):
        read_phenotype(saved({"IID": [f"p{k}" for k in range(9)], "y": 0.5}), PEOPLE, "y")


def test_covariates_with_people_in_columns(saved):
    people = pd.DataFrame({"family": "0", "person": NAMES})
    table = pd.DataFrame([["age", 1.5, 2, 3, 4], ["pc", 5, 6, 7, 8]], columns=["id", *NAMES])
    assert read_phenotype(saved(table), people, "age")[0].tolist() == [1.5, 2, 3, 4]


def test_phenotype_bed(saved):
    rows = [[1, 9, 10, "Müller", 0.5, 1], [2, 19, 20, "", 2, 3]]
    table = pd.DataFrame(rows, columns=["#chr", "start", "end", "phenotype_id", "a", "b"])
    features, samples, values = read_phenotype_bed(saved(table))
    assert features.to_numpy().tolist() == [["Müller", "1", 10, 10], ["2:20-20", "2", 20, 20]]
    assert (samples, values.tolist()) == (["a", "b"], [[0.5, 1], [2, 3]])


@pytest.mark.parametrize("is_named", [True, False])
def test_ld(saved, is_named):
    R = np.corrcoef(np.random.default_rng(0).normal(size=(4, 9)))
    table = pd.DataFrame(R, NAMES, NAMES).reset_index(names="id") if is_named else R
    matrix, variants = smx.read_ld(saved(table))
    assert_allclose(matrix, R)
    assert variants["variant"].tolist() == NAMES if is_named else variants is None


@pytest.mark.parametrize("header", ["x", 0])
def test_a_list_of_ids(saved, header):
    assert read_variant_list(saved({header: NAMES}))["variant"].tolist() == NAMES


def test_row_names_can_be_the_ids(tmp_path):
    table = pd.DataFrame({"beta": [0.5, 1], "se": 0.5}, ["rs1", "rs2"])
    table.to_csv(tmp_path / "s.txt", sep=" ", index_label=False)
    table.to_parquet(tmp_path / "s.parquet")
    for name in ("s.txt", "s.parquet"):
        found = smx.read_sumstats(tmp_path / name).table
        assert found[["variant", "z"]].to_numpy().tolist() == [["rs1", 1], ["rs2", 2]]


@given(st.text(st.characters(categories=["L"]), min_size=1), st.sampled_from(["utf-8", "utf-16"]))
def test_any_name_is_decoded(tmp_path, name, encoding):
    (tmp_path / "table").write_text(f"IID\ty\n{name}\t1\n", encoding=encoding)
    assert small_table(tmp_path / "table")[1] == [name, "1"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,562 987 12", "thousands"),
        ("1,562 987 1,200.5", [1562, 987, 1200.5]),
        ("1,562 987 1,000,000", [1562, 987, 1e6]),
        ("1,562 987 0,5", [1.562, 987, 0.5]),
        ("1.562 987 0,5", [1562, 987, 0.5]),
        ("1.562 987 12", "thousands"),
        ("1.562 987 1.25", [1.562, 987, 1.25]),
        ("1.562 1.701", [1.562, 1.701]),
        ("−0.1 1\xa0562", [-0.1, 1562]),
        ('"1 2" 3', "quote"),
    ],
)
def test_marks_in_a_trait(typed, cells, expected):
    path = typed("IID\ty\n" + "".join(f"{k}\t{cell}\n" for k, cell in enumerate(cells.split(" "))))
    if isinstance(expected, str):
        with pytest.raises(smx.InputError, match=expected):
            read_phenotype(path, PEOPLE, None)
    else:
        assert read_phenotype(path, PEOPLE, None)[0].tolist() == expected


def test_a_first_region_with_thousands_marks_is_no_header(typed):
    tasks = read_regions(typed("1;1.000.000;2.000.000\n2;3.000.000;4.000.000\n"), False)
    assert [task.name for task in tasks] == ["1:1000001-2000000", "2:3000001-4000000"]


def test_a_phenotype_bed_without_names_loses_no_sample(typed):
    features, samples, _ = read_phenotype_bed(typed("chr start end a b\n1 9 10 0.5 1.5\n"))
    assert (features["name"].tolist(), samples) == (["1:10-10"], ["a", "b"])


def test_a_first_person_is_no_header(typed):
    path = typed("0 1 2\n0 2 1\n0 3 1\n0 4 2\n")
    assert read_phenotype(path, PEOPLE, None)[0].to_dict() == {1: 1, 2: 0, 3: 0, 4: 1}


def test_a_barcode_among_the_covariates_is_named(typed):
    path = typed("IID chip\n" + "".join(f"{k} R{k}C01\n" for k in range(40)))
    with pytest.raises(smx.InputError, match=r"chip .* barcode"):
        read_covariates(path, PEOPLE)


@pytest.mark.parametrize("codes", [[-1], [0], [-1, -3], [0, -9], [999]])
@pytest.mark.parametrize("n", [200, 200_000])
def test_missing_codes_in_a_trait_are_refused(codes, n):
    trait = np.r_[np.random.default_rng(0).normal(120, 10, n), codes * 3]
    with pytest.raises(smx.InputError, match="missing"):
        refuse_missing_codes("y", trait)
    refuse_missing_codes("y", trait + 0.5)


def test_zeros_and_ones_that_belong_are_no_codes():
    rng = np.random.default_rng(0)
    counts = [rng.poisson(mean, 5000) for mean in (0.05, 1, 5)]
    inflated = np.maximum(rng.normal(size=5000), 0)
    for trait in (*counts, inflated, rng.integers(-1, 2, 500), rng.normal(size=500).round()):
        assert refuse_missing_codes("y", trait) is None
