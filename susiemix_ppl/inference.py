"""Running each engine on a locus, and handing its posterior to the assembler."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.data.locus import Locus
from susiemix_ppl.engines.enumeration import enumerate_posterior
from susiemix_ppl.engines.estimates import OFF, Estimates, count_frequencies
from susiemix_ppl.engines.variational import averaging
from susiemix_ppl.engines.variational.grid import FINE, Grid, polish, search
from susiemix_ppl.engines.variational.point import point_estimates
from susiemix_ppl.engines.variational.sweep import State
from susiemix_ppl.errors import InputError
from susiemix_ppl.model.background import CORRELATIONS
from susiemix_ppl.model.model import Model
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.options import TOL, ChainPlan, FitOptions
from susiemix_ppl.results.assemble import assemble, provenance
from susiemix_ppl.results.fits import as_start, labelled_signals, susie_arrays
from susiemix_ppl.results.leftovers import unaccounted
from susiemix_ppl.results.result import Fit, Posterior
from susiemix_ppl.results.sets import SetRules, Signal, select_sets
from susiemix_ppl.results.signals import signals_of

if TYPE_CHECKING:
    from susiemix_ppl.engines.gibbs.chains import Chains
    from susiemix_ppl.engines.gibbs.kernels import Draw
    from susiemix_ppl.engines.gibbs.sampler import Sampler

# With a background less probable than this, its correlation hardly matters.
_FAINT_BACKGROUND = 0.3


@dataclass(frozen=True, eq=False)
class Inference:
    """A locus and a prior. The engines share one variational search of them.

    The search takes as much of the spectrum as it needs, and at least enough for ρ = `accurate_to`.
    A `given` model takes the place of the one that the locus and the prior make.
    """

    locus: Locus
    prior: Prior
    options: FitOptions = field(default_factory=FitOptions)
    accurate_to: float = 0.0
    given: Model | None = None

    @cached_property
    def model(self) -> Model:
        return self.given or self.locus.model(self.prior).accurate_to(self.accurate_to)

    @cached_property
    def grid(self) -> Grid:
        return search(self.model, self._start, self.options.max_iter)

    def settled(self) -> Inference:
        """With a correlation for the cohorts' backgrounds, if the prior leaves that to the locus.

        Each value costs a decomposition, so a lower one is tried only while there is a background
        and lowering it has helped.
        """
        if self.prior.background_correlation is not None or len(self.locus.moments) == 1:
            return self
        best, height = self, -np.inf
        for value, chance in CORRELATIONS.items():
            trial = replace(self, prior=replace(self.prior, background_correlation=value))
            if (own := trial.grid.log_evidence + np.log(chance)) > height:
                best, height = trial, own
            if own < height - 1 or trial.grid.background_probability < _FAINT_BACKGROUND:
                break
        return best

    def fit(self, rules: SetRules) -> Fit:
        refine, max_iter = self.options.refine, self.options.max_iter
        tol = self.options.tol_under(self.prior)
        labelled: State | None = None
        if refine:
            self.grid.explore(FINE)
            run = polish(self.grid, tol, is_exact=tol < TOL)
            estimates = averaging.of_grid(self.grid, run)
            if len(self.grid.ratios) == 1 and not self.model.hyperprior.activity:
                labelled, estimates = run.state, averaging.of_run(run, self.grid.model)
        else:
            run, model = point_estimates(self.model, self._start, tol, max_iter)
            labelled, estimates = run.state, averaging.of_run(run, model)
        if labelled:
            signals = labelled_signals(labelled, estimates.model, self.locus)
        else:
            signals = signals_of(estimates, self.locus)
        settings = {"refine": refine, "tol": tol, "max_iter": max_iter}
        parts = self._assembled(estimates, signals, rules, "variational", settings)
        arrays = susie_arrays(signals, estimates, self.locus, labelled)
        return Fit(**parts, **arrays, elbo=np.array(run.trace))

    def exact(self, rules: SetRules) -> Posterior:
        model = self.model.accurate_to(np.inf) if self.model.background.is_free else self.model
        estimates, counts, log_evidence = enumerate_posterior(model, self.grid.best.state.noise)
        estimates = replace(estimates, convergence={"log_evidence": log_evidence})
        signals = signals_of(estimates, self.locus)
        parts = self._assembled(estimates, signals, rules, "enumeration", {}, 0 * estimates.pip)
        return Posterior(**parts, effect_count_probabilities=counts)

    def sample(
        self, rules: SetRules, plan: ChainPlan, initial_variants: Sequence[Ints] = ()
    ) -> Posterior:
        from tqdm import tqdm

        from susiemix_ppl.engines.gibbs.chains import run_chains
        from susiemix_ppl.engines.gibbs.sampler import Sampler

        sampler, rng = Sampler(self.grid), np.random.default_rng(plan.random_seed)
        starts = sampler.starts(plan.chains, rng)
        for index, variants in enumerate(initial_variants[: len(starts)]):
            starts[index] = _placed(variants, sampler, rng)
        hidden = not plan.progressbar
        with tqdm(desc="Sampling", unit=" draws", delay=1, leave=False, disable=hidden) as bar:
            chains = run_chains(sampler, starts, plan.schedule, rng, plan.cores, bar.update)
        return self.posterior_of(chains, rules, plan.settings(chains.draws.noise.shape[1]), rng)

    def posterior_of(
        self,
        chains: Chains,
        rules: SetRules,
        settings: dict[str, Any],
        rng: np.random.Generator,
        background: Floats | None = None,
    ) -> Posterior:
        """`background` is E[b₀] and E[b₀²], if b₀ was drawn too."""
        from susiemix_ppl.engines.gibbs.convergence import pip_errors
        from susiemix_ppl.engines.gibbs.pooling import of_chains
        from susiemix_ppl.results.draws import as_groups, intervals, variance_traces

        model, draws = self.grid.model, chains.draws
        estimates, explained = of_chains(chains, self.grid, background)
        signals = signals_of(estimates, self.locus)
        parts = self._assembled(
            estimates, signals, rules, "MCMC", settings, pip_errors(chains.pips)
        )
        traces = variance_traces(draws, explained, model)
        parts["variances"] = parts["variances"].join(intervals(traces))
        weights = estimates.placements.weights
        counts = count_frequencies(draws.variants.reshape(len(weights), model.L), weights)
        groups = as_groups(draws, traces, model, self.locus, rng)
        return Posterior(**parts, effect_count_probabilities=counts, draws=groups)

    @property
    def _start(self) -> State | None:
        earlier = self.options.warm_start
        return None if earlier is None else as_start(earlier, self.locus, self.model)

    def _assembled(
        self,
        estimates: Estimates,
        signals: tuple[Signal, ...],
        rules: SetRules,
        method: str,
        settings: dict[str, Any],
        pip_mcse: np.ndarray | None = None,
    ) -> dict[str, Any]:
        record = provenance(self.locus, self.prior, method, **settings, **asdict(rules))
        plain: tuple[Signal, ...] = ()
        has_set = select_sets(signals, self.locus.variants.index, rules).sets
        is_left = unaccounted(self.locus.variants["z"].to_numpy(), signals if has_set else ())
        if estimates.noise.ratio and is_left.any():
            plain = self._plain_signals()
        columns = {} if pip_mcse is None else {"pip_mcse": pip_mcse}
        return assemble(
            estimates, signals, self.locus, self.prior, record, plain, **columns
        ).parts()

    def _plain_signals(self) -> tuple[Signal, ...]:
        grid = self.grid
        if grid.ratios[0]:
            grid = Inference(self.locus, replace(self.prior, background_ratio=0)).grid
        return signals_of(averaging.of_run(grid.runs[0], grid.model), self.locus)


def _placed(variants: Ints, sampler: Sampler, rng: np.random.Generator) -> Draw:
    """A start with its effects on these variants, and the variances of the variational fit."""
    model, start = sampler.model, sampler.from_fit(sampler.grid.best.state, rng)
    if len(variants) > model.L or np.isinf(model.log_weights[variants]).any():
        raise InputError(f"A start may name up to L = {model.L} variants, all of positive weight.")
    if model.hyperprior.activity:
        start.variants[:] = OFF
    start.variants[: len(variants)] = variants
    return start
