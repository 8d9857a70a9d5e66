"""Results as netCDF files. docs/results.md describes the format."""

import json
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from susiemix_ppl.data.agreement.verdict import LDVerdict
from susiemix_ppl.errors import InputError
from susiemix_ppl.files import replacing
from susiemix_ppl.results import format1
from susiemix_ppl.results.diagnostics import Diagnostics
from susiemix_ppl.results.result import Fit, Posterior, Result
from susiemix_ppl.results.sets import Signal

FORMAT_VERSION = 2

_KINDS = {"Fit": Fit, "Posterior": Posterior}
_DIMENSIONS = {
    "alpha": ("effect", "variant"),
    "mu": ("effect", "variant"),
    "lbf_variable": ("effect", "variant"),
    "effect_variances": ("effect",),
    "lbf": ("effect",),
    "elbo": ("sweep",),
    "effect_count_probabilities": ("effect_count",),
}


def save(result: Result, path: str | PathLike[str]) -> None:
    """Write a result as netCDF. The file appears whole or not at all."""
    if not isinstance(result, Fit | Posterior):
        raise InputError(f"Only the result of an engine can be saved: {result!r}.")
    if not Path(path).parent.is_dir():
        raise InputError(f"The folder {Path(path).parent} does not exist.")
    arrays = {
        name: (dims, getattr(result, name))
        for name, dims in _DIMENSIONS.items()
        if hasattr(result, name)
    }
    attributes = {
        "format_version": FORMAT_VERSION,
        "background_probability": result.background_probability,
        "kind": type(result).__name__,
        "provenance": json.dumps(result.provenance),
        "diagnostics": json.dumps(asdict(result.diagnostics)),
    }
    groups = {
        "/": xr.Dataset(arrays, attrs=attributes),
        "/variants": _from_table(result.variants),
        "/variances": _from_table(result.variances),
        "/signals": _from_signals(result.signals, len(result.variants)),
        "/plain_signals": _from_signals(result.plain_signals, len(result.variants)),
    }
    if isinstance(result, Posterior) and result.idata is not None:
        groups |= {f"/idata/{name}": node.to_dataset() for name, node in result.idata.items()}
    # HDF5 can crash the process when a disk fills up, so it writes to memory only.
    content = xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")
    with replacing(Path(path)) as draft:
        draft.write_bytes(content)


def load(path: str | PathLike[str]) -> Result:
    """Read what `save` wrote, or the result in an output folder."""
    path = Path(path, "result.nc") if Path(path).is_dir() else path
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except OSError as error:
        raise InputError(f"{path} cannot be read as a saved result: {error}") from None
    version = tree.attrs.get("format_version")
    if version is None:
        raise InputError(f"{path} is a netCDF file, but not a saved susiemix result.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade susiemix-ppl to read it.")

    own: dict[str, Any] = {str(name): array.to_numpy() for name, array in tree.data_vars.items()}
    if "idata" in tree.children:
        nodes = tree.children["idata"].children.items()
        own["idata"] = xr.DataTree.from_dict({name: node.to_dataset() for name, node in nodes})
    provenance = json.loads(tree.attrs["provenance"])
    plain: tuple[Signal, ...]
    if version == 1:
        (signals, chance), plain = format1.migrated(tree, provenance), ()
    else:
        signals, chance = tree["signals"].to_dataset(), tree.attrs["background_probability"]
        plain = _to_signals(tree["plain_signals"].to_dataset())
    return _KINDS[tree.attrs["kind"]](
        _to_table(tree.children["variants"]),
        _to_signals(signals),
        _to_table(tree.children["variances"]),
        float(chance),
        plain,
        _to_diagnostics(json.loads(tree.attrs["diagnostics"])),
        provenance,
        **own,
    )


def _from_table(table: pd.DataFrame) -> xr.Dataset:
    """Floats become variables. Labels go in JSON, which keeps any name, type and gap."""
    is_float = [dtype == np.float64 and str(n).isidentifier() for n, dtype in table.dtypes.items()]
    numbers, labels = table.loc[:, is_float], table.loc[:, np.logical_not(is_float)]
    layout = {
        "index": table.index.tolist(),
        "index_name": table.index.name,
        "columns": table.columns.tolist(),
        "labels": [
            [name, str(column.dtype), column.astype(object).where(column.notna(), None).tolist()]
            for name, column in labels.items()
        ],
    }
    variables = {name: ("row", column.to_numpy()) for name, column in numbers.items()}
    return xr.Dataset(variables, attrs={"layout": json.dumps(layout, default=str)})


def _to_table(group: xr.DataTree) -> pd.DataFrame:
    layout = json.loads(group.attrs["layout"])
    columns = {name: array.to_numpy() for name, array in group.data_vars.items()}
    for name, dtype, values in layout["labels"]:
        columns[name] = pd.Series(values, dtype=None if dtype in {"str", "object"} else dtype)
    names = [tuple(name) if isinstance(name, list) else name for name in layout["index"]]
    index = pd.Index(names, name=layout["index_name"], tupleize_cols=False)
    return pd.DataFrame(columns)[layout["columns"]].set_axis(index)


def _from_signals(signals: tuple[Signal, ...], n_variants: int) -> xr.Dataset:
    variables = {}
    for field in fields(Signal):
        values = np.array([getattr(signal, field.name) for signal in signals])
        if field.type in {int, float}:
            variables[field.name] = xr.Variable("signal", values)
        else:
            variables[field.name] = xr.Variable(("signal", "row"), values.reshape(-1, n_variants))
    return xr.Dataset(variables)


def _to_signals(group: xr.Dataset) -> tuple[Signal, ...]:
    columns = (group[field.name].to_numpy() for field in fields(Signal))
    return tuple(
        Signal(int(effect), float(presence), float(lbf), *arrays)
        for effect, presence, lbf, *arrays in zip(*columns, strict=True)
    )


def _to_diagnostics(stored: dict[str, Any]) -> Diagnostics:
    restored: dict[str, Any] = {
        "warnings": tuple(stored["warnings"]),
        "notes": tuple(stored["notes"]),
        "set_aside": tuple(map(tuple, stored["set_aside"])),
        "ld": LDVerdict(**stored["ld"]),
    }
    return Diagnostics(**(stored | restored))
