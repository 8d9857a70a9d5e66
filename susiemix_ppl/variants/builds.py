"""Two files that may be on different genome builds."""

import pandas as pd

from susiemix_ppl.variants.region import Region


def settle_positions(study: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Of several position columns, for several genome builds, keep the reference's."""
    builds = [name for name in study if name.startswith("position ")]
    if not builds or "position" not in reference:
        return study
    return study.assign(position=study[likeliest_build(study, reference)]).drop(columns=builds)


def likeliest_build(study: pd.DataFrame, reference: pd.DataFrame) -> str:
    builds = [name for name in study if name.startswith("position ")]
    return max(builds, key=lambda name: study[name].isin(reference["position"]).sum())


def on_build_of(reference: pd.DataFrame, region: Region, study: pd.DataFrame) -> Region:
    """Where a region of the study lies in a reference that may be on another genome build."""
    if "position" not in study:
        return region
    both = study[study["variant"] != ""].merge(reference, on="variant")
    shifts = (both["position_y"] - both["position_x"]).dropna()
    if not (shifts != 0).mean() > 0.5:
        return region
    least, most = shifts.quantile([0.01, 0.99], interpolation="nearest").astype(int)
    return Region(region.chromosome, max(region.start + least, 1), region.end + most)
