"""Tables as the browser takes them: their values, and how each column is headed and shown."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.report.terms import TERMS

# Outside a credible set, a variant with this PIP is still worth a look.
NOTABLE_PIP = 0.1


class Column(NamedTuple):
    """`digits` are a number's decimals, and `term` is the one that explains it.

    A column without a title is not shown. The kind "p" holds −log₁₀ p, which cannot underflow,
    and a "line" goes under its row.
    """

    title: str = ""
    kind: Literal["name", "word", "prose", "line", "number", "p"] = "number"
    digits: int = 2
    term: str = ""


COLUMNS = {
    "locus": Column("Locus", "name"),
    "variant": Column("Variant", "name"),
    "position": Column("Position", digits=0),
    "effect_allele": Column("Effect allele", "word"),
    "other_allele": Column("Other allele", "word"),
    "z": Column("z", term="z"),
    "p": Column("p", "p", 3, "p"),
    "pip": Column("PIP", digits=4, term="PIP"),
    "set": Column("Set", "word", term="Credible set"),
    "r2_with_lead": Column("r² with lead", term="LD"),
    "lead": Column("Lead", "name", term="Lead"),
    "lead_pip": Column("Lead's PIP", digits=4, term="PIP"),
    "size": Column("Variants", digits=0),
    "presence": Column("Presence", term="Presence"),
    "coverage": Column("Coverage", digits=3, term="Coverage"),
    "purity": Column("Purity", term="Purity"),
    "log10_bf": Column("log₁₀ BF", digits=1, term="log₁₀ BF"),
    "reason": Column("Reason", "prose"),
}


def as_json(
    table: pd.DataFrame,
    columns: Mapping[str, Column] | None = None,
    views: Mapping[str, Any] | None = None,
) -> str:
    """`columns` add to `COLUMNS`. `views` are masks of rows to choose from, first the default.

    Columns that are not shown can mark a row: `colour` gives it a dot, `page` a link, `trouble` a
    tint, and `members` lines of text for the search to look in. `order` ranks the rows.
    """
    known, fields = COLUMNS | dict(columns or {}), []
    for name, values in table.items():
        column = known.get(name, Column())
        if column.kind not in {"number", "p"}:
            values = values.astype("string")
        about = json.dumps({"name": name, "meaning": TERMS.get(column.term), **column._asdict()})
        cells = values.to_json(orient="values", double_precision=column.digits)
        fields.append(f'{about[:-1]},"values":{cells}}}')
    rows = [(label, np.flatnonzero(mask).tolist()) for label, mask in (views or {}).items()]
    return f'{{"length":{len(table)},"views":{json.dumps(rows)},"columns":[{",".join(fields)}]}}'


def digits_for(values: Floats) -> int:
    """The decimals that give the largest value three significant digits."""
    largest = np.nan_to_num(np.abs(values)).max(initial=0)
    return int(np.clip(2 - np.floor(np.log10(largest or 1)), 0, 15))
