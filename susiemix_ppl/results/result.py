"""The result types. All three engines' answers are read the same way."""

from dataclasses import dataclass, fields
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from susiemix_ppl import checks
from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.results.diagnostics import Diagnostics
from susiemix_ppl.results.effects import EffectSize, EffectUnit
from susiemix_ppl.results.sets import CredibleSet, Selection, SetRules, Signal, select_sets

if TYPE_CHECKING:
    from susiemix_ppl.results.idata import Groups

VARIANCES = (
    "residual_variance",
    "background_variance",
    "background_ratio",
    "sparse_share",
    "background_share",
)
MARGINAL = ("beta", "se", "p", "frequency", "info")
EFFECT_COLUMNS = (
    "set",
    "name",
    *EffectSize._fields,
    "lead",
    "effect_allele",
    "unit",
    "z",
    *MARGINAL,
)
_SET_COLUMNS = (
    *("set", "lead", "size", "coverage", "purity", "mean_r2", "log10_bf", "lead_pip", "presence"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fine-mapped locus.

    Attributes
    ----------
    variants
        One row per input variant; see `summary`.
    signals
        Where each effect sits, and how likely it is to exist.
    variances
        σ², σ₀², their ratio, and the shares of var(y) that each kind of effect explains.
    background_probability
        The probability that there is a background.
    plain_signals
        The signals at ρ = 0, if a significant association has no set.
    provenance
        The method, its settings and seed, and the versions that ran.
    """

    variants: pd.DataFrame
    signals: tuple[Signal, ...]
    variances: pd.DataFrame
    background_probability: float
    plain_signals: tuple[Signal, ...]
    diagnostics: Diagnostics
    provenance: dict[str, Any]

    @property
    def pip(self) -> pd.Series:
        """Each variant's probability of holding a sparse effect."""
        return self.variants["pip"]

    @property
    def credible_sets(self) -> list[CredibleSet]:
        """The sets at the coverage, purity and presence of the run."""
        return self._selection.sets

    @property
    def tentative_sets(self) -> list[CredibleSet]:
        """The sets of signals that are not present, or not pure, enough to be reported."""
        return self._selection.tentative

    @property
    def reasons_for_no_set(self) -> dict[str, str]:
        return self._selection.reasons

    @property
    def no_set_reason(self) -> str:
        """Why there is no credible set. Empty if there is one."""
        return self.diagnostics.no_set_reason

    @property
    def sets_without_background(self) -> list[CredibleSet]:
        """The sets at ρ = 0. They are kept only where a significant association has no set."""
        return select_sets(self.plain_signals, self.variants.index, self.set_rules).sets

    @property
    def set_rules(self) -> SetRules:
        return SetRules(*(self.provenance[field.name] for field in fields(SetRules)))

    @cached_property
    def _selection(self) -> Selection:
        return select_sets(self.signals, self.variants.index, self.set_rules)

    def credible_sets_at(
        self, coverage: float = 0.95, min_purity: float = 0.5, min_presence: float | None = None
    ) -> list[CredibleSet]:
        """The sets at another `coverage`, `min_purity` or `min_presence`, without refitting."""
        presence = self.set_rules.min_presence if min_presence is None else min_presence
        rules = SetRules(coverage, min_purity, presence)
        return select_sets(self.signals, self.variants.index, rules).sets

    @property
    def converged(self) -> bool:
        return self.diagnostics.converged

    @property
    def residual_variance(self) -> float:
        """σ²."""
        return self._estimate("residual_variance")

    @property
    def background_variance(self) -> float:
        """σ₀²."""
        return self._estimate("background_variance")

    @property
    def background_ratio(self) -> float:
        """ρ = σ₀²/σ²."""
        return self._estimate("background_ratio")

    @property
    def sparse_share(self) -> float:
        """The share of the trait's variance that the sparse effects explain."""
        return self._estimate("sparse_share")

    @property
    def background_share(self) -> float:
        """The share of the trait's variance that a background of this size explains."""
        return self._estimate("background_share")

    def _estimate(self, name: str) -> float:
        return float(self.variances.loc[name, "estimate"])

    def summary(self) -> pd.DataFrame:
        """By variant: z, PIP, credible set, and the mean and SD of both kinds of effect.

        Effects are per allele where the input gives that scale, and otherwise per standard
        deviation. `r2_with_lead` refers to the variant's own set.
        """
        names = np.full(len(self.variants), "", dtype=object)
        r2 = np.full(len(self.variants), np.nan)
        by_name = {signal.name: signal for signal in self.signals}
        for found in self.credible_sets:
            members = found.indices
            names[members] = [f"{old},{found.name}".lstrip(",") for old in names[members]]
            r2[members] = np.fmax(r2[members], by_name[found.name].r_with_lead[members] ** 2)
        table = self.variants.drop(columns="genotype_mean")
        return table.assign(set=names, r2_with_lead=r2)

    def set_summary(self, tentative: bool = False) -> pd.DataFrame:
        """One row per credible set, or with `tentative` per signal that falls short of one."""
        return self.described(self.tentative_sets if tentative else self.credible_sets)

    def described(self, sets: list[CredibleSet]) -> pd.DataFrame:
        """The rows of `set_summary` for any `sets`, such as those of `credible_sets_at`."""
        rows = [
            (
                *(found.name, found.lead, len(found), found.coverage, found.purity, found.mean_r2),
                *(found.log_bayes_factor / np.log(10), self.pip.iloc[found.indices[0]]),
                found.presence,
            )
            for found in sets
        ]
        return pd.DataFrame(rows, columns=_SET_COLUMNS).set_index("set")

    def effects(self) -> pd.DataFrame:
        """A row for each credible set and cohort or trait: its effect, given that it exists.

        `effect` is for the effect allele of the `lead`, in the `unit` shown, with a 95% interval
        from `lower` to `upper`. `lfsr`, the local false sign rate, is the chance that its sign is
        wrong. `name` is the cohort's or trait's. `z` and what follows are the lead's own
        statistics there.
        """
        names, units = self.provenance.get("cohorts") or [""], self.provenance["effect_units"]
        sizes = {signal.name: signal.sizes for signal in self.signals}
        alleles = self.variants.get("effect_allele", pd.Series("", self.variants.index))
        rows = []
        for found in self.credible_sets:
            lead, allele = self.variants.iloc[found.indices[0]], alleles.iloc[found.indices[0]]
            for name, size, unit in zip(names, sizes[found.name], units, strict=True):
                suffix = f"_{name}" * (len(names) > 1)
                marginal = (lead.get(column + suffix, np.nan) for column in ("z", *MARGINAL))
                rows.append((found.name, name, *size, found.lead, allele, unit, *marginal))
        return pd.DataFrame(rows, columns=EFFECT_COLUMNS)

    def predict(self, X: Any) -> Floats:
        """The trait, from the sparse and background effects of (person, variant) genotypes.

        For a binary trait that was fitted from genotypes, it is the probability of being a case.
        Covariates and relatives are left out, and a missing genotype adds nothing. After a fit to
        cross-products or summary statistics, which lack the means, X is centred on its own;
        after a fit to z-scores it is scaled on its own too.
        """
        genotypes = checks.as_floats("X", X if np.ndim(X) != 1 else [X], 2, finite=False)
        if genotypes.shape[1] != len(self.variants) or np.isinf(genotypes).any():
            raise InputError(f"X needs {len(self.variants):,} columns and no infinite values.")
        order = checks.order_by_labels("X", checks.labels_of(X, 1), checks.labels_of(self.variants))
        table = pd.DataFrame(genotypes[:, order])
        means = self.variants["genotype_mean"].to_numpy()
        if np.isnan(means).all():
            if len(table) < 2:
                raise InputError("This fit has no genotype means, so X needs several people.")
            means = table.mean()
        centred = (table - means) / (1 if self.provenance["per_allele"] else table.std())
        if "sparse_mean" not in self.variants:
            raise InputError("Each cohort or trait has its own effects. They are in summary().")
        effects = self.variants["sparse_mean"] + self.variants["background_mean"]
        linear = (
            self.provenance["intercept"]
            + centred.fillna(0).to_numpy() @ effects.fillna(0).to_numpy()
        )
        return expit(linear) if EffectUnit.LOG_ODDS in self.provenance["effect_units"] else linear

    def parts(self) -> dict[str, Any]:
        """The fields that every kind of result has."""
        return {field.name: getattr(self, field.name) for field in fields(Result)}

    def _headline(self) -> str:
        return (
            f"SuSiE-mixture ({self.provenance['method']}): {len(self.variants):,} variants, "
            f"n = {self.provenance['n']:,.0f}, {len(self.credible_sets)} credible set(s)\n"
            f"Variance explained: {self.sparse_share:.2%} by sparse effects, "
            f"{self.background_share:.2%} by the background "
            f"(probability {self.background_probability:.2f})"
        )

    def _printed_sets(self) -> pd.DataFrame:
        return self.set_summary().dropna(axis="columns", how="all").round(3).reset_index()

    def __repr__(self) -> str:
        sets = self._printed_sets().to_string(index=False) if self.credible_sets else ""
        return "\n".join(filter(None, [self._headline(), sets, str(self.diagnostics)]))

    def _repr_html_(self) -> str:
        sets = self._printed_sets().to_html(index=False) if self.credible_sets else ""
        before, after = (
            escape(text).replace("\n", "<br>") for text in (self._headline(), str(self.diagnostics))
        )
        return f"<p>{before}</p>{sets}<p>{after}</p>"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The variational answer. Names have susieR's meanings.

    Row k of each array belongs to the signal named L(k + 1), given that it exists.

    Attributes
    ----------
    alpha, mu, lbf_variable
        (effect, variant) the probability that the effect sits there, its mean on the
        standardised scale if it does, and the natural log Bayes factor for that.
    effect_variances, lbf
        (effect,) σₗ² or its estimate, 0 for an effect that is off, and the log Bayes factor.
    elbo
        The objective after each sweep of the final run, at the likeliest ρ.
    """

    alpha: Floats
    mu: Floats
    lbf_variable: Floats
    effect_variances: Floats
    lbf: Floats
    elbo: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """The full posterior, from MCMC or enumeration.

    After MCMC, `variances` also has the 95% interval, as `lower` and `upper`.

    Attributes
    ----------
    effect_count_probabilities
        The probability of 0, 1, ..., L active effects.
    draws
        The groups of `idata` as they are saved, with the effects in the posterior.
    """

    effect_count_probabilities: Floats
    draws: Groups | None = None

    @cached_property
    def idata(self) -> Any:
        """The draws for ArviZ: a DataTree, or in ArviZ 0.x an InferenceData. None after `exact`."""
        from susiemix_ppl.results.idata import for_arviz

        return self.draws and for_arviz(self.draws)

    @property
    def pip_mcse(self) -> pd.Series:
        """The Monte Carlo standard error of each PIP."""
        return self.variants["pip_mcse"]

    @property
    def n_effects(self) -> pd.Series:
        """The posterior distribution of the number of effects."""
        return pd.Series(self.effect_count_probabilities, name="probability").rename_axis("effects")
