import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import twins

import susiemix_ppl as smx
from susiemix_ppl.cli import main
from susiemix_ppl.example import write_bed
from susiemix_ppl.run.sources.all_pairs import PairsSurvey
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.statistics import StatisticsSource
from susiemix_ppl.run.study import learning
from susiemix_ppl.run.study import stages as run

FILES = ("prior.json", "enrichment.tsv", "loci.tsv", "variants.tsv.gz", "results.zip")
DISTANCE = "log_distance_to_gene_start"


def contents(folder):
    return {name: (folder / name).read_bytes() for name in FILES}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """56 genes of 20 variants, with an effect at each one's start. Genes 0 and 1 are constant."""
    folder, rng = tmp_path_factory.mktemp("genes"), np.random.default_rng(0)
    X, positions = rng.binomial(2, 0.3, (120, 1120)), 5000 * np.arange(1, 1121)
    variants = pd.DataFrame({"variant": [f"v{k}" for k in range(1120)], "chromosome": "1"})
    variants = variants.assign(position=positions, effect_allele="A", other_allele="G")
    people = write_bed(folder / "g.bed", X, variants)["IID"]
    is_reversed = np.arange(56) % 2 == 1
    causal = 20 * np.arange(56) + 19 * is_reversed
    values = X[:, causal].T + rng.normal(size=(56, 120))
    values[:2] = 1
    genes = pd.DataFrame({"#chr": "chr1", "start": positions[::20] - 1, "end": positions[19::20]})
    genes = genes.assign(id=[f"g{k}" for k in range(56)], gid=".")
    genes = genes.assign(strand=np.where(is_reversed, "-", "+"))
    genes.join(pd.DataFrame(values, columns=people)).to_csv(folder / "y.bed", sep="\t", index=False)
    variants[["variant"]].assign(noise=rng.normal(size=1120)).to_csv(folder / "a.csv", index=False)
    trait = pd.DataFrame({"IID": people, "y": values[2]})
    trait.to_csv(folder / "y.tsv", sep="\t", index=False)
    return folder


@pytest.fixture(scope="module")
def bare(inputs):
    files = "--genotypes", inputs / "g.bed", "--phenotypes", inputs / "y.bed"
    return "qtl", *files, "--window", 0, "--method", "fit", "--cores", 1


@pytest.fixture(scope="module")
def study(bare, inputs):
    return *bare, "--annotations", inputs / "a.csv"


@pytest.fixture(scope="module")
def learned(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("learned")
    assert main([*map(str, study), "--out", str(out)]) == 1
    return out


def test_a_study_learns_what_matters_and_fits_with_it(learned):
    table = twins.table(learned / "enrichment.tsv").set_index("annotation")
    assert table["used"].to_dict() == {"noise": False, DISTANCE: True}
    assert table.loc[DISTANCE, "upper"] < 0
    saved = json.loads((learned / "prior.json").read_text())
    assert "from 50 loci" in saved["summary"]
    assert "from 50 loci" in (learned / "report.html").read_text()
    for gene, start in {"g2": "v40", "g3": "v79"}.items():
        result = smx.load(learned, gene)
        assert result.variants["prior_weight"].idxmax() == start
        assert result.provenance["prior"]["mean_effects"] == pytest.approx(saved["mean_effects"])


@pytest.mark.slow
def test_shards_and_processes_share_one_prior(susiemix, study, learned, tmp_path, monkeypatch):
    two_cores = *study[:-3], 2, *study[-2:]
    assert "Learned the prior" in susiemix(*two_cores, "--shard", "29/56", "--out", tmp_path)[1]
    next(tmp_path.glob("parts/*/learning/learned.json")).write_text("[")
    monkeypatch.setattr(learning, "evidence_of", None)
    susiemix(*study, "--out", tmp_path)
    assert contents(tmp_path) == contents(learned)


def test_a_saved_prior_repeats_the_study(susiemix, study, learned, tmp_path, monkeypatch):
    sizes, run_tasks = [], run.run_tasks
    monkeypatch.setattr(
        run,
        "run_tasks",
        lambda job, *rest: sizes.append(len(pickle.dumps(job))) or run_tasks(job, *rest),
    )
    susiemix(*study, "--prior", learned / "prior.json", "--out", tmp_path)
    assert (tmp_path / "results.zip").read_bytes() == (learned / "results.zip").read_bytes()
    assert max(sizes) < 8000


def test_one_locus_takes_a_saved_prior_and_weights(susiemix, inputs, learned, tmp_path):
    (tmp_path / "w.txt").write_text("SNP weight\nv40 6\nv41 2\nv42 2\n")
    status, _ = susiemix(
        *("fit", "--genotypes", inputs / "g.bed", "--phenotype", inputs / "y.tsv"),
        *("--region", "1:205000-225000", "--prior", learned / "prior.json"),
        *("--weights", tmp_path / "w.txt", "--out", tmp_path),
    )
    result = smx.load(tmp_path)
    assert status == 0
    assert result.variants["prior_weight"].tolist() == pytest.approx(np.array([3, 1, 1, 1, 1]) / 7)
    assert "gene's start, which is unknown" in " ".join(result.diagnostics.notes)
    assert result.provenance["prior"]["mean_effects"] is not None


def test_a_prior_that_is_an_input_is_never_deleted(susiemix, bare, learned, tmp_path):
    out = shutil.copytree(learned, tmp_path / "out")
    status, printed = susiemix(*bare, "--prior", out / "prior.json", "--overwrite", "--out", out)
    assert (status, "is an input" in printed, contents(out)) == (2, True, contents(learned))
    susiemix(*bare, "--no-learn-prior", "--overwrite", "--out", out)
    assert not [*out.glob("prior.json"), *out.glob("enrichment.tsv"), *out.rglob("learning")]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--no-learn-prior"], "--no-learn-prior is given"),
        (["--no-refine"], "with --no-refine"),
        (["--L", 0], "with --L 0"),
        (["--prior", "prior.json", "--L", 10], "--L has no effect with --prior"),
    ],
)
def test_idle_flags_are_refused(susiemix, study, tmp_path, flags, cause):
    status, printed = susiemix(*study, *flags, "--out", tmp_path / "out")
    assert (status, cause in printed, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("SNP coding\nrs1 1\nrs2 0\n", "It has rs1"), ("NC_000001 0 900000\n", "No interval")],
)
def test_a_file_that_matches_nothing_is_refused(susiemix, bare, tmp_path, content, cause):
    (tmp_path / "a.txt").write_text(content)
    status, printed = susiemix(*bare, "--annotations", tmp_path / "a.txt", "--out", tmp_path / "o")
    assert (status, cause in printed, (tmp_path / "o").exists()) == (2, True, False)


def test_all_pairs_give_the_genes_starts(inputs, tmp_path):
    pairs = pd.DataFrame({"phenotype_id": "g", "variant_id": ["v0", "v1", "v2"]})
    pairs = pairs.assign(start_distance=[-4000, 1000, 6000], slope=[0.1, 0.5, 0.2], slope_se=0.1)
    pairs.to_csv(tmp_path / "pairs.tsv", sep="\t", index=False)
    given = Inputs(
        sumstats=tmp_path / "pairs.tsv", panel=inputs / "g.bed", n=120, assume_aligned=True
    )
    source = StatisticsSource.open(given, is_study=True)
    survey = PairsSurvey(given, source.sumstats, source.reference)
    assert [task.gene_start for task in survey.tasks()] == [9000]
