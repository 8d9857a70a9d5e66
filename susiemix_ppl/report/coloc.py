"""The page of a colocalisation."""

import pandas as pd

from susiemix_ppl.report.columns import Column, as_json
from susiemix_ppl.report.page import framed, packed, render

# The usual bar for saying that two signals are, or are not, the same.
_CONVINCING = 0.8

_COLUMNS = {
    "locus_1": Column("Locus 1", "name"),
    "locus_2": Column("Locus 2", "name"),
    "H4": Column("H4 shared", digits=3, term="H4"),
    "H3": Column("H3 distinct", digits=3, term="H3"),
    "first": Column("Signal 1", "name", term="Signal"),
    "second": Column("Signal 2", "name", term="Signal"),
    "n_variants": Column("Shared variants", digits=0),
    **{name: Column(name, digits=3, term=name) for name in ("H0", "H1", "H2")},
    "note": Column("Note", "prose"),
}


def coloc_html(table: pd.DataFrame) -> str:
    """The page of a table of pairs of signals, which needs no other file and no network."""
    prior = table.attrs.get("prior", "")
    table = table.astype(dict.fromkeys(["H0", "H1", "H2", "H3", "H4", "n_variants"], float))
    table = table.sort_values("H4", ascending=False, kind="stable")
    is_tentative = table["tentative"].astype("boolean").fillna(False).astype(bool)
    words = table.astype("string").fillna("")
    hint = is_tentative.map({True: "A signal is tentative. ", False: ""}).astype("string")
    shown = table.assign(
        first=(words["signal_1"] + " " + words["lead_1"]).str.strip(),
        second=(words["signal_2"] + " " + words["lead_2"]).str.strip(),
        note=(hint + words["note"]).str.strip(),
        trouble=table["H4"].isna(),
    )
    kinds = {
        f"Shared (H4 ≥ {_CONVINCING})": table["H4"] >= _CONVINCING,
        f"Distinct (H3 ≥ {_CONVINCING})": table["H3"] >= _CONVINCING,
        "Undecided": table[["H3", "H4"]].max(axis=1) < _CONVINCING,
        "With a tentative signal": is_tentative,
        "Not tested": table["H4"].isna(),
    }
    views = {label: mask for label, mask in kinds.items() if mask.any()}
    pairs = as_json(shown[[*_COLUMNS, "trouble"]], _COLUMNS, {"All": [True] * len(table)} | views)
    counts = {label: int(mask.sum()) for label, mask in views.items()}
    body = render(
        "coloc.html",
        n_tested=table["H4"].count(),
        counts=counts,
        prior=prior,
        data=packed(pairs=pairs),
    )
    return framed("Colocalisation", body)
