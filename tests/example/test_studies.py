import pandas as pd

import susiemix_ppl as smx
from susiemix_ppl.example.studies import write_studies


def test_the_demos_studies_hold_what_the_tutorials_find(tmp_path):
    write_studies(tmp_path, random_seed=1)
    gwas, qtl = tmp_path / "gwas", tmp_path / "qtl"
    quick = {"settings": smx.Settings(method="fit"), "batch": smx.Batch(cores=1)}
    loci = smx.gwas(gwas / "sumstats.tsv", gwas / "panel.bed", tmp_path / "loci", **quick)
    genes = smx.qtl(
        *(qtl / "genotypes.bed", qtl / "expression.bed", tmp_path / "genes"),
        covariates=qtl / "covariates.tsv",
        **quick,
    )
    assert (loci["background_probability"] > 0.5).tolist() == [False, False, False, True]
    assert genes["n_sets"].tolist() == [1, 1, 0]
    for inputs, out in {gwas: "loci", qtl: "genes"}.items():
        members = pd.read_table(tmp_path / out / "credible_sets.tsv")["variant"]
        assert pd.read_table(inputs / "truth.tsv")["variant"].isin(members).all()
    pairs = smx.coloc(tmp_path / "loci", tmp_path / "genes").set_index("locus_2")
    assert pairs.loc["GENE1", "H4"] > 0.9
    assert pairs.loc["GENE2", "H3"] > 0.9
