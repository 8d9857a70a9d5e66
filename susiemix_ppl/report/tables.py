"""The columns and rows of the output tables. One locus and many use the same ones."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.results.comparison import Comparison
from susiemix_ppl.results.leftovers import leftovers
from susiemix_ppl.results.result import EFFECT_COLUMNS, MARGINAL, VARIANCES, Result
from susiemix_ppl.results.sets import CredibleSet, listed

_PLACE = ["variant", "chromosome", "position"]
_EFFECTS = ["sparse_mean", "sparse_sd", "background_mean", "background_sd"]
_OF_SET = ["lead", "size", "coverage", "purity", "mean_r2", "log10_bf"]
_OF_MEMBER = [
    *("locus", "set", *_PLACE, "effect_allele", "other_allele", "z", "probability", "pip"),
    *(*_OF_SET, "max_r_with_other_set", "presence", *MARGINAL),
]

COLUMNS = {
    "variants": [
        *("locus", *_PLACE, "effect_allele", "other_allele", "z", "pip", "pip_mcse", "set"),
        *("r2_with_lead", *_EFFECTS),
    ],
    "credible_sets": _OF_MEMBER,
    "tentative_sets": [*_OF_MEMBER, "reason"],
    "effects": ["locus", *EFFECT_COLUMNS],
    "loci": [
        *("locus", "status", "reason", "region", "n", "n_variants", "n_dropped", "n_sets"),
        *(
            "top_variant",
            "top_z",
            "converged",
            "ld",
            "ld_resolution",
            "check",
            "max_pip_difference",
        ),
        *(*VARIANCES, "effect_unit", "method", "warnings", "background_probability"),
        *("no_set_reason", "tentative_sets", "sets_without_background", "expected_false_sets"),
        "kinship_share",
    ],
    "dropped": ["locus", "variant", "reason", "name"],
}


def columns_of(name: str, L: int, cohorts: Iterable[str] = ()) -> list[str]:
    if name == "lbf":
        return ["locus", *_PLACE, *(f"lbf_variable{effect + 1}" for effect in range(L))]
    has_z = name == "variants" or name.endswith("_sets")
    return [*COLUMNS[name], *(f"z_{cohort}" for cohort in cohorts if has_z)]


def locus_tables(
    name: str, result: Result, comparison: Comparison | None, study_cohorts: Sequence[str] = ()
) -> dict[str, pd.DataFrame]:
    """Each table's rows for one locus, with columns for its cohorts or for all of its study's."""
    summary, L = result.summary(), result.provenance["prior"]["L"]
    cohorts = list(result.provenance.get("cohorts", ()))
    if len(cohorts) == 1:
        summary[f"z_{cohorts[0]}"] = summary["z"]
    by_signal = np.zeros((L, len(summary)))
    for signal in result.signals:
        by_signal[signal.effect] = signal.lbf_variable
    lbf = pd.DataFrame(by_signal.T, summary.index, columns_of("lbf", L)[4:])
    set_aside = pd.DataFrame(result.diagnostics.set_aside, columns=["variant", "reason"])
    lost = pd.DataFrame(result.diagnostics.lost, columns=COLUMNS["dropped"][1:])
    is_used = ~summary.index.astype(str).isin(set_aside["variant"])
    ld = {signal.name: signal.r_with_lead for signal in result.signals}
    sets = [(found, ld[found.name], "") for found in result.credible_sets]
    tables = {
        "variants": summary.reset_index(),
        "credible_sets": _members(result, summary, sets),
        "tentative_sets": _members(result, summary, leftovers(result)),
        "effects": result.effects(),
        "loci": pd.DataFrame([_status(result, comparison, int(is_used.sum()))]),
        "dropped": lost if len(cohorts) > 1 else set_aside.assign(name="".join(cohorts)),
        "lbf": pd.concat([summary.filter(_PLACE), lbf], axis=1)[is_used].reset_index(),
    }
    return {
        key: table.assign(locus=name).reindex(columns=columns_of(key, L, study_cohorts or cohorts))
        for key, table in tables.items()
    }


def _members(
    result: Result, summary: pd.DataFrame, sets: Sequence[tuple[CredibleSet, Floats, str]]
) -> pd.DataFrame:
    """Each set comes with every variant's LD with its lead, and any reason why it falls short."""
    if not sets:
        return pd.DataFrame()
    about, parts = result.described([found for found, *_ in sets]), []
    for found, r_with_lead, reason in sets:
        others = [other.indices[0] for other in result.credible_sets if other is not found]
        parts.append(
            summary.iloc[found.indices].assign(
                set=found.name,
                presence=found.presence,
                probability=found.probabilities,
                max_r_with_other_set=max(np.abs(r_with_lead[others]), default=np.nan),
                reason=reason,
                **about.loc[found.name, _OF_SET],
            )
        )
    return pd.concat(parts).reset_index()


def _status(result: Result, comparison: Comparison | None, n_variants: int) -> dict[str, object]:
    diagnostics, z = result.diagnostics, result.variants["z"]
    top = int(np.nanargmax(z.abs().round(6)))
    warnings = diagnostics.warnings + (comparison.reasons if comparison else ())
    return {
        "status": "ok",
        "n": result.provenance["n"],
        "n_variants": n_variants,
        "n_dropped": len(diagnostics.set_aside),
        "n_sets": len(result.credible_sets),
        "top_variant": z.index[top],
        "top_z": z.iloc[top],
        "converged": result.converged,
        "ld": diagnostics.ld.status,
        "ld_resolution": diagnostics.ld.resolution,
        "check": comparison.verdict if comparison else "",
        "max_pip_difference": comparison.max_pip_difference if comparison else np.nan,
        **result.variances["estimate"],
        "effect_unit": "allele" if result.provenance["per_allele"] else "SD",
        "method": result.provenance["method"],
        "warnings": " ".join(warnings),
        "background_probability": result.background_probability,
        "no_set_reason": result.no_set_reason,
        "tentative_sets": listed(result.tentative_sets),
        "sets_without_background": listed(result.sets_without_background),
        "expected_false_sets": round(sum((s.chance_false for s in result.credible_sets), 0.0), 6),
        "kinship_share": result.provenance["kinship_share"],
    }
