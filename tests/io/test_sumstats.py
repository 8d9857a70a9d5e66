import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

import susiemix_ppl as smx
from susiemix_ppl.io import text

# In each, G raises the trait, by 0.2 ± 0.05, at position 100 of chromosome 1.
P = 2 * norm.sf(4)
FORMATS = {
    "PLINK 1.9": " CHR SNP BP A1 TEST NMISS BETA STAT P \n 1 rs1 100 G ADD 99 .2 4 0 \n 1 rs1 100 G COV1 99 1 9 0 ",
    "PLINK 2": "#CHROM\tPOS\tID\tREF\tALT\tA1\tTEST\tOBS_CT\tOR\tLOG(OR)_SE\n1\t100\trs1\tG\tA\tG\tADD\t99\t1.2214028\t.05",
    "REGENIE": "##MASKS\nCHROM GENPOS ID ALLELE0 ALLELE1 N TEST BETA SE CHISQ LOG10P EXTRA\n1 100 rs1 A G 99 ADD .2 .07 16 4.2 NA\n1 100 rs1 A G 99 ADD-CONDTL 1 1 1 1 NA",
    "BOLT-LMM": "SNP\tCHR\tBP\tGENPOS\tALLELE1\tALLELE0\tBETA\tSE\tP_BOLT_LMM_INF\nrs1\t1\t100\t0.4\tG\tA\t.2\t.05\t6e-5",
    "SAIGE": f"CHR\tPOS\tMarkerID\tAllele1\tAllele2\tAF_Allele2\tBETA\tSE\tTstat\tp.value\nchr1\t100\trs1\tA\tG\t.1\t.2\t.07\t80\t{P}",
    "fastGWA": "CHR\tSNP\tPOS\tA1\tA2\tN\tAF1\tT\tBETA\tSE\tP\n1\trs1\t100\tG\tA\t99\t.1\t80\t.2\t.05\t0",
    "METAL": f"MarkerName\tAllele1\tAllele2\tEffect\tStdErr\tlog(P)\tDirection\n1:100\tg\ta\t.0002\t.0001\t{np.log10(P)}\t+?",
    "GWAS Catalog": f"chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\tp_value\n1\t100\tG\tA\t.2\t#NA\t{P}",
    "GWAS Catalog (old)": "hm_chrom\thm_pos\thm_other_allele\thm_effect_allele\thm_beta\teffect_allele\tbeta\tstandard_error\n1\t100\tA\tG\t.2\tA\t-.2\t.05",
    "FinnGen": "#chrom\tpos\tref\talt\trsids\tmlogp\tbeta\tsebeta\n1\t100\tA\tG\t\t4.2\t.2\t.05",
    "PolyFun": "SNP CHR BP A1 A2 Z N\nrs1 01 100 G A 4 99",
    "a plain table": f"chrom,pos,EA,NEA,b,-log10(p)\n1,100,G,A,.2,{-np.log10(P)}",
}


def read(tmp_path, content, **options):
    path = tmp_path / "sumstats"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return smx.read_sumstats(path, **options)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_right_allele_and_z(tmp_path, name):
    stats = read(tmp_path, FORMATS[name])
    (row,) = stats.table.itertuples()
    assert stats.format == name
    assert (row.chromosome, row.position, row.effect_allele) == ("1", 100, "G")
    assert getattr(row, "other_allele", "A") == "A"
    assert row.z == pytest.approx(4, abs=1e-5)


def test_a_p_value_below_the_float_range(tmp_path):
    z = read(tmp_path, "snp beta p\na -1 1e-400\nb 1 0\n").table["z"]
    assert norm.logsf(-z[0]) == pytest.approx(-400 * np.log(10) - np.log(2))
    assert np.isnan(z[1])


def test_a_failed_test_is_a_fault(tmp_path):
    rows = "ID A1 OBS_CT T_STAT ERRCODE\na G 9 1 .\nb G 9 NA CONST_OMITTED_ALLELE\nc G 9 NA .\n"
    faults = ["", "its test failed: CONST_OMITTED_ALLELE", "it has no test statistic"]
    assert read(tmp_path, rows).table["fault"].tolist() == faults


def test_flags_name_the_columns(tmp_path):
    table = read(tmp_path, "key score\nrs1 -2.5\n", columns={"variant": "key", "z": "score"}).table
    assert table[["variant", "z"]].to_numpy().tolist() == [["rs1", -2.5]]


ROWS = [
    ["SNP", "CHR", "BP", "A1", "A2", "Z"],
    ["rs1", "1", "100", "A", "G", "1.5"],
    ["rs2", "X", "200", "T", "C", "-2.25"],
]


@given(
    separator=st.sampled_from(["\t", " ", "   ", ",", ", ", ";"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    above=st.sampled_from(["", "\ufeff", "# made by us\n", "Results, 2024\n\n"]),
    spelling=st.sampled_from([str, str.lower, '"{}"'.format]),
    decimal_comma=st.booleans(),
    compressed=st.booleans(),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(
    tmp_path, separator, ending, above, spelling, decimal_comma, compressed
):
    point = "," if decimal_comma and "," not in separator else "."
    lines = (separator.join(spelling(cell.replace(".", point)) for cell in row) for row in ROWS)
    content = (above + ending.join(lines)).encode()
    table = read(tmp_path, gzip.compress(content) if compressed else content).table
    columns = ["variant", "chromosome", "position", "effect_allele", "z"]
    assert table[columns].to_numpy().tolist() == [
        ["rs1", "1", 100, "A", 1.5],
        ["rs2", "X", 200, "T", -2.25],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("snp\tbeta\tse\nrs1\t1\t1\nrs2\t1", "Line 3 .* truncated"),
        ("snp beta se\n1 rs1 1 1\n", "name missing"),
        (gzip.compress(b"snp z\n" + b"rs1 1\n" * 9999)[:-20], "truncated"),
        ("snp z\nrs1 1\n".encode("utf-16"), "not UTF-8"),
        ("snp z\nrs1 high\n", "'high'"),
        ("snp\tz\tn\nrs1\t1\t12,345\n", "thousands"),
        ("snp beta\nrs1 1\n", "no signed z"),
        ("snp beta p\nrs1 1 7.3\n", "−log10"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(smx.InputError, match=cause):
        read(tmp_path, content)


def test_a_region_is_the_same_from_blocks_parquet_and_an_index(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 500)
    table = pd.DataFrame(
        {"chr": np.repeat(["chr1", "chr2"], 300), "pos": np.tile(range(1, 301), 2), "z": range(600)}
    )
    table.to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    table.to_parquet(tmp_path / "s.parquet")
    pytest.importorskip("pysam").tabix_index(
        str(tmp_path / "s.tsv"), seq_col=0, start_col=1, end_col=1, line_skip=1, keep_original=True
    )
    for name in ("s.tsv", "s.parquet", "s.tsv.gz"):
        assert_allclose(smx.read_sumstats(tmp_path / name, "2:100-200").table["z"], range(399, 500))


REAL = {
    "chr1.finemap_sumstats.txt.gz": ("PolyFun", "T", 0.85233),
    "empty_stderr_GCST01.h.tsv": ("GWAS Catalog", "G", 0.1 / 0.14826),
    "finngen_R9_AB1_ACTINOMYCOSIS.gz": ("FinnGen", "A", -0.379548 / 1.78372),
    "gbmi_copd.snp": ("FINEMAP", None, -0.031147 / 0.013345),
    "genotype_100markers_marker_bgen_Firth.txt": ("SAIGE", "C", norm.ppf(0.932233 / 2)),
    "genotype_100markers_marker_vcf_cond.txt": ("SAIGE", "C", norm.ppf(0.933054 / 2)),
    "new_format_GCST90293086.h.tsv.gz": ("GWAS Catalog", "G", 0.0337379 / 0.00989031),
    "old_format_GCST006090.h.tsv.gz": ("GWAS Catalog (old)", "A", -0.06619 / 0.04952),
    "test_bin_out_firth_Y1.regenie": ("REGENIE", "1", 0.113736**0.5),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(shared, name):
    stats = smx.read_sumstats(shared / "data" / "formats" / name)
    first = stats.table.iloc[0]
    assert (stats.format, first.get("effect_allele"), pytest.approx(first["z"])) == REAL[name]


@pytest.mark.parametrize("name", ["QTD000584.credible_sets.tsv", "QTD000584.lbf_variable.txt"])
def test_real_outputs_are_not_taken_for_input(shared, name):
    with pytest.raises(smx.InputError, match="fine-mapping output"):
        smx.read_sumstats(shared / "data" / "formats" / name)


def test_one_of_several_traits_is_chosen(tmp_path):
    rows = "phenotype_id snp z\ng1 rs1 1\ng2 rs1 2\n"
    with pytest.raises(smx.InputError, match="--trait NAME: g1, g2"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, trait="g2").table["z"].tolist() == [2]
