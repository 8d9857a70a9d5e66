"""Putting labels on any engine's posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Cohort, Locus
from susiemix_ppl.engines.estimates import Estimates
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import BY_VARIANT, Prior
from susiemix_ppl.results.diagnostics import diagnose
from susiemix_ppl.results.effects import EffectUnit
from susiemix_ppl.results.explanation import explained
from susiemix_ppl.results.result import VARIANCES, Result
from susiemix_ppl.results.sets import Signal
from susiemix_ppl.version import __version__


def assemble(
    estimates: Estimates,
    signals: tuple[Signal, ...],
    locus: Locus,
    prior: Prior,
    record: dict[str, Any],
    plain_signals: tuple[Signal, ...] = (),
    **columns: Floats,
) -> Result:
    """What all results share. `plain_signals` are those at ρ = 0; `columns` follow the PIP."""
    variances = variance_parts(
        estimates.model,
        *(estimates.noise.residual, estimates.background_variance),
        *(estimates.noise.ratio, estimates.explained),
    )
    result = Result(
        _variant_table(locus, prior, estimates, pip=estimates.pip, **columns),
        signals,
        pd.DataFrame({"estimate": pd.Series(variances, dtype=float)}),
        estimates.background_probability,
        plain_signals,
        diagnose(locus, prior, estimates.failure, estimates.convergence),
        record,
    )
    return replace(result, diagnostics=explained(result))


def variance_parts(
    model: Model, residual: Any, background: Any, ratio: Any, explained: Any
) -> dict[str, Any]:
    """`VARIANCES`, from numbers or from draws. Several cohorts count by their sizes."""
    total = sum(np.sum(cohort.yty) for cohort in model.cohorts)
    traces = np.sum([gram.diagonal for gram in model.grams] * model.background.weights, axis=1)
    per_variance = np.diagonal(model.background.covariance) @ traces / total
    parts = residual, background, ratio, explained / total, background * per_variance
    return dict(zip(VARIANCES, parts, strict=True))


def _variant_table(
    locus: Locus, prior: Prior, estimates: Estimates, **first: Floats
) -> pd.DataFrame:
    if prior.weights is not None or "prior_weight" in locus.variants:
        first["prior_weight"] = softmax(estimates.model.log_weights - locus.log_plausibility)
    if prior.background_weights is not None:
        first["background_weight"] = np.asarray(locus.background_weights(prior))
    columns = {name: locus.expand(values) for name, values in first.items()}
    effects = estimates.effects
    moments = {
        "sparse": (effects.sparse_mean, effects.sparse_square),
        "background": (effects.background_mean, effects.background_square),
    }
    means = {kind: locus.by_name(mean) for kind, (mean, _) in moments.items()}
    for c, cohort in enumerate(locus.cohorts):
        unit = cohort.units(np.arange(len(locus.variants)))
        suffix = f"_{cohort.name}" if len(locus.cohorts) > 1 else ""
        for kind, (mean, square) in moments.items():
            columns[f"{kind}_mean{suffix}"] = unit * locus.expand(means[kind][c])
            # The engines keep no products between traits, which their SDs would need.
            if locus.traits is None:
                sd = np.sqrt(np.maximum(square[c] - mean[c] ** 2, 0))
                columns[f"{kind}_sd{suffix}"] = np.abs(unit) * locus.expand(sd)
    columns["genotype_mean"] = locus.cohorts[0].centres
    given = locus.variants.drop(columns=list(columns), errors="ignore")
    return pd.concat([given, pd.DataFrame(columns, given.index)], axis=1)


def provenance(locus: Locus, prior: Prior, method: str, **settings: Any) -> dict[str, Any]:
    """What it takes to reproduce a result, in types that JSON can hold."""
    chosen = {name: value for name, value in vars(prior).items() if name not in BY_VARIANT}
    cohorts = locus.cohorts
    units = [_effect_unit(cohort) for cohort in cohorts]
    shares = [cohort.kinship_share for cohort in cohorts if cohort.kinship_share is not None]
    return {
        "method": method,
        "prior": {name: np.asarray(value).tolist() for name, value in chosen.items()},
        **{name: np.asarray(value).tolist() for name, value in settings.items()},
        "n": float(locus.n),
        "degrees_of_freedom": float(sum(each.degrees_of_freedom for each in locus.moments)),
        "per_allele": EffectUnit.SD not in units,
        "cohorts": {cohort.name: float(cohort.n) for cohort in cohorts if cohort.name},
        "trait_correlation": locus.traits and locus.traits.turning.correlation.tolist(),
        "summary_statistics": any(cohort.is_summary for cohort in cohorts),
        "intercept": cohorts[0].intercept,
        "effect_units": [unit.value for unit in units],
        "kinship_share": max(shares, default=None),
        "versions": {"susiemix_ppl": __version__, "numpy": np.__version__},
    }


def _effect_unit(cohort: Cohort) -> EffectUnit:
    if cohort.is_log_odds:
        return EffectUnit.LOG_ODDS
    is_per_allele = cohort.per_allele is not None and cohort.is_per_allele
    return EffectUnit.ALLELE if is_per_allele else EffectUnit.SD


def prior_of(result: Result) -> Prior:
    """The prior that a result was made with."""
    columns = map(result.variants.get, ("prior_weight", "background_weight"))
    given = zip(BY_VARIANT, columns, strict=True)
    weights = {name: column.to_numpy() for name, column in given if column is not None}
    return Prior(**result.provenance["prior"], **weights)
