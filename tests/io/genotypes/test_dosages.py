"""Ploidy, sample IDs and indexes in VCF and BGEN files."""

import shutil

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose

import susiemix_ppl as smx
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.run.sources.dosages import individual_data
from susiemix_ppl.run.sources.filters import Filters
from susiemix_ppl.variants.region import Region

bgen, pysam = pytest.importorskip("bgen"), pytest.importorskip("pysam")
NAN = np.nan


def write_vcf(path, keys, cells, alt="G", ds="Number=A,Type=Float", positions=(100,)):
    cells = cells.split()
    people = "\t".join(f"p{k}" for k in range(len(cells)))
    lines = [
        "##fileformat=VCFv4.2\n##contig=<ID=X>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        f'##FORMAT=<ID=DS,{ds},Description="">',
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{people}",
        *(
            "\t".join(["X", str(at), ".", "A", alt, ".", ".", ".", keys, *cells])
            for at in positions
        ),
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def read(path):
    file = open_genotypes(path)
    return file.dosages(file.variants()).T


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (("GT:DS", "1 1:0.97 .:0.8 .:0.3 ./.:1.3 1/1"), [[2, 1.94, 1.6, 0.6, 1.3, 2]]),
        (("GT:DS", ".:0.8 .:0.3 ./.:1.3 1/1"), [[1.6, 0.6, 1.3, 2]]),
        (("GT:DS", "1:2 0:0.4 .:0.9 0/1:1"), [[2, 0.4, 0.9, 1]]),
        (("GT:DS", ".:0.8 0/1:1 0/0:0.1"), [[0.8, 1, 0.1]]),
        (("GT", "0/0/0/0 0/0/0/1 0/0/1/1 0/1/1/1 1/1/1/1 ./././."), [[0, 1, 2, 3, 4, NAN]]),
        (("GT", "0/1/1 1|0 1 ./1"), [[2, 1, 2, NAN]]),
        (("GT:DS", "0/2:1 1/2:2 1/1:2", "G,T", "Number=1,Type=Float"), [[0, 1, 2], [1, 1, 0]]),
        (("DS", "1.5,0.5 0,2", "G", "Number=R,Type=Float"), [[0.5, 2]]),
        (("DS", "1 . 2", "G", "Number=1,Type=Integer"), [[1, NAN, 2]]),
    ],
    ids=[
        *("uncertain males", "only uncertain males", "males up to 2", "a diploid dot"),
        *("tetraploid", "mixed ploidy", "one DS for two ALTs", "DS with REF", "whole DS"),
    ],
)
def test_dosages_of_a_vcf(tmp_path, record, expected):
    assert_allclose(read(write_vcf(tmp_path / "g.vcf", *record)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (("DS", "1 2", "G,T", "Number=1,Type=Float"), "a DS for each ALT"),
        (("DS", "1 2", "G", "Number=1,Type=String"), "declare DS as a number"),
    ],
)
def test_unusable_dosages_are_explained(tmp_path, record, cause):
    with pytest.raises(smx.InputError, match=cause):
        read(write_vcf(tmp_path / "g.vcf", *record))


def test_the_frequency_of_a_tetraploid(tmp_path):
    file = open_genotypes(write_vcf(tmp_path / "g.vcf", "GT", "0/0/0/0 0/0/1/1 1/1/1/1 " * 3))
    variants = file.variants()
    data = individual_data(
        variants, file.dosages(variants), np.arange(9.0), np.empty((9, 0)), None, Filters(0.4)
    )
    assert len(data.locus.variants) == 1


@pytest.mark.parametrize("csi", [False, True])
@pytest.mark.parametrize("n_now", [5, 9000])
def test_the_index_of_an_earlier_vcf_is_not_trusted(tmp_path, csi, n_now):
    def indexed(name, count):
        positions = range(1000, 1000 * count + 1, 1000)
        path = write_vcf(tmp_path / name, "GT", "0/1 1/1", positions=positions)
        return pysam.tabix_index(str(path), preset="vcf", csi=csi)

    old, new = indexed("old.vcf", 60), indexed("new.vcf", n_now)
    assert open_genotypes(old).is_indexed and open_genotypes(new).is_indexed
    suffix = ".csi" if csi else ".tbi"
    shutil.copy(old + suffix, new + suffix)
    assert len(open_genotypes(new).variants(Region("X", 2000, 10**8))) == n_now - 1


def write_bgen(path, X, names=None):
    with bgen.BgenWriter(str(path), len(X), names or []) as writer:
        for j, calls in enumerate(X.T):
            writer.add_variant(f"v{j}", f"v{j}", "1", j + 1, ["A", "G"], np.eye(3)[calls])
    return path


def test_the_index_of_an_earlier_bgen_is_not_trusted(tmp_path):
    old, new = (write_bgen(tmp_path / f"{p}.bgen", np.ones((4, p), int)) for p in (2, 5))
    assert open_genotypes(new).is_indexed
    shutil.copy(f"{old}.bgi", f"{new}.bgi")
    assert len(open_genotypes(new).variants(Region("1", 1, 9))) == 5


def test_phased_and_haploid_bgen(tmp_path):
    with bgen.BgenWriter(str(tmp_path / "g.bgen"), 3, ["a", "b", "c"]) as writer:
        phased = np.array([[1, 0, 0, 1], [0, 1, 0, 1], [1, 0, 1, 0]], float)
        writer.add_variant("p", "p", "X", 1, ["A", "G"], phased, phased=True)
        mixed, ploidy = np.array([[0, 1, NAN], [0.8, 0.2, NAN], [0, 1, 0]]), np.uint8([1, 1, 2])
        writer.add_variant("h", "h", "X", 2, ["A", "G"], mixed, ploidy=ploidy)
    assert_allclose(read(tmp_path / "g.bgen"), [[1, 2, 0], [2, 0.4, 1]], atol=0.01)


def test_tetraploid_bgen(tmp_path):
    with bgen.BgenWriter(str(tmp_path / "g.bgen"), 3, ["a", "b", "c"]) as writer:
        unphased = np.vstack([np.eye(5)[[1, 4]], np.full(5, NAN)])
        writer.add_variant("u", "u", "1", 1, ["A", "G"], unphased, ploidy=4)
        phased = np.eye(2)[[[0, 0, 0, 0], [1, 0, 1, 1], [0, 1, 0, 1]], :].reshape(3, 8)
        writer.add_variant("p", "p", "1", 2, ["A", "G"], phased, ploidy=4, phased=True)
    assert_allclose(read(tmp_path / "g.bgen"), [[1, 4, NAN], [0, 3, 2]])


def test_a_bgen_without_ids_asks_for_them(susiemix, tmp_path):
    X = smx.simulate.genotypes(100, 5, min_maf=0.2, random_seed=1).astype(int)
    genotypes, y = write_bgen(tmp_path / "g.bgen", X), X[:, 2] + np.sin(np.arange(100)) / 2
    ids = range(1, 101)
    (tmp_path / "y").write_text("IID y\n" + "".join(f"{k} {y[k - 1]}\n" for k in ids))
    (tmp_path / "y.bed").write_text(
        "\t".join(map(str, ["#chr", "start", "end", "id", *ids]))
        + "\n"
        + "\t".join(map(str, [1, 1, 2, "gene", *y]))
    )
    (tmp_path / "ids").write_text(
        "ID_1 ID_2 missing\n0 0 0\n" + "".join(f"{k} {k} 0\n" for k in ids)
    )
    for command, *trait in ("fit", "--phenotype", "y"), ("qtl", "--phenotypes", "y.bed"):
        out = tmp_path / command
        arguments = command, "--genotypes", genotypes, trait[0], tmp_path / trait[1], "--out", out
        status, printed = susiemix(*arguments)
        assert (status, "--sample FILE" in printed) == (2, True)
        assert susiemix(*arguments, "--sample", tmp_path / "ids")[0] == 0
        (locus,) = twins.table(out / "loci.tsv").itertuples()
        assert (locus.n, locus.top_variant, locus.top_z > 6) == (100, "v2", True)
    # A panel needs no IDs.
    assert_allclose(read(genotypes), X.T)


def test_a_sample_file_in_another_order_is_refused(tmp_path):
    write_bgen(tmp_path / "g.bgen", np.ones((2, 1), int), ["a", "b"])
    (tmp_path / "g.sample").write_text("ID_1 ID_2\n0 0\nb b\na a\n")
    with pytest.raises(smx.InputError, match="another order"):
        _ = open_genotypes(tmp_path / "g.bgen").people
