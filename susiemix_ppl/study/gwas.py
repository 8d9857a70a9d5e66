"""Every locus of a GWAS."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.analysis import Settings
from susiemix_ppl.data.sample_sizes import CaseControl
from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.files import is_whole_zip, replacing
from susiemix_ppl.io import doubts, text
from susiemix_ppl.io.alleles import match_variants, require_effect_allele, settle_positions
from susiemix_ppl.io.filters import Filters
from susiemix_ppl.io.genotypes import open_genotypes
from susiemix_ppl.io.numbering import Numbering, named_like
from susiemix_ppl.io.region import Region
from susiemix_ppl.io.summary_locus import sample_size, with_panel
from susiemix_ppl.io.sumstats import Sumstats, read_sumstats
from susiemix_ppl.study.loci import LocusRules, find_loci, read_regions
from susiemix_ppl.study.run import Batch, claim, run_study
from susiemix_ppl.study.sources import GenotypeFiles
from susiemix_ppl.study.task import Job, Task

# A lead is the shadow of a stronger one in strong LD, or in some LD if little of it is left over.
_SAME_SIGNAL_R2, _LEAST_SHADOW_R2, _LEAST_OWN_Z = 0.8, 0.05, 4.0
_FURTHEST_SHADOW = 5_000_000


@dataclass(frozen=True)
class GwasSource:
    panel: GenotypeFiles
    slices: Path
    format: str
    is_wald: bool
    assume_aligned: bool
    has_users_regions: bool
    options: Mapping[str, Any]

    def slice_of(self, task: Task) -> Path:
        return self.slices / f"sumstats-{task.index}.npz"

    def load(self, task: Task) -> SummaryStats:
        file = self.panel.open(task.region)
        with np.load(self.slice_of(task)) as arrays:
            table = pd.DataFrame({name: _as_column(arrays[name]) for name in arrays})
        if table.empty:
            raise NotCoveredError(f"The summary statistics have no variants in {task.region}.")
        stats = Sumstats(table, self.format, self.is_wald)
        data = with_panel(stats, file, task.region, self.assume_aligned, Filters(), **self.options)
        # A locus that was found has its peak inside, even where the variants end near it.
        region = task.region if self.has_users_regions else None
        return data.with_history(warnings=doubts.about_edge(data.locus.variants, region))

    def memory(self, task: Task) -> float:
        return self.panel.memory(task.region)


def gwas(  # noqa: PLR0913
    sumstats: str | Path,
    panel: str | Path,
    out: str | Path,
    *,
    n: float | CaseControl | None = None,
    regions: str | Path | None = None,
    rules: LocusRules | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
    in_sample: bool | None = None,
    assume_aligned: bool = False,
    settings: Settings | None = None,
    batch: Batch | None = None,
) -> pd.DataFrame:
    """Fine-map every locus, write the tables to `out`, and return that of the loci.

    Run again, it resumes. `panel` may hold {chrom}. `regions` is a BED file to use in place of
    the loci that `rules` would find. Other keywords are those of `read_summary_stats`.
    """
    rules, settings, batch = rules or LocusRules(), settings or Settings(), batch or Batch()
    panels = GenotypeFiles.checked(panel)
    stats = read_sumstats(sumstats, columns=columns, trait=trait)
    table = _located(stats.table, panels)
    panels = panels.meeting(table)
    if not assume_aligned:
        require_effect_allele(table)
    if n is None:
        sample_size(table)
    found = read_regions(Path(regions), rules.keep_mhc) if regions else find_loci(table, rules)
    tasks = [replace(task, index=index) for index, task in enumerate(found)]

    files = [*map(text.existing, filter(None, [sumstats, regions])), *panels.all_files()]
    options = {"n": n, "in_sample": in_sample}
    choices: dict[str, Any] = {"columns": columns, "trait": trait, "assume_aligned": assume_aligned}
    choices |= asdict(rules) | options
    with claim(Path(out), files, tasks, settings, batch, **choices) as parts:
        source = GwasSource(
            panels, parts, stats.format, stats.is_wald, assume_aligned, bool(regions), options
        )
        _write_slices(table, tasks, source)
        del stats, table
        return run_study(Job(source, settings, parts), tasks, batch, partial(_repeats, panels))


def _located(table: pd.DataFrame, panels: GenotypeFiles) -> pd.DataFrame:
    if "chromosome" in table and "position" not in table:
        covered = next(filter(None, map(panels.path, table["chromosome"].unique())), None)
        if covered:
            table = settle_positions(table, open_genotypes(covered).variants())
    if "chromosome" not in table or "position" not in table:
        raise InputError("Loci need places. Give --chromosome-column and --position-column.")
    # A peak at the boundary of a pseudo-autosomal region must not become two loci.
    is_par = table["chromosome"].isin(["25", "XY"])
    return named_like(table, table.loc[~is_par, ["chromosome"]]) if is_par.any() else table


def _write_slices(table: pd.DataFrame, tasks: list[Task], source: GwasSource) -> None:
    """Each worker then reads only its own locus."""
    rows, positions = table.groupby("chromosome").indices, table["position"].to_numpy()
    numbering = Numbering.of(table)
    for task in tasks:
        if not is_whole_zip(source.slice_of(task)):
            chromosome, start, end = task.region
            names = numbering.names_for(chromosome)
            own = np.concatenate([rows.get(name, np.empty(0, dtype=int)) for name in names])
            inside = own[(positions[own] >= start) & (positions[own] <= end)]
            part = task.region.relabel(table.iloc[inside])
            with replacing(source.slice_of(task)) as draft:
                arrays: dict[str, Any] = {name: np.array(part[name].tolist()) for name in part}
                np.savez_compressed(draft, **arrays)


def _as_column(array: np.ndarray) -> pd.Series:
    return pd.Series(array, dtype=object if array.dtype.kind == "U" else None)


def _repeats(panels: GenotypeFiles, members: pd.DataFrame) -> dict[str, dict[str, str]]:
    """Sets that are the same signal as a stronger set of a neighbouring or overlapping locus."""
    repeats: dict[str, dict[str, str]] = {}
    for _, rows in members.groupby("chromosome"):
        sets = [group for _, group in rows.groupby(["locus", "set"], sort=False)]
        sets.sort(key=lambda group: (-group["z"].abs().max(), len(group)))
        leads = [next(group.itertuples()) for group in sets]
        for i, j in combinations(range(len(sets)), 2):
            strong, weak = leads[i], leads[j]
            is_near = abs(strong.position - weak.position) < _FURTHEST_SHADOW
            is_gone = any(lead.set in repeats.get(lead.locus, ()) for lead in (strong, weak))
            if strong.locus == weak.locus or not is_near or is_gone:
                continue
            shares_variant = sets[j]["variant"].isin(sets[i]["variant"]).any()
            if shares_variant or _is_shadow(panels, sets[i][:1], sets[j][:1]):
                repeats.setdefault(weak.locus, {})[weak.set] = (
                    f"The set of {weak.lead} is left out: it is the same signal as {strong.set} "
                    f"of {strong.locus}."
                )
    return repeats


def _is_shadow(panels: GenotypeFiles, strong: pd.DataFrame, weak: pd.DataFrame) -> bool:
    file, columns = panels.open(Region.spanning(strong)), []
    for lead in (strong, weak):
        listed = file.variants(Region.spanning(lead))
        if listed.empty:  # On another genome build, or in another file.
            return False
        study = lead.astype({"position": float}).assign(fault="").dropna(axis="columns")
        try:
            matches = match_variants(study, listed, "effect_allele" not in study)
        except InputError:  # Matched by ID, on another genome build.
            return False
        columns.append(matches.signs * file.dosages(listed.iloc[matches.rows])[:, 0])
    r = pd.Series(columns[0]).corr(pd.Series(columns[1]))
    if r**2 > _SAME_SIGNAL_R2:
        return True
    own_z = (weak["z"].item() - r * strong["z"].item()) / np.sqrt(1 - r**2)
    return bool(r**2 > _LEAST_SHADOW_R2 and abs(own_z) < _LEAST_OWN_Z)
