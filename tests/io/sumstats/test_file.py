import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

import susiemix_ppl as smx
from susiemix_ppl.io.table import layout

# In each, G raises the trait, by 0.2 ± 0.05, at position 100 of chromosome 1.
P = 2 * norm.sf(4)
FORMATS = {
    "PLINK 1.9": " CHR SNP BP A1 TEST NMISS BETA STAT P \n 1 rs1 100 G ADD 99 .2 4 0 \n 1 rs1 100 G COV1 99 1 9 0 ",
    "PLINK 2": "#CHROM\tPOS\tID\tREF\tALT\tA1\tTEST\tOBS_CT\tOR\tLOG(OR)_SE\n1\t100\trs1\tG\tA\tG\tADD\t99\t1.2214028\t.05",
    "REGENIE": f"##MASKS\nCHROM GENPOS ID ALLELE0 ALLELE1 N TEST BETA SE CHISQ LOG10P EXTRA\n1 100 rs1 A G 99 ADD .2 .07 16 {-np.log10(P)} NA\n1 100 rs1 A G 99 ADD-CONDTL 1 1 1 1 NA",
    "BOLT-LMM": "SNP\tCHR\tBP\tGENPOS\tALLELE1\tALLELE0\tBETA\tSE\tP_BOLT_LMM_INF\nrs1\t1\t100\t0.4\tG\tA\t.2\t.05\t6e-5",
    "SAIGE": f"CHR\tPOS\tMarkerID\tAllele1\tAllele2\tAF_Allele2\tBETA\tSE\tTstat\tp.value\nchr1\t100\trs1\tA\tG\t.1\t.2\t.07\t80\t{P}",
    "fastGWA": "CHR\tSNP\tPOS\tA1\tA2\tN\tAF1\tT\tBETA\tSE\tP\n1\trs1\t100\tG\tA\t99\t.1\t80\t.2\t.05\t0",
    "METAL": f"MarkerName\tAllele1\tAllele2\tEffect\tStdErr\tlog(P)\tDirection\n1:100\tg\ta\t.0002\t.0001\t{np.log10(P)}\t+?",
    "GWAS Catalog": f"chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\tp_value\n1\t100\tG\tA\t.2\t#NA\t{P}",
    "GWAS Catalog (old)": "hm_chrom\thm_pos\thm_other_allele\thm_effect_allele\thm_beta\teffect_allele\tbeta\tstandard_error\n1\t100\tA\tG\t.2\tA\t-.2\t.05",
    "FinnGen": "#chrom\tpos\tref\talt\trsids\tmlogp\tbeta\tsebeta\n1\t100\tA\tG\t\t4.2\t.2\t.05",
    "REGENIE (HTP)": "Name Chr Pos Ref Alt Trait Model Effect LCI_Effect UCI_Effect Info\nrs1 1 100 A G y ADD-WGR-FIRTH 1.2214028 1.1073855 1.3471594 MAC=9",
    "GEMMA": "chr rs ps n_miss allele1 allele0 af beta se\n1 rs1 100 3 G A .1 .2 .05",
    "SNPTEST": "rsid chromosome position alleleA alleleB all_total frequentist_add_beta_1 frequentist_add_se_1\nrs1 1 100 A G 99 .2 .05\n# Completed successfully",
    "daner": "CHR SNP BP A1 A2 FRQ_A_60 FRQ_U_140 OR SE\n1 rs1 100 G A .1 .1 1.2214028 .05",
    "GWAS-VCF": "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n1\t100\trs1\tA\tG\t.\t.\t.\tSE:ES:LP\t.05:.2:.",
    "GTEx": "gene_id variant_id slope slope_se\ng chr1_100_A_G_b38 .2 .05",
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
        ("snp beta se\nrs1 .1 .5 .8\n", "name missing"),
        ("chr pos z\n1 5 1 9\n1 6 1 9\n", "name missing"),
        ("snp,z,n\nrs1,1,9\nrs2,1\nrs3,1,9,9\n", "Line 3 .* 2 field"),
        ('snp,z\n"rs1,1\nrs2",2\nrs3,3\n', "Line 2 .* quote"),
        ("snp pos z\nrs1 100.5 1\n", "no base position"),
        ("snp z\nrs1 1.5\nrs2 2,5\n", "one decimal mark"),
        (gzip.compress(b"snp z\n" + b"rs1 1\n" * 9999)[:-20], "truncated"),
        (bytes(range(256)), "not UTF-8"),
        ("snp z\nrs1 high\n", "'high'"),
        ("snp\tz\tn\nrs1\t1\t12,345\n", "thousands"),
        ("snp beta\nrs1 1\n", "no signed z"),
        ("snp beta p\nrs1 1 7.3\n", "--minus-log10-p-column NAME for base 10"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(smx.InputError, match=cause):
        read(tmp_path, content)


def test_a_region_is_the_same_from_blocks_parquet_and_an_index(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_BLOCK_CHARACTERS", 500)
    table = pd.DataFrame(
        {
            "chr": np.repeat(["chr1", "chr2"], 300),
            "pos": np.tile(range(1, 301), 2),
            "z": np.arange(600) / 100,
        }
    )
    table.to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    table.to_parquet(tmp_path / "s.parquet")
    pytest.importorskip("pysam").tabix_index(
        str(tmp_path / "s.tsv"), seq_col=0, start_col=1, end_col=1, line_skip=1, keep_original=True
    )
    for name in ("s.tsv", "s.parquet", "s.tsv.gz"):
        assert_allclose(
            smx.read_sumstats(tmp_path / name, "2:100-200").table["z"], np.arange(399, 500) / 100
        )


def test_the_index_of_an_earlier_file_is_not_used(tmp_path):
    pysam, plain = pytest.importorskip("pysam"), tmp_path / "s.tsv"
    plain.write_text("#chr\tpos\tz\n1\t5\t1\n")
    path = pysam.tabix_index(str(plain), seq_col=0, start_col=1, end_col=1)
    plain.write_text("#chr\tpos\tz\n1\t5\t1\n1\t6\t2\n")
    pysam.tabix_compress(str(plain), path, force=True)
    assert smx.read_sumstats(path, "1:1-9").table["z"].tolist() == [1, 2]


@pytest.mark.parametrize("name", ["23", "chrX", "25"])
def test_a_region_on_x_is_found_under_any_of_its_names(tmp_path, name):
    table = read(tmp_path, f"chr pos z\n1 5 1\n{name} 5 2\n", region="X:1-9").table
    assert table[["chromosome", "z"]].to_numpy().tolist() == [["X", 2]]


REAL = {
    "chr1.finemap_sumstats.txt.gz": ("PolyFun", "T", 0.85233),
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
    assert (stats.format, first.get("effect_allele"), pytest.approx(first["z"], rel=1e-4)) == REAL[
        name
    ]


@pytest.mark.parametrize("name", ["QTD000584.credible_sets.tsv", "QTD000584.lbf_variable.txt"])
def test_real_outputs_are_not_taken_for_input(shared, name):
    with pytest.raises(smx.InputError, match="fine-mapping output"):
        smx.read_sumstats(shared / "data" / "formats" / name)


@pytest.mark.parametrize(
    ("content", "choices", "trait"),
    [
        ("phenotype_id snp z\ng1 rs1 1\ng2 rs2 2\n", "g1, g2", "g2"),
        ("gene snp z\ng1 rs1 1\ng2 rs1 2\n", "g1, g2", "g2"),
        ("trait tissue snp z\na x rs1 1\na y rs1 2\nb y rs1 3\n", "a,x, a,y, b,y", "a,y"),
        ("chr pos ref alt beta_AFR se_AFR beta_EUR se_EUR\n1 5 A G 1 1 6 3\n", "AFR, EUR", "EUR"),
        ("CHROM GENPOS ALLELE0 ALLELE1 BETA.Y1 LOG10P.Y1 BETA.Y2 SE.Y2 LOG10P.Y2\n1 5 A G 1 1 6 3 NA\n", "Y1, Y2", "Y2"),
        ("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b\n1 5 . A G . . . ES:SE 1:1 6:3\n", "a, b", "b"),
    ],
)  # fmt: skip
def test_one_of_several_traits_is_chosen(tmp_path, content, choices, trait):
    for asked in (None, "absent"):
        with pytest.raises(smx.InputError, match=f"--trait NAME: {choices}"):
            read(tmp_path, content, trait=asked)
    assert read(tmp_path, content, trait=trait).table["z"].tolist() == [2]


def test_the_nearest_gene_is_no_trait(tmp_path):
    assert len(read(tmp_path, "gene snp z\ng1 rs1 1\ng2 rs2 2\ng3 rs2 2\n").table) == 3


def test_traits_in_a_column_of_unknown_name_are_not_mixed(tmp_path):
    rows = "".join(f"{k} rs{j} {j + k}\n" for k in (1, 2) for j in range(9))
    with pytest.raises(smx.InputError, match="several times"):
        read(tmp_path, "assay snp z\n" + rows)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("snp beta se p eaf info\nrs1 .2 .1 .0455 .7 .9", {"beta": 0.2, "se": 0.1, "p": 0.0455, "frequency": 0.7, "info": 0.9}),
        ("snp ref alt ea af_alt z\nrs1 A G A .1 1", {"other_allele": "G", "frequency": 0.9}),
        ("variant minor_allele minor_AF n_complete_samples tstat\n1:5:A:G A .1 99 2", {"effect_allele": "G", "frequency": 0.9, "n": 99}),
        ("snp a1 z\nrs1_A_G A 1", {"effect_allele": "A", "other_allele": "G"}),
        ("snp or ci num_cases num_controls\nrs1 2 1,4 6 14", {"z": 1.959964, "cases": 6, "controls": 14}),
        ("Ref Alt Model Effect LCI_Effect UCI_Effect Num_Cases\nA G ADD-WGR-LR 2 0 4 99", {"beta": 2, "z": 1.959964, "n": 99}),
        ("snp a1 a2 FRQ_A_60 FRQ_U_140 z\nrs1 G A .1 .2 1", {"cases": 60, "controls": 140}),
        ("snp tested z\n1:5:A:G A 1", {"effect_allele": None}),
        ("snp z n_miss\nrs1 1 5", {"n": None}),
        ("snp z neff\nrs1 1 812.3456", {"n": 812.3456}),
        ("snp z neff\nrs1 0.5 812.346", {"n": 812.346}),
        ("snp;pos;z;n\nrs1;1.000.000;0,5;12.000", {"position": 1e6, "z": 0.5, "n": 12000}),
    ],
)  # fmt: skip
def test_what_a_row_says_besides_z(tmp_path, content, expected):
    row = read(tmp_path, content).table.iloc[0]
    assert {name: row.get(name) for name in expected} == pytest.approx(expected)
