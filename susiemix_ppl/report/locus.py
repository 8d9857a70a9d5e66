"""The page of one locus."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.report import appearance
from susiemix_ppl.report.columns import NOTABLE_PIP, Column, as_json, digits_for
from susiemix_ppl.report.page import framed, packed, render
from susiemix_ppl.results.comparison import MATERIAL_PIP_GAP, Comparison
from susiemix_ppl.results.effects import SURE_SIGN, EffectSize, EffectUnit
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.sets import CredibleSet
from susiemix_ppl.variants.reasons import Reason

# With more cohorts or traits than this, the table of variants has no column for each.
_MOST_COLUMNS = 6


def report_html(
    result: Result,
    name: str = "locus",
    *,
    without_background: Result | None = None,
    comparison: Comparison | None = None,
    inputs: Sequence[str | Path] = (),
) -> str:
    """The report of one locus, as a page that needs no other file and no network.

    Parameters
    ----------
    name
        What the page and its figures call the locus.
    without_background
        A fit with `background_ratio=0`, whose sets are shown beside the result's.
    comparison
        What `check` returned for this result.
    inputs
        The files that the page names, without their folders.
    """
    body = locus_body(result, name, without_background, comparison, inputs)
    return framed(f"Fine-mapping of {name}", body)


def locus_body(
    result: Result,
    name: str,
    without_background: Result | None,
    comparison: Comparison | None,
    inputs: Sequence[str | Path],
) -> str:
    """The words and the data of a locus's page, without the frame."""
    diagnostics, colours = result.diagnostics, appearance.signal_colours(result)
    plain = (
        without_background.credible_sets if without_background else result.sets_without_background
    )
    tables = {"variants": _variants(result)}
    if result.credible_sets:
        tables["sets"] = as_json(_sets(result, result.credible_sets, colours))
    if result.tentative_sets:
        tentative = _sets(result, result.tentative_sets, colours)
        tables["tentative"] = as_json(
            tentative.assign(reason=tentative["set"].map(diagnostics.no_set))
        )
    if result.credible_sets and _several_cohorts(result):
        tables["effects"] = _effects(result)
    if plain:
        tables["plain"] = _supported(plain, result, "Probability with a background")
    if comparison:
        tables |= _of_comparison(comparison)
    left_out = tuple(row[:2] for row in diagnostics.lost) or diagnostics.set_aside
    listed = {"left_out": left_out, "suspects": tuple(diagnostics.ld.suspects.items())}
    for key, pairs in listed.items():
        if pairs:
            tables[key] = as_json(pd.DataFrame(pairs, columns=["variant", "reason"]))

    z = result.variants["z"]
    return render(
        "locus.html",
        result=result,
        inputs=inputs,
        top=(z.abs().idxmax(), z.abs().max()),
        n_used=int((~appearance.is_set_aside(result)).sum()),
        plain=plain,
        has_plain=bool(plain or without_background),
        comparison=comparison,
        gap=MATERIAL_PIP_GAP,
        reasons=_counted(reason for _, reason in left_out),
        n_left_out=len({name for name, _ in left_out}),
        sure_sign=SURE_SIGN,
        data=packed(locus=json.dumps(_figure(result, name, colours)), **tables),
    )


def _variants(result: Result) -> str:
    summary, cohorts = result.summary(), _several_cohorts(result)
    rows, pip, p = np.arange(len(summary)), result.pip.to_numpy(), appearance.association(summary)
    labels = summary["set"].to_numpy(object, copy=True)
    is_notable = (labels != "") | (pip >= NOTABLE_PIP) | (rows == summary["z"].abs().argmax())
    views = {f"Sets, PIP ≥ {NOTABLE_PIP} and the top z": is_notable}
    views |= {found.name: np.isin(rows, found.indices) for found in result.credible_sets}
    for found in result.tentative_sets:
        label = f"{found.name} (tentative)"
        views[label] = np.isin(rows, found.indices)
        labels[views[label] & (labels == "")] = label

    table = {"variant": summary.index, "pip": pip, "set": labels, "z": summary["z"].array, "p": p}
    described = ("position", "effect_allele", "other_allele", "r2_with_lead")
    table |= {name: summary[name].array for name in described if name in summary}
    unit = "allele" if result.provenance["per_allele"] else "SD"
    columns = {"x": Column(digits=6)}
    for c, cohort in enumerate(cohorts):
        z = summary[f"z_{cohort}"]
        table |= {f"z{c}": z.array, f"p{c}": appearance.minus_log10_p(z)}
        columns[f"z{c}"] = Column(f"z in {cohort}" * (len(cohorts) <= _MOST_COLUMNS), term="z")
    if not cohorts:
        table["effect"] = effects = summary["sparse_mean"].to_numpy()
        is_log_odds = EffectUnit.LOG_ODDS in result.provenance["effect_units"]
        title = f"Effect per {unit}" + " (log odds)" * is_log_odds
        columns["effect"] = Column(title, digits=digits_for(effects), term="Effect")

    table |= {"x": appearance.abscissa(result)[0], "aside": appearance.is_set_aside(result)}
    table |= {f"r2_{name}": r2 for name, r2 in appearance.r2_with_leads(result).items()}
    table["order"] = np.argsort(np.lexsort((-p, -pip)))
    return as_json(pd.DataFrame(table), columns, views)


def _figure(result: Result, name: str, colours: Mapping[str, str]) -> dict[str, object]:
    signals = [
        {
            "name": found.name,
            "colour": colours[found.name],
            "members": found.indices.tolist(),
            "isTentative": index >= len(result.credible_sets),
        }
        for index, found in enumerate((*result.credible_sets, *result.tentative_sets))
    ]
    return {
        "title": name,
        "axis": appearance.abscissa(result)[1],
        "signals": signals,
        "cohorts": list(_several_cohorts(result)),
        "kind": "trait" if result.provenance.get("trait_correlation") else "cohort",
        "sureSign": SURE_SIGN,
        "r2Colours": list(appearance.R2_COLOURS.items()),
        "genomeWide": appearance.GENOME_WIDE,
    }


def _sets(result: Result, sets: list[CredibleSet], colours: Mapping[str, str]) -> pd.DataFrame:
    leads = result.variants.iloc[[found.indices[0] for found in sets]]
    return pd.DataFrame(
        {
            "set": found.name,
            "lead": found.lead,
            "size": len(found),
            "presence": found.presence,
            "lead_pip": pip,
            "p": p,
            "coverage": found.coverage,
            "purity": found.purity,
            "log10_bf": found.log_bayes_factor / np.log(10),
            "colour": colours[found.name],
        }
        for found, pip, p in zip(sets, leads["pip"], appearance.association(leads), strict=True)
    )


def _effects(result: Result) -> str:
    effects = result.effects().filter(["set", "name", *EffectSize._fields, "unit", "z"])
    digits = digits_for(effects["effect"].to_numpy())
    titles = {"effect": "Effect", "lower": "2.5%", "upper": "97.5%"}
    columns = {name: Column(title, digits=digits, term="Size") for name, title in titles.items()}
    columns |= {"name": Column("In", "name"), "unit": Column("Unit", "word")}
    return as_json(effects, columns | {"lfsr": Column("lfsr", digits=3, term="lfsr")})


def _supported(sets: list[CredibleSet], other: Result, title: str) -> str:
    """Another analysis's sets, each with the sum of `other`'s PIPs over it."""
    table = pd.DataFrame(
        {
            "lead": found.lead,
            "size": len(found),
            "support": min(other.pip.iloc[found.indices].sum(), 1),
            "purity": found.purity,
            "variants": ", ".join(map(str, found.variants)),
        }
        for found in sets
    )
    return as_json(table, {"support": Column(title), "variants": Column("Members", "line")})


def _of_comparison(comparison: Comparison) -> dict[str, str]:
    pips = comparison.pips.sort_values("difference", key=abs, ascending=False)
    pips = pips[pips[["fit", "posterior"]].max(axis=1) >= 0.001]
    views = {"PIPs that differ": pips["differs"]} if pips["differs"].any() else {}
    views |= {
        f"PIP ≥ {NOTABLE_PIP} in either": pips[["fit", "posterior"]].max(axis=1) >= NOTABLE_PIP
    }
    of_pips = {
        "fit": Column("PIP in the fit", digits=3, term="Variational fit"),
        "posterior": Column("PIP by MCMC", digits=3, term="MCMC"),
        "difference": Column("Difference", digits=3),
        "mcse": Column("Monte Carlo error", digits=3, term="MCMC"),
    }
    pips = pips.rename(columns={"differs": "trouble"}).rename_axis("variant").reset_index()
    titles = {"fit": "Fit", "posterior": "MCMC", "lower": "2.5%", "upper": "97.5%"}
    variances = comparison.variances.filter(titles).map("{:.3g}".format)
    variances.insert(0, "quantity", variances.index.str.replace("_", " ").str.capitalize())
    of_variances = {name: Column(title, "word") for name, title in titles.items()}
    tables = {
        "pips": as_json(pips, of_pips, views),
        "variances": as_json(variances, of_variances | {"quantity": Column("Quantity", "name")}),
        "gap": json.dumps(MATERIAL_PIP_GAP),
    }
    if sets := comparison.posterior.credible_sets:
        tables["sampled_sets"] = _supported(sets, comparison.fit, "Probability in the fit")
    return tables


def _counted(reasons: Iterable[str]) -> list[tuple[str, int]]:
    """The commonest first. Reasons with one cause count as one."""
    counts: Counter[str] = Counter()
    for words, count in Counter(reasons).items():
        reason = Reason.saved_as(words)
        counts[str(reason._replace(detail="")) if reason else words] += count
    return counts.most_common()


def _several_cohorts(result: Result) -> dict[str, float]:
    """A cohort that is alone at a locus has no columns of its own."""
    cohorts = result.provenance.get("cohorts", {})
    return cohorts if len(cohorts) > 1 else {}
