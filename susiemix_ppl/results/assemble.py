"""Putting labels on an engine's arrays."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.prior import Prior
from susiemix_ppl.results.diagnostics import Diagnostics
from susiemix_ppl.results.result import Result
from susiemix_ppl.results.sets import Signal, select_sets
from susiemix_ppl.version import __version__

_UNMISTAKABLE_Z = 8


class Effects(NamedTuple):
    """Posterior moments over the kept variants, on the scale of the fit."""

    sparse_mean: Floats
    sparse_variance: Floats
    background_mean: Floats
    background_variance: Floats


def variant_table(locus: Locus, prior: Prior, effects: Effects, **columns: Floats) -> pd.DataFrame:
    """The input's variants with `columns`, such as the PIP, and then the effects."""
    unit = 1.0 if locus.per_allele is None else locus.per_allele
    if prior.weights is not None or "prior_weight" in locus.variants:
        columns["prior_weight"] = np.exp(locus.log_weights(prior))
    return locus.variants.assign(
        **{name: locus.expand(values) for name, values in columns.items()},
        sparse_mean=unit * locus.expand(effects.sparse_mean),
        sparse_sd=unit * locus.expand(np.sqrt(np.maximum(effects.sparse_variance, 0))),
        background_mean=unit * locus.expand(effects.background_mean),
        background_sd=unit * locus.expand(np.sqrt(np.maximum(effects.background_variance, 0))),
        genotype_mean=locus.centres,
    )


def provenance(locus: Locus, prior: Prior, method: str, **settings: Any) -> dict[str, Any]:
    """What it takes to reproduce a result, in types that JSON can hold."""
    chosen = {name: value for name, value in vars(prior).items() if name != "weights"}
    return {
        "method": method,
        "prior": {name: np.asarray(value).tolist() for name, value in chosen.items()},
        **{name: np.asarray(value).tolist() for name, value in settings.items()},
        "n": float(locus.n),
        "degrees_of_freedom": float(locus.moments.degrees_of_freedom),
        "per_allele": locus.per_allele is not None,
        "intercept": locus.intercept,
        "versions": {"susiemix_ppl": __version__, "numpy": np.__version__},
    }


def prior_of(result: Result) -> Prior:
    """The prior that a result was made with."""
    weights = result.variants.get("prior_weight")
    return Prior(
        **result.provenance["prior"], weights=None if weights is None else weights.to_numpy()
    )


def with_set_diagnostics(
    diagnostics: Diagnostics,
    signals: tuple[Signal, ...],
    locus: Locus,
    record: dict[str, Any],
) -> Diagnostics:
    """Add why some effects give no set, and a warning if there may be more effects than L."""
    sets, reasons = select_sets(
        signals, locus.variants.index, record["coverage"], record["min_purity"]
    )
    names = {found.name for found in sets}
    in_use = sum(signal.name in names or signal.log_bayes_factor > 2 for signal in signals)
    L, warnings = record["prior"]["L"], diagnostics.warnings
    is_a_limit = record["prior"]["effect_variance"] is None and locus.ld.status != "no LD"
    if is_a_limit and 0 < L == in_use < len(locus.kept):
        warnings += (f"All L = {L} effects are in use, so there may be more. Try a larger L.",)
    top = float(np.nanmax(np.abs(locus.variants["z"])))
    if locus.ld.resolution < 0.9 and L and not sets and top > _UNMISTAKABLE_Z:
        warnings += (
            f"z and the LD disagree so much that there is no credible set, although |z| reaches "
            f"{top:.0f}. Check that both have the same order and alleles, and check n and the "
            "panel's ancestry.",
        )
    return replace(diagnostics, no_set=reasons, warnings=warnings)
