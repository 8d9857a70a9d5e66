"""Each person's predictive draws and log likelihood under the Gaussian model.

The sampler integrates out b₀ and the covariates' effects, so both are drawn here, given each draw.
"""

import numpy as np
import xarray as xr

from susiemix_ppl.arrays import Floats, chunks
from susiemix_ppl.data.individual import IndividualData
from susiemix_ppl.data.locus import Data
from susiemix_ppl.errors import InputError
from susiemix_ppl.machine import require_memory
from susiemix_ppl.results.idata import Groups
from susiemix_ppl.results.result import Posterior


def by_person(posterior: Posterior, data: Data, rng: np.random.Generator) -> Groups:
    _require_gaussian(posterior, data)
    (cohort,), kept = data.locus.cohorts, data.locus.kept
    assert posterior.draws is not None and cohort.sample is not None
    trace, sample = posterior.draws["posterior"], cohort.sample
    X, covariates = (
        sample.genotypes.columns(np.arange(len(kept))),
        sample.genotypes.adjustment.basis,
    )
    n, shape = len(sample.trait), (trace.sizes["chain"], trace.sizes["draw"])
    require_memory(2 * n * (shape[0] * shape[1] + 2 * len(X)), f"predictions for {n:,} people")
    weights = np.asarray(posterior.variants.get("background_weight", np.ones(len(posterior.pip))))
    U, roots, _ = np.linalg.svd(X.T * np.sqrt(weights[kept]), full_matrices=False)
    residuals, ratios = (
        trace[name].values.reshape(-1, 1) for name in ("residual_variance", "background_ratio")
    )

    drawn, logs = np.empty((2, len(ratios), n))
    for part in chunks(len(ratios), 2_000_000 // n):
        left, sd = sample.trait - _sparse(trace, part, X), np.sqrt(residuals[part])
        # The share of each direction that the background takes.
        taken = 1 - 1 / (1 + ratios[part] * roots**2)
        normal = rng.normal(size=(len(left), len(roots) + covariates.shape[1]))
        background = taken * (left @ U) + sd * np.sqrt(taken) * normal[:, : len(roots)]
        noise = left - background @ U.T - sd * normal[:, len(roots) :] @ covariates.T
        logs[part] = -((noise / sd) ** 2 + np.log(2 * np.pi * sd**2)) / 2
        drawn[part] = sd * rng.normal(size=left.shape) - noise

    people = {"person": np.arange(n) if sample.people is None else sample.people.to_flat_index()}
    coords = {"chain": trace["chain"].values, "draw": trace["draw"].values, **people}

    def by_draw(values: Floats) -> xr.Dataset:
        return xr.Dataset({"y": (tuple(coords), values.reshape(*shape, n))}, coords)

    return {
        "observed_data": xr.Dataset({"y": ("person", sample.y)}, people),
        "posterior_predictive": by_draw(sample.y + drawn / sample.stretch),
        "log_likelihood": by_draw(logs + np.log(sample.stretch)),
    }


def _sparse(trace: xr.Dataset, part: slice, X: Floats) -> Floats | float:
    """(draw, person) what the sparse effects add in these draws."""
    if "gamma" not in trace:
        return np.zeros((part.stop - part.start, 1))
    gamma, sizes = (np.concatenate(trace[name].values)[part] for name in ("gamma", "effect_size"))
    if "active" in trace:
        sizes = sizes * np.concatenate(trace["active"].values)[part]
    return sum(sizes[:, [effect]] * X[gamma[:, effect]] for effect in range(gamma.shape[1]))


def _require_gaussian(posterior: Posterior, data: Data) -> None:
    own = "Write the model with genetic_value, and give with_predictions that model."
    if not isinstance(data, IndividualData):
        raise InputError(
            "Predictions by person need the IndividualData of one trait in one cohort, not a "
            f"{type(data).__name__}."
        )
    (cohort,), z = data.locus.cohorts, data.locus.variants["z"]
    if cohort.is_log_odds or cohort.kinship_share or posterior.provenance.get("own_likelihood"):
        raise InputError(f"These people's noise is not independent and Gaussian. {own}")
    if not z.index.equals(posterior.pip.index) or not np.allclose(
        z, posterior.variants["z"], 1e-4, 1e-4, equal_nan=True
    ):
        raise InputError("The posterior is not of these data. Give those that it was fitted to.")
    names = set((posterior.draws or {})["posterior"].data_vars)
    if "background_weights" in posterior.provenance.get("expressions", ()) or (
        posterior.provenance["prior"]["L"] and "gamma" not in names
    ):
        raise InputError(f"The locus has a name, or background_weights that vary. {own}")
