"""The table of summary-statistic formats: what each column of a header means."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from susiemix_ppl.errors import InputError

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
    "minus_log10_p": "neglog10p neglog10pvalue mlogp mlog10p log10p lp",
    "n": "n samplesize nsamples ntotal totaln obsct nmiss neff",
    "cases": "ncases ncase ncas",
    "controls": "ncontrols ncontrol nctrl ncon",
    "weight": "",
}
TEXT_ROLES = {"variant", "effect_allele", "other_allele", "reference", "alternate", "test", "fault"}
TEXT_ROLES |= {"allele1", "allele2", "p", "trait"}


@dataclass(frozen=True)
class Format:
    """A format is known by the columns of its `signature`; `roles` override the ordinary names.

    `z_from` lists the ways to a z-score, best first. A row takes the first that it can.
    """

    name: str
    signature: str
    roles: Mapping[str, str] = field(default_factory=dict)
    z_from: tuple[str, ...] = ("z", "se", "p")


_ALLELE1_COUNTS = {"effect_allele": "allele1", "other_allele": "allele0"}

FORMATS = (
    Format(
        "PLINK 2",
        "id a1 obsct",
        {
            "other_allele": "omitted",
            "reference": "ref",
            "alternate": "alt",
            "z": "tstat zstat torfstat zorfstat",
            "test": "test",
            "fault": "errcode",
        },
    ),
    Format("PLINK 1.9", "snp a1 test nmiss stat", {"test": "test"}),
    # After a Firth or saddlepoint correction, only the test statistic reflects it.
    Format(
        "REGENIE",
        "genpos allele0 allele1 log10p",
        {**_ALLELE1_COUNTS, "position": "genpos", "chi_square": "chisq", "test": "test"}
        | {"fault": "extra"},
        ("chi_square", "p", "se"),
    ),
    Format("BOLT-LMM", "genpos allele1 allele0 pboltlmminf", _ALLELE1_COUNTS),
    Format(
        "SAIGE",
        "allele1 allele2 afallele2 tstat",
        {"effect_allele": "allele2", "other_allele": "allele1", "z": ""},
        ("p", "se"),
    ),
    Format("fastGWA", "snp a1 a2 af1 beta se"),
    # Effect and StdErr have four decimals, too few in a large study.
    Format(
        "METAL",
        "markername allele1 allele2 direction",
        {"effect_allele": "allele1", "other_allele": "allele2", "n": "n totalsamplesize weight"}
        | {"log10_p": "logp"},
        ("z", "p", "se"),
    ),
    Format(
        "GWAS Catalog (old)",
        "hmeffectallele hmotherallele hmpos",
        {"variant": "hmrsid", "chromosome": "hmchrom", "position": "hmpos", "beta": "hmbeta"}
        | {"effect_allele": "hmeffectallele", "other_allele": "hmotherallele"}
        | {"odds_ratio": "hmoddsratio", "z": ""},
    ),
    Format("GWAS Catalog", "basepairlocation effectallele otherallele"),
    Format("FinnGen", "ref alt mlogp sebeta"),
    Format("FINEMAP", "rsid position allele1 allele2 beta se", {"flip": "flip"}),
    Format("PolyFun", "snp chr bp a1 a2 z n"),
    Format("LDSC", "snp a1 a2 z n"),
    Format("a plain table", ""),
)

# Tables that hold results of fine-mapping, and so only some variants or no z at all.
_OUTPUTS = {"csid": "credible sets", "lbfvariable1": "log Bayes factors"}
_EXTRA_ROLES = {"allele1": "allele1", "allele2": "allele2", "trait": "phenotypeid moleculartraitid"}


def plain(name: str) -> str:
    """
    >>> plain("#LOG(OR)_SE"), plain("p.value")
    ('logorse', 'pvalue')
    """
    return re.sub(r"[\W_]", "", name.lower())


def looks_like_header(columns: list[str], named: Mapping[str, str]) -> bool:
    known = {
        *" ".join(ORDINARY.values()).split(),
        *_OUTPUTS,
        "moleculartraitid",
        *map(plain, named.values()),
    }
    hits = sum(plain(column) in known for column in columns)
    # A title in words can have such a word or two as well.
    return hits >= max(1 if len(columns) == 1 else 2, len(columns) / 4) or hits >= 5


def recognise(columns: list[str], named: Mapping[str, str]) -> tuple[Format, dict[str, int]]:
    """The format, and the position of the column in each role. `named` is the user's own choice.

    If only the build in their names tells position columns apart, each gets the role
    "position NAME", and the reference later decides between them.
    """
    names = list(map(plain, columns))
    for marker, content in _OUTPUTS.items():
        if marker in names:
            raise InputError(
                f"This is a table of fine-mapping output ({content}), not summary statistics. "
                "Give the association results for every variant in the region."
            )
    chosen = next(f for f in FORMATS if set(f.signature.split()) <= set(names))
    roles = {}
    for role, candidates in {**ORDINARY, **_EXTRA_ROLES, **chosen.roles}.items():
        name = next((name for name in candidates.split() if name in names), None)
        if name and role not in named and columns.count(columns[names.index(name)]) > 1:
            raise InputError(f"Several columns are named {columns[names.index(name)]}.")
        if name:
            roles[role] = names.index(name)
    _find_other_allele(roles, names)

    for role, column in named.items():
        if role not in ORDINARY:
            raise InputError(f"'{role}' is not a kind of column. They are: {', '.join(ORDINARY)}.")
        if plain(column) not in names:
            raise InputError(f"There is no column '{column}' among {', '.join(columns)}.")
        index = columns.index(column) if column in columns else names.index(plain(column))
        roles = {other: at for other, at in roles.items() if at != index or other in _EXTRA_ROLES}
        roles[role] = index
    if "effect_allele" in named and "other_allele" not in named:
        _find_other_allele(roles, names)
    if "z" not in named and {"beta", "se"} <= named.keys():
        roles.pop("z", None)
    if "position" not in roles:
        builds = [i for i, name in enumerate(names) if re.fullmatch(_BUILD_POSITION, name)]
        roles |= {f"position {columns[i]}" if builds[1:] else "position": i for i in builds}
    if "effect_allele" in roles:
        roles.pop("allele1", None)
        roles.pop("allele2", None)
    return chosen, roles


_BUILD_POSITION = r"(pos|position|bp)(hg|b|grch)?(18|19|36|37|38)"
_PARTNERS = {"alt": "ref", "ref": "alt", "a2": "a1", "allele1": "allele2", "allele2": "allele1"}


def _find_other_allele(roles: dict[str, int], names: list[str]) -> None:
    """Beside REF and ALT, an effect allele can be either, row by row."""
    if "effect_allele" not in roles:
        return
    partner = _PARTNERS.get(names[roles["effect_allele"]])
    if partner in names:
        roles["other_allele"] = names.index(partner)
    elif {"ref", "alt"} <= set(names) and names[
        roles.get("other_allele", names.index("ref"))
    ] == "ref":
        roles.pop("other_allele", None)
        roles |= {"reference": names.index("ref"), "alternate": names.index("alt")}
