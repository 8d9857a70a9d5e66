"""The survey of a QTL study's summary statistics, whose loci are its phenotypes."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.sumstats.survey import SumstatsFiles
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.references.base import Reference
from susiemix_ppl.run.sources.slices import Piece
from susiemix_ppl.run.sources.surveys import NEEDS_PLACES, RegionSurvey
from susiemix_ppl.run.sources.tasks import Task
from susiemix_ppl.variants.names import require_places_in
from susiemix_ppl.variants.numbering import Numbering
from susiemix_ppl.variants.region import Region

# The columns that can name the phenotypes of a QTL study, best first.
_PHENOTYPES = (
    "named phenotypeid moleculartraitid pheid traitid trait phenotype pheno probeid probe protein "
    "geneid gene genename genesymbol"
)


class PairsSurvey(RegionSurvey):
    """Loci are the phenotypes of a QTL study, each with all the variants that it was tested for."""

    is_one_trait = False

    def __init__(self, inputs: Inputs, sumstats: SumstatsFiles, reference: Reference) -> None:
        self._named: set[str] = set()
        # By phenotype: how far its nearest variant is from the gene's start, and where that is.
        self._gene_starts: dict[str, tuple[float, int]] = {}
        super().__init__(inputs, sumstats, reference)
        if unplaced := sorted(self._named - set(self.found.spans["phenotype"])):
            self.notes.append(
                f"{len(unplaced):,} phenotype(s), such as {unplaced[0]}, are left out: neither the "
                "file nor the LD reference gives a position for any of their variants."
            )

    def tasks(self) -> list[Task]:
        z = self.found.stats.table["z"].abs().dropna()
        if len(z) >= 100 and (z < 1).mean() < 0.01:
            raise InputError(
                f"{self.sumstats.first.layout.path} seems to hold only significant pairs: hardly "
                "any |z| is below 1. Fine-mapping needs all pairs."
            )
        numbering, tasks = Numbering.of(self.found.places()), []
        groups = self.found.spans.groupby("phenotype", sort=False)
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
        return tasks

    def _phenotypes(self, cells: pd.DataFrame) -> pd.Series:
        file = self.sumstats.first
        roles = (f"{kind} {name}" for name in _PHENOTYPES.split() for kind in ("trait", "label"))
        role = next((role for role in roles if role in file.reading.roles), None)
        if role is None:
            raise InputError(
                f"{file.layout.path} has no column of phenotypes, such as phenotype_id, "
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
            raise InputError(NEEDS_PLACES)
        places = self._places_by_id.reindex(variants["variant"]).set_axis(variants.index)
        if places["position"].isna().mean() > 0.5:
            require_places_in(variants["variant"])
        return places

    @cached_property
    def _places_by_id(self) -> pd.DataFrame:
        lists = (t[["variant", "chromosome", "position"]] for t in self.reference.variant_lists())
        return pd.concat(lists).drop_duplicates("variant").set_index("variant")

    def cut(self, tasks: list[Task]) -> Iterator[Piece]:
        indexes, spans = pd.Series({task.name: task.index for task in tasks}), self.found.spans
        blocks = set(spans["block"][spans["phenotype"].isin(indexes.index)])
        for _, cells in self.sumstats.batches(blocks):
            owners = self._phenotypes(self.sumstats.first.chosen(cells)).map(indexes).dropna()
            yield cells.take(owners.index), owners.to_numpy(int)
