"""Choosing and naming the variants of one locus."""

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.io.variant_lists import COLUMNS
from susiemix_ppl.variants.region import Region


def decodable(variants: pd.DataFrame) -> pd.DataFrame:
    return variants[~variants["effect_allele"].str.contains(",")]


def covered(file: GenotypeFile, region: str | Region | None) -> pd.DataFrame:
    region = None if region is None else Region.parse(region)
    variants = file.variants(region)
    if variants.empty:
        raise NotCoveredError(
            f"{file.path.name} has no variants{f' in {region}' if region else ''}."
        )
    return variants


def on_one_chromosome(variants: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in variants.get("chromosome", pd.Series()).unique() if name]
    if len(names) > 1:
        raise InputError(
            f"The variants lie on {len(names)} chromosomes. Choose a locus with "
            "--region CHR:START-END, or fine-map them all with susiemix gwas or susiemix qtl."
        )
    return variants


def named(variants: pd.DataFrame) -> pd.DataFrame:
    """The descriptive columns, indexed by a name that is unique."""
    table = variants.filter(COLUMNS[1:])
    if "position" in table:
        table = table.assign(position=table["position"].round().astype("Int64"))
    names = variants["variant"].fillna("").astype(object)
    unclear = (names == "") | names.duplicated(keep=False)
    if unclear.any():
        cells = table[unclear].astype(object).where(table[unclear].notna(), "")
        order = [
            name
            for name in ("chromosome", "position", "other_allele", "effect_allele")
            if name in table
        ]
        spelled = [":".join(filter(None, map(str, row))) for row in cells[order].to_numpy()]
        names = names.copy()
        names[unclear] = [
            "_".join(filter(None, pair)) or f"row{row + 1}"
            for row, *pair in zip(np.flatnonzero(unclear), names[unclear], spelled, strict=True)
        ]
        repeat = names.groupby(names).cumcount()
        names = names.mask(repeat > 0, names + "_" + (repeat + 1).astype(str))
    return table.set_axis(pd.Index(names, name="variant", dtype=object))
