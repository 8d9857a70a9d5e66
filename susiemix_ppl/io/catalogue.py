"""The eQTL Catalogue's lbf_variable files: SuSiE's log Bayes factors by trait and variant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.table import layout
from susiemix_ppl.io.table.numbers import decimal_mark, numbers, positions
from susiemix_ppl.io.table.text import as_text
from susiemix_ppl.variants.names import with_alleles
from susiemix_ppl.variants.region import Region, chromosome_names

_LOCUS = ["molecular_trait_id", "region", "chromosome"]
_REQUIRED = [*_LOCUS, "variant", "position", "lbf_variable1"]


class Catalogue:
    """A file of any size and order. It is read once, into `scratch`, and then a trait at a time."""

    def __init__(self, path: Path, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        pieces = defaultdict(list)
        spans: dict[tuple, list[int]] = defaultdict(list)
        for part in _parts(path):
            table = pa.Table.from_pandas(part.drop(columns=_LOCUS), preserve_index=False)
            self._schema, places = table.schema, part["position"].to_numpy(int)
            for key, rows in part.groupby(_LOCUS, sort=False).indices.items():
                (batch,) = table.take(rows).combine_chunks().to_batches()
                pieces[key].append((scratch.tell(), scratch.write(batch.serialize())))
                spans[key] += places[rows].min(), places[rows].max()
        if not pieces:
            raise InputError(f"{path} has a header, but no rows.")
        # A protein may have been fine-mapped in several regions.
        counts = Counter(trait for trait, *_ in pieces)
        names = {key: key[0] if counts[key[0]] == 1 else f"{key[0]} {key[1]}" for key in pieces}
        if len(set(names.values())) < len(names):
            raise InputError(f"In {path}, one region of a trait lies on several chromosomes.")
        self._pieces = {names[key]: found for key, found in pieces.items()}
        self.regions = {names[k]: Region(k[2], int(min(s)), int(max(s))) for k, s in spans.items()}

    def read(self, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A trait's variants, and their log Bayes factors for the effects L1, L2 and so on."""
        batches = []
        for offset, size in self._pieces[name]:
            self._scratch.seek(offset)
            content = pa.py_buffer(self._scratch.read(size))
            batches.append(pa.ipc.read_record_batch(content, self._schema))
        # A variant has a row for each of its rsIDs.
        table = pa.Table.from_batches(batches).to_pandas().drop_duplicates("variant")
        effects = sorted(table.filter(like="lbf_variable"), key=lambda name: (len(name), name))
        lbf = table.set_index("variant")[effects].dropna(axis="columns", how="all")
        variants = with_alleles(table[["variant", "position"]]).set_index("variant")
        return variants, lbf.rename(columns=lambda name: name.replace("lbf_variable", "L"))


def _parts(path: Path) -> Iterator[pd.DataFrame]:
    found = layout.with_header(path, lambda names: set(_REQUIRED) <= set(map(str.lower, names)))
    if found is None or not set(_REQUIRED) <= set(map(str.lower, found.columns)):
        raise InputError(
            f"{path} is not an output folder, a saved result (.nc) or an lbf_variable file of the "
            f"eQTL Catalogue, which has the columns {', '.join(_REQUIRED)}."
        )
    wanted = {
        number: name
        for number, name in enumerate(map(str.lower, found.columns))
        if name in _REQUIRED or re.fullmatch(r"lbf_variable\d+", name)
    }
    if len(set(wanted.values())) < len(wanted):
        raise InputError(f"{path} has two columns of the same name. Remove one.")
    mark = decimal_mark(found.sample)
    for cells in layout.parts(found, list(wanted)):
        part = pd.DataFrame()
        for number, name in wanted.items():
            if name in {*_LOCUS, "variant"}:
                part[name] = as_text(cells[number])
            else:
                read = positions if name == "position" else numbers
                part[name] = read(cells[number], found.where(number), mark)
        gaps = part[[*_LOCUS, "variant"]].eq("").assign(position=part["position"].isna())
        part, gaps = part[~gaps.all(axis=1)], gaps[~gaps.all(axis=1)]
        if gaps.any(axis=None):
            raise InputError(f"{path} has a row with no {gaps.any().idxmax()}. Remove or fill it.")
        if len(part):
            yield part.assign(chromosome=chromosome_names(part["chromosome"]))
