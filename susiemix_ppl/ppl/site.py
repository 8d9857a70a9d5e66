"""How a locus is found again in a PyMC model's graph, even one that was copied or changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from susiemix_ppl.inference import Inference

Tensor = Any


@dataclass(frozen=True, eq=False)
class Site:
    """A locus of a collapsed model.

    Attributes
    ----------
    inference
        Its data, under a prior that has the defaults in place of any PyMC expression.
    prefix
        What the names of its variables start with.
    own
        The variables that have the stock prior, by their names without the prefix.
    expressions
        The fields of the user's `Prior` that were PyMC expressions.
    """

    inference: Inference
    prefix: str
    own: tuple[str, ...]
    expressions: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.prefix.removesuffix("::")


def reading(name: str, value: Any) -> Tensor:
    """The value, under a name by which the step can read it from the graph."""
    return pt.as_tensor(value).copy(name=pm.modelcontext(None).name_for(f"@{name}"))


def marked(density: Tensor, site: Site) -> Tensor:
    """Copies of a graph share its constants, so one of those carries the site."""
    mark = pt.constant(0.0, dtype="float64")
    mark.tag.site = site
    return density + mark


def sites_in(model: pm.Model) -> Iterator[tuple[Site, Tensor, dict[str, Tensor]]]:
    """Each locus, its likelihood, and what that reads."""
    for potential in model.potentials:
        parts = list(ancestors([potential]))
        for site in (part.tag.site for part in parts if hasattr(part.tag, "site")):
            if potential.name == f"{site.prefix}likelihood":
                start = f"{site.prefix}@"
                named = (part for part in parts if (part.name or "").startswith(start))
                yield site, potential, {part.name.removeprefix(start): part for part in named}


def dependents(model: pm.Model, variable: Tensor, besides: Iterable[Tensor]) -> list[str]:
    """The other terms of the model's density in which a variable appears."""
    known = {variable, *besides}
    terms = (term for term in (*model.basic_RVs, *model.potentials) if term not in known)
    return [
        term.name
        for term in terms
        if variable in ancestors([term], blockers=set(model.basic_RVs) - {term})
    ]
