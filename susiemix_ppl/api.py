"""The main verbs: finemap, fit, sample, exact and check."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from susiemix_ppl.data.locus import Data, Locus, locus_of
from susiemix_ppl.engines.enumeration import refuse_if_too_large
from susiemix_ppl.errors import FitWarning, InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.options import TOL, FitOptions, RandomSeed, SampleOptions
from susiemix_ppl.results.assemble import prior_of
from susiemix_ppl.results.comparison import Comparison, compare
from susiemix_ppl.results.result import Fit, Posterior, Result
from susiemix_ppl.results.sets import SetRules

if TYPE_CHECKING:
    import pymc as pm


def finemap(  # noqa: PLR0913
    data: Data,
    prior: Prior | None = None,
    *,
    random_seed: RandomSeed = 0,
    draws: int | None = None,
    tune: int = 50,
    chains: int = 4,
    cores: int | None = None,
    progressbar: bool | None = None,
    tol: float = TOL,
    max_iter: int = 1000,
    coverage: float = 0.95,
    min_purity: float = 0.5,
    min_presence: float | None = None,
) -> Result:
    """Fine-map a locus: fit it, and sample it by MCMC if it has a signal or a significant variant.

    This is the recommended call. It returns a `Posterior`, or a `Fit` where there is nothing to
    find. The answer is the same every time, unless `random_seed` is changed.

    Parameters
    ----------
    prior
        What is assumed before seeing the data. By default, `Prior()`.
    random_seed, tune, chains, cores, progressbar
        As in `sample`.
    draws
        For each chain. By default they run until they have converged, from 250 to 20,000.
    tol, max_iter
        As in `fit`.
    coverage, min_purity, min_presence
        What a signal must reach to be a credible set. "Reading results" has the default presence.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> X = smx.simulate.genotypes(n=2000, p=200, random_seed=1)
    >>> trait = smx.simulate.trait(X, n_effects=2, sparse_share=0.1, random_seed=1)
    >>> result = smx.finemap(smx.IndividualData(X, trait.y))
    >>> [any(j in trait.causal for j in found.indices) for found in result.credible_sets]
    [True, True]
    """
    rules = SetRules(coverage, min_purity, min_presence)
    options = SampleOptions(
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        random_seed=random_seed,
        progressbar=progressbar,
    )
    inference = _inference(data, prior, FitOptions(tol=tol, max_iter=max_iter))
    if not (inference.locus.is_significant and inference.prior.L):
        result = inference.fit(rules)
        if not result.signals:
            return _announced(result)
    return _announced(inference.sample(rules, options.planned(least_draws=250)))


def fit(  # noqa: PLR0913
    data: Data,
    prior: Prior | None = None,
    *,
    refine: bool = True,
    tol: float | None = None,
    max_iter: int = 1000,
    warm_start: Fit | None = None,
    coverage: float = 0.95,
    min_purity: float = 0.5,
    min_presence: float | None = None,
) -> Fit:
    """Fine-map a locus by variational Bayes alone.

    Parameters
    ----------
    prior
        What is assumed before seeing the data. By default, `Prior()`.
    refine
        True approximates the posterior that `sample` draws from, and searches for its best
        optimum. False is SuSiE-mixture as published: one IBSS run from zero with every variance
        at its best value, as in susieR.
    tol, max_iter
        Sweeps stop once neither the ELBO nor any probability changes by `tol`, or at the limit.
        `tol` is 1e-3 by default, and 1e-5 without `refine` or with a given `effect_variance`.
    warm_start
        An earlier fit to the same variants, to start from as well.
    coverage, min_purity, min_presence
        As in `finemap`.

    Examples
    --------
    >>> import susiemix_ppl as smx
    >>> data = smx.SummaryStats(z=[7, 7, 0], R=[[1, 1, 0], [1, 1, 0], [0, 0, 1]], n=10_000)
    >>> [found.variants for found in smx.fit(data).credible_sets]
    [[0, 1]]
    """
    options = FitOptions(refine=refine, tol=tol, max_iter=max_iter, warm_start=warm_start)
    rules = SetRules(coverage, min_purity, min_presence)
    return _announced(_inference(data, prior, options).fit(rules))


def sample(  # noqa: PLR0913
    data: "Data | pm.Model",
    prior: Prior | None = None,
    *,
    draws: int | None = None,
    tune: int = 200,
    chains: int = 4,
    cores: int | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool | None = None,
    initial_variants: Sequence[Sequence[int]] | None = None,
    coverage: float = 0.95,
    min_purity: float = 0.5,
    min_presence: float | None = None,
) -> Any:
    """Sample the posterior by collapsed Gibbs, and return a `Posterior`.

    `data` may also be a PyMC model that holds a `genetic_value` or a collapsed `build_model`.
    PyMC then samples the user's own variables, which `idata` holds too. A model of several loci
    gives a dict of their posteriors, by name.

    Parameters
    ----------
    draws, tune, chains
        The draws kept and discarded in each chain, and the number of chains. By default chains
        run until they have converged, from 1,000 draws to 20,000.
    cores
        How many chains run at once. The draws do not depend on it.
    random_seed
        By default one is chosen, and recorded in the result's `provenance`.
    progressbar
        By default a long run has one in a terminal or a notebook.
    initial_variants
        For the first chains, the 0-based variants on which their effects start. By default two
        start at variational fits, with and without a background, and the others at draws from
        the prior.
    coverage, min_purity, min_presence
        As in `finemap`.
    """
    rules = SetRules(coverage, min_purity, min_presence)
    plan = SampleOptions(
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        random_seed=random_seed,
        progressbar=progressbar,
    ).planned(least_draws=1000)
    if hasattr(data, "free_RVs"):
        from susiemix_ppl.ppl.run import sample_model

        if prior is not None or initial_variants:
            raise InputError("A PyMC model has its own prior and starts. Leave those out.")
        return _by_locus(sample_model(data, rules, plan))
    inference = _inference(data, prior)
    starts = [inference.locus.positions_of(variants) for variants in initial_variants or ()]
    return _announced(inference.sample(rules, plan, starts))


def summarise(
    model: "pm.Model",
    idata: Any,
    *,
    coverage: float = 0.95,
    min_purity: float = 0.5,
    min_presence: float | None = None,
) -> Any:
    """The `Posterior` of any trace of a PyMC model, whatever sampled it.

    Parameters
    ----------
    model
        One that holds a `genetic_value` or a `build_model`. Several loci give a dict, by name.
    idata
        Its draws, as `pm.sample` returns them. PIPs are counts of those draws, and they are
        checked for convergence as those of `sample` are.
    coverage, min_purity, min_presence
        As in `finemap`.
    """
    from susiemix_ppl.ppl.summary import posteriors_of
    from susiemix_ppl.results.idata import groups_of

    if not hasattr(model, "free_RVs"):
        raise InputError(f"summarise takes a pm.Model first, not a {type(model).__name__}.")
    groups, rules = groups_of(idata), SetRules(coverage, min_purity, min_presence)
    settings = {f"{name}s": groups["posterior"].sizes.get(name) for name in ("draw", "chain")}
    return _by_locus(posteriors_of(model, groups, rules, settings, np.random.default_rng(0)))


def with_predictions(
    posterior: Posterior, data: "Data | pm.Model", *, random_seed: RandomSeed = 0
) -> Any:
    """A copy of `posterior.idata` for `az.loo`, `az.compare` and predictive checks.

    It gains the groups `observed_data`, `posterior_predictive` and `log_likelihood`, by person.

    Parameters
    ----------
    posterior
        From `sample`, `finemap` or `summarise`.
    data
        The `IndividualData` that it was fitted to, or the PyMC model that has its `genetic_value`.
    random_seed
        For the predictive draws.
    """
    from susiemix_ppl.results.idata import for_arviz

    if getattr(posterior, "draws", None) is None:
        raise InputError("with_predictions needs draws. Give it the result of sample.")
    rng = np.random.default_rng(random_seed)
    if hasattr(data, "free_RVs"):
        from susiemix_ppl.ppl.predictions import of_observed

        groups = of_observed(posterior, data, rng)
    else:
        from susiemix_ppl.results.predictions import by_person

        groups = by_person(posterior, data, rng)
    return for_arviz({**(posterior.draws or {}), **groups})


def exact(
    data: Data,
    prior: Prior | None = None,
    *,
    coverage: float = 0.95,
    min_purity: float = 0.5,
    min_presence: float | None = None,
) -> Posterior:
    """The posterior that `sample` approximates, by enumeration. Large problems are refused.

    `coverage`, `min_purity` and `min_presence` are what a signal must reach to be a credible set.
    `prior` is as in `fit`.

    >>> import susiemix_ppl as smx
    >>> data = smx.SummaryStats(z=[6, 6, 0], R=[[1, 1, 0], [1, 1, 0], [0, 0, 1]], n=10_000)
    >>> prior = smx.Prior(L=1, effect_variance=0.01, background_ratio=0, residual_variance=1)
    >>> smx.exact(data, prior).pip.round(3).tolist()
    [0.5, 0.5, 0.0]
    """
    locus = locus_of(data)
    refuse_if_too_large(len(locus.kept), locus.hyperprior(_feasible(locus, prior)))
    return _announced(_inference(data, prior).exact(SetRules(coverage, min_purity, min_presence)))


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
        "free" compares the two under the whole prior. "fixed" holds the variances, and which
        effects are there, at the fit's estimates on both sides, so that any difference is the
        error of treating the effects as independent.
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
            mean_effects=None,
            effect_variance=active,
            background_ratio=result.background_ratio,
            residual_variance=result.residual_variance,
        )
        if result.provenance["refine"]:
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                result = fit(data, prior, refine=False, warm_start=result, **sets)
    if prior.L == 0 and prior.fixes_every_variance:
        return compare(result, exact(data, prior, **sets))
    return compare(result, sample(data, prior, **(sets | sampler_options)))


def _inference(data: Data, prior: Prior | None, options: FitOptions | None = None) -> Inference:
    locus = locus_of(data)
    return Inference(locus, _feasible(locus, prior), options or FitOptions()).settled()


def _feasible(locus: Locus, prior: Prior | None) -> Prior:
    if isinstance(prior, Prior) and prior.expressions:
        raise InputError(
            "This Prior holds PyMC expressions. Call build_model(data, prior, collapsed=True) or "
            "genetic_value(X, prior) inside their pm.Model, and then sample(model)."
        )
    return locus.feasible(prior)


def _by_locus(posteriors: dict[str, Posterior]) -> Any:
    for posterior in posteriors.values():
        _announced(posterior, depth=4)
    return posteriors if len(posteriors) > 1 else posteriors.popitem()[1]


def _announced[AnyResult: Result](result: AnyResult, depth: int = 3) -> AnyResult:
    for text in result.diagnostics.warnings:
        warnings.warn(text, FitWarning, stacklevel=depth)
    return result
