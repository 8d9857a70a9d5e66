"""The loci of a GWAS: found from its peaks, or read from a BED file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from susiemix_ppl.arrays import Ints
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.region_lists import read_region_list
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.variants.region import Region, chromosome_order

# Wide enough for both GRCh37 and GRCh38.
MHC = Region("6", 25_000_000, 34_000_000)
_MHC_REASON = "It is in the MHC, whose LD is too long for fine-mapping. --keep-mhc analyses it."


@dataclass(frozen=True, kw_only=True)
class LocusRules:
    """A locus is `window` bases either side of the variants with p below `threshold`.

    Windows that overlap are merged. A locus wider than `max_width` is split at the widest gap
    between its significant variants, so loci never overlap. The MHC, chr6:25-34 Mb, is excluded
    unless `keep_mhc`.
    """

    threshold: float = 5e-8
    window: int = 500_000
    max_width: int = 3_000_000
    keep_mhc: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1 or not 0 < 2 * self.window <= self.max_width:
            raise InputError(
                "threshold must be between 0 and 1, and max_width at least twice the window."
            )

    @property
    def least_z(self) -> float:
        return -ndtri(self.threshold / 2)


def find_loci(table: pd.DataFrame, rules: LocusRules) -> list[Task]:
    # A peak without a z is still a locus, whose fit will then say what is lacking.
    size = table["z"].abs().where(table["fault"] == "", table.get("most_z", 0))
    hits = table[size > rules.least_z]
    hits, tasks = hits.dropna(subset="position"), []
    if not rules.keep_mhc and MHC.holds(hits).any():
        tasks.append(Task(str(MHC), MHC, excluded=_MHC_REASON))
        hits = hits[~MHC.holds(hits)]
    for chromosome, rows in hits.groupby("chromosome"):
        positions = np.unique(rows["position"].astype(int))
        parts = [(positions, 1, np.iinfo(int).max)]
        if chromosome == MHC.chromosome and not rules.keep_mhc:
            before = positions < MHC.start
            parts = [
                (positions[before], 1, MHC.start - 1),
                (positions[~before], MHC.end + 1, 2**62),
            ]
        for part in parts:
            regions = (Region(chromosome, *span) for span in _spans(*part, rules))
            tasks += [Task(str(region), region) for region in regions]
    return in_genome_order(tasks)


def _spans(positions: Ints, low: int, high: int, rules: LocusRules) -> list[tuple[int, int]]:
    spans, waiting = [], [(positions, low, high)] if len(positions) else []
    while waiting:
        positions, low, high = waiting.pop()
        start, end = max(positions[0] - rules.window, low), min(positions[-1] + rules.window, high)
        gaps = np.diff(positions)
        if not len(gaps) or (end - start <= rules.max_width and gaps.max() <= 2 * rules.window):
            spans.append((int(start), int(end)))
            continue
        # Of gaps that are equally wide, the most central one keeps the pieces few.
        cut = int(np.argmax(gaps - np.abs(np.linspace(-0.9, 0.9, len(gaps))))) + 1
        middle = (positions[cut - 1] + positions[cut]) // 2
        waiting += [(positions[:cut], low, middle), (positions[cut:], middle + 1, high)]
    return spans


def read_regions(path: Path, keep_mhc: bool) -> list[Task]:
    tasks = []
    for name, region in read_region_list(path):
        in_mhc = region.chromosome == "6" and region.start <= MHC.end and region.end >= MHC.start
        excluded = _MHC_REASON if in_mhc and not keep_mhc else ""
        tasks.append(Task(name, region, excluded=excluded, has_users_edges=True))
    return in_genome_order(list(dict.fromkeys(tasks)))


def in_genome_order(tasks: list[Task]) -> list[Task]:
    names = pd.Index([task.name for task in tasks])
    if names.has_duplicates:
        raise InputError(
            f"Several loci are named {names[names.duplicated()][0]}. Make them unique."
        )
    return sorted(
        tasks, key=lambda t: (chromosome_order(t.region.chromosome), *t.region[1:], t.name)
    )
