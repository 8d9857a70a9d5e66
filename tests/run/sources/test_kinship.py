import gzip

import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.run.sources import kinship as sources

N, REGION = 200, "1:1-1000000"
RNG = np.random.default_rng(0)
X = RNG.binomial(2, RNG.uniform(0.05, 0.95, (N // 10, 400))[np.arange(N) // 10])
VARIANTS = pd.DataFrame(
    {
        "variant": [f"v{j}" for j in range(400)],
        "chromosome": np.repeat(["1", "2", "3", "X"], 100),
        "position": np.tile(1000 * np.arange(1, 101), 4),
    }
).assign(effect_allele="A", other_allele="G")
OTHERS = X[:, 100:300] - X[:, 100:300].mean(axis=0)
K = OTHERS @ OTHERS.T / 200
Y = OTHERS @ RNG.normal(size=200) / 8 + RNG.normal(size=N)
EXPECTED = smx.IndividualData(X[:, :100], Y, kinship=K).locus.variants["z"].to_numpy()
PLAIN = twins.z_scores(X[:, :100], Y)
ORDER = RNG.permutation(N)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    people = write_bed(folder / "all.bed", X, VARIANTS)
    for name, own in VARIANTS.groupby("chromosome"):
        write_bed(folder / f"chr{name}.bed", X[:, own.index], own)
    people.assign(y=Y).to_csv(folder / "y.tsv", sep="\t", index=False)
    return folder, people


def locus(study, genotypes="all.bed", **options):
    folder = study[0]
    return smx.read_individual_data(
        folder / genotypes, folder / "y.tsv", region=REGION, **options
    ).locus


def write_vcf(folder, people):
    header = "##fileformat=VCFv4.2\n" + "".join(f"##contig=<ID={c}>\n" for c in "1234X")
    header += '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    header += "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people["IID"]])
    rows = (
        "\t".join(map(str, [v.chromosome, v.position, v.variant, *"GA...", "DS", *X[:, v.Index]]))
        for v in VARIANTS.itertuples()
    )
    (folder / "g.vcf").write_text("\n".join([header, *rows, ""]))
    return folder / "g.vcf"


def write_indexed_vcf(folder, people):
    return pytest.importorskip("pysam").tabix_index(str(write_vcf(folder, people)), preset="vcf")


def write_bgen(folder, people):
    path = folder / "g.bgen"
    with pytest.importorskip("bgen").BgenWriter(str(path), N, people["IID"].tolist()) as writer:
        for v in VARIANTS.itertuples():
            place = v.chromosome, v.position, ["G", "A"]
            writer.add_variant(v.variant, v.variant, *place, np.eye(3)[X[:, v.Index]])
    return path


@pytest.mark.parametrize("genotypes", ["all.bed", "chr{chrom}.bed"])
def test_kinship_is_from_the_other_autosomes_by_default(study, genotypes):
    found = locus(study, genotypes)
    assert_allclose(found.variants["z"], EXPECTED, atol=1e-3)
    assert np.abs(EXPECTED - PLAIN).max() > 1
    assert "from 200 variants on other chromosomes" in " ".join(found.notes)
    assert_allclose(locus(study, genotypes, no_kinship=True).variants["z"], PLAIN, atol=1e-6)


@pytest.mark.parametrize("write", [write_vcf, write_indexed_vcf, write_bgen])
def test_every_format_is_thinned_alike(study, tmp_path, write):
    path = write(tmp_path, study[1])
    assert_allclose(locus(study, path).variants["z"], EXPECTED, atol=1e-3)
    bed, other = open_genotypes(study[0] / "all.bed"), open_genotypes(path)
    assert other.extents() == bed.extents()
    for file in (bed, other):
        pieces = file.thinned([bed.extents()["2"]], 10_000, 2, np.arange(N))
        chosen = [0, 1, *(k + step for k in range(9, 99, 10) for step in (0, 1)), 99]
        assert_allclose(np.vstack([dosages for _, dosages in pieces]), X[:, 100:200].T[chosen])


def test_it_is_said_when_relatedness_is_not_modelled(study, monkeypatch):
    assert "no other autosome" in " ".join(locus(study, "chr1.bed").notes)
    monkeypatch.setattr(sources, "MOST_PEOPLE", N - 1)
    found = locus(study)
    assert "not modelled" in found.notes[0]
    assert "REGENIE" in found.notes[0]
    assert_allclose(found.variants["z"], PLAIN, atol=1e-6)


def test_a_damaged_chromosome_costs_only_its_own_variants(study, tmp_path):
    for path in study[0].glob("chr*"):
        (tmp_path / path.name).write_bytes(
            path.read_bytes()[: 50 if path.name == "chr3.bed" else None]
        )
    notes = " ".join(locus(study, tmp_path / "chr{chrom}.bed").notes)
    assert "from 100 variants" in notes
    assert "chr3.bed could not be used" in notes


def write_matrix(folder, people, kind):
    """In another order than the genotypes, wherever the format has IDs."""
    matrix, ids, path = K[np.ix_(ORDER, ORDER)], people.iloc[ORDER], folder / f"k.{kind}"
    rows, columns = np.tril_indices(N)
    lower = matrix[rows, columns]
    ids.to_csv(folder / "k.grm.id", sep="\t", header=False, index=False)
    ids[["IID"]].to_csv(folder / "k.rel.id", header=["#IID"], index=False)
    match kind:
        case "grm.bin":
            lower.astype("<f4").tofile(path)
            return folder / "k"
        case "grm.gz":
            np.savetxt(path, np.column_stack([rows + 1, columns + 1, 0 * rows + 200, lower]), "%g")
        case "grm.sp":
            np.savetxt(path, np.column_stack([rows, columns, lower]), "%g")
        case "rel.bin":
            matrix.tofile(path)
        case "rel.gz":
            lines = ("\t".join(map(str, row[: k + 1])) for k, row in enumerate(matrix))
            path.write_bytes(gzip.compress("\n".join(lines).encode()))
        case "cXX.txt":
            np.savetxt(path, K, delimiter="\t")
        case "csv":
            pd.DataFrame(matrix, ids["IID"], ids["IID"]).to_csv(path)
        case "counted.csv":
            pd.DataFrame(K).to_csv(path)
    return path


@pytest.mark.parametrize(
    "kind", ["grm.bin", "grm.gz", "grm.sp", "rel.bin", "rel.gz", "cXX.txt", "csv", "counted.csv"]
)
def test_every_kind_of_matrix_gives_the_same_answer(study, tmp_path, kind):
    found = locus(study, "chr1.bed", kinship=write_matrix(tmp_path, study[1], kind))
    assert_allclose(found.variants["z"], EXPECTED, atol=1e-3)


def test_ids_that_are_numbers_are_not_taken_for_row_numbers(tmp_path):
    people = write_bed(tmp_path / "g.bed", X[:, :100], VARIANTS[:100]).assign(
        IID=np.arange(N) + 500
    )
    people.assign(a=0, b=0, c=0, d=-9).to_csv(
        tmp_path / "g.fam", sep=" ", header=False, index=False
    )
    people.assign(y=Y).to_csv(tmp_path / "y.tsv", sep="\t", index=False)
    found = locus([tmp_path], "g.bed", kinship=write_matrix(tmp_path, people, "csv"))
    assert_allclose(found.variants["z"], EXPECTED, atol=1e-3)


def test_row_numbers_that_could_be_ids_are_refused_until_the_people_are_listed(tmp_path):
    people = write_bed(tmp_path / "g.bed", X[:, :100], VARIANTS[:100]).assign(IID=ORDER + 1)
    people.assign(a=0, b=0, c=0, d=-9).to_csv(
        tmp_path / "g.fam", sep=" ", header=False, index=False
    )
    people.assign(y=Y).to_csv(tmp_path / "y.tsv", sep="\t", index=False)
    pd.DataFrame(K, range(1, N + 1), [f"V{k + 1}" for k in range(N)]).to_csv(
        path := tmp_path / "k.grm.csv"
    )
    with pytest.raises(smx.InputError, match="another order"):
        locus([tmp_path], "g.bed", kinship=path)
    people["IID"].to_csv(tmp_path / "k.grm.csv.id", header=False, index=False)
    assert_allclose(locus([tmp_path], "g.bed", kinship=path).variants["z"], EXPECTED, atol=1e-3)


def test_people_whom_a_matrix_lacks_are_dropped_and_each_chromosome_may_have_one(study, tmp_path):
    ids = study[1]["IID"][10:]
    pd.DataFrame(K[10:, 10:], ids, ids).to_csv(tmp_path / "not1.csv")
    found = locus(study, kinship=tmp_path / "not{chrom}.csv")
    assert (found.n, "Dropped 10 sample(s) whose IDs are not in the kinship" in found.notes[0]) == (
        190,
        True,
    )
    expected = smx.IndividualData(X[10:, :100], Y[10:], kinship=K[10:, 10:]).locus.variants["z"]
    assert_allclose(found.variants["z"], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "damage", "message"),
    [
        ("grm.bin", lambda folder: (folder / "k.grm.id").unlink(), "needs the list"),
        ("grm.bin", lambda folder: (folder / "k.grm.bin").write_bytes(bytes(400)), "truncated"),
        ("grm.bin", lambda folder: (folder / "k.grm.bin").unlink(), "No kinship matrix"),
        ("grm.sp", lambda folder: (folder / "k.grm.sp").write_text("0 0 1\n"), "truncated"),
        ("cXX.txt", lambda folder: np.savetxt(folder / "k.cXX.txt", K[1:, 1:]), "has no IDs"),
        ("kin0", lambda folder: (folder / "k.kin0").write_text("ID1 ID2 KINSHIP"), "lists pairs"),
    ],
)
def test_a_matrix_that_cannot_be_used_is_refused_with_the_cause(
    study, tmp_path, kind, damage, message
):
    path = write_matrix(tmp_path, study[1], kind)
    damage(tmp_path)
    with pytest.raises(smx.InputError, match=message):
        locus(study, kinship=path)


def test_qtl_decomposes_kinship_once_for_a_chromosome(study, tmp_path, susiemix, monkeypatch):
    (folder, people), made, estimate = study, [], smx.Kinship.from_genotypes
    monkeypatch.setattr(smx.Kinship, "from_genotypes", lambda X: made.append(1) or estimate(X))
    genes = pd.DataFrame({"#chr": [1] * 26 + [2], "start": 999, "end": 1000, "id": range(27)})
    values = pd.DataFrame([Y + 2 * X[:, 2]] * 27, columns=people["IID"])
    values.iloc[1, :5] = np.nan
    genes.join(values).to_csv(tmp_path / "y.bed", sep="\t", index=False)
    inputs = "--genotypes", folder / "all.bed", "--phenotypes", tmp_path / "y.bed", "--window", 5000
    status, printed = susiemix(
        "qtl", *inputs, "--method", "fit", "--cores", 1, "--out", tmp_path / "out"
    )
    assert (status, len(made)) == (0, 2)
    assert "Kinship explains a median" in printed
    loci = twins.table(tmp_path / "out" / "loci.tsv")
    assert (loci["kinship_share"][:26] > 0.3).all()
    effects = twins.table(tmp_path / "out" / "effects.tsv").query("lead == 'v2'")
    assert len(effects) == 26
    assert effects["effect"].between(1.6, 2.4).all()
    assert not list(tmp_path.glob("out/parts/*/*cache"))


def test_a_cohorts_own_matrix_outlasts_no_kinship_for_the_others(study, tmp_path):
    folder, people = study
    for name, own in {"a": people[:100], "b": people[100:]}.items():
        own.to_csv(tmp_path / name, sep="\t", index=False)
    matrix = write_matrix(tmp_path, people, "csv")
    (tmp_path / "cohorts").write_text(f"name keep kinship\na a {matrix.name}\nb b NA\n")
    shared = {"genotypes": folder / "all.bed", "phenotype": folder / "y.tsv", "no_kinship": True}
    first, second = smx.read_cohorts(tmp_path / "cohorts", region=REGION, **shared).locus.cohorts
    assert (first.kinship_share > 0.2, second.kinship_share) == (True, None)


def test_a_set_that_two_loci_share_has_its_effect_once(study, tmp_path):
    folder, people = study
    people.assign(y=Y + 2 * X[:, 50]).to_csv(tmp_path / "y.tsv", sep="\t", index=False)
    (tmp_path / "loci.bed").write_text("1\t0\t60000\n1\t40000\t100000\n")
    inputs = {"genotypes": folder / "all.bed", "phenotype": tmp_path / "y.tsv"}
    smx.gwas(
        out=tmp_path / "out", regions=tmp_path / "loci.bed", batch=smx.Batch(cores=1), **inputs
    )
    assert twins.table(tmp_path / "out" / "effects.tsv")["lead"].tolist().count("v50") == 1
