"""The table of summary-statistic formats: what each column of a header means."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from susiemix_ppl.data.statistic import UNKNOWN, Chances, usually
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table.header import plain
from susiemix_ppl.io.table.numbers import to_numbers

# What a column can be, and its ordinary names, best first. Names are compared by `plain`.
ORDINARY: dict[str, str] = {
    "variant": "rsid snp id markername markerid snpid rsids variant variantid name marker rs",
    "chromosome": "chromosome chr chrom contig",
    "position": "position pos bp basepairlocation basepair",
    "effect_allele": "effectallele ea a1 testedallele codedallele alt",
    "other_allele": "otherallele nea noneffectallele oa a2 a0 omitted ref",
    "z": "z zscore zstat tstat stat",
    "beta": "beta b effect effectsize slope logor logodds",
    "odds_ratio": "or oddsratio hazardratio",
    "se": "se stderr standarderror sebeta slopese logorse betase",
    "variance": "varbeta betavar varb",
    "p": "p pval pvalue pvalues pvalnominal",
    "minus_log10_p": "neglog10p neglog10pvalue neglog10pval mlogp mlog10p log10p lp",
    "ln_p": "lnp lnpval lnpvalue",
    "n": "n samplesize nsamples numsamples ncompletesamples ntotal totaln totalsamplesize obsct "
    "nmiss nobs neff",
    "cases": "ncases ncase ncas nca numcases",
    "controls": "ncontrols ncontrol nctrl ncon nco numcontrols",
    "trait": "",
    "weight": "",
    "frequency": "effectallelefrequency eaf a1freq af1 freq1 afallele2 frq freq af",
    "info": "info imputationinfo infoscore rsq machr2",
    "lower": "cilower l95 lci lower95 or95l ci95l",
    "upper": "ciupper u95 uci upper95 or95u ci95u",
}
EXTRA_ROLES = {
    "allele1": "allele1",
    "allele2": "allele2",
    "reference_allele": "ref",
    "alternate": "alt",
    "minor_allele": "minorallele",
    "alt_frequency": "afalt aaf altfreq",
    "maf": "maf minoraf",
    "limits": "ci ci95 95ci",
    "gene_distance": "tssdistance startdistance",
}
# The roles of a logarithm of p. That of "log_p" is a column named p whose values are no p-values.
LOG_P = ("minus_log10_p", "signed_log10_p", "ln_p", "log_p")
# Columns that always tell traits apart, and labels that may instead describe the variant.
TRAITS = "phenotypeid moleculartraitid trait traitid phenotype pheno population ancestry tissue"
LABELS = "geneid gene genename genesymbol probe probeid protein pop celltype cohort study"

# From the rows, the whole header, and the name of the column in each role.
Mending = Callable[[pd.DataFrame, list[str], Mapping[str, str]], pd.DataFrame]


def _as_it_is(rows: pd.DataFrame, *_: object) -> pd.DataFrame:
    return rows


@dataclass(frozen=True)
class Format:
    """A format is known by the columns of its `signature`; `roles` override the ordinary names.

    `statistic` says how likely each kind of test is, given the header. `mend` gives each
    column the meaning that its role has elsewhere.
    """

    name: str
    signature: str
    roles: Mapping[str, str] = field(default_factory=dict)
    statistic: Chances = field(default_factory=lambda: UNKNOWN)
    mend: Mending = _as_it_is


def _mend_htp(rows: pd.DataFrame, _: object, names: Mapping[str, str]) -> pd.DataFrame:
    """Only a linear model's Effect is beta. Pval stops at 1e-307. Info has what is exact."""

    def detail(key: str) -> pd.Series:
        cells = rows.get("details", pd.Series("", rows.index))
        return to_numbers(cells.str.extract(rf"(?:^|;){key}=([^;]+)")[0])

    models = " ".join(rows["test"].drop_duplicates()) if "test" in rows else ""
    # Without controls, everyone is listed as a case.
    if not re.search("LOG|FIRTH|SPA|COX", models) and "n" not in rows:
        rows = rows.rename(columns={"cases": "n"})
    found = {"info": detail("INFO"), "se": detail("REGENIE_SE")}
    rows = rows.assign(**{role: values for role, values in found.items() if role not in rows})
    if plain(names.get("p", "")) == "pval":
        rows = rows.assign(log10_p=(-detail("LOG10P")).fillna(rows["log10_p"]))
    role = next((r for r in ("beta", "odds_ratio") if plain(names.get(r, "")) == "effect"), None)
    if role is None or not re.search("LOG|FIRTH|SPA|COX|POISSON", models):
        return rows
    if (beta := detail("REGENIE_BETA")).notna().any():
        return rows.drop(columns=[role, "lower", "upper"], errors="ignore").assign(beta=beta)
    if re.search("LOG|SPA", models):
        raise InputError(
            "Without Firth's correction, REGENIE's Effect is a crude odds ratio, whose sign can be "
            "wrong. Keep the column Info, whose REGENIE_BETA is the adjusted effect."
        )
    return rows.rename(columns={role: "odds_ratio"})


def _mend_daner(rows: pd.DataFrame, header: list[str], _: object) -> pd.DataFrame:
    """The names FRQ_A_600 and FRQ_U_1400 hold the numbers of cases and of controls."""
    counts = dict(re.findall(r"FRQ_([AU])_(\d+)", " ".join(header).upper()))
    if {"cases", "controls"} <= set(rows) or len(counts) < 2:
        return rows
    return rows.assign(cases=float(counts["A"]), controls=float(counts["U"]))


def _mend_vcf(rows: pd.DataFrame, *_: object) -> pd.DataFrame:
    total = rows.get("n", rows.get("unused_n", np.nan))
    return rows.assign(controls=total - rows.get("cases", np.nan))


def _mend_catalogue(rows: pd.DataFrame, _: object, names: Mapping[str, str]) -> pd.DataFrame:
    """The eQTL Catalogue counts alleles, and not people. Some releases exchange ac and an."""
    if role := {"ac": "copies", "an": "all_copies"}.get(plain(names.get("n", ""))):
        rows = rows.rename(columns={"n": role})
    if not {"copies", "all_copies"} <= set(rows):
        return rows
    part, whole = np.sort(rows[["copies", "all_copies"]].to_numpy(), axis=1).T
    counted = {"n": whole / 2, "frequency": part / whole}
    return rows.assign(**{role: values for role, values in counted.items() if role not in rows})


_WALD, _SCORE = usually("wald"), usually("score")
_ALLELE1_COUNTS = {"effect_allele": "allele1", "other_allele": "allele0"}
_SAIGE = {"z": "", "cases": "ncase ncases nevent", "controls": "nctrl ncontrols ncensor"}
_QTLTOOLS = {"variant": "varid", "chromosome": "varchr", "position": "varfrom", "p": "nompval"}

FORMATS = (
    Format(
        "PLINK 2",
        "id a1 obsct",
        {
            "other_allele": "omitted ax",
            "z": "tstat zstat torfstat zorfstat",
            "test": "test",
            "fault": "errcode",
        },
        _WALD,
    ),
    Format("PLINK 1.9", "snp a1 test nmiss stat", {"test": "test"}, _WALD),
    Format(
        "REGENIE",
        "genpos allele0 allele1 log10p",
        {**_ALLELE1_COUNTS, "position": "genpos", "chi_square": "chisq", "test": "test"}
        | {"fault": "extra"},
        _SCORE,
    ),
    Format(
        "REGENIE (HTP)",
        "ref alt model effect lcieffect ucieffect",
        {"test": "model", "lower": "lcieffect", "upper": "ucieffect"}
        | {"info": "", "details": "info"},
        _SCORE,
        _mend_htp,
    ),
    *(
        Format("BOLT-LMM", f"genpos allele1 allele0 {p}", {**_ALLELE1_COUNTS, "p": p}, _SCORE)
        for p in ("pboltlmminf", "plinreg")
    ),
    Format(
        "GEMMA",
        "rs ps allele1 allele0",
        {**_ALLELE1_COUNTS, "position": "ps", "p": "pwald pscore plrt"},
        _WALD,
    ),
    Format(
        "SAIGE",
        "allele1 allele2 afallele2 tstat",
        {**_SAIGE, "effect_allele": "allele2", "other_allele": "allele1"},
        _SCORE,
    ),
    Format("SAIGE", "ref alt tstat vart", _SAIGE, _SCORE),
    # Its mixed model gives score statistics, and its linear mode Wald's.
    Format(
        "fastGWA", "snp a1 a2 af1 beta se", statistic={"score": 0.75, "wald": 0.23, "lrt": 0.02}
    ),
    Format(
        "METAL",
        "markername allele1 allele2 direction",
        {"effect_allele": "allele1", "other_allele": "allele2", "n": "n totalsamplesize weight"}
        | {"signed_log10_p": "logp"},
    ),
    Format(
        "SNPTEST",
        "allelea alleleb frequentistaddbeta1",
        {"effect_allele": "alleleb", "other_allele": "allelea", "n": "alltotal", "maf": "allmaf"}
        | {"beta": "frequentistaddbeta1", "se": "frequentistaddse1", "p": "frequentistaddpvalue"}
        | {"cases": "casestotal", "controls": "controlstotal"},
    ),
    Format("daner", "snp a1 a2 frqa frqu", {"frequency": "frqu"}, mend=_mend_daner),
    Format("GWAS-VCF", "chrom pos id ref alt lp eaf n ncases", mend=_mend_vcf),
    Format(
        "eQTL Catalogue",
        "moleculartraitid ref alt ac an",
        {"copies": "ac", "all_copies": "an", "info": "r2"},
        _WALD,
        _mend_catalogue,
    ),
    Format("GTEx", "geneid variantid slope", {"trait gene": "geneid"}, _WALD),
    Format("tensorQTL", "phenotypeid variantid slope", statistic=_WALD),
    Format(
        "QTLtools",
        "pheid varid nompval slope",
        {**_QTLTOOLS, "trait pheid": "pheid", "gene_distance": "distphevar"},
        _WALD,
    ),
    Format(
        "GWAS Catalog (old)",
        "hmeffectallele hmotherallele hmpos",
        {"variant": "hmrsid", "chromosome": "hmchrom", "position": "hmpos", "beta": "hmbeta"}
        | {"effect_allele": "hmeffectallele", "other_allele": "hmotherallele"}
        | {"odds_ratio": "hmoddsratio", "z": "", "frequency": "hmeffectallelefrequency"}
        | {"lower": "hmcilower", "upper": "hmciupper"},
    ),
    # Harmonising turns beta to the new effect allele, but not a z that the author added.
    Format("GWAS Catalog", "basepairlocation effectallele hmcode beta", {"z": ""}),
    Format("GWAS Catalog", "basepairlocation effectallele hmcode oddsratio", {"z": ""}),
    Format("GWAS Catalog", "basepairlocation effectallele otherallele"),
    Format("FinnGen", "ref alt mlogp sebeta", statistic=_SCORE),
    Format("FINEMAP", "rsid position allele1 allele2 beta se", {"flip": "flip"}),
    Format("PolyFun", "snp chr bp a1 a2 z n"),
    Format("LDSC", "snp a1 a2 z n"),
    Format("a plain table", "allele1 allele0", _ALLELE1_COUNTS),
    Format("a plain table", ""),
)

# What QTLtools' nominal pass writes without a header. Older versions lack r_squared, and slope_se
# needs --std-err.
QTLTOOLS_HEADERS = [
    "phe_id phe_chr phe_from phe_to phe_strd n_var_in_cis dist_phe_var var_id var_chr var_from "
    f"var_to nom_pval {statistics} best_hit".split()
    for statistics in ("slope", "r_squared slope", "r_squared slope slope_se")
]

# Tables that hold results of fine-mapping, and so only some variants or no z at all.
OUTPUTS = {"csid": "credible sets", "lbfvariable1": "log Bayes factors"}


def looks_like_header(columns: list[str], named: Mapping[str, str]) -> bool:
    known = {
        *" ".join(ORDINARY.values()).split(),
        *OUTPUTS,
        "moleculartraitid",
        *map(plain, named.values()),
    }
    names = set(map(plain, columns))
    hits = sum(plain(column) in known for column in columns)
    signatures = [set(f.signature.split()) for f in FORMATS] + [set(map(plain, named.values()))]
    if any(signature <= names for signature in signatures if signature):
        return True
    # A title above the table may also hold a known name or two, so a header needs more.
    width = len(columns) - columns.count("")
    return hits >= max(1 if width == 1 else 2, width / 4) or hits >= 4


def gives_z(roles: Mapping[str, int]) -> bool:
    sizes = {"se", "variance", "p", *LOG_P, "chi_square", "lower", "limits"}
    return "z" in roles or bool(roles.keys() & {"beta", "odds_ratio"} and roles.keys() & sizes)
