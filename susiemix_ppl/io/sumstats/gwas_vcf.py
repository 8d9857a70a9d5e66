"""GWAS-VCF, which packs each study's statistics into one column."""

from dataclasses import replace

import pandas as pd

from susiemix_ppl.io.sumstats import traits
from susiemix_ppl.io.table.layout import Layout

_FORMAT = 8
FIXED = (0, 1, 2, 3, 4, _FORMAT)
_NAMES = {"ES": "beta", "SE": "se", "LP": "lp", "EZ": "z", "AF": "eaf", "SI": "info", "SS": "n"}


def is_one(layout: Layout) -> bool:
    keys = {key for cell in layout.cells(_FORMAT) for key in cell.split(":")}
    return layout.columns[_FORMAT:-1][:1] == ["FORMAT"] and bool(keys & {"ES", "EZ"})


def sample_column(layout: Layout, trait: str | None) -> int:
    studies = layout.columns[_FORMAT + 1 :]
    if trait not in studies and (trait or studies[1:]):
        raise traits.ask_which(studies, trait)
    return _FORMAT + 1 + (studies.index(trait) if trait else 0)


def unpacked_layout(layout: Layout) -> Layout:
    return replace(layout, columns=[*layout.columns[:5], *_NAMES.values(), "ncases"], sample=[])


def unpacked(cells: pd.DataFrame) -> pd.DataFrame:
    """From the `FIXED` columns and a study's, those of the `unpacked_layout`."""
    fields = pd.DataFrame(index=cells.index, columns=[*_NAMES, "NC"], dtype="string[pyarrow]")
    for keys, packed in cells.iloc[:, -1].groupby(cells[_FORMAT]):
        for key, (_, values) in zip(
            keys.split(":"), packed.str.split(":", expand=True).items(), strict=False
        ):
            if key in fields:
                fields.loc[values.index, key] = values.mask(values == ".")
    table = pd.concat([cells.iloc[:, :5], fields], axis=1)
    return table.set_axis(range(table.shape[1]), axis=1)
