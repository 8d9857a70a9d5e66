"""The files that shape a prior: a saved one, annotations, and fixed weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats
from susiemix_ppl.errors import InputError
from susiemix_ppl.io.annotations.by_variant import described, read_annotations, read_weights
from susiemix_ppl.io.patterns import per_chromosome
from susiemix_ppl.io.table.text import existing
from susiemix_ppl.learning.saved import load_prior
from susiemix_ppl.learning.weights import GENE_DISTANCE, EnrichedWeights, gene_distance
from susiemix_ppl.model.prior import Prior
from susiemix_ppl.variants.lookups import Lookup

Paths = str | Path | Sequence[str | Path]

_LEAST_MATCHED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class PriorFiles:
    """As `Annotations`, these are those of all the files, and perhaps the distance to a gene."""

    saved: Path | None = None
    annotations: Sequence[Lookup] = ()
    weights: Lookup | None = None
    has_genes: bool = False
    gene_start: int | None = None

    @classmethod
    def read(
        cls,
        prior: str | Path | None = None,
        annotations: Paths | None = None,
        weights: str | Path | None = None,
    ) -> Self:
        patterns = [annotations] if isinstance(annotations, str | Path) else annotations
        patterns = [] if patterns is None else patterns
        given = [path for path in (prior, weights) if path is not None]
        if not isinstance(patterns, Sequence) or not all(
            isinstance(path, str | Path) for path in (*given, *patterns)
        ):
            raise InputError("prior, annotations and weights are paths. Save them as files.")
        files = cls(
            existing(prior) if prior else None,
            tuple(map(read_annotations, dict.fromkeys(patterns))),
            read_weights(weights) if weights else None,
        )
        names = pd.Index([*files.names, GENE_DISTANCE])
        if names.has_duplicates:
            raise InputError(
                f"Several annotations are named {names[names.duplicated()][0]}. Rename one, or, "
                "for a file per chromosome, give one path with {chrom} in it."
            )
        return files

    @property
    def names(self) -> list[str]:
        own = [name for lookup in self.annotations for name in lookup.names]
        return own + [GENE_DISTANCE] * self.has_genes

    def of(self, variants: pd.DataFrame) -> Floats:
        columns = [lookup.of(variants) for lookup in self.annotations]
        columns += [gene_distance(variants, self.gene_start)] if self.has_genes else []
        return np.column_stack([np.empty((len(variants), 0)), *columns])

    @property
    def lookups(self) -> list[Lookup]:
        return [*self.annotations, *filter(None, [self.weights])]

    def paths(self) -> list[Path]:
        tables = (path for lookup in self.lookups for path in per_chromosome(lookup.path))
        return [*filter(None, [self.saved]), *tables]

    def stored(self, folder: Path) -> Self:
        """The same, small enough to send to workers that can read the folder."""
        annotations = [a.stored(folder / f"annotations{k}") for k, a in enumerate(self.annotations)]
        weights = self.weights and self.weights.stored(folder / "weights")
        return replace(self, annotations=annotations, weights=weights)

    def starting_from(self, prior: Prior) -> Prior:
        """The saved prior if there is one, in place of `prior`, which must then set nothing."""
        if self.weights and not prior.L:
            raise InputError("--weights has no effect with --L 0. Leave it out.")
        if not self.saved:
            return prior
        for field in fields(Prior):
            if not np.array_equal(getattr(prior, field.name), field.default):  # type: ignore[arg-type]
                raise InputError(f"{self.saved} sets the whole prior. Leave {field.name} out.")
        return load_prior(self.saved, self)

    def refuse_idle(self, prior: Prior, why: str) -> None:
        """Where nothing is learned, annotations serve only a prior that was learned with them."""
        known = () if prior.enrichment is None else prior.enrichment.index
        why = f"{self.saved} was learned without it" if self.saved else why
        for lookup in self.annotations:
            if set(lookup.names).isdisjoint(known):
                raise InputError(
                    f"--annotations {lookup.path} has no effect: {why}. Leave it out, or give a "
                    "--prior that was learned with it."
                )

    def applied_to(self, prior: Prior) -> Prior:
        """The prior, with the weights that these files and its own enrichments give."""
        fixed = self._fixed_weights if self.weights else None
        if prior.enrichment is not None:
            return replace(prior, weights=EnrichedWeights(self, prior.enrichment, fixed))
        return replace(prior, weights=fixed) if fixed else prior

    def _fixed_weights(self, variants: pd.DataFrame) -> Floats:
        return self.weights.of(variants)[:, 0] if self.weights else np.ones(len(variants))

    def require_matches(self, loci: Iterable[pd.DataFrame]) -> None:
        """Each file must know the variants of some locus. No more loci are read than that takes."""
        unmatched, ours = self.lookups, ""
        for variants in loci if unmatched else ():
            unmatched = [
                lookup
                for lookup in unmatched
                if (~np.isnan(lookup.of(variants))).any(axis=1).mean() < _LEAST_MATCHED_SHARE
            ]
            if not unmatched:
                return
            ours = described(variants.assign(variant=variants.index))
        if ours:
            raise InputError(
                f"{unmatched[0].path} matches under {_LEAST_MATCHED_SHARE:.0%} of the variants. It "
                f"has {unmatched[0].example}, and the data have {ours}. Are the names alike, or "
                "the positions on one genome build? A table needs a row for every variant."
            )
