"""One locus, written as several programs write it, gives the same z and the same answer."""

import numpy as np
import pandas as pd
import pytest
import twins
from scipy.stats import norm, t

import susiemix_ppl as smx
from susiemix_ppl.example import write_bed
from susiemix_ppl.io.sumstats.file import read_sumstats

N, LEAD = 300, 40


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The folder of its genotypes, and the linear regressions of a trait with one large effect."""
    folder = tmp_path_factory.mktemp("programs")
    X = smx.simulate.genotypes(N, 80, ld_length=20, min_maf=0.1, random_seed=5).astype(float)
    y = 1.1 * X[:, LEAD] / X[:, LEAD].std() + np.random.default_rng(1).normal(size=N)
    places, z = 1000 + np.arange(80), twins.z_scores(X, y)
    table = pd.DataFrame({"id": [f"chr1_{k}_G_A" for k in places], "chr": "1", "pos": places})
    table = table.assign(alt="A", ref="G")
    write_bed(folder / "g.bed", X, table).assign(height=y).to_csv(folder / "y.tsv", index=False)
    se = y.std() / X.std(axis=0) / np.sqrt(N - 2 + z**2)
    return folder, table.assign(
        z=z, beta=z * se, se=se, p=2 * t.sf(abs(z), N - 2), ac=X.sum(axis=0)
    )


@pytest.fixture
def write(cohort, tmp_path):
    def path(header=True, **columns):
        table = cohort[1].assign(**columns)[list(columns)]
        table.to_csv(tmp_path / "s.txt", sep=" ", index=False, header=header, float_format="%.6g")
        return tmp_path / "s.txt"

    return path


def share_of(path, cohort, **options):
    fit = smx.fit(smx.read_summary_stats(path, panel=cohort[0] / "g.bed", **options))
    assert [LEAD in found.indices for found in fit.credible_sets] == [True]
    return fit.sparse_share / np.max(cohort[1]["z"] ** 2 / (cohort[1]["z"] ** 2 + N - 2))


def test_the_p_of_a_t_test_alone(cohort, write):
    s = cohort[1]
    path = write(gene_id="G", variant_id=s.id, pval_nominal=s.p, slope=s.beta)
    assert share_of(path, cohort, n=N) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"n": N}, {"columns": {"n": "ac"}}])
def test_the_catalogues_counts_in_either_order(cohort, write, options):
    s = cohort[1]
    named = {"molecular_trait_id": "G", "variant": s.id, "ref": s.ref, "alt": s.alt}
    path = write(**named, ac=2 * N, an=s.ac, pvalue=s.p, beta=s.beta, se=s.se)
    assert share_of(path, cohort, **options) == pytest.approx(1, abs=0.03)
    assert np.allclose(read_sumstats(path).table["frequency"], s.ac / (2 * N))


def test_a_given_n_replaces_the_files_everywhere(cohort, write):
    s = cohort[1]
    for stated in (30_000, "unknown"):
        stats = read_sumstats(write(id=s.id, beta=s.beta, se=s.se, p=s.p, n=stated), n=N)
        assert np.allclose(stats.table["z"], s.z, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "named"),
    [("varbeta", {}), ("varbeta", {"se": "varbeta"}), ("se", {}), ("v", {"variance": "v"})],
)
def test_a_variance_in_place_of_a_standard_error(cohort, write, name, named):
    s = cohort[1]
    path = write(snp=s.id, beta=s.beta, **{name: s.se**2}, **({"p": s.p} if name == "se" else {}))
    assert np.allclose(read_sumstats(path, columns=named).table["z"], s.z, atol=1e-3)


@pytest.mark.parametrize("named", [None, "minus_log10_p", "ln_p", "p"])
@pytest.mark.parametrize("base", [np.e, 10, 0.1])
def test_the_base_of_log_p_follows_from_the_other_columns(cohort, write, named, base):
    s = cohort[1]
    path = write(id=s.id, beta=s.beta, se=s.se, pval=np.log(s.p) / np.log(base))
    table = read_sumstats(path, columns={named: "pval"} if named else None, n=N).table
    assert np.allclose(table["z"], s.z, atol=1e-3)
    assert np.allclose(np.log(table["p"]), np.log(s.p), rtol=1e-4)


def test_log_p_alone_needs_its_base(cohort, write):
    s = cohort[1]
    path = write(id=s.id, beta=s.beta, pval=np.log(2) + norm.logsf(s.z.abs()))
    with pytest.raises(smx.InputError, match="--ln-p-column pval"):
        read_sumstats(path)
    assert np.allclose(read_sumstats(path, columns={"ln_p": "pval"}).table["z"], s.z, atol=1e-3)


def test_named_columns_are_found_in_a_header_of_unknown_names(cohort, write):
    s = cohort[1]
    path = write(**{f"x{k}y": k for k in range(12)}, score=s.z)
    assert np.allclose(read_sumstats(path, columns={"z": "score"}).table["z"], s.z, atol=1e-3)


@pytest.mark.parametrize("model", ["ADD-WGR-SPA", "ADD-LOG", "ADD-WGR-POISSON", "ADD-COX-FIRTH"])
def test_regenies_adjusted_effect_and_uncapped_p_are_in_info(cohort, write, model):
    s = cohort[1].assign(z=3 * cohort[1].z, beta=3 * cohort[1].beta)
    log_p = (np.log(2) + norm.logsf(s.z.abs())) / np.log(10)
    info = [
        f"REGENIE_BETA={beta:.6g};REGENIE_SE={se:.6g};INFO=0.9;LOG10P={-log:.6g}"
        for beta, se, log in zip(s.beta, s.se, log_p, strict=True)
    ]
    crude = {"Effect": 1.1, "LCI_Effect": 0.9, "UCI_Effect": 1.3, "Num_Cases": 9000}
    named = {"Name": s.id, "Ref": s.ref, "Alt": s.alt, "Model": model, **crude}
    named["Pval"] = np.maximum(10**log_p, 2.22507e-307)
    table = read_sumstats(write(**named, Info=info)).table
    assert s.z.abs().max() > 40
    assert np.allclose(table["z"], s.z, atol=1e-3)
    assert set(table["info"]) == {0.9}
    if "SPA" in model:
        with pytest.raises(smx.InputError, match="crude odds ratio"):
            read_sumstats(write(**named))


def test_statistics_that_were_worked_out_from_a_capped_p_are_no_z(cohort, write):
    s, cap = cohort[1], norm.isf(2.22507e-307 / 2)
    z = (3 * s.z).clip(-cap, cap)
    named = {"GENPOS": s.pos, "ID": s.id, "ALLELE0": s.ref, "ALLELE1": s.alt, "N": 10**6}
    log_p = -(np.log(2) + norm.logsf(z.abs())) / np.log(10)
    path = write(**named, BETA=z * s.se, SE=s.se, CHISQ=z**2, LOG10P=log_p)
    with pytest.raises(smx.InputError, match="It may be the peak"):
        smx.read_summary_stats(path)


def test_a_file_of_other_tests_names_them(cohort, write):
    s = cohort[1]
    path = write(
        GENPOS=s.pos, ALLELE0=s.ref, ALLELE1=s.alt, TEST="ADD-CONDTL", BETA=s.beta, LOG10P=2
    )
    with pytest.raises(smx.InputError, match="only ADD-CONDTL"):
        read_sumstats(path)


def test_saiges_survival_counts_and_plinks_imputation_quality(cohort, write):
    s = cohort[1]
    both = {"BETA": s.beta, "SE": s.se}
    path = write(
        Allele1=s.ref, Allele2=s.alt, AF_Allele2=0.2, Tstat=1, N_event=9, N_censor=20, **both
    )
    assert read_sumstats(path).table.loc[0, ["cases", "controls"]].tolist() == [9, 20]
    path = write(ID=s.id, A1=s.alt, AX=s.ref, MACH_R2=0.8, OBS_CT=N, **both)
    assert read_sumstats(path).table.loc[0, ["other_allele", "info"]].tolist() == ["G", 0.8]


@pytest.mark.parametrize("layout", ["header", "no header", "no se", "own names"])
def test_qtltools_and_a_named_column_of_phenotypes(susiemix, cohort, write, tmp_path, layout):
    s, flags = cohort[1], ()
    gene = {"phe_id": "G", "phe_chr": 1, "phe_from": 1040, "phe_to": 1040, "phe_strd": "+"}
    pairs = {"n_var_in_cis": 80, "dist_phe_var": s.pos - 1040, "var_id": s.id, "var_chr": 1}
    pairs |= {"var_from": s.pos, "var_to": s.pos, "nom_pval": s.p, "r_squared": 0.1}
    pairs |= {"slope": s.beta} | ({} if layout == "no se" else {"slope_se": s.se})
    path = write(layout == "header", **gene, **pairs, best_hit=0)
    if layout == "own names":
        path, flags = write(peak="G", id=s.id, beta=s.beta, se=s.se), ("--trait-column", "peak")
    inputs = "--sumstats", path, "--panel", cohort[0] / "g.bed", "--n", N, *flags
    assert susiemix("qtl", *inputs, "--method", "fit", "--out", tmp_path / "out")[0] == 0
    sets = twins.table(tmp_path / "out" / "credible_sets.tsv")
    assert (set(sets["locus"]), set(sets["set"])) == ({"G"}, {"L1"})
    assert s.id[LEAD] in set(sets["variant"])


def test_one_table_holds_the_trait_and_the_covariates(cohort, tmp_path):
    people = pd.read_csv(cohort[0] / "y.tsv").assign(
        age=np.cos(np.arange(N)), site=["a", "b", "-9"] * 100
    )
    people.to_csv(path := tmp_path / "people.txt", sep=" ", index=False)

    def read(**options):
        return smx.read_individual_data(cohort[0] / "g.bed", path, path, trait="height", **options)

    assert (read().locus.n, read(covariate_names="age").locus.n) == (200, N)
    assert "Covariate site was read as 2 categories." in read().locus.notes
    with pytest.raises(smx.InputError, match="no covariate 'sex'"):
        read(covariate_names=["age", "sex"])


def test_coloc_says_that_one_signal_was_assumed():
    fits = [smx.fit(smx.SummaryStats(z, n=9000)) for z in ([8, 7], [7, 8])]
    assert "one signal was assumed" in smx.coloc(*fits)["note"].item()


def test_a_named_column_of_n_replaces_cases_and_controls(cohort, write):
    s = cohort[1]
    path = write(id=s.id, z=s.z, n_cases=9000, n_controls=9000, effective=5000)
    data = smx.read_summary_stats(path, columns={"n": "effective"})
    assert (data.locus.n, data.statistic) == (5000, "score")


def test_a_p_rounded_to_the_smallest_float_does_not_overrule_beta_and_se(tmp_path):
    z = np.append(np.linspace(0.5, 30, 20), [38.47, 38.48])
    p = np.append(2 * norm.sf(z[:-2]), [1e-323, 5e-324])
    table = pd.DataFrame({"SNP": [f"rs{k}" for k in range(22)], "BETA": z * 0.0152353})
    table.assign(SE=0.0152353, P=p).to_csv(tmp_path / "s.csv", index=False, float_format="%.6g")
    assert read_sumstats(tmp_path / "s.csv").table["z"].to_numpy() == pytest.approx(z, abs=1e-3)
