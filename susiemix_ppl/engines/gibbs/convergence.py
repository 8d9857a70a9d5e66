"""Whether the chains can be trusted, judged on quantities that effect labels do not touch.

R-hat and the effective sample size are those of Vehtari and others (2021), on ranks and split
chains. ArviZ has them too, but takes longer to import than a locus takes to sample.
"""

import numpy as np
from scipy.special import ndtri

from susiemix_ppl.arrays import Floats

MOST_RHAT = 1.05
LEAST_ESS = 100
MOST_MCSE = 0.02
MOST_CHAIN_GAP = 0.2


def pip_errors(pips: Floats) -> Floats:
    """Standard errors from (chain, batch, variant) PIPs.

    Batches miss a chain that is stuck and chains alone are too few, so the larger one counts.
    """
    batches = pips.reshape(-1, pips.shape[-1])
    estimates = [groups for groups in (batches, pips.mean(axis=1)) if len(groups) > 1]
    errors = [groups.std(axis=0, ddof=1) / np.sqrt(len(groups)) for groups in estimates]
    return np.max(errors, axis=0) if errors else np.full(pips.shape[-1], np.nan)


def rhat_and_ess(trace: Floats) -> tuple[float, float]:
    """Of a (chain, draw) trace that is not constant.

    R-hat is the larger of that of the trace, and that of its distances from the median, which
    shows chains that differ only in their spread.
    """
    n = trace.shape[1] // 2
    halves = np.concatenate([trace[:, :n], trace[:, -n:]])
    bulk, folded = _normal_scores(halves), _normal_scores(np.abs(halves - np.median(halves)))
    return max(_rhat(bulk), _rhat(folded)), _ess(bulk)


def _normal_scores(values: Floats) -> Floats:
    _, levels, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[levels].reshape(values.shape)


def _variances(chains: Floats) -> tuple[float, float]:
    """Within the chains, and in all."""
    within = chains.var(axis=1, ddof=1).mean()
    return float(within), float(chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1))


def _rhat(chains: Floats) -> float:
    within, total = _variances(chains)
    return float(np.sqrt(total / max(within, 1e-12)))


def _ess(chains: Floats) -> float:
    """Autocorrelations are summed in pairs, for as long as those fall and are positive."""
    n, (within, total) = chains.shape[1], _variances(chains)
    power = np.abs(np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * n)) ** 2
    covariances = np.fft.irfft(power.mean(axis=0))[1:n] / n
    correlations = np.append(1, 1 - (within - covariances) / (total + 1e-300))
    pairs = np.minimum.accumulate(correlations[: n // 2 * 2].reshape(-1, 2).sum(axis=1))
    return float(chains.size / max(2 * pairs[pairs > 0].sum() - 1, 1 / np.log10(chains.size)))


def judge(traces: list[Floats], pips: Floats) -> tuple[str | None, dict[str, float]]:
    """Why the run failed, if it did, and the figures. Each trace is (chain, draw)."""
    chains, draws = traces[0].shape
    if chains < 2 or draws < 20:
        return "Convergence cannot be judged. Run at least 2 chains of 20 draws.", {}
    moving = [trace for trace in traces if np.ptp(trace) > 1e-9 * np.abs(trace).max()]
    rhats, sizes = zip((1.0, float(chains * draws)), *map(rhat_and_ess, moving), strict=True)
    figures = {
        "max_rhat": max(rhats),
        "min_ess": min(sizes),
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
    reasons = ", ".join(filter(None, faults))
    return f"The chains did not converge in {draws:,} draws: {reasons}. Raise draws.", figures
