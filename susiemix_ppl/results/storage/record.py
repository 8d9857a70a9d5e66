"""A result as plain data, which is what both saved formats hold."""

from dataclasses import asdict, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.corrections.panel.verdict import LDVerdict
from susiemix_ppl.errors import InputError
from susiemix_ppl.results.diagnostics import Diagnostics
from susiemix_ppl.results.effects import EffectSize
from susiemix_ppl.results.result import Fit, Posterior, Result
from susiemix_ppl.results.sets import Signal

FORMAT_VERSION = 3

_KINDS = {"Fit": Fit, "Posterior": Posterior}
SIGNAL_LISTS = ("signals", "plain_signals")
_SCALARS = [field.name for field in fields(Signal) if field.type in {int, float}]
_BY_VARIANT = [field.name for field in fields(Signal) if field.name not in [*_SCALARS, "sizes"]]


class Record(NamedTuple):
    """`matrices` have a column for each row of `variants`. `about` is all the rest, for JSON."""

    variants: pd.DataFrame
    matrices: dict[str, Floats]
    about: dict[str, Any]


def as_record(result: Result) -> Record:
    """Everything but the draws. The list of sets is there for readers that skip the matrices."""
    own = {name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)}
    matrices = {}
    about = {
        "kind": type(result).__name__,
        "provenance": result.provenance,
        "diagnostics": asdict(result.diagnostics),
        "background_probability": float(result.background_probability),
        "variances": result.variances.to_dict(),
        "vectors": {name: array.tolist() for name, array in own.items() if array.ndim == 1},
        "sets": [
            {"name": found.name, "lead": str(found.lead), "tentative": is_tentative}
            for is_tentative, sets in ((False, result.credible_sets), (True, result.tentative_sets))
            for found in sets
        ],
    }
    for group in SIGNAL_LISTS:
        signals = getattr(result, group)
        about[group] = [
            {name: np.asarray(getattr(signal, name)).item() for name in _SCALARS}
            | {"sizes": signal.sizes}
            for signal in signals
        ]
        for name in _BY_VARIANT if signals else ():
            matrices[f"{group}.{name}"] = np.array([getattr(signal, name) for signal in signals])
    matrices |= {name: array for name, array in own.items() if array.ndim == 2}
    return Record(result.variants, matrices, about)


def as_result(record: Record, **draws: Any) -> Result:
    variants, matrices, about = record
    signals = {
        group: tuple(
            Signal(
                **(stored | {"sizes": tuple(EffectSize(*size) for size in stored["sizes"])}),
                **{name: matrices[f"{group}.{name}"][row] for name in _BY_VARIANT},
            )
            for row, stored in enumerate(about[group])
        )
        for group in SIGNAL_LISTS
    }
    return _KINDS[about["kind"]](
        variants=variants,
        variances=pd.DataFrame(about["variances"], dtype=float),
        background_probability=about["background_probability"],
        diagnostics=_diagnostics(about["diagnostics"]),
        provenance=about["provenance"],
        **signals,
        **{name: matrix for name, matrix in matrices.items() if "." not in name},
        **{name: np.array(values, dtype=float) for name, values in about["vectors"].items()},
        **draws,
    )


def require_known(version: int, path: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade susiemix-ppl to read it.")


def _diagnostics(stored: dict[str, Any]) -> Diagnostics:
    restored: dict[str, Any] = {
        "warnings": tuple(stored["warnings"]),
        "notes": tuple(stored["notes"]),
        "set_aside": tuple(map(tuple, stored["set_aside"])),
        "lost": tuple(map(tuple, stored.get("lost", ()))),
        "ld": LDVerdict(**stored["ld"]),
    }
    return Diagnostics(**(stored | restored))
