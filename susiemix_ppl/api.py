"""The main verbs: fit, sample, exact and check."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from numbers import Integral
from typing import Any, Literal, TypeVar

import numpy as np

from susiemix_ppl.data.locus import Data, locus_of
from susiemix_ppl.engines import variational
from susiemix_ppl.engines.averaging import Average, over_ratios
from susiemix_ppl.engines.bayes import full_model
from susiemix_ppl.engines.enumeration import enumerate_posterior, refuse_if_too_large
from susiemix_ppl.errors import FitWarning, InputError
from susiemix_ppl.machine import available_cores
from susiemix_ppl.prior import Prior
from susiemix_ppl.results.assemble import prior_of, provenance
from susiemix_ppl.results.comparison import Comparison, compare
from susiemix_ppl.results.posterior import from_enumeration
from susiemix_ppl.results.result import Fit, Posterior, Result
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
        Whether to search for the best optimum and, where ρ is learned, to average PIPs and sets
        over its uncertainty. False is one IBSS run from zero, as in susieR.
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
    is_uncertain = refine and prior.background_ratio is None and prior.L > 0
    average = over_ratios(run, model) if is_uncertain else Average.of_one(run.state)
    settings = {"refine": refine, "tol": tol, "max_iter": max_iter}
    record = provenance(
        locus, prior, "variational", **settings, coverage=coverage, min_purity=min_purity
    )
    return _announced(as_fit(run, model, average, locus, prior, record))


def sample(  # noqa: PLR0913
    data: Data,
    prior: Prior | None = None,
    *,
    draws: int = 1000,
    tune: int = 200,
    chains: int = 4,
    cores: int | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool | None = None,
    initial_variants: Sequence[Sequence[int]] | None = None,
    coverage: float = 0.95,
    min_purity: float = 0.5,
) -> Posterior:
    """Sample the full model by collapsed Gibbs, through `pm.sample`.

    Parameters
    ----------
    draws, tune, chains
        The draws kept and discarded in each chain, and the number of chains.
    cores
        How many chains run at once. The draws do not depend on it.
    random_seed
        By default one is chosen, and recorded in the result's `provenance`.
    progressbar
        By default there is one in a terminal or a notebook.
    initial_variants
        For the first chains, the 0-based variants on which their effects start. By default one
        starts at the variational fit and the others at draws from the prior.
    coverage, min_purity
        What a credible set must reach.
    """
    from susiemix_ppl.ppl.run import run_chains
    from susiemix_ppl.results.chains import from_chains

    locus = locus_of(data)
    prior = locus.feasible(prior)
    cores = available_cores() if cores is None else cores
    for name, count in {"draws": draws, "chains": chains, "cores": cores}.items():
        require_count(name, count, least=1)
    require_count("tune", tune, least=0)
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        random_seed = int(np.random.default_rng(random_seed).integers(2**32))
    require_count("random_seed", random_seed, least=0)
    settings = {"draws": draws, "tune": tune, "chains": chains, "cores": min(cores, chains)}
    settings["random_seed"] = random_seed
    record = provenance(locus, prior, "MCMC", **settings, coverage=coverage, min_purity=min_purity)

    model = full_model(locus.moments, prior, locus.log_weights(prior))
    starts = [locus.positions_of(variants) for variants in initial_variants or ()]
    draws_made, idata = run_chains(model, locus, starts, progressbar, **settings)
    record["versions"]["pymc"] = version("pymc")
    return _announced(from_chains(draws_made, idata, model, locus, prior, record))


def exact(
    data: Data, prior: Prior | None = None, *, coverage: float = 0.95, min_purity: float = 0.5
) -> Posterior:
    """The posterior that `sample` approximates, by enumeration. Large problems are refused.

    >>> import susiemix_ppl as smx
    >>> data = smx.SummaryStats(z=[6, 6, 0], R=[[1, 1, 0], [1, 1, 0], [0, 0, 1]], n=10_000)
    >>> prior = smx.Prior(L=1, effect_variance=0.01, background_ratio=0, residual_variance=1)
    >>> smx.exact(data, prior).pip.round(3).tolist()
    [0.5, 0.5, 0.0]
    """
    locus = locus_of(data)
    prior = locus.feasible(prior)
    refuse_if_too_large(len(locus.kept), prior)
    record = provenance(locus, prior, "enumeration", coverage=coverage, min_purity=min_purity)
    model = full_model(locus.moments, prior, locus.log_weights(prior))
    enumeration = enumerate_posterior(model, prior)
    return _announced(from_enumeration(enumeration, model.problem, locus, prior, record))


def check(
    data: Data,
    prior: Prior | None = None,
    *,
    result: Fit | None = None,
    variances: Literal["free", "fixed"] = "free",
    **sampler_options: Any,
) -> Comparison:
    """Fit, sample and compare.

    Parameters
    ----------
    result
        The fit to check. By default, `fit(data, prior)`. Its prior is used if none is given.
    variances
        "free" gives the variances their hyperpriors, and so counts the uncertainty that point
        estimates ignore. "fixed" holds them at the fit's estimates on both sides, so that any
        difference is the error of the variational factorisation alone.
    sampler_options
        The keywords of `sample`.
    """
    if variances not in {"free", "fixed"}:
        raise InputError(f"variances must be 'free' or 'fixed', not {variances!r}.")
    result = fit(data, prior) if result is None else result
    if not isinstance(result, Fit):
        raise InputError(f"result must be what fit returned, not a {type(result).__name__}.")
    prior = prior_of(result) if prior is None else prior
    sets = {name: result.provenance[name] for name in ("coverage", "min_purity")}
    if variances == "fixed":
        active = result.effect_variances[result.effect_variances > 0]
        prior = replace(
            prior,
            L=len(active),
            effect_variance=active,
            background_ratio=result.background_ratio,
            residual_variance=result.residual_variance,
        )
        if result.provenance["refine"] and result.provenance["prior"]["background_ratio"] is None:
            # Its PIPs are an average over ρ. Those at the estimate are the ones to compare.
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                result = fit(data, prior, refine=False, warm_start=result, **sets)
    if prior.L == 0 and prior.fixes_every_variance:
        return compare(result, exact(data, prior, **sets))
    return compare(result, sample(data, prior, **(sets | sampler_options)))


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")


def _announced(result: AnyResult) -> AnyResult:
    for text in result.diagnostics.warnings:
        warnings.warn(text, FitWarning, stacklevel=3)
    return result
