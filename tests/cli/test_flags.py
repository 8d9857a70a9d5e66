import pytest
import twins

from susiemix_ppl.cli import main

GENOTYPES = "fit --genotypes genotypes.bed --phenotype phenotype.tsv"
SUMSTATS = "--sumstats sumstats.tsv"
GWAS = f"gwas {SUMSTATS} --panel panel.bed"
QTL = "qtl --genotypes genotypes.bed --phenotypes y.bed"


@pytest.mark.parametrize(
    ("command", "idle"),
    [
        (GENOTYPES, "--weight-column W"),
        (GENOTYPES, "--n 100"),
        (GENOTYPES, "--no-ld"),
        (GENOTYPES, "--no-in-sample"),
        (GENOTYPES, "--sample phenotype.tsv"),
        (f"fit {SUMSTATS} --panel panel.bed", "--ld-variants panel.bim"),
        (f"fit {SUMSTATS} --ld ld.npy", "--keep panel.fam"),
        (f"fit {SUMSTATS} --ld ld.npy", "--covariates covariates.tsv"),
        (f"fit {SUMSTATS} --ld ld.npy --n 1500", "--n-column n"),
        (f"fit {SUMSTATS} --ld ld.npy --L 0", "--effect-variance 1"),
        (f"fit {SUMSTATS} --no-ld", "--in-sample"),
        (f"fit {SUMSTATS} --no-ld", "--assume-aligned"),
        (f"fit {SUMSTATS} --no-ld", "--L 10"),
        (f"sample {SUMSTATS} --ld ld.npy", "--variances fixed"),
        (f"{GWAS} --method fit", "--draws 10"),
        (GWAS, "--covariates covariates.tsv"),
        (f"qtl {SUMSTATS} --panel panel.bed", "--window 10"),
        (f"{GWAS} --regions r.bed", "--window 10"),
        (f"{GWAS} --shard 1/2", "--report a"),
        (f"{GWAS} --scheduler tcp://127.0.0.1:1", "--cores 1"),
        (f"{QTL} --method fit", "--random-seed 0"),
        (f"{QTL} --method sample", "--variances free"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(
    susiemix, files, tmp_path, monkeypatch, command, idle
):
    monkeypatch.chdir(files)
    status, printed = susiemix(*command.split(), *idle.split(), "--out", tmp_path / "out")
    assert (status, idle.split()[0].replace("no-in", "in") in printed) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sumstats", "b"], "--sumstats: given twice"),
        (["--sumstats", "b"], "go in --cohorts TABLE"),
        (["-L", "0", "--L", "3"], "given twice"),
        (["--refine", "--no-refine"], "given twice"),
        (["--regions", ""], "--regions: its value is empty"),
    ],
)
def test_a_flag_has_one_value(capsys, flags, cause):
    with pytest.raises(SystemExit, match="2"):
        main([*GWAS.split(), "--out", "out", *flags])
    assert cause in capsys.readouterr().err


def test_a_region_needs_positions(susiemix, tmp_path):
    (tmp_path / "s.tsv").write_text("SNP\tZ\na\t6.5\nb\t-1.5\n")
    arguments = "fit", "--sumstats", tmp_path / "s.tsv", "--no-ld", "--n", 1000, "--out", tmp_path
    status, printed = susiemix(*arguments, "--region", "1:1-9")
    assert (status, "--region has no effect" in printed) == (2, True)
    assert susiemix(*arguments)[0] == 0


@pytest.mark.parametrize("command", ["fit", "gwas"])
def test_a_trait_is_chosen_from_summary_statistics(susiemix, files, tmp_path, command):
    table = twins.table(files / "sumstats.tsv")
    both = table.loc[[*table.index, *table.index]].assign(
        phenotype_id=["up"] * len(table) + ["down"] * len(table),
        beta=[*table["beta"], *-table["beta"]],
    )
    both.to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    arguments = command, "--sumstats", tmp_path / "s.tsv", "--panel", files / "genotypes.bed"
    status, printed = susiemix(*arguments, "--out", tmp_path / "neither")
    assert (status, "--trait" in printed) == (2, True)
    for trait in ("up", "down"):
        assert susiemix(*arguments, "--trait", trait, "--out", tmp_path / trait)[0] == 0
    up, down = (twins.table(tmp_path / t / "loci.tsv")["top_z"].item() for t in ("up", "down"))
    assert up == -down != 0
