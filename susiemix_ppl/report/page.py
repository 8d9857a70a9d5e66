"""What all pages share: the frame, the libraries, and the data that the browser draws."""

import base64
import gzip
import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from susiemix_ppl.report.terms import TERMS
from susiemix_ppl.version import __version__


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(context)


def framed(
    title: str, body: str, libraries: str | None = None, warnings: Sequence[str] = ()
) -> str:
    """A whole page. It holds its libraries, unless `libraries` is the way to their folder."""
    script, style = (library(kind) if libraries is None else "" for kind in ("js", "css"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"body": Markup(body), "script": Markup(script), "style": Markup(style)}
    return render(
        "frame.html", title=title, libraries=libraries, digest=digest, warnings=warnings, **parts
    )


@cache
def library(kind: str) -> str:
    """All the "js" or all the "css", ours last."""
    root = Path(str(files(__package__)))
    paths = [*sorted(root.glob(f"vendor/*/*.{kind}")), *sorted(root.glob(f"static/*.{kind}"))]
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    return re.sub(r"(?m)^/[/*]# sourceMappingURL=.*$", "", text)


def packed(**members: str) -> str:
    """Pieces of JSON as one object, compressed. As base64, no text in it can end its element."""
    text = "{" + ",".join(f'"{name}":{member}' for name, member in members.items()) + "}"
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=2, mtime=0)).decode()


def page_name(locus: str) -> str:
    """A file name of its own for each locus, even on a disk that ignores case."""
    safe = re.sub(r"[^\w-]", "_", locus, flags=re.ASCII)[:80]
    return f"{safe}-{hashlib.sha256(locus.encode()).hexdigest()[:8]}.html"


def _file_names(paths: Iterable[str | Path]) -> list[str]:
    """Pages are passed on, so they do not tell the user's folders."""
    return list(dict.fromkeys(map(os.path.basename, paths)))


def _number(value: float, spec: str = ".3g") -> str:
    return "–" if pd.isna(value) else format(value, spec)


def _count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("susiemix_ppl.report")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, auto_reload=False
    )
    environment.filters |= {
        "number": _number,
        "counted": _count,
        "file_names": _file_names,
    }
    environment.globals |= {"version": __version__, "terms": TERMS}
    return environment
