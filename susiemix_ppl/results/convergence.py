"""Whether the chains can be trusted, judged on quantities that effect labels do not touch."""

import arviz as az
import numpy as np

from susiemix_ppl.arrays import Floats

MOST_RHAT = 1.05
LEAST_ESS = 100
MOST_MCSE = 0.03
MOST_CHAIN_GAP = 0.2


def pip_errors(pips: Floats) -> Floats:
    """Standard errors from (chain, batch, variant) PIPs.

    Batches miss a chain that is stuck and chains alone are too few, so the larger one counts.
    """
    batches = pips.reshape(-1, pips.shape[-1])
    estimates = [groups for groups in (batches, pips.mean(axis=1)) if len(groups) > 1]
    errors = [groups.std(axis=0, ddof=1) / np.sqrt(len(groups)) for groups in estimates]
    return np.max(errors, axis=0) if errors else np.full(pips.shape[-1], np.nan)


def judge(traces: list[Floats], pips: Floats) -> tuple[str | None, dict[str, float]]:
    """Why the run failed, if it did, and the figures. Each trace is (chain, draw)."""
    chains, draws = traces[0].shape
    if chains < 2 or draws < 20:
        return "Convergence cannot be judged. Run at least 2 chains of 20 draws.", {}
    moving = [trace.astype(float) for trace in traces if np.ptp(trace) > 1e-9 * np.abs(trace).max()]
    with np.errstate(all="ignore"):
        rhats = [float(az.rhat(trace, method="z_scale")) for trace in moving]
        sizes = [float(az.ess(trace)) for trace in moving]
    figures = {
        "max_rhat": min(max(np.nan_to_num(rhats, nan=np.inf).tolist(), default=1.0), 1e6),
        "min_ess": min(sizes, default=float(chains * draws)),
        "max_pip_mcse": float(pip_errors(pips).max()),
        "max_pip_gap_between_chains": float(np.ptp(pips.mean(axis=1), axis=0).max()),
    }
    rhat, ess, mcse, gap = figures.values()
    faults = [
        f"chains differ by {gap:.2f} in a PIP" * (gap > MOST_CHAIN_GAP),
        f"R-hat is {rhat:.2f}" * (rhat > MOST_RHAT),
        f"the effective sample size is {ess:.0f}" * (ess < LEAST_ESS),
        f"a PIP has a Monte Carlo error of {mcse:.3f}" * (mcse > MOST_MCSE),
    ]
    if not any(faults):
        return None, figures
    return f"The chains did not converge: {', '.join(filter(None, faults))}. Raise draws.", figures
