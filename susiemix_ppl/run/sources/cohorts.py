"""Loci from several cohorts, each with a source of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import combinations
from pathlib import Path
from typing import Any, Self

from susiemix_ppl.data.cohorts import Cohorts
from susiemix_ppl.errors import InputError, NotCoveredError
from susiemix_ppl.io.cohort_table import read_cohort_table
from susiemix_ppl.run.sources.base import Source
from susiemix_ppl.run.sources.genotypes import GenotypeSource
from susiemix_ppl.run.sources.inputs import Inputs, keywords, refuse, with_shared
from susiemix_ppl.run.sources.references.base import Reference
from susiemix_ppl.run.sources.tasks import Request, Task
from susiemix_ppl.variants.region import Region

_FLAGS = [
    *(f.name for f in fields(Inputs) if f.name not in {"columns", "no_ld"}),
    "cases",
    "controls",
]


@contextmanager
def blaming(cohort: str) -> Iterator[None]:
    """Say which cohort bad input is of."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"Cohort {cohort}: {error}") from None


def cohort_inputs(path: Path, shared: Mapping[str, Any]) -> dict[str, Inputs]:
    """From a table of cohorts, and keywords for all of them that have no value of their own."""
    cohorts, used = {}, set()
    for name, flags in read_cohort_table(path, _FLAGS).items():
        with blaming(name):
            own = keywords(flags)
            merged = with_shared(own, shared)
            cohorts[name] = Inputs(**merged)
        used |= {key for key, value in merged.items() if key not in own or value != own[key]}
    idle = {name: value for name, value in shared.items() if name not in used}
    refuse(idle, f"for any cohort in {path}")
    _refuse_shared_people(cohorts, _have_same_statistics)
    return cohorts


def _have_same_statistics(one: Inputs, other: Inputs) -> bool:
    first, second = ((each.sumstats, each.trait, each.columns) for each in (one, other))
    return bool(one.sumstats) and first == second


def _refuse_shared_people(cohorts: Mapping[str, Any], share: Callable[[Any, Any], bool]) -> None:
    for (first, one), (second, other) in combinations(cohorts.items(), 2):
        if share(one, other):
            raise InputError(
                f"Cohorts {first} and {second} are read from the same people. Cohorts must not "
                "share people: give each its own files, trait or keep."
            )


@dataclass(frozen=True)
class CohortsSource:
    sources: Mapping[str, Source]

    @classmethod
    def open(cls, cohorts: Mapping[str, Inputs], open_one: Callable[[Inputs], Source]) -> Self:
        sources = _each(dict(sorted(cohorts.items())), lambda _, inputs: open_one(inputs))
        genotyped = {name: s for name, s in sources.items() if isinstance(s, GenotypeSource)}
        _refuse_shared_people(genotyped, GenotypeSource.shares_people_with)
        return cls(sources)

    @property
    def notes(self) -> list[str]:
        return [f"{name}: {note}" for name, source in self.sources.items() for note in source.notes]

    @property
    def references(self) -> list[Reference]:
        return [reference for source in self.sources.values() for reference in source.references]

    def planned(self, regions: Sequence[Region]) -> "CohortsSource":
        return CohortsSource(_each(self.sources, lambda _, source: source.planned(regions)))

    def load(self, request: Request) -> Cohorts:
        """From those cohorts that cover the locus."""
        cohorts, gaps = {}, []
        for name, source in self.sources.items():
            try:
                with blaming(name):
                    cohorts[name] = source.load(request)
            except NotCoveredError as error:
                gaps.append(str(error))
        if not cohorts:
            raise NotCoveredError(" ".join(gaps))
        warnings = [f"{' '.join(gaps)} Only {', '.join(cohorts)} could be used."] if gaps else []
        return Cohorts(cohorts).with_history(warnings=warnings)

    def files(self) -> list[Path]:
        return [path for source in self.sources.values() for path in source.files()]

    def options(self) -> dict[str, Any]:
        return {f"cohort {name}": source.options() for name, source in self.sources.items()}

    def stored(self, stem: Path, tasks: Sequence[Task]) -> "CohortsSource":
        return CohortsSource(_each(self.sources, lambda k, s: s.stored(Path(f"{stem}{k}"), tasks)))

    def memory(self, task: Task) -> float:
        return sum(source.memory(task) for source in self.sources.values())


def _each(cohorts: Mapping[str, Any], make: Callable[[int, Any], Source]) -> dict[str, Source]:
    """`make` takes a cohort's number and what it has so far."""
    sources = {}
    for number, (name, cohort) in enumerate(cohorts.items()):
        with blaming(name):
            sources[name] = make(number, cohort)
    return sources
