"""From any trace of a PyMC model to the posterior of each of its loci."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from pytensor.graph.traversal import ancestors

from susiemix_ppl.arrays import Floats
from susiemix_ppl.engines.gibbs.chains import judged
from susiemix_ppl.engines.gibbs.kernels import BATCH, NO_MOVES, Chain
from susiemix_ppl.engines.gibbs.sampler import Sampler
from susiemix_ppl.errors import InputError
from susiemix_ppl.inference import Inference
from susiemix_ppl.model.prior import shape_of
from susiemix_ppl.ppl.approximation import around
from susiemix_ppl.ppl.collapsed import SWEEPS
from susiemix_ppl.ppl.density import UNCOMPILED, Density
from susiemix_ppl.ppl.site import Form, Found, Point, Site, sites_in
from susiemix_ppl.ppl.state import State, offset_to
from susiemix_ppl.results.effects import as_drawn
from susiemix_ppl.results.idata import EFFECT_DIMENSIONS, IS_EXPLICIT, Groups
from susiemix_ppl.results.result import VARIANCES, Posterior
from susiemix_ppl.results.sets import SetRules

# What a trace gains if it lacks them, and those of them that a user's likelihood has no use for.
_ADDED = (*VARIANCES, "n_effects", "effect_size")
_GAUSSIAN_ONLY = ("residual_variance", "background_ratio")
_CHOICES = ("gamma", "pattern")


def posteriors_of(
    model: pm.Model,
    groups: Groups,
    rules: SetRules,
    settings: dict[str, Any],
    rng: np.random.Generator,
    sweepers: Mapping[str, State] = {},
) -> dict[str, Posterior]:
    """By the name of the locus. PIPs are counted, but for the loci that have one of `sweepers`."""
    sites, posteriors = list(sites_in(model)), {}
    if not sites:
        raise InputError("The model has no genetic_value under a likelihood, and no build_model.")
    trace = checked(groups, model, sites)
    own = {v for found in sites for v in found.site.variables_in(model).values()}
    others = [t for v in model.free_RVs if v not in own for t in _label_free(trace[v.name].values)]
    for found in sites:
        site, readings = found.site, _Readings(model, found, trace)
        inference, background = site.inference, None
        if site.form is not Form.COLLAPSED:
            means = readings.means()
            background = means[1:]
        if site.form is Form.GENETIC_VALUE:
            inference = _approximation(model, found, trace, means[0, 0] + means[1, 0])
        state = sweepers.get(site.name) or State(model, site, Sampler(inference.grid), {})
        draws = _as_chains(readings, state, trace, rng)
        chains = judged(draws, state.sampler, others)
        posterior = inference.posterior_of(chains, rules, settings, rng, background)
        posterior.provenance["versions"]["pymc"] = version("pymc")
        posterior.provenance["expressions"] = list(site.expressions)
        assert posterior.draws is not None
        summaries = posterior.draws["posterior"]
        if site.form is Form.GENETIC_VALUE:
            posterior.provenance["own_likelihood"] = True
            posterior = replace(
                posterior, signals=as_drawn(posterior.signals, draws, inference.locus)
            )
            summaries = summaries.drop_vars(_GAUSSIAN_ONLY)
        added = {
            name: values.variable
            for name, values in summaries.items()
            if name in _ADDED
            and name not in {*site.own, *trace}
            and (values.ndim == 2 or not site.prefix)
        }
        posteriors[site.name] = replace(
            posterior, draws={**groups, "posterior": trace.assign(added)}
        )
    return posteriors


class _Readings:
    """A site's readings in each draw. Some are by variant, so they are not kept."""

    def __init__(self, model: pm.Model, found: Found, trace: xr.Dataset) -> None:
        self._model, self._found, self._trace = model, found, trace
        outputs = list(found.readings.values())
        self._read = pytensor.function(
            model.free_RVs, outputs, UNCOMPILED, on_unused_input="ignore"
        )

    def __iter__(self) -> Iterator[Point]:
        for values in points_in(self._trace, self._model):
            yield dict(zip(self._found.readings, self._read(*values), strict=True))

    def means(self) -> Floats:
        """(channel, variant) E[b] of the sparse effects, E[b₀] and E[b₀²], if they were drawn."""
        locus = self._found.site.inference.locus
        sums = np.zeros((3, len(locus.cohorts), len(locus.kept)))
        for read in self:
            if "sizes" in read:
                np.add.at(sums[0].T, read["gamma"], read["sizes"].T)
            if "background" in read:
                sums[1:] += read["background"], read["background"] ** 2
        return sums / (self._trace.sizes["chain"] * self._trace.sizes["draw"])


def points_in(trace: xr.Dataset, model: pm.Model) -> Iterator[tuple[Any, ...]]:
    """The values of the model's free variables, one chain after the other."""
    columns = (
        np.concatenate(trace[v.name].values, dtype=v.dtype, casting="unsafe")
        for v in model.free_RVs
    )
    return zip(*columns, strict=True)


def checked(groups: Groups, model: pm.Model, sites: list[Found]) -> xr.Dataset:
    """The posterior, with its dimensions in order, and marked for `for_arviz`."""
    trace = groups["posterior"]
    if not (trace.sizes.get("chain") and trace.sizes.get("draw")):
        raise InputError("There are no draws along dimensions called chain and draw.")
    trace = trace.transpose("chain", "draw", ...)
    for variable in model.free_RVs:
        if variable.name not in trace or trace[variable.name].shape[2:] != shape_of(variable):
            raise InputError(
                f"The draws have no {variable.name} of shape {shape_of(variable)}. They must be "
                "of this model, with all of its free variables."
            )
    apart = []
    for site, _, readings in sites:
        if not _is_of(groups, model, site):
            raise InputError("The draws are those of another model: its variants or data differ.")
        apart += [site.dimension("effect"), site.dimension("variant")]
        # A user's variance for each effect swaps labels with that effect.
        swapping = {*ancestors([readings["variances"]] if "variances" in readings else [])}
        for variable in {*site.variables_in(model).values(), *swapping}.intersection(
            model.free_RVs
        ):
            sizes = list(trace[variable.name].sizes.items())[2:]
            apart += [str(name) for name, size in sizes if size == site.inference.prior.L]
    is_explicit = all(found.site.form is not Form.COLLAPSED for found in sites)
    marks = {EFFECT_DIMENSIONS: ",".join(sorted(set(apart))), IS_EXPLICIT: int(is_explicit)}
    return trace.assign_attrs(marks)


def _is_of(groups: Groups, model: pm.Model, site: Site) -> bool:
    trace, by_variant = groups["posterior"], site.dimension("variant")
    # The kernels do not check their indices.
    for name, variable in site.variables_in(model).items():
        choices = range(shape_of(variable.owner.inputs[-1])[-1]) if name in _CHOICES else None
        if choices and not np.isin(trace[variable.name], choices).all():
            return False
    if by_variant in trace.coords and list(trace[by_variant].values) != list(
        model.coords[by_variant]
    ):
        return False
    seen = groups.get("observed_data", ()) if site.form is Form.GENETIC_VALUE else ()
    return all(
        np.array_equal(
            groups["observed_data"][v.name], model.rvs_to_values[v].eval(mode=UNCOMPILED)
        )
        for v in model.observed_RVs
        if v.name in seen
    )


def _approximation(model: pm.Model, found: Found, trace: xr.Dataset, b: Floats) -> Inference:
    """Around the posterior mean. It gives z, LD and Bayes factors, and has no part in the PIPs."""
    own, point = found.site.variables_in(model).values(), {}
    for v in model.free_RVs:
        draws = trace[v.name].values.astype(v.dtype)
        has_mean = v not in own and v.dtype.startswith("float")
        point[v.name] = np.asarray(draws.mean(axis=(0, 1)) if has_mean else draws[0, -1])
    return around(found.site, Density(model, found, transformed=False), point, b)


def _as_chains(
    by_draw: Iterable[Point], state: State, trace: xr.Dataset, rng: np.random.Generator
) -> Chain:
    shape = trace.sizes["chain"], trace.sizes["draw"]
    fields = zip(*(_as_draw(read, state, rng) for read in by_draw), strict=True)
    chain = Chain(*(np.reshape(each, (*shape, *each[0].shape[1:])) for each in fields))
    return chain._replace(pips=np.add.reduceat(chain.pips, np.arange(0, shape[1], BATCH), axis=1))


def _as_draw(read: Point, state: State, rng: np.random.Generator) -> Chain:
    """The kernels add the likelihood and any sizes that are missing."""
    (draw, priors), sampler = state.read(read), state.sampler
    if state.site.form is Form.GENETIC_VALUE:
        draw.noise[:] += offset_to(sampler.model.hyperprior.residual.median, draw)
    first, second = rng.integers(2**32, size=2).tolist()
    chain = sampler.run(draw, 1, first, priors, order=NO_MOVES)
    pips = np.empty((1, 0))
    if state.variables:
        # Sweeps from a draw of the posterior stay in it, and give PIPs with less noise.
        pips = sampler.run(draw, SWEEPS, second, priors).pips / SWEEPS
    return chain._replace(sizes=read["sizes"][None] if "sizes" in read else chain.sizes, pips=pips)


def _label_free(trace: Floats) -> Iterator[Floats]:
    """A vector may have an entry for each effect, and those swap, so its order is left out."""
    values = np.sort(trace.reshape(*trace.shape[:2], -1).astype(float), axis=2)
    return (values[..., at] for at in np.unique(np.linspace(0, values.shape[2] - 1, 5).astype(int)))
