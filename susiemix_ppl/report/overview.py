"""The page of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.report.appearance import minus_log10_p
from susiemix_ppl.report.columns import NOTABLE_PIP, Column, as_json
from susiemix_ppl.report.page import framed, packed, render
from susiemix_ppl.thresholds import SIGNIFICANT_Z

_OF_LOCI = {
    "status": Column("Status", "word"),
    "p": Column("Top p", "p", 3, "p"),
    "top_z": Column("Top z", term="z"),
    "top_variant": Column("Top variant", "name"),
    "n_sets": Column("Sets", digits=0, term="Credible set"),
    "best_pip": Column("Best PIP", digits=3, term="PIP"),
    "sets": Column("Leads (variants in set, presence)", "prose", term="Lead"),
    "found": Column("Found", "line"),
    "notes": Column("Note", "line"),
}
_OF_ENRICHMENT = {
    "annotation": Column("Annotation", "name"),
    "fold": Column("Fold enrichment", term="Enrichment"),
    "interval": Column("95% interval", "word"),
    "estimate": Column("Natural log", digits=3),
    "lower": Column(digits=3),
    "upper": Column(digits=3),
}


def overview_html(
    loci: pd.DataFrame,
    members: pd.DataFrame,
    *,
    libraries: str | None = None,
    outside: pd.DataFrame | None = None,
    links: Mapping[str, str] | None = None,
    inputs: Sequence[str | Path] = (),
    enrichment: pd.DataFrame | None = None,
    prior_summary: str = "",
) -> str:
    """The page of a study, from its loci.tsv and credible_sets.tsv.

    Parameters
    ----------
    loci
        With a column `minus_log10_p`, that is shown for the top variant in place of its z's.
    libraries
        The way to the folder of the libraries. By default the page holds them.
    outside
        The variants of notable PIP that are in no set: `locus`, `variant`, `z` and `pip`.
    links
        Locus → the way to its page.
    inputs
        The files that the page names.
    enrichment, prior_summary
        A learned prior: `annotation`, `estimate`, `lower` and `upper` (natural logs), and words.
    """
    links, troubles = dict(links or {}), _troubles(loci)
    table = _described(loci, members, outside).assign(page=loci["locus"].map(links))
    table["trouble"] = troubles.any(axis=1)
    kinds = pd.DataFrame(
        {
            "With a credible set": loci["n_sets"].fillna(0) > 0,
            "With a tentative signal": _text(loci["tentative_sets"]) != "",
            "Confirmed by MCMC": loci["check"] == "agree",
            "With LD from a panel": loci["ld"].isin(["mismatch", "declared panel"]),
            **troubles,
            "Excluded": loci["status"] == "excluded",
        }
    ).astype(bool)
    table = table.sort_values("p", ascending=False, kind="stable")
    kinds = kinds.loc[table.index, kinds.any()]

    tables = {"loci": as_json(table, _OF_LOCI, {"All": [True] * len(table), **kinds})}
    if outside is not None and len(outside):
        outside = outside.sort_values("pip", ascending=False, kind="stable")
        tables["outside"] = as_json(outside.assign(page=outside["locus"].map(links)))
    if enrichment is not None and len(enrichment):
        tables["enrichment"] = as_json(_as_folds(enrichment), _OF_ENRICHMENT)
    body = render(
        "overview.html",
        n_loci=len(loci),
        n_sets=int(loci["n_sets"].sum()),
        n_false=float(loci["expected_false_sets"].sum()),
        n_analysed=int((loci["status"] == "ok").sum()),
        counts=kinds.sum().to_dict(),
        links=links,
        troubles=list(troubles),
        engines=loci["method"].value_counts().to_dict(),
        strongest=next(table[table["p"].notna()].itertuples(), None),
        notable=NOTABLE_PIP,
        tables=list(tables),
        inputs=inputs,
        prior_summary=prior_summary,
        data=packed(**tables),
    )
    return framed(
        f"Fine-mapping of {len(loci):,} {'locus' if len(loci) == 1 else 'loci'}", body, libraries
    )


def _troubles(loci: pd.DataFrame) -> pd.DataFrame:
    """The worst first."""
    return pd.DataFrame(
        {
            "Failed": loci["status"] == "failed",
            "Not covered": loci["status"] == "not covered",
            "Not converged": _text(loci["converged"]) == "False",
            "Not confirmed by MCMC": loci["check"].isin(["disagree", "inconclusive"]),
            "With warnings": _text(loci["warnings"]) != "",
        }
    ).astype(bool)


def _described(
    loci: pd.DataFrame, members: pd.DataFrame, outside: pd.DataFrame | None
) -> pd.DataFrame:
    leads = members.drop_duplicates(["locus", "set"])
    sets = [
        f"{row.set} {row.lead} ({row.size:,}, {row.presence:.2f})" for row in leads.itertuples()
    ]
    named = members[["locus", "variant", "set", "pip"]]
    if outside is not None and len(outside):
        others = outside.assign(set="no set")
        named = pd.concat([named, others]) if len(named) else others
    each = zip(*(named[name].tolist() for name in ("variant", "set", "pip")), strict=True)
    lines = [f"{variant} in {name}, PIP {pip:.2g}" for variant, name, pip in each]

    def by_locus(texts: list[str], owners: pd.Series) -> pd.Series:
        joined: dict[str, list[str]] = {}
        for owner, text in zip(owners.tolist(), texts, strict=True):
            joined.setdefault(owner, []).append(text)
        return loci["locus"].map({owner: "\n".join(own) for owner, own in joined.items()})

    # A warning that there is no set already names the tentative signals.
    tentative = _text(loci["tentative_sets"])
    is_warned = (_text(loci["no_set_reason"]) != "") & (loci["top_z"].abs() > SIGNIFICANT_Z)
    is_unsaid = (tentative != "") & ~is_warned
    tentative = ("Tentative: " + tentative + ".").where(is_unsaid, "")
    troubles = _troubles(loci)
    table = loci.assign(
        found="",
        status=np.select(
            [troubles[k] for k in troubles], [k.lower() for k in troubles], loci["status"]
        ),
        p=loci.get("minus_log10_p", minus_log10_p(loci["top_z"])),
        best_pip=loci["locus"].map(members.groupby("locus")["pip"].max()),
        sets=by_locus(sets, leads["locus"]),
        notes=(_text(loci["reason"]) + _text(loci["warnings"]) + " " + tentative).str.strip(),
        members=by_locus(lines, named["locus"]),
    )
    return table[["locus", *_OF_LOCI, "members"]]


def _as_folds(enrichment: pd.DataFrame) -> pd.DataFrame:
    fold, lower, upper = (np.exp(enrichment[name]) for name in ("estimate", "lower", "upper"))
    intervals = [f"{low:.3g} to {high:.3g}" for low, high in zip(lower, upper, strict=True)]
    return enrichment.assign(fold=fold, interval=intervals)[list(_OF_ENRICHMENT)]


def _text(values: pd.Series) -> pd.Series:
    return values.astype("string").fillna("")
