"""What IDs such as chr1_100_A_G_b38, 1:100:A:G and rs1_A_G say of their variants."""

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.variants.region import chromosome_names

_PLACE = r"(?i)^(?:chr)?(\d{1,2}|XY?|Y|MT?)[:_-](\d+)(?:[:_-]|$)"
_ALLELES = r"(?i)^(.+?)[:_-]([ACGT]+)(?:[:_/>-]([ACGT]+))?(?:_b\d\d)?$"
_SAMPLE = 200


def _is_usual(names: pd.Series, pattern: str) -> bool:
    return bool(names.iloc[:: max(1, len(names) // _SAMPLE)].str.match(pattern).mean() > 0.5)


def with_places(table: pd.DataFrame) -> pd.DataFrame:
    """Add the chromosome and position that the IDs give, where the table has no such columns."""
    has_position = any(name.startswith("position") for name in table)
    if "variant" not in table or (has_position and "chromosome" in table):
        return table
    parts = table["variant"].str.extract(_PLACE) if _is_usual(table["variant"], _PLACE) else None
    # A variant without a place would be in no region.
    if parts is None or parts[1].isna().any():
        return table
    if "chromosome" not in table:
        table = table.assign(chromosome=chromosome_names(parts[0]))
    return table if has_position else table.assign(position=parts[1].astype(float))


def require_places_in(names: pd.Series) -> None:
    """Name the ID that keeps `with_places` from using the others."""
    if _is_usual(names, _PLACE):
        odd = names[~names.str.match(_PLACE).astype(bool)]
        raise InputError(
            f"The ID '{odd.iloc[0]}' gives no chromosome and position, as the others do. Mend it, "
            "or add columns of chromosomes and positions."
        )


def alleles_in(names: pd.Series) -> pd.DataFrame | None:
    """The `first` and `second` allele of each ID, if most IDs have alleles.

    >>> alleles_in(pd.Series(["chr1_100_A_G_b38", "rs1_C", "rs2"])).to_numpy().tolist()
    [['A', 'G'], ['C', ''], ['', '']]
    """
    if not _is_usual(names, _ALLELES):
        return None
    parts = names.str.extract(_ALLELES).astype(object)
    first, second = (parts[k].fillna("").str.upper() for k in (1, 2))
    return pd.DataFrame({"first": first, "second": second})


def stems(names: pd.Series) -> pd.Series:
    """Each ID without any alleles in it."""
    return names.astype("string[pyarrow]").str.replace(_ALLELES, r"\1", regex=True)


def with_alleles(table: pd.DataFrame) -> pd.DataFrame:
    """Add the alleles that the IDs give. In REF:ALT, the effect allele is the last."""
    if "variant" not in table or "allele1" in table or "other_allele" in table:
        return table
    parts = alleles_in(table["variant"])
    if parts is None:
        return table
    first, second = parts["first"], parts["second"]
    effect = table.get("effect_allele", second.where(second != "", first))
    other = first.where(effect == second, second.where(effect == first, ""))
    return table.assign(effect_allele=effect, other_allele=other)
