"""The main verbs: fit, sample and exact."""

import warnings
from numbers import Integral
from typing import TypeVar

from susiemix_ppl.data.locus import Data, Locus
from susiemix_ppl.engines import variational
from susiemix_ppl.errors import FitWarning, InputError
from susiemix_ppl.prior import Prior
from susiemix_ppl.results.assemble import provenance
from susiemix_ppl.results.result import Fit, Result
from susiemix_ppl.results.variational import as_fit, as_start

AnyResult = TypeVar("AnyResult", bound=Result)


def fit(
    data: Data,
    prior: Prior | None = None,
    *,
    refine: bool = True,
    tol: float = 1e-5,
    max_iter: int = 1000,
    warm_start: Fit | None = None,
    coverage: float = 0.95,
    min_purity: float = 0.5,
) -> Fit:
    """Fine-map a locus with the variational solver.

    Parameters
    ----------
    refine
        Whether to search for the best optimum. False is one IBSS run from zero, as in susieR.
    tol, max_iter
        Sweeps stop once neither the ELBO nor any probability changes by `tol`, or at the limit.
    warm_start
        An earlier fit to the same variants, to start from as well.
    coverage, min_purity
        What a credible set must reach.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> X = smx.simulate.genotypes(n=2000, p=200, random_seed=1)
    >>> trait = smx.simulate.trait(X, n_effects=2, sparse_share=0.1, random_seed=1)
    >>> result = smx.fit(smx.IndividualData(X, trait.y))
    >>> [any(j in trait.causal for j in found.indices) for found in result.credible_sets]
    [True, True]
    """
    locus = locus_of(data)
    prior = locus.feasible(prior)
    require_count("max_iter", max_iter, least=1)
    if not tol > 0:
        raise InputError(f"tol must be positive, not {tol!r}.")
    start = None if warm_start is None else as_start(warm_start, locus)
    run, model = variational.solve(
        locus.moments,
        prior,
        locus.log_weights(prior),
        refine=refine,
        tol=tol,
        max_iter=max_iter,
        start=start,
    )
    settings = {"refine": refine, "tol": tol, "max_iter": max_iter}
    record = provenance(
        locus, prior, "variational", **settings, coverage=coverage, min_purity=min_purity
    )
    return _announced(as_fit(run, model, locus, prior, record))


def locus_of(data: Data) -> Locus:
    if not isinstance(data, Data):
        raise InputError(
            f"data must be IndividualData, SufficientStats or SummaryStats, not {type(data)}."
        )
    return data.locus


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")


def _announced(result: AnyResult) -> AnyResult:
    for text in result.diagnostics.warnings:
        warnings.warn(text, FitWarning, stacklevel=3)
    return result
