import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import susiemix_ppl as smx

# 36 numbers are both a square of 6 and a triangle of 8, and 36 doubles are 72 singles.
R = np.corrcoef(np.random.default_rng(0).normal(size=(8, 20)))
NAMES = [f"rs{j}" for j in range(8)]


def ragged(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


WRITERS = {
    "tabs.ld": lambda path: np.savetxt(path, R, delimiter="\t"),
    "spaces.ld.gz": lambda path: np.savetxt(path, R, newline=" \r\n"),
    "commas.csv": lambda path: pd.DataFrame(R, NAMES, NAMES).to_csv(path),
    "header.tsv": lambda path: pd.DataFrame(R, columns=NAMES).to_csv(path, sep="\t", index=False),
    "decimal.csv": lambda path: pd.DataFrame(R).to_csv(
        path, sep=";", decimal=",", index=False, header=False
    ),
    "pandas.csv": lambda path: pd.DataFrame(R).to_csv(path),
    "r.csv": lambda path: pd.DataFrame(R, list("12345678"), [f"V{j}" for j in range(1, 9)]).to_csv(
        path, quoting=csv.QUOTE_NONNUMERIC
    ),
    "zeros.ld": lambda path: np.savetxt(path, np.tril(R)),
    "lower.ld": lambda path: ragged(path, (row[: j + 1] for j, row in enumerate(R))),
    "upper.ld": lambda path: ragged(path, (row[j:] for j, row in enumerate(R))),
    "plain.npy": lambda path: np.save(path, R.astype(np.float32)),
    "one.npz": lambda path: np.savez(path, R),
    "polyfun.npz": lambda path: sparse.save_npz(
        path, sparse.coo_matrix(np.tril(R) - np.eye(8) / 2)
    ),
    "double.ld.bin": R.tofile,
    "single.ld.bin": R.astype(np.float32).tofile,
    "triangle.ld.bin": R[np.tril_indices(8)].tofile,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_matrix(tmp_path, name):
    WRITERS[name](tmp_path / name)
    matrix, variants = smx.read_ld(tmp_path / name)
    assert_allclose(matrix, R, atol=1e-7)
    if name in {"commas.csv", "header.tsv"}:
        assert variants["variant"].tolist() == NAMES


@pytest.mark.parametrize(
    "name", ["tabs.ld", "spaces.ld.gz", "plain.npy", "one.npz", "double.ld.bin"]
)
def test_a_truncated_matrix_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(smx.InputError, match="truncated"):
        smx.read_ld(path)


def test_a_list_beside_the_matrix_puts_the_variants_in_order(files, tmp_path):
    table, matrix = pd.read_csv(files / "sumstats.tsv", sep="\t"), np.load(files / "ld.npy")
    matrix[::-1, ::-1].tofile(tmp_path / "x.vcor1.bin")
    table["variant"][::-1].to_csv(tmp_path / "x.vcor1.bin.vars", index=False, header=False)
    listed, ordered = (
        smx.fit(smx.read_summary_stats(files / "sumstats.tsv", ld=ld)).pip
        for ld in (tmp_path / "x.vcor1.bin", files / "ld.npy")
    )
    assert_allclose(listed[ordered.index], ordered, atol=1e-5)


def test_variants_that_do_not_vary_are_dropped(files, tmp_path):
    matrix = np.load(files / "ld.npy")
    matrix[0] = matrix[:, 0] = np.nan
    np.savetxt(tmp_path / "ld", matrix)
    fit = smx.fit(smx.read_summary_stats(files / "sumstats.tsv", ld=tmp_path / "ld"))
    assert fit.diagnostics.set_aside == (("snp1", "does not vary in the LD reference"),)


@pytest.mark.parametrize(
    "name",
    [
        "keep.ld",
        "keep_f32.ld.bin",
        "keep_f64.ld.bin",
        "keep_sq0.ld",
        "keep_tri_f32.ld.bin",
        "matrixflag.ld",
    ],
)
def test_plinks_matrices(shared, name):
    cohort = shared / "data" / "one_cohort"
    data = smx.read_summary_stats(
        cohort / "p19_ci.assoc.linear", ld=cohort / f"p19_{name}", ld_variants=cohort / "cohort.bim"
    )
    assert [found.variants for found in smx.fit(data).credible_sets] == [
        ["rs1886340"],
        ["rs10914958"],
    ]


@pytest.mark.parametrize(
    ("name", "cause"), [("r2", "r²"), ("table", "list of pairs"), ("default", "keep-allele-order")]
)
def test_plinks_other_outputs_are_refused_by_name(shared, name, cause):
    cohort = shared / "data" / "one_cohort"
    with pytest.raises(smx.InputError, match=cause):
        smx.read_summary_stats(
            cohort / "p19_ci.assoc.linear",
            ld=cohort / f"p19_{name}.ld",
            ld_variants=cohort / "cohort.bim",
        )
