import numpy as np
import pandas as pd
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.variants.region import Region

MB = 1_000_000


def variants_at(places, each=1):
    rows = [
        (f"{name}_{k}", name, start + 1000 * k, "A", "G")
        for name, start in places.items()
        for k in range(each)
    ]
    columns = ["variant", "chromosome", "position", "effect_allele", "other_allele"]
    return pd.DataFrame(rows, columns=columns)


def write_vcf(path, X, variants):
    pytest.importorskip("cyvcf2")
    header = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    header += "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tp\n"
    calls = [["0/0", "0/1", "1/1"][int(count)] for count in X[0]]
    rows = zip(variants.itertuples(), calls, strict=True)
    path.write_text(
        header
        + "".join(
            f"{v.chromosome}\t{v.position}\t{v.variant}\tG\tA\t.\t.\t.\tGT\t{call}\n"
            for v, call in rows
        )
    )


@pytest.mark.parametrize(("write", "suffix"), [(write_bed, "bed"), (write_vcf, "vcf")])
@pytest.mark.parametrize(
    ("places", "asked", "found"),
    [
        ({"22": MB, "23": 5 * MB}, "X", ["23"]),
        ({"chrX": MB, "chrY": MB}, "24", ["chrY"]),
        ({"23": 5 * MB, "25": MB, "26": 100}, "X", ["23", "25"]),
        ({"X": 5 * MB, "PAR1": MB}, "23", ["X", "PAR1"]),
        ({"26": 100}, "chrM", ["26"]),
        ({"23": MB, "X": MB}, "23", ["23"]),
        ({"23": MB, "29": MB}, "X", []),
        ({"23": MB, "26": MB}, "X", []),
        ({"23": MB, "25": MB}, "23", ["23"]),
        ({"23": 5 * MB, "25": 5 * MB}, "23", ["23"]),
    ],
)
def test_numbers_are_letters_only_where_they_can_be(tmp_path, write, suffix, places, asked, found):
    counts = dict(zip(places, [1.0, 2.0, 0.0], strict=False))
    write(tmp_path / f"g.{suffix}", np.array([[*counts.values()]]), variants_at(places))
    file = open_genotypes(tmp_path / f"g.{suffix}")
    variants = file.variants(Region.parse(f"{asked}:1-{9 * MB}"))
    assert variants["variant"].tolist() == [f"{name}_0" for name in found]
    if found:
        assert file.dosages(variants)[0].tolist() == [counts[name] for name in found]


def genotypes(p, seed=1):
    return smx.simulate.genotypes(300, p, min_maf=0.2, random_seed=seed)


@pytest.mark.parametrize("pattern", ["g.{chrom}.bed", "g.bed"])
@pytest.mark.parametrize(
    ("genotyped", "genes", "expected"),
    [
        ("23 24 25 26 X", "23 24 25 26 X", "23 24 25 26 X"),
        ("22 X", "22 23 29", "22 - -"),
        ("23 29", "29 X", "29 -"),
        ("22 23 24", "22 X Y", "22 23 24"),
        ("22 X", "22 23", "22 X"),
        ("25", "X", "25"),
    ],
)
def test_each_gene_meets_its_own_chromosome(tmp_path, pattern, genotyped, genes, expected):
    variants = variants_at(dict.fromkeys(genotyped.split(), MB), each=5)
    X = genotypes(len(variants))
    for path, rows in variants.groupby([pattern.format(chrom=c) for c in variants["chromosome"]]):
        people = write_bed(tmp_path / path, X[:, rows.index], rows)["IID"]
    table = pd.DataFrame({"#chr": genes.split(), "start": MB, "end": MB + 1, "id": genes.split()})
    values = np.random.default_rng(0).normal(size=(len(table), len(X)))
    table.join(pd.DataFrame(values, columns=people)).to_csv(tmp_path / "y", sep="\t", index=False)
    loci = smx.qtl(tmp_path / pattern, tmp_path / "y", tmp_path / "out", batch=smx.Batch(cores=1))
    assert [top.split("_")[0] for top in loci["top_variant"].fillna("-")] == expected.split()
    assert set(loci["n_variants"].dropna()) == {5}


@pytest.fixture
def par(tmp_path):
    """REGENIE codes the pseudo-autosomal region as 23, and PLINK as 25."""
    X = genotypes(20)
    write_bed(tmp_path / "g.bed", X, variants_at({"25": MB}, each=20))
    z = twins.z_scores(X, X[:, 7] + np.random.default_rng(0).normal(size=len(X)))
    table = variants_at({"23": MB}, each=20).assign(z=z, n=len(X))
    table.to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    return tmp_path / "s.tsv", tmp_path / "g.bed"


@pytest.mark.parametrize("regions", [None, "chrX 0 2000000"])
def test_a_gwas_of_the_pseudo_autosomal_region(par, tmp_path, regions):
    (tmp_path / "r.bed").write_text(f"{regions}\n")
    loci = smx.gwas(*par, tmp_path / "out", regions=regions and tmp_path / "r.bed")
    assert loci["n_variants"].tolist() == [20]


def test_a_peak_across_the_pseudo_autosomal_boundary_is_one_locus(tmp_path):
    X, variants = genotypes(10), variants_at({"25": 2_690_000, "23": 2_700_000}, each=5)
    write_bed(tmp_path / "g.bed", X, variants)
    z = twins.z_scores(X, X[:, 2] + X[:, 7] + np.random.default_rng(0).normal(size=len(X)))
    variants.assign(z=z, n=len(X)).to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    loci = smx.gwas(tmp_path / "s.tsv", tmp_path / "g.bed", tmp_path / "out")
    assert loci["n_variants"].tolist() == [10]


@pytest.mark.parametrize("region", [None, "X:1-2000000", "23:1-2000000", "25:1-2000000"])
def test_one_locus_is_matched_by_place_across_codings(par, region):
    sumstats, panel = par
    table = twins.table(sumstats).assign(variant=lambda t: "rs" + t["variant"])
    table[["chromosome", *table.columns.drop("chromosome")]].to_csv(sumstats, sep="\t", index=False)
    assert len(smx.read_summary_stats(sumstats, panel=panel, region=region).locus.variants) == 20
