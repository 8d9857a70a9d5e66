"""Saving a result as netCDF, and loading any result. docs/outputs.md describes the formats."""

import json
from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from susiemix_ppl.errors import InputError
from susiemix_ppl.files import replacing
from susiemix_ppl.results.result import Fit, Posterior, Result
from susiemix_ppl.results.storage import format1, format2
from susiemix_ppl.results.storage.archive import ARCHIVE, Archive
from susiemix_ppl.results.storage.record import (
    FORMAT_VERSION,
    Record,
    as_record,
    as_result,
    require_known,
)


def save(result: Result, path: str | PathLike[str]) -> None:
    """Write a result as netCDF. The file appears whole or not at all."""
    if not isinstance(result, Fit | Posterior):
        raise InputError(f"Only the result of an engine can be saved: {result!r}.")
    if not Path(path).parent.is_dir():
        raise InputError(f"The folder {Path(path).parent} does not exist.")
    variants, matrices, about = as_record(result)
    arrays = {
        name: ((name.rpartition(".")[0] or "effect", "variant"), matrix)
        for name, matrix in matrices.items()
    }
    attributes = {"format_version": FORMAT_VERSION, "about": json.dumps(about)}
    groups = {"/": xr.Dataset(arrays, attrs=attributes), "/variants": _from_table(variants)}
    groups |= {f"/idata/{name}": group for name, group in _draws(result).items()}
    # HDF5 can crash the process when a disk fills up, so it writes to memory only.
    content = xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")
    with replacing(Path(path)) as draft:
        draft.write_bytes(content)


def load(path: str | PathLike[str], locus: str | None = None) -> Result:
    """Read what `save` wrote, the result in an output folder, or one `locus` of a study's folder.

    A study keeps its numbers to eight significant digits, and keeps no draws.
    """
    file = saved_in(Path(path))
    if file.name == ARCHIVE:
        with closing(Archive(file)) as archive:
            return archive.result(locus)
    if locus is not None:
        raise InputError(f"{file} holds one result, not a study. Leave locus= out.")
    return _from_netcdf(file)


def saved_in(path: Path) -> Path:
    """The file that has the numbers, given it or its output folder."""
    if not path.is_dir():
        return path
    for file in (path / "result.nc", path / ARCHIVE):
        if file.exists():
            return file
    raise InputError(
        f"{path} has neither result.nc nor {ARCHIVE}. If it is a study in shards, run it without "
        "--shard to merge; if version 0.1.0 made it, run it again."
    )


def _from_netcdf(path: Path) -> Result:
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except OSError as error:
        raise InputError(f"{path} cannot be read as a saved result: {error}") from None
    version = tree.attrs.get("format_version")
    if version is None:
        raise InputError(f"{path} is a netCDF file, but not a saved susiemix result.")
    require_known(version, path)

    variants = _to_table(tree.children["variants"])
    if version == 1:
        record = format1.migrated(tree, variants, _to_table(tree.children["variances"]))
    else:
        matrices = {str(name): array.to_numpy() for name, array in tree.data_vars.items()}
        record = Record(variants, matrices, json.loads(tree.attrs["about"]))
    if version <= 2:
        record = format2.migrated(record)
    if "idata" not in tree.children:
        return as_result(record)
    nodes = tree.children["idata"].children.items()
    return as_result(record, draws={name: node.to_dataset() for name, node in nodes})


def _draws(result: Result) -> Mapping[str, xr.Dataset]:
    """Once `idata` has been used, ArviZ or PyMC may have added to it."""
    if vars(result).get("idata") is None:
        return getattr(result, "draws", None) or {}
    from susiemix_ppl.results.idata import groups_of

    return groups_of(vars(result)["idata"])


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
