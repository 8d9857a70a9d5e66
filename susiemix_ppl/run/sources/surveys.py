"""The first of a study's two passes over its summary statistics, which are never held whole."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats.survey import SumstatsFiles
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.references.aligned import stated_size
from susiemix_ppl.run.sources.references.base import Reference
from susiemix_ppl.run.sources.slices import Piece
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.variants.alignment import require_effect_allele
from susiemix_ppl.variants.builds import likeliest_build
from susiemix_ppl.variants.names import require_places_in, with_places
from susiemix_ppl.variants.numbering import Numbering, named_like

NEEDS_PLACES = "Loci need places. Give --chromosome-column and --position-column."


class RegionSurvey:
    """Loci are regions. It keeps the variants that may reach `least_z`, and where the rest are."""

    is_one_trait = True

    def __init__(
        self, inputs: Inputs, sumstats: SumstatsFiles, reference: Reference, least_z: float = np.inf
    ) -> None:
        self.filters, self.reference = inputs.filters, reference
        self.sumstats = self._on_one_build(sumstats)
        self.found = self.sumstats.survey(least_z, self._locate, self.is_one_trait)
        table = self.found.stats.table
        if self.found.spans.empty:
            raise InputError(NEEDS_PLACES)
        if not inputs.assume_aligned:
            require_effect_allele(table)
        self.size = stated_size(table) if inputs.n is None else inputs.n
        self.filters.require_columns(table, has_panel=bool(inputs.panel))
        self.notes: list[str] = []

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
        raise InputError(NEEDS_PLACES)

    def peaks(self, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Those of the survey's variants, or of others of this file, that pass the filters."""
        table = self.found.stats.table if table is None else table
        table = table[self.filters.reasons(table) == ""]
        # A peak at the boundary of a pseudo-autosomal region must not become two loci.
        places = self.found.places()
        is_par = places["chromosome"].isin(["25", "XY"])
        if not is_par.any():
            return table
        renamed = named_like(places, places.loc[~is_par, ["chromosome"]])["chromosome"]
        names = dict(zip(places["chromosome"], renamed, strict=True))
        return table.assign(chromosome=table["chromosome"].map(names))

    def at(self, positions: pd.Series) -> pd.DataFrame:
        table = self.sumstats.at(positions, self._locate)
        return self.peaks(table) if len(table) else table

    def cut(self, tasks: list[Task]) -> Iterator[Piece]:
        """The second pass: the rows of each of these loci."""
        numbering, spans = Numbering.of(self.found.places()), self.found.spans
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
            places = self._locate(self.sumstats.first.chosen(cells))
            rows, owners = _within(places, near.drop_duplicates(["chromosome", "task"]))
            yield cells.take(rows), owners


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
