"""On small problems of all kinds, the fit's variances lie where the posterior puts them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import susiemix_ppl as smx
from validation import genotypes
from validation.peers import susie_inf
from validation.scoring import share
from validation.session import Session, Verdict, generator
from validation.study import SHORT_CHAINS

FACTORS = ["n", "p", "ld", "effects", "background"]
_RECOMBINATION = {"strong": 1e-9, "usual": 1e-8, "weak": 1e-7}
# A background that explains less of the variance than this is as good as none.
_NEGLIGIBLE = 1e-3


def run(session: Session) -> list[Verdict]:
    tasks = [(session.seed, number) for number in range(session.size(200, 16))]
    table = pd.DataFrame(session.map(_compare, tasks))
    measures = table.drop(columns=FACTORS).astype(float)
    measures[measures.filter(like="gap").columns] = measures.filter(like="gap") > 0.2
    by_factor = {factor: measures.groupby(table[factor]).mean() for factor in FACTORS}
    session.save("loci", table)
    session.save("shares", pd.concat({"all": measures.mean().to_frame("").T, **by_factor}))
    session.save("gaps", _figure(table))
    return [
        share(f"loci at which {name} is inside the 95% interval", table[column], at_least=0.9)
        for name, column in (("σ²", "residual_inside"), ("σ₀²", "background_inside"))
    ]


def _compare(task: tuple[int, int]) -> dict[str, object]:
    rng = generator("small problems", *task)
    n, p = int(rng.choice([100, 400, 2000])), int(rng.choice([20, 60, 200]))
    ld, n_effects = str(rng.choice([*_RECOMBINATION, "mixed"])), int(rng.integers(4))
    background = float(rng.choice([0, 0, 0.05, 0.2]))
    if ld == "mixed":
        X = genotypes.window(p, rng, n)
    else:
        X = genotypes.coalescent(n, p, int(rng.integers(2**31)), 0, _RECOMBINATION[ld]).astype(
            float
        )
    sparse = n_effects * min(30 / n, 0.15)
    y = smx.simulate.trait(
        X, n_effects=n_effects, sparse_share=sparse, background_share=background, random_seed=rng
    ).y

    data = smx.IndividualData(X, y)
    fit = smx.fit(data)
    free = smx.check(data, result=fit, random_seed=rng, **SHORT_CHAINS)
    fixed = smx.check(data, result=fit, variances="fixed", random_seed=rng, **SHORT_CHAINS)
    variances = free.variances
    none_is_plausible = variances.loc["background_share", "lower"] < _NEGLIGIBLE
    is_zero = fit.background_ratio == 0
    row = {
        **dict(zip(FACTORS, (n, p, ld, n_effects, background), strict=True)),
        "gap_fixed": fixed.max_pip_difference,
        "gap_free": free.max_pip_difference,
        "same_sets_fixed": (fixed.sets["match"] != "").all(),
        "same_sets_free": (free.sets["match"] != "").all(),
        "agrees_free": free.agrees,
        "converged": free.posterior.converged,
        "residual_inside": variances.loc["residual_variance", "inside"],
        "background_inside": none_is_plausible
        if is_zero
        else variances.loc["background_variance", "inside"],
        "ratio_inside": none_is_plausible
        if is_zero
        else variances.loc["background_ratio", "inside"],
        "effect_variances_inside": _effect_variances_inside(fit, free.posterior),
    }
    if susie_inf.available():
        theirs = susie_inf.run({"X": X, "y": y})[susie_inf.NAME]
        row["gap_of_susie_inf"] = np.abs(theirs.pip - free.posterior.pip).max()
    return row


def _effect_variances_inside(fit: smx.Fit, posterior: smx.Posterior) -> float:
    """For each set, σₗ² against its draws for the effects that sit in the set."""
    assert posterior.draws is not None
    draws, inside = posterior.draws["posterior"], []
    for found in fit.credible_sets:
        there = np.isin(draws["gamma"], found.indices) & (draws["active"].to_numpy() == 1)
        if there.any():
            low, high = np.quantile(draws["effect_variance"].to_numpy()[there], [0.025, 0.975])
            inside.append(low <= fit.effect_variances[int(found.name[1:]) - 1] <= high)
    return float(np.mean(inside)) if inside else np.nan


def _figure(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    labels = {
        "gap_fixed": "fit, variances fixed",
        "gap_free": "fit, variances free",
        "gap_of_susie_inf": "SuSiE-inf",
    }
    for column in table.filter(like="gap"):
        axes.ecdf(table[column], complementary=True, label=labels[column])
    axes.set(
        xlabel="Largest PIP difference from MCMC", ylabel="Share of loci with more", xlim=(0, 1)
    )
    axes.legend()
    return figure
