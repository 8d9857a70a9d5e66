"""The route of a study that has summary statistics: surveyed, cut into loci, and given LD."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from susiemix_ppl.data.summary import SummaryStats
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.patterns import per_chromosome
from susiemix_ppl.io.sumstats.file import SumstatsFile
from susiemix_ppl.io.sumstats.survey import SumstatsFiles
from susiemix_ppl.run.loci import in_genome_order
from susiemix_ppl.run.sources import doubts
from susiemix_ppl.run.sources.genotype_files import GenotypeFiles
from susiemix_ppl.run.sources.inputs import Inputs, refuse
from susiemix_ppl.run.sources.matched import sample_size
from susiemix_ppl.run.sources.references.blocks import Blocks
from susiemix_ppl.run.sources.references.panel import Panel, Reference
from susiemix_ppl.run.sources.slices import Piece, Slices
from susiemix_ppl.run.study.job import Task
from susiemix_ppl.variants.alignment import likeliest_build, require_effect_allele
from susiemix_ppl.variants.names import require_places_in, with_places
from susiemix_ppl.variants.numbering import Numbering, named_like
from susiemix_ppl.variants.region import Region

_NEEDS_PLACES = "Loci need places. Give --chromosome-column and --position-column."
# The columns that can name the phenotypes of a QTL study, best first.
_PHENOTYPES = (
    "named phenotypeid moleculartraitid pheid traitid trait phenotype pheno probeid probe protein "
    "geneid gene genename genesymbol"
)


@dataclass(frozen=True)
class SummarySource:
    file: SumstatsFile
    slices: Slices
    reference: Reference
    options: dict[str, Any]
    doubts_edges: bool

    def load(self, task: Task) -> SummaryStats:
        if not (cells := self.slices.read(task)):
            raise NotCoveredError(f"The summary statistics have no variants in {task.region}.")
        stats = self.file.parsed(cells)
        if "chromosome" in stats.table:
            stats = replace(stats, table=task.region.relabel(stats.table))
        data = self.reference.join(stats, task.region, **self.options)
        region = task.region if self.doubts_edges else None
        return data.with_history(warnings=doubts.about_edge(data.locus.variants, region))

    def memory(self, task: Task) -> float:
        return self.reference.memory(task.region)


class SummaryRoute:
    """Loci are regions. The file is read twice and never held: to survey it, and to cut it.

    The survey keeps the variants that may reach `least_z`.
    """

    is_one_trait = True

    def __init__(self, inputs: Inputs, least_z: float = np.inf) -> None:
        refuse({"no_ld": True} if inputs.no_ld else {}, "in a study")
        self.inputs, self.filters = inputs, inputs.filters
        self.reference: Reference = (
            Blocks.matching(inputs.ld, inputs.ld_variants)
            if inputs.ld
            else Panel(GenotypeFiles.checked(inputs.panel), self.filters)
        )
        self.paths = per_chromosome(inputs.sumstats)
        opened = (
            SumstatsFile.open(path, inputs.columns, inputs.trait, inputs.n) for path in self.paths
        )
        self.sumstats = self._on_one_build(SumstatsFiles(tuple(opened)))
        self.survey = self.sumstats.survey(least_z, self._locate, self.is_one_trait)
        table = self.survey.stats.table
        if self.survey.spans.empty:
            raise InputError(_NEEDS_PLACES)
        if not inputs.assume_aligned:
            require_effect_allele(table)
        self.size = sample_size(table) if inputs.n is None else inputs.n
        self.filters.require_columns(table, has_panel=bool(inputs.panel))
        self.notes = list(getattr(self.reference, "unplaced", ()))

    def _on_one_build(self, sumstats: SumstatsFiles) -> SumstatsFiles:
        roles = sumstats.first.reading.roles
        if "chromosome" not in roles or not any(role.startswith("position ") for role in roles):
            return sumstats
        table = sumstats.survey(np.inf, lambda _: pd.DataFrame(), self.is_one_trait).stats.table
        for listed in self.reference.variant_lists(table["chromosome"].unique()):
            return sumstats.with_position(likeliest_build(table, listed))
        return sumstats

    def _locate(self, cells: pd.DataFrame) -> pd.DataFrame:
        file, place = self.sumstats.first, ["chromosome", "position"]
        places = file.values(cells, *place)
        if not set(place) <= file.reading.roles.keys():
            places = with_places(file.values(cells, "variant", *place))
        if len(places) and not set(place) <= set(places):
            places = self._placed_by_reference(places)
        return places.reindex(columns=place)

    def _placed_by_reference(self, variants: pd.DataFrame) -> pd.DataFrame:
        if "variant" in variants:
            require_places_in(variants["variant"])
        raise InputError(_NEEDS_PLACES)

    def peaks(self, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Those of the survey's variants, or of others of this file, that pass the filters."""
        table = self.survey.stats.table if table is None else table
        table = table[self.filters.reasons(table) == ""]
        # A peak at the boundary of a pseudo-autosomal region must not become two loci.
        places = self.survey.places()
        is_par = places["chromosome"].isin(["25", "XY"])
        if not is_par.any():
            return table
        renamed = named_like(places, places.loc[~is_par, ["chromosome"]])["chromosome"]
        names = dict(zip(places["chromosome"], renamed, strict=True))
        return table.assign(chromosome=table["chromosome"].map(names))

    def at(self, positions: pd.Series) -> pd.DataFrame:
        table = self.sumstats.at(positions, self._locate)
        return self.peaks(table) if len(table) else table

    def plan(self, tasks: Sequence[Task]) -> list[Path]:
        regions = [task.region for task in tasks if not task.excluded]
        self.reference = self.reference.planned(self.survey.places(), regions)
        return [*self.paths, *self.reference.files()]

    def source(self, stem: Path, tasks: Sequence[Task], doubts_edges: bool) -> SummarySource:
        slices, inputs = Slices(stem), self.inputs
        slices.write(tasks, self._cut)
        options = {"n": inputs.n, "in_sample": inputs.in_sample, "filters": self.filters}
        options |= {"assume_aligned": inputs.assume_aligned, "statistic": inputs.statistic}
        return SummarySource(self.sumstats.first, slices, self.reference, options, doubts_edges)

    def _cut(self, tasks: list[Task]) -> Iterator[Piece]:
        numbering, spans = Numbering.of(self.survey.places()), self.survey.spans
        loci = pd.DataFrame(
            [
                (name, *task.region[1:], task.index)
                for task in tasks
                for name in numbering.names_for(task.region.chromosome)
            ],
            columns=["chromosome", "first", "last", "task"],
        )
        both = spans.merge(loci, on="chromosome")
        both = both[(both["first"] <= both["end"]) & (both["last"] >= both["start"])]
        for blocks, cells in self.sumstats.batches(set(both["block"])):
            near = both[both["block"].between(blocks[0], blocks[-1])]
            places = self._locate(self.sumstats.chosen(cells))
            rows, owners = _within(places, near.drop_duplicates(["chromosome", "task"]))
            yield cells.take(rows), owners


class AllPairsRoute(SummaryRoute):
    """Loci are the phenotypes of a QTL study, each with all the variants that it was tested for."""

    is_one_trait = False

    def __init__(self, inputs: Inputs) -> None:
        self._named: set[str] = set()
        # By phenotype: how far its nearest variant is from the gene's start, and where that is.
        self._gene_starts: dict[str, tuple[float, int]] = {}
        super().__init__(inputs)
        if unplaced := sorted(self._named - set(self.survey.spans["phenotype"])):
            self.notes.append(
                f"{len(unplaced):,} phenotype(s), such as {unplaced[0]}, are left out: neither the "
                "file nor the LD reference gives a position for any of their variants."
            )

    def tasks(self) -> list[Task]:
        z = self.survey.stats.table["z"].abs().dropna()
        if len(z) >= 100 and (z < 1).mean() < 0.01:
            raise InputError(
                f"{self.paths[0]} seems to hold only significant pairs: hardly any |z| is below 1. "
                "Fine-mapping needs all pairs."
            )
        numbering, tasks = Numbering.of(self.survey.places()), []
        groups = self.survey.spans.groupby("phenotype", sort=False)
        found = groups.agg({"chromosome": "unique", "start": "min", "end": "max"})
        for index, (name, chromosomes, start, end) in enumerate(found.itertuples()):
            if not set(chromosomes) <= set(numbering.names_for(chromosomes[0])):
                raise InputError(
                    f"{name} has variants on chromosomes {' and '.join(chromosomes[:2])}. Keep "
                    "only the cis pairs, or fine-map it with susiemix gwas --trait."
                )
            region, nearest = (
                Region(chromosomes[0], int(start), int(end)),
                self._gene_starts.get(name),
            )
            tasks.append(Task(name, region, index, gene_start=nearest[1] if nearest else None))
        return in_genome_order(tasks)

    def _phenotypes(self, cells: pd.DataFrame) -> pd.Series:
        file = self.sumstats.first
        roles = (f"{kind} {name}" for name in _PHENOTYPES.split() for kind in ("trait", "label"))
        role = next((role for role in roles if role in file.reading.roles), None)
        if role is None:
            raise InputError(
                f"{self.paths[0]} has no column of phenotypes, such as phenotype_id, "
                "molecular_trait_id or gene_id. Name it with --trait-column NAME. For one trait, "
                "use susiemix gwas."
            )
        names = file.values(cells, role).reindex(columns=[role])[role]
        return names[names != ""]

    def _locate(self, cells: pd.DataFrame) -> pd.DataFrame:
        names = self._phenotypes(cells)
        self._named.update(names.unique())
        places = super()._locate(cells).assign(phenotype=names)
        if "gene_distance" in self.sumstats.first.reading.roles:
            self._note_gene_starts(places.join(self.sumstats.first.values(cells, "gene_distance")))
        return places

    def _note_gene_starts(self, pairs: pd.DataFrame) -> None:
        """From the nearest variant, so that it hardly matters whether signs follow the strand."""
        pairs = pairs.reindex(columns=["phenotype", "position", "gene_distance"]).dropna()
        nearest = pairs.sort_values("gene_distance", key=abs).drop_duplicates("phenotype")
        for name, position, distance in nearest.itertuples(index=False):
            found = abs(distance), int(position - distance)
            self._gene_starts[name] = min(found, self._gene_starts.get(name, found))

    def _placed_by_reference(self, variants: pd.DataFrame) -> pd.DataFrame:
        """tensorQTL gives nothing but the genotypes' IDs."""
        if "variant" not in variants:
            raise InputError(_NEEDS_PLACES)
        places = self._places_by_id.reindex(variants["variant"]).set_axis(variants.index)
        if places["position"].isna().mean() > 0.5:
            require_places_in(variants["variant"])
        return places

    @cached_property
    def _places_by_id(self) -> pd.DataFrame:
        lists = (t[["variant", "chromosome", "position"]] for t in self.reference.variant_lists())
        return pd.concat(lists).drop_duplicates("variant").set_index("variant")

    def _cut(self, tasks: list[Task]) -> Iterator[Piece]:
        indexes, spans = pd.Series({task.name: task.index for task in tasks}), self.survey.spans
        blocks = set(spans["block"][spans["phenotype"].isin(indexes.index)])
        for _, cells in self.sumstats.batches(blocks):
            owners = self._phenotypes(self.sumstats.chosen(cells)).map(indexes).dropna()
            yield cells.take(owners.index), owners.to_numpy(int)


def _within(places: pd.DataFrame, loci: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row that lies in a locus, in the file's order, and that locus's task."""
    rows, owners = [], []
    by_chromosome = places.groupby("chromosome", sort=False)["position"]
    for chromosome, own in loci.groupby("chromosome"):
        positions = by_chromosome.get_group(chromosome).sort_values(kind="stable")
        firsts, lasts = (
            positions.searchsorted(own["first"]),
            positions.searchsorted(own["last"], "right"),
        )
        for first, last, task in zip(firsts, lasts, own["task"], strict=True):
            rows.append(np.sort(positions.index.to_numpy()[first:last]))
            owners.append(np.full(last - first, task))
    return np.concatenate(rows), np.concatenate(owners)
