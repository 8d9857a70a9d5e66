"""How a locus is found again in a PyMC model's graph, even one that was copied or changed."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from susiemix_ppl.inference import Inference

Tensor = Any
Point = dict[str, np.ndarray]


class Form(Enum):
    COLLAPSED = auto()
    EXPLICIT = auto()
    GENETIC_VALUE = auto()


@dataclass(frozen=True, eq=False)
class Site:
    """A locus of a PyMC model.

    Attributes
    ----------
    inference
        Its data, under a prior that has the defaults in place of any PyMC expression. A genetic
        value's has a trait of variance 1 that goes with no variant.
    prefix
        What the names of its variables start with.
    own
        The variables that have the stock prior, by their names without the prefix.
    expressions
        The fields of the user's `Prior` that were PyMC expressions.
    X, scale
        A genetic value's (variant, person) genotypes, and what multiplies its hyperpriors.
    """

    form: Form
    inference: Inference
    prefix: str
    own: tuple[str, ...]
    expressions: tuple[str, ...]
    X: Any = None
    scale: Tensor = None

    @property
    def name(self) -> str:
        return self.prefix.removesuffix("::")

    def dimension(self, name: str) -> str:
        return unnested(self.prefix + name)

    def variables_in(self, model: pm.Model) -> dict[str, Tensor]:
        """Those of `own` that are still free in this model."""
        free = {variable.name: variable for variable in model.free_RVs}
        return {name: free[self.prefix + name] for name in self.own if self.prefix + name in free}


class Found(NamedTuple):
    """A site in one model: what it gives that model, and its readings by name."""

    site: Site
    output: Tensor
    readings: dict[str, Tensor]


def unnested(name: str) -> str:
    """Dimensions are shared by the whole model, so a named locus has its own."""
    return name.replace("::", "_")


def new_site(
    form: Form, inference: Inference, expressions: Iterable[str], before: Container[Tensor]
) -> Site:
    """For the variables that the model in context has gained since it had those `before`."""
    model = pm.modelcontext(None)
    prefix = model.name_for("@").removesuffix("@")
    own = tuple(v.name.removeprefix(prefix) for v in model.free_RVs if v not in before)
    return Site(form, inference, prefix, own, tuple(expressions))


def reading(name: str, value: Any) -> Tensor:
    """The value, under a name by which it can be read from the graph."""
    return pt.as_tensor(value).copy(name=pm.modelcontext(None).name_for(f"@{name}"))


def marked(output: Tensor, site: Site) -> Tensor:
    """Copies of a graph share its constants, so one of those carries the site."""
    mark = pt.constant(np.zeros((1,) * output.ndim))
    mark.tag.site = site
    return output + mark


def sites_in(model: pm.Model) -> Iterator[Found]:
    """The loci on which the model's density depends, in the order of their variables."""
    parts = (part for part in ancestors(terms_of(model)) if part.owner)
    marks = ((part, mark.tag) for part in parts for mark in part.owner.inputs)
    outputs = {tag.site: part for part, tag in marks if hasattr(tag, "site")}
    order = [variable.name for variable in model.free_RVs]
    for site in sorted(
        outputs, key=lambda s: [n.startswith(s.prefix) for n in order], reverse=True
    ):
        start = f"{site.prefix}@"
        named = (part for part in ancestors([outputs[site]]) if (part.name or "").startswith(start))
        yield Found(site, outputs[site], {part.name.removeprefix(start): part for part in named})


def terms_of(model: pm.Model) -> list[Tensor]:
    return [*model.basic_RVs, *model.potentials]


def dependents(model: pm.Model, variable: Tensor, besides: Iterable[Tensor]) -> list[str]:
    """The other terms of the model's density in which a variable appears."""
    known = {variable, *besides}
    return [
        term.name
        for term in terms_of(model)
        if term not in known
        and variable in ancestors([term], blockers=set(model.basic_RVs) - {term})
    ]
