"""The table of summary-statistic formats: what each column of a header means."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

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
    "p": "p pval pvalue pvalnominal",
    "minus_log10_p": "neglog10p neglog10pvalue neglog10pval mlogp mlog10p log10p lp",
    "n": "n samplesize nsamples numsamples ncompletesamples ntotal totaln totalsamplesize obsct "
    "nmiss neff",
    "cases": "ncases ncase ncas nca numcases",
    "controls": "ncontrols ncontrol nctrl ncon nco numcontrols",
    "weight": "",
    "frequency": "effectallelefrequency eaf a1freq af1 freq1 afallele2 frq freq af",
    "info": "info imputationinfo infoscore rsq",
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
# Columns that always tell traits apart, and labels that may instead describe the variant.
TRAITS = "phenotypeid moleculartraitid trait traitid phenotype pheno population ancestry tissue"
LABELS = "geneid gene genename genesymbol probe probeid protein pop celltype cohort study"

Mending = Callable[[pd.DataFrame, list[str]], pd.DataFrame]


def _as_it_is(rows: pd.DataFrame, _: list[str]) -> pd.DataFrame:
    return rows


@dataclass(frozen=True)
class Format:
    """A format is known by the columns of its `signature`; `roles` override the ordinary names.

    `is_score` is for programs whose z is never that of a linear regression. `mend` takes the rows
    and the header, and gives each column the meaning that its role has elsewhere.
    """

    name: str
    signature: str
    roles: Mapping[str, str] = field(default_factory=dict)
    is_score: bool = False
    mend: Mending = _as_it_is


def _mend_htp(rows: pd.DataFrame, _: list[str]) -> pd.DataFrame:
    """Effect is an odds ratio unless the model is linear, and then everyone is a "case"."""
    is_linear = not rows["test"].drop_duplicates().str.contains("LOG|FIRTH|SPA|COX").any()
    return rows.rename(columns={"cases": "n"} if is_linear else {"beta": "odds_ratio"})


def _mend_daner(rows: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """The names FRQ_A_600 and FRQ_U_1400 hold the numbers of cases and of controls."""
    counts = dict(re.findall(r"FRQ_([AU])_(\d+)", " ".join(header).upper()))
    if {"cases", "controls"} <= set(rows) or len(counts) < 2:
        return rows
    return rows.assign(cases=float(counts["A"]), controls=float(counts["U"]))


def _mend_vcf(rows: pd.DataFrame, _: list[str]) -> pd.DataFrame:
    return rows.assign(controls=rows["n"] - rows.get("cases", np.nan)) if "n" in rows else rows


def _mend_catalogue(rows: pd.DataFrame, _: list[str]) -> pd.DataFrame:
    """The eQTL Catalogue counts alleles, and not people."""
    if "all_copies" not in rows:
        return rows
    counted = {"n": rows["all_copies"] / 2, "frequency": rows["copies"] / rows["all_copies"]}
    return rows.assign(**{role: values for role, values in counted.items() if role not in rows})


_ALLELE1_COUNTS = {"effect_allele": "allele1", "other_allele": "allele0"}

FORMATS = (
    Format(
        "PLINK 2",
        "id a1 obsct",
        {
            "other_allele": "omitted",
            "z": "tstat zstat torfstat zorfstat",
            "test": "test",
            "fault": "errcode",
        },
    ),
    Format("PLINK 1.9", "snp a1 test nmiss stat", {"test": "test"}),
    Format(
        "REGENIE",
        "genpos allele0 allele1 log10p",
        {**_ALLELE1_COUNTS, "position": "genpos", "chi_square": "chisq", "test": "test"}
        | {"fault": "extra"},
        is_score=True,
    ),
    Format(
        "REGENIE (HTP)",
        "ref alt model effect lcieffect ucieffect",
        {"test": "model", "lower": "lcieffect", "upper": "ucieffect", "info": ""},
        is_score=True,
        mend=_mend_htp,
    ),
    Format(
        "BOLT-LMM", "genpos allele1 allele0 pboltlmminf", {**_ALLELE1_COUNTS, "p": "pboltlmminf"}
    ),
    Format(
        "GEMMA",
        "rs ps allele1 allele0",
        {**_ALLELE1_COUNTS, "position": "ps", "p": "pwald plrt pscore", "n": "nobs"},
    ),
    Format(
        "SAIGE",
        "allele1 allele2 afallele2 tstat",
        {"effect_allele": "allele2", "other_allele": "allele1", "z": ""},
        is_score=True,
    ),
    Format("SAIGE", "ref alt tstat vart", {"z": ""}, is_score=True),
    Format("fastGWA", "snp a1 a2 af1 beta se"),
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
        mend=_mend_catalogue,
    ),
    Format("GTEx", "geneid variantid slope", {"trait gene": "geneid"}),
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
    Format("FinnGen", "ref alt mlogp sebeta"),
    Format("FINEMAP", "rsid position allele1 allele2 beta se", {"flip": "flip"}),
    Format("PolyFun", "snp chr bp a1 a2 z n"),
    Format("LDSC", "snp a1 a2 z n"),
    Format("a plain table", "allele1 allele0", _ALLELE1_COUNTS),
    Format("a plain table", ""),
)

# Tables that hold results of fine-mapping, and so only some variants or no z at all.
OUTPUTS = {"csid": "credible sets", "lbfvariable1": "log Bayes factors"}


def plain(name: str) -> str:
    """
    >>> plain("#LOG(OR)_SE"), plain("p.value")
    ('logorse', 'pvalue')
    """
    return re.sub(r"[\W_]", "", re.sub(r"^(frq_[au])_\d+$", r"\1", name.lower()))


def looks_like_header(columns: list[str], named: Mapping[str, str]) -> bool:
    known = {
        *" ".join(ORDINARY.values()).split(),
        *OUTPUTS,
        "moleculartraitid",
        *map(plain, named.values()),
    }
    names = set(map(plain, columns))
    hits = sum(plain(column) in known for column in columns)
    if any(set(f.signature.split()) <= names for f in FORMATS if f.signature):
        return True
    # A title in words can have such a word or two as well.
    width = len(columns) - columns.count("")
    return hits >= max(1 if width == 1 else 2, width / 4) or hits >= 4


def gives_z(roles: Mapping[str, int]) -> bool:
    sizes = {"se", "p", "minus_log10_p", "signed_log10_p", "chi_square", "lower", "limits"}
    return "z" in roles or bool(roles.keys() & {"beta", "odds_ratio"} and roles.keys() & sizes)
