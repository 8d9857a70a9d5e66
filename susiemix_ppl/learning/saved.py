"""A prior as a file that people can read and edit: prior.json."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.files import replacing
from susiemix_ppl.learning.weights import (
    ENRICHMENT_COLUMNS,
    GENE_DISTANCE,
    Annotations,
    ByName,
    EnrichedWeights,
)
from susiemix_ppl.model.prior import BY_VARIANT, LogNormal, Prior

_MARK, _VERSION = "susiemix_prior", 3


def save_prior(prior: Prior, path: str | PathLike[str]) -> None:
    """Write a prior as JSON: its settings and enrichments, but not the annotations or weights."""
    if prior.background_weights is not None:
        raise InputError(
            "A saved prior holds no background_weights. Save dataclasses.replace(prior, "
            "background_weights=None), and give them again once it is loaded."
        )
    with replacing(Path(path)) as draft:
        draft.write_text(as_json(prior), encoding="utf-8")


def as_json(prior: Prior, summary: str = "") -> str:
    content: dict[str, Any] = {_MARK: _VERSION} | ({"summary": summary} if summary else {})
    for name in (field.name for field in fields(Prior) if field.name not in BY_VARIANT):
        value = getattr(prior, name)
        content[name] = value._asdict() if isinstance(value, LogNormal) else value
    if prior.enrichment is not None:
        content["enrichment"] = prior.enrichment.to_dict("index")
    return json.dumps(content, indent=2, ensure_ascii=False, default=lambda v: v.tolist()) + "\n"


def load_prior(
    path: str | PathLike[str], annotations: pd.DataFrame | Annotations | None = None
) -> Prior:
    """Read what `save_prior` or a study wrote. One that uses `annotations` needs them again."""
    source = ByName(annotations) if isinstance(annotations, pd.DataFrame) else annotations
    try:
        text = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read as a saved prior: {error!r}") from None
    return from_json(text, path, source)


def from_json(text: str | bytes, path: str | PathLike[str], source: Annotations | None) -> Prior:
    try:
        content = json.loads(text)
        version, rows = content.pop(_MARK), content.pop("enrichment", None)
        content.pop("summary", None)
        if version > _VERSION:
            raise InputError(f"{path} has version {version}. Upgrade susiemix-ppl to read it.")
        settings: dict[str, Any] = {
            k: LogNormal(**v) if isinstance(v, dict) else v for k, v in content.items()
        }
        if rows:
            enrichment = pd.DataFrame.from_dict(rows, "index")[ENRICHMENT_COLUMNS]
            settings["weights"] = EnrichedWeights(source, enrichment.rename_axis("annotation"))
        prior = Prior(**settings)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be read as a saved prior: {error!r}") from None
    needed = [] if prior.enrichment is None else prior.enrichment.query("used").index
    given = [GENE_DISTANCE, *(source.names if source else ())]
    if lacking := [name for name in needed if name not in given]:
        raise InputError(
            f"The prior in {path} uses the annotations {', '.join(lacking)}. Give those too."
        )
    return prior
