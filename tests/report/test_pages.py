"""The pages in a browser, used as a geneticist would."""

import io
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import twins
from playwright.sync_api import expect

import susiemix_ppl as smx
from susiemix_ppl.cli import main
from susiemix_ppl.example import write_bed
from susiemix_ppl.report import coloc_html
from susiemix_ppl.report.appearance import signal_colours
from susiemix_ppl.report.overview import overview_html
from susiemix_ppl.report.page import page_name

pytestmark = pytest.mark.filterwarnings("ignore::susiemix_ppl.errors.FitWarning")

MARKUP = '=<img/src=x/onerror=alert(1)></script>{a}$\\bad{$"&amp;../é'
CHART = "echarts.getInstanceByDom(document.querySelector('#{}-figure .chart'))"


def described(p, prefix="rs", chromosome="1"):
    names = pd.Index([f"{prefix}{j}" for j in range(p)], name="variant")
    columns = {"chromosome": chromosome, "position": 1_000_000 + 1000 * np.arange(p)}
    return pd.DataFrame(columns, names).assign(effect_allele="A", other_allele="G")


def blob(prefix="rs", top=9.0):
    """A set of about 40 variants that can hardly be told apart, among 100."""
    R = np.eye(100)
    R[30:70, 30:70] = 0.999 + 0.001 * np.eye(40)
    return smx.SummaryStats(top * R[50], R, 50_000, variants=described(100, prefix))


@pytest.fixture(scope="module")
def fit():
    return smx.fit(blob())


def cells(tab, table, field):
    return tab.locator(f"#{table} .tabulator-cell[tabulator-field={field}]")


def point_at(tab, x, pip):
    chart = tab.locator("#locus-figure .chart")
    left, top = tab.evaluate(
        CHART.format("locus") + f".convertToPixel({{gridIndex: 1}}, {[x, pip]})"
    )
    chart.hover(position={"x": left, "y": top})
    return chart.locator(".tooltip")


def saved_texts(tab, figure="locus"):
    with tab.expect_download() as download:
        tab.click(f"#{figure}-figure button:text('Save as SVG')")
    svg = ElementTree.parse(download.value.path())
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def on_paper(tab):
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    tab.emulate_media(media="print")
    return tab.inner_text("body")


def fits_the_screen(tab):
    """No text is cut off at the side, not even inside a table."""
    return tab.evaluate(
        """[...document.querySelectorAll('html, .tabulator-tableholder, .tabulator-cell')]
        .every(part => part.scrollWidth <= part.clientWidth + 1)"""
    )


def test_pointing_names_a_variant_and_both_plots_zoom_together(visit, fit):
    tab = visit(smx.report_html(fit))
    lead = point_at(tab, 1.05, float(fit.pip["rs50"]))
    for text in ("rs50", "Effect allele: A", "Other allele: G", "z: 9.00", "p: 2.3e-19", "Set: L1"):
        expect(lead).to_contain_text(text)
    expect(lead).to_contain_text(f"PIP: {fit.pip['rs50']:.4f}")

    def corners(panel):
        to_data = f".convertFromPixel({{gridIndex: {panel}}}, [600, 305])"
        return tab.evaluate(CHART.format("locus") + to_data)

    assert fit.pip.max() < corners(1)[1] < 0.1
    before = corners(0)[0]
    tab.click("text=Zoom to L1")
    assert corners(0)[0] == corners(1)[0] != before
    assert "1.09" not in saved_texts(tab)


def test_a_figure_is_saved_with_its_title_lead_and_key(visit, fit):
    tab = visit(smx.report_html(fit, "LDL at TMEM57"))
    assert {"LDL at TMEM57", "r² with rs50", "0.8–1", "L1: rs50", "PIP"} <= set(saved_texts(tab))
    tab.evaluate("window.print = () => {}; null")
    tab.click("text=Print to PDF")
    paper = on_paper(tab)
    assert "r² with rs50" in paper and "credible set" not in paper


@pytest.mark.parametrize(("form", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_matplotlibs_figure_has_a_title_and_a_key(form, start):
    figure, file = smx.plot_locus(smx.fit(blob(MARKUP)), MARKUP), io.BytesIO()
    figure.savefig(file, format=form)
    assert file.getvalue().startswith(start)
    assert figure.axes[0].get_title() == MARKUP
    assert figure.axes[0].get_legend().get_title().get_text() == "r² with lead"


def test_a_locus_loses_nothing_on_paper_or_on_a_phone(visit):
    dropped = [(f"x{k}", f"much smaller N: {k % 50}% of the usual") for k in range(230)]
    fit = smx.fit(blob().with_history([*dropped, ("y", "multi-allelic")]))
    tab = visit(smx.report_html(fit, inputs=["/home/me/ld.npy", "z.tsv"]), width=375)
    assert fits_the_screen(tab)
    assert tab.evaluate(CHART.format("locus") + ".getWidth()") < 375
    expect(tab.locator("#variants .tabulator-row").first).to_contain_text(re.compile(r"allele\sG"))
    assert tab.inner_text("#inputs") == "From ld.npy, z.tsv."
    assert tab.inner_text("#reasons").splitlines() == [
        "230 much smaller N",
        "1 multi-allelic",
    ]
    words = set(on_paper(tab).split())
    assert {*fit.credible_sets[0].variants, *dict(dropped), "Posterior"} <= words
    assert tab.locator(".on-paper svg").is_visible()


def test_a_check_names_every_variant_that_differs(visit):
    z, variants = np.array([9.0, 9, 9, 9, 0, 0]), described(6)
    data = smx.SummaryStats(z, np.eye(6), 50_000, variants=variants)
    fit = smx.fit(data, smx.Prior(L=1, weights=[0, 0, 0, 0, 1, 1], background_ratio=0))
    prior = smx.Prior(L=4, effect_variance=0.01, background_ratio=0, residual_variance=1)
    comparison = smx.compare(fit, smx.exact(data, prior))
    tab = visit(smx.report_html(fit, comparison=comparison))
    names = [f"rs{j}" for j in range(4)]
    for field, texts in {"fit": ["0.000"] * 4, "posterior": ["1.000"] * 4}.items():
        assert cells(tab, "pips", field).all_inner_texts()[:4] == texts
    assert sorted(cells(tab, "pips", "variant").all_inner_texts()[:4]) == names
    assert sorted(cells(tab, "sampled_sets", "lead").all_inner_texts()) == names
    assert {*names, "PIP by MCMC", "PIP in the fit"} <= set(saved_texts(tab, "comparison"))
    assert set(names) <= {text.get_text() for text in smx.plot_comparison(comparison).axes[0].texts}


def test_cohorts_are_shown_and_users_text_stays_text(visit):
    fit = smx.fit(smx.Cohorts({MARKUP: blob(MARKUP), "AFR": blob(MARKUP, top=5.0)}))
    tab = visit(smx.report_html(fit, MARKUP, inputs=["<img src=x>.txt"]), width=700)
    assert tab.inner_text("h1") == tab.title() == f"Fine-mapping of {MARKUP}"
    tip = point_at(tab, 1.05, float(fit.pip.max()))
    for text in (f"{MARKUP}50", f"z in {MARKUP}: 9.00", "z in AFR: 5.00"):
        expect(tip).to_contain_text(text)
    tab.select_option("[aria-label=Cohort]", "AFR")
    assert {MARKUP, f"In AFR: r² with {MARKUP}50"} <= set(saved_texts(tab))
    assert cells(tab, "sets", "lead").inner_text() == f"{MARKUP}50"
    assert f"z in {MARKUP}" in on_paper(tab)
    assert tab.locator("img").count() == 0


def test_traits_have_a_strip_each_and_a_grid_of_effects(visit):
    traits = {MARKUP: blob(), "HDL": blob(top=-7.0), "BMI": blob(top=0.5)}
    tab = visit(smx.report_html(smx.fit(smx.Traits(traits, np.eye(3)))))
    assert cells(tab, "effects", "name").all_inner_texts() == sorted(traits)
    tab.select_option("[aria-label=Trait]", "HDL")
    paper = on_paper(tab)
    assert all(title in paper for title in ("locus: each trait", "locus: effects by trait"))
    assert paper.count("BMI") >= 3
    assert tab.locator("img").count() == 0


def test_a_locus_without_a_set_says_why(visit, fit):
    doubtful = replace(fit, signals=(replace(fit.signals[0], presence=0.4),))
    diagnostics = replace(fit.diagnostics, no_set_reason="Too faint.")
    tab = visit(
        smx.report_html(replace(doubtful, plain_signals=fit.signals, diagnostics=diagnostics))
    )
    assert tab.inner_text("#headline") == "No credible set. 1 signal is tentative."
    assert tab.inner_text("#no-set") == "Too faint."
    assert cells(tab, "tentative", "presence").inner_text() == "0.40"
    assert cells(tab, "plain", "lead").inner_text() == "rs50"
    assert f"{fit.background_probability:.2f}" in tab.inner_text("#background")
    assert "Answered by a variational fit" in tab.inner_text("#about")


def test_the_page_does_not_mistake_a_setting_or_a_panel_for_a_finding(fit):
    off = smx.fit(blob(), smx.Prior(background_ratio=0))
    assert "The settings turned the background off" in smx.report_html(off)
    assert "probability that there is a background" not in smx.report_html(off)
    panel = replace(fit.diagnostics, ld=replace(fit.diagnostics.ld, status="mismatch"))
    pages = (
        smx.report_html(r, without_background=off) for r in (fit, replace(fit, diagnostics=panel))
    )
    assert ["far from plain SuSiE" in page for page in pages] == [False, True]


def test_no_two_sets_share_a_colour():
    data = smx.SummaryStats(np.linspace(10, 30, 20), np.eye(20), 500_000)
    fit = smx.fit(data, smx.Prior(L=20, background_ratio=0), refine=False)
    assert len(set(signal_colours(fit).values())) == len(fit.credible_sets) == 20


GENES = ["weak", MARKUP, "null", "elsewhere"]


@pytest.fixture(scope="module")
def qtl(tmp_path_factory):
    """The command for four genes. The second has the strongest signal, and the last no variants."""
    folder, rng = tmp_path_factory.mktemp("qtl"), np.random.default_rng(0)
    X = smx.simulate.genotypes(300, 60, ld_length=10, min_maf=0.1, random_seed=1)
    X[:, 40:50] = X[:, [45]]
    people = write_bed(folder / "g.bed", X, described(60).reset_index())["IID"]
    values = rng.normal(size=(4, 300))
    values[:2] += [[0.5], [1.0]] * (X / X.std(axis=0))[:, [10, 45]].T
    ends = np.array([1_010_000, 1_040_000, 1_050_000, 9_000_000])
    genes = pd.DataFrame({"#chr": "1", "start": ends - 1, "end": ends, "id": GENES})
    genes = genes.join(pd.DataFrame(values, columns=people))
    genes.to_csv(folder / "y.bed", sep="\t", index=False, quoting=3)
    files = "--genotypes", str(folder / "g.bed"), "--phenotypes", str(folder / "y.bed")
    return "qtl", *files, "--method", "fit", "--cores", "1"


@pytest.fixture(scope="module")
def study(qtl, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    assert main([*qtl, "--out", str(out), "--report", "elsewhere", "--report", "null"]) == 2
    return out


def test_an_overview_leads_to_the_strongest_locus(visit, study):
    tab = visit(study / "report.html")
    loci = cells(tab, "loci", "locus")
    assert loci.all_inner_texts()[1:] == ["weak", "null", "elsewhere"]
    members = twins.table(study / "credible_sets.tsv").query("locus == 'weak'")
    assert float(cells(tab, "loci", "p").nth(1).inner_text()) == pytest.approx(
        members["p"].min(), rel=0.06, abs=0
    )
    tab.click("#loci .tabulator-col[tabulator-field=top_z]")
    tab.click("#loci .tabulator-col[tabulator-field=top_z]")
    expect(loci.first).to_have_text("null")
    tab.click("#headline a")
    expect(tab.locator("h1")).to_have_text(f"Fine-mapping of {MARKUP}")
    expect(cells(tab, "sets", "size")).to_have_text("10")
    tab.click("text=All loci")
    tab.click("#loci a:text('null')")
    assert tab.url == (study / "reports/null/report.html").as_uri()
    assert max(page.stat().st_size for page in study.glob("pages/*.html")) < 30_000


def test_any_member_of_a_set_is_found(visit, study):
    tab = visit(study / "report.html")
    tab.fill("#loci input", "RS47 ")
    expect(tab.locator("#loci .tabulator-row")).to_have_count(1)
    expect(tab.locator("#loci .tabulator-row")).to_contain_text("rs47 in L1, PIP 0.1")
    expect(cells(tab, "loci", "top_z")).to_be_visible()


def test_trouble_is_in_the_headline_and_kept_on_paper_and_on_a_phone(visit, qtl, tmp_path):
    assert main([*qtl, "--max-iter", "1", "--min-presence", "1", "--out", str(tmp_path)]) == 0
    loci = twins.table(tmp_path / "loci.tsv")
    unsettled = loci[loci["converged"].astype(str) == "False"]
    tab = visit(tmp_path / "report.html", width=375)
    assert len(unsettled) and f"{len(unsettled)} not converged" in tab.inner_text("#headline")
    assert tab.locator("#loci .trouble").count() == loci["warnings"].count() + 1
    assert fits_the_screen(tab)
    tab.select_option("#loci select", f"Not converged ({len(unsettled)})")
    expect(cells(tab, "loci", "status")).to_have_text(["not converged"] * len(unsettled))
    for text in (tab.inner_text("#loci"), on_paper(tab)):
        assert all(warning in text for warning in unsettled["warnings"])


def test_a_high_pip_outside_a_set_is_listed(visit, qtl, tmp_path):
    assert main([*qtl, "--coverage", "0.3", "--out", str(tmp_path)]) == 0
    variants = twins.table(tmp_path / "variants.tsv.gz")
    expected = variants[variants["set"].isna() & (variants["pip"] >= 0.1)]["variant"]
    shown = cells(visit(tmp_path / "report.html"), "outside", "variant").all_inner_texts()
    assert sorted(shown) == sorted(expected) != []


def test_overwriting_deletes_our_pages_and_only_those(qtl, study, tmp_path):
    out = shutil.copytree(study, tmp_path / "out")
    ours = out / "pages" / page_name("weak")
    shutil.copy(ours, out / "pages" / "for-the-paper.html")
    (out / "pages" / "notes.txt").write_text("Made by susiemix-ppl")
    assert main([*qtl, "--out", str(out)]) == 0
    assert ours.exists()
    assert main([*qtl, "--L", "0", "--overwrite", "--out", str(out)]) == 0
    left = {path.name for path in (out / "pages").iterdir()}
    assert left == {"for-the-paper.html", "notes.txt", "susiemix.js", "susiemix.css"}

    ours.write_text("mine")
    assert main([*qtl, "--overwrite", "--out", str(out)]) == 2
    assert ours.read_text() == "mine"


def test_a_learned_prior_and_a_study_without_loci(visit, study):
    loci, members = (twins.table(study / f"{name}.tsv") for name in ("loci", "credible_sets"))
    logs = np.log([[4, 2, 8], [1, 0.5, 2]])
    enrichment = pd.DataFrame(logs, columns=["estimate", "lower", "upper"])
    enrichment.insert(0, "annotation", ["coding", "<b>{a}"])
    tab = visit(overview_html(loci, members, enrichment=enrichment, prior_summary=MARKUP))
    assert tab.inner_text("#prior") == MARKUP
    assert cells(tab, "enrichment", "interval").all_inner_texts() == ["2 to 8", "0.5 to 2"]
    assert {"coding", "<b>{a}", "4"} <= set(saved_texts(tab, "enrichment"))

    tab = visit(overview_html(loci[:0], members[:0]))
    assert "no variant passes the threshold" in tab.inner_text("#headline")
    assert tab.locator(".tabulator").count() == 0


def test_colocalisation(visit):
    pair = {"locus_1": MARKUP, "signal_1": "L1", "lead_1": "rs1", "n_variants": 90, "note": ""}
    pair |= {"locus_2": "gene", "signal_2": "L2", "lead_2": "rs2", "H0": 0, "H1": 0, "H2": 0}
    rows = [
        {"locus_1": "a", "locus_2": "b", "note": "They share no variants."},
        pair | {"H3": 0.9, "H4": 0.1, "tentative": True},
        pair | {"H3": 0.02, "H4": 0.98, "tentative": False},
    ]
    tab = visit(coloc_html(pd.DataFrame(rows)))
    assert cells(tab, "pairs", "H4").all_inner_texts() == ["0.980", "0.100", ""]
    assert cells(tab, "pairs", "locus_1").first.inner_text() == MARKUP
    assert "2 pairs of signals were tested" in tab.inner_text("#headline")
    assert "1 shared" in tab.inner_text("#headline")
    for note in ("They share no variants.", "A signal is tentative."):
        assert note in tab.inner_text("#pairs")
    assert "no pair" in visit(coloc_html(pd.DataFrame(rows)[:0])).inner_text("#headline")
