"""Draws in the form that the installed ArviZ reads. docs/pymc.md lists the groups."""

import sys
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import xarray as xr

from susiemix_ppl.errors import InputError

Groups = Mapping[str, xr.Dataset]

# Attributes of the posterior: the dimensions that put a variable among the effects, and whether the
# draws have every effect's size and the background.
EFFECT_DIMENSIONS, IS_EXPLICIT = "effect_dimensions", "is_explicit"

Container: Any = xr.DataTree
if version("arviz").startswith("0."):
    from arviz import InferenceData as Container  # type: ignore[no-redef]


class Draws(Container):
    """ArviZ's own container, in which PyMC finds the effects too.

    PyMC reads only the posterior, and would draw whatever that lacks from its prior, in silence.
    """

    def __getitem__(self, key: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if not (caller.startswith("pymc.") and key == "posterior"):
            return super().__getitem__(key)
        whole = groups_of(self)["posterior"]
        if not whole.attrs.get(IS_EXPLICIT):
            raise InputError(
                "These draws have the background integrated out, so PyMC cannot predict from "
                "them. Call with_predictions(posterior, data), with the data or the model."
            )
        return xr.DataTree(whole) if Container is xr.DataTree else whole


def for_arviz(groups: Groups) -> Any:
    """Effects swap labels and variants are many, so both are kept out of the posterior."""
    groups, whole = dict(groups), groups["posterior"]
    apart = [d for d in whole.dims if d in whole.attrs.get(EFFECT_DIMENSIONS, "effect").split(",")]
    groups["posterior"] = whole.drop_dims(apart)
    if apart:
        groups["effects"] = whole.drop_vars(groups["posterior"].data_vars)
    if "log_likelihood" in (stats := groups.get("sample_stats", xr.Dataset())):
        # Older results have it, and ArviZ would take it for that of a single person.
        groups["sample_stats"] = stats.rename(log_likelihood="marginal_log_likelihood")
    return Draws.from_dict(groups) if Container is xr.DataTree else Draws(**groups)


def groups_of(idata: Any) -> dict[str, xr.Dataset]:
    """Those of a DataTree or an InferenceData, with any effects back in the posterior."""
    if isinstance(idata, xr.Dataset):
        return {"posterior": idata}
    if isinstance(idata, xr.DataTree):
        groups = {name: node.to_dataset() for name, node in idata.children.items()}
    else:
        groups = dict(idata.items()) if hasattr(idata, "items") else {}
    if not isinstance(groups.get("posterior"), xr.Dataset):
        raise InputError(
            "idata must be what pm.sample returns: draws with a posterior group, not a "
            f"{type(idata).__name__} without one."
        )
    if "effects" in groups:
        # The posterior may have been thinned or cut since.
        groups["posterior"] = groups["posterior"].merge(groups.pop("effects"), join="inner")
    return groups
