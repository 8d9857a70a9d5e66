"""The genetic value of each person, to put under any PyMC likelihood.

η = X (b₀ + Σₗ bₗ γₗ)
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from susiemix_ppl import checks
from susiemix_ppl.arrays import spread
from susiemix_ppl.data.locus import Cohort, Data, Locus
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.ld.adjustment import Adjustment, covariate_basis
from susiemix_ppl.ld.dosages import Dosages, as_matrix
from susiemix_ppl.ld.genotypes import Genotypes
from susiemix_ppl.machine import require_memory
from susiemix_ppl.model.moments import Moments
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.ppl.effects import background, sparse, uncopied
from susiemix_ppl.ppl.priors import add_dimensions, parted, unknowns
from susiemix_ppl.ppl.scale import scale_of
from susiemix_ppl.ppl.site import Form, Tensor, marked, new_site


def genetic_value(
    X: Any,
    prior: Prior | None = None,
    *,
    name: str = "",
    variants: Any = None,
    standardize: bool = True,
) -> Tensor:
    """Inside a `pm.Model`: each person's X(b₀ + Σₗ bₗγₗ), to use in any likelihood.

    X is centred, so the likelihood needs an intercept of its own. `sample(model)` then moves the
    effects with proposals that the likelihood informs, and is exact.

    Parameters
    ----------
    X, variants, standardize
        As in `IndividualData`. People are in the order of X's rows.
    prior
        Variances that it gives are on the scale of the value, with σ₀² = `background_ratio` ×
        `residual_variance`, which is 1 unless given. Hyperpriors take their scale from
        `residual_variance` if that is a number, and otherwise from the likelihood.
    name
        Tells apart several loci of one model: its variables are named `name::gamma` and so on.
    """
    outer = pm.Model.get_context(error_if_none=False)
    if outer is None:
        raise InputError("genetic_value belongs inside a model: call it under `with pm.Model():`.")
    locus, columns = _without_a_trait(X, variants, standardize)
    stock, expressions = parted(locus, prior)
    inference, hyperprior = Inference(locus, stock), locus.hyperprior(stock)
    with pm.Model(name) if name else outer as model:
        before, scale = set(model.free_RVs), scale_of(model, stock)
        add_dimensions(model, locus, stock.L)
        drawn = unknowns(inference, hyperprior, expressions, scale)
        b = sparse(hyperprior, drawn, locus) + background(hyperprior, drawn, locus)
        site = new_site(Form.GENETIC_VALUE, inference, expressions, before)
        return marked(b[0] @ uncopied(columns), replace(site, X=columns, scale=scale))


def _without_a_trait(X: Any, variants: Any, standardize: bool) -> tuple[Locus, np.ndarray]:
    """The locus for a trait of variance 1 that goes with no variant, and X' as that has it."""
    if hasattr(X, "owner") or isinstance(X, Data):
        raise InputError(
            f"X must be the genotypes as an array or a DataFrame, not a {type(X).__name__}. For "
            "new people use Posterior.predict, and for summary statistics build_model."
        )
    dosages = Dosages("X", as_matrix("X", X))
    n, p = dosages.shape
    if n < 3:
        raise InputError(f"X has {n} people in its rows, and needs at least 3.")
    require_memory(4 * n * p, f"a genetic value of {n:,} people and {p:,} variants")
    genotypes = Genotypes(dosages, Adjustment(covariate_basis(np.empty((n, 0)))), standardize)
    kept, table = genotypes.kept, checks.variant_table(variants, checks.labels_of(X, 1), p)
    moments = Moments(genotypes.gram, np.zeros(len(kept)), n - 1.0, n - 1)
    cohort = Cohort(moments, n, spread(genotypes.scale, kept, p), dosages.means)
    notes = (f"{dosages.n_missing:,} missing genotypes were filled with the mean.",)
    locus = Locus(
        table, kept, (cohort,), genotypes.set_aside, notes=notes * bool(dosages.n_missing)
    )
    return locus, genotypes.columns(np.arange(len(kept)))
