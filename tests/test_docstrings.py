"""The API reference is built from the docstrings, so they must be complete."""

import inspect
import re
from pathlib import Path

import pytest

import susiemix_ppl as smx

RESULTS = (smx.Result, smx.CredibleSet, smx.Comparison)


def public():
    found = {name: getattr(smx, name) for name in smx.__all__}
    found |= {f"simulate.{name}": getattr(smx.simulate, name) for name in ("genotypes", "trait")}
    for name, thing in found.items():
        if inspect.isfunction(thing):
            yield pytest.param(thing, id=name)
        elif inspect.isclass(thing) and not issubclass(thing, Exception):
            # Users read results, and never construct them.
            if not issubclass(thing, RESULTS):
                yield pytest.param(thing, id=name)
            for member in vars(thing):
                if not member.startswith("_") and callable(getattr(thing, member)):
                    yield pytest.param(getattr(thing, member), id=f"{name}.{member}")


@pytest.mark.parametrize("thing", list(public()))
def test_a_docstring_names_each_keyword(thing):
    parameters = inspect.signature(thing).parameters.values()
    keywords = {p.name for p in parameters if p.default is not p.empty or p.kind >= p.KEYWORD_ONLY}
    prose = (inspect.getdoc(thing) or "").partition(">>>")[0]
    assert not keywords - {"_", *re.findall(r"\w+", prose)}


def test_the_reference_has_every_public_name():
    page = Path(__file__).parents[1].joinpath("docs", "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"::: susiemix_ppl\.(\w+)", page)) == set(smx.__all__) - {"__version__"}
