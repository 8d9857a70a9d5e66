"""Genotypes for windows that overlap, such as those of neighbouring genes."""

from pathlib import Path

import numpy as np
import pandas as pd

from susiemix_ppl.arrays import Floats, Ints
from susiemix_ppl.errors import NotCoveredError
from susiemix_ppl.io.genotypes.base import GenotypeFile
from susiemix_ppl.run.sources.locus_variants import decodable
from susiemix_ppl.variants.region import Region


class SlidingWindow:
    """Genotypes along a chromosome. Moving on reads only the variants that come into view."""

    def __init__(self) -> None:
        self._held: tuple[Path, Region, pd.DataFrame, Floats] | None = None

    def read(self, file: GenotypeFile, region: Region, people: Ints) -> tuple[pd.DataFrame, Floats]:
        """The region's variants, and (person, variant) dosages."""
        pieces, unread = [], region
        if self._held:
            path, held, variants, dosages = self._held
            is_same = path == file.path and held.chromosome == region.chromosome
            if is_same and held.start <= region.start <= held.end:
                still = (variants["position"] >= region.start).to_numpy()
                pieces, unread = (
                    [(variants[still], dosages[still])],
                    region._replace(start=held.end + 1),
                )
        new = decodable(file.variants(unread)) if unread.start <= unread.end else []
        if len(new):
            pieces.append((new, file.dosages(new, people)[:].T))
        if not sum(len(variants) for variants, _ in pieces):
            raise NotCoveredError(f"{file.path.name} has no variants in {region}.")
        variants, dosages = (
            pd.concat([p[0] for p in pieces]),
            np.concatenate([p[1] for p in pieces]),
        )
        held = region._replace(end=max(region.end, unread.start - 1))
        self._held = file.path, held, variants, dosages
        inside = (variants["position"] <= region.end).to_numpy()
        return variants[inside], (dosages if inside.all() else dosages[inside]).T
