import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.io.genotypes import open_genotypes, plink
from susiemix_ppl.io.people.values import read_covariates
from susiemix_ppl.variants.region import Region

DOSAGES = np.array([[0, 1.25, 2, np.nan], [2, 0, 0.5, 1], [1, 1, 0, 0]])
PEOPLE = ["a", "b", "c", "d"]
VCF_HEADER = (
    "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n"
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\td\n"
)


def write_vcf(folder):
    rows = (
        f"chr1\t{j + 1}00\tv{j}\tA\tG\t.\t.\t.\tDS\t" + "\t".join(map(str, row)).replace("nan", ".")
        for j, row in enumerate(DOSAGES)
    )
    (folder / "g.vcf").write_text(VCF_HEADER + "\n".join(rows) + "\n")
    return folder / "g.vcf"


def write_indexed_vcf(folder):
    return pytest.importorskip("pysam").tabix_index(str(write_vcf(folder)), preset="vcf")


def write_pgen(folder):
    with pytest.importorskip("pgenlib").PgenWriter(
        bytes(folder / "g.pgen"), 4, 3, False, dosage_present=True
    ) as writer:
        writer.append_dosages_batch(np.nan_to_num(DOSAGES, nan=-9))
    (folder / "g.psam").write_text("#IID\tSEX\n" + "".join(f"{name}\tNA\n" for name in PEOPLE))
    rows = "".join(f"1\t{j + 1}00\tv{j}\tA\tG\n" for j in range(3))
    (folder / "g.pvar").write_text("##source=x\n#CHROM\tPOS\tID\tREF\tALT\n" + rows)
    return folder / "g"


def write_bgen(folder):
    with pytest.importorskip("bgen").BgenWriter(str(folder / "g.bgen"), 4, PEOPLE) as writer:
        for j, row in enumerate(DOSAGES):
            probabilities = np.column_stack([1 - row / 2, 0 * row, row / 2])
            writer.add_variant(
                f"v{j}", f"v{j}", "01", (j + 1) * 100, ["A", "G"], probabilities, bit_depth=16
            )
    return folder / "g.bgen"


def write_unindexed_bgen(folder):
    path = write_bgen(folder)
    path.with_suffix(".bgen.bgi").unlink()
    return path


@pytest.mark.parametrize(
    "write", [write_vcf, write_indexed_vcf, write_pgen, write_bgen, write_unindexed_bgen]
)
def test_dosages_of_a_region_for_chosen_people(tmp_path, write):
    file = open_genotypes(write(tmp_path))
    variants = file.variants(Region("1", 100, 200))
    assert file.people["person"].tolist() == PEOPLE
    assert variants[["variant", "effect_allele"]].to_numpy().tolist() == [["v0", "G"], ["v1", "G"]]
    assert_allclose(
        file.dosages(variants, np.array([3, 1, 2])), DOSAGES[:2, [3, 1, 2]].T, atol=1e-3
    )
    assert file.variants(Region("2", 100, 200)).empty


def test_several_alt_alleles_and_haploid_calls(tmp_path):
    (tmp_path / "g.vcf").write_text(
        VCF_HEADER + "chr1\t5\t.\tA\tG,T\t.\t.\t.\tGT\t1/2\t2|2\t./.\t1\n"
    )
    file = open_genotypes(tmp_path / "g.vcf")
    assert_allclose(file.dosages(file.variants()).T, [[1, 0, np.nan, 2], [1, 2, np.nan, 0]])


@pytest.mark.parametrize("write", [write_vcf, write_indexed_vcf, write_pgen, write_unindexed_bgen])
def test_a_truncated_file_is_an_error(tmp_path, write):
    path = open_genotypes(write(tmp_path)).path
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(smx.InputError, match="truncated"):
        file = open_genotypes(path)
        file.dosages(file.variants())


def fitted(files, phenotype=None, covariates=None, **options):
    phenotype, covariates = (
        phenotype or files / "phenotype.tsv",
        covariates or files / "covariates.tsv",
    )
    return smx.fit(
        smx.read_individual_data(files / "genotypes.bed", phenotype, covariates, **options)
    )


def test_a_large_bed_is_kept_as_bytes(files, monkeypatch):
    expected = fitted(files).pip
    monkeypatch.setattr(plink, "_MOST_FLOATS", 0)
    assert_allclose(fitted(files).pip, expected)


LAYOUTS = {
    "shuffled": lambda t, path: t.sample(frac=1, random_state=0).to_csv(path, index=False),
    "FID last": lambda t, path: t[[*t.columns[1:], "FID"]].to_csv(path, index=False),
    "no header": lambda t, path: t.to_csv(path, sep=" ", index=False, header=False),
    "no FID": lambda t, path: t.drop(columns="FID").to_csv(path, sep=";", decimal=",", index=False),
    "tensorQTL": lambda t, path: t.drop(columns="FID").set_index("IID").T.to_csv(path, sep="\t"),
    "R": lambda t, path: (
        t.drop(columns="FID").set_index("IID").to_csv(path, sep=" ", index_label=False)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_people_are_matched_by_id_in_every_layout(files, tmp_path, layout):
    for name in ("phenotype", "covariates"):
        LAYOUTS[layout](twins.table(files / f"{name}.tsv"), tmp_path / name)
    assert_allclose(
        fitted(files, tmp_path / "phenotype", tmp_path / "covariates").pip,
        fitted(files).pip,
        atol=1e-9,
    )


def test_missing_values_and_case_coding(files, tmp_path):
    table = twins.table(files / "phenotype.tsv")
    table["case"] = np.where(table["trait"] > table["trait"].median(), 2, 1)
    table.loc[:9, "case"], table.loc[:4, "trait"] = -9, np.nan
    table["unclear"] = table["case"].clip(0)
    table.to_csv(tmp_path / "y", sep="\t", index=False)
    assert fitted(files, tmp_path / "y", trait="trait").provenance["n"] == 1495
    binary = fitted(files, tmp_path / "y", trait="case")
    assert (binary.provenance["n"], binary.provenance["effect_units"]) == (
        1490,
        ["log odds ratio per allele"],
    )
    for trait, cause in {None: "Choose one of the 3 traits", "unclear": "0, 1 and 2"}.items():
        with pytest.raises(smx.InputError, match=cause):
            fitted(files, tmp_path / "y", trait=trait)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(IID="x" + t["IID"]), "No sample ID"),
        (lambda t: pd.concat([t, t[:1].assign(age=1)]), "more than once"),
        (lambda t: t.assign(age=["6O", *t["age"][1:]]), "'6O'"),
    ],
)
def test_mistakes_in_covariates_are_named(files, tmp_path, change, cause):
    change(twins.table(files / "covariates.tsv")).to_csv(tmp_path / "c", index=False)
    with pytest.raises(smx.InputError, match=cause):
        fitted(files, covariates=tmp_path / "c")


def test_one_cohort_in_every_format(shared):
    cohort = shared / "data" / "one_cohort"
    bed, *others = (
        smx.fit(
            smx.read_individual_data(
                cohort / f"cohort.{kind}", cohort / "pheno.txt", cohort / "covar.txt"
            )
        )
        for kind in ("bed", "vcf", "bgen")
    )
    for other in others:
        assert_allclose(other.pip, bed.pip, atol=1e-6)
    for name in (
        "p19_ci.assoc.linear",
        "p19_noci.assoc.linear",
        "p2a35.PHENO1.glm.linear",
        "p2a35_log10.PHENO1.glm.linear",
    ):
        fit = smx.fit(smx.read_summary_stats(cohort / name, panel=cohort / "cohort.bed"))
        assert twins.members(fit) == twins.members(bed)


def test_tensorqtls_own_covariates(shared):
    people = pd.DataFrame({"family": "0", "person": ["HG00097", "HG00096"]})
    table, _ = read_covariates(shared / "data/formats/GEUVADIS.445_samples.covariates.txt", people)
    assert table[0].tolist() == [-0.0243, -0.0240]
