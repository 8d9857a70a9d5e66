"""Loci from several cohorts or traits, each with a source of its own."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Self

from susiemix_ppl.arrays import Ints
from susiemix_ppl.data.cohorts import Cohorts
from susiemix_ppl.data.locus import Data
from susiemix_ppl.data.traits import Traits
from susiemix_ppl.errors import NotCoveredError, SharedPeopleError
from susiemix_ppl.run.sources.base import Source
from susiemix_ppl.run.sources.genotypes import GenotypeSource
from susiemix_ppl.run.sources.inputs import Inputs
from susiemix_ppl.run.sources.members import Members, blaming
from susiemix_ppl.run.sources.memo import remembering
from susiemix_ppl.run.sources.references.base import Reference
from susiemix_ppl.run.sources.tasks import Request, Task
from susiemix_ppl.variants.region import Region


@dataclass(frozen=True)
class JointSource:
    """`indices`, if any, give each source's own index for a task's, or −1 if it has none."""

    kind: str
    sources: Mapping[str, Source]
    indices: Mapping[str, Ints] | None = None

    @classmethod
    def open(cls, members: Members, open_one: Callable[[Inputs], Source]) -> Self:
        sources, is_cohorts = {}, members.kind == "Cohort"
        _refuse_shared_people(members.inputs if is_cohorts else {}, _have_same_statistics)
        for name, inputs in sorted(members.inputs.items()):
            with blaming(members.kind, name):
                sources[name] = open_one(inputs)
        genotyped = {name: s for name, s in sources.items() if isinstance(s, GenotypeSource)}
        _refuse_shared_people(genotyped if is_cohorts else {}, GenotypeSource.shares_people_with)
        return cls(members.kind, sources)

    @property
    def notes(self) -> list[str]:
        return [f"{name}: {note}" for name, source in self.sources.items() for note in source.notes]

    @property
    def references(self) -> list[Reference]:
        return [reference for source in self.sources.values() for reference in source.references]

    def planned(self, regions: Sequence[Region]) -> Self:
        return self._each(lambda _, name, source: source.planned(regions))

    def load(self, request: Request) -> Data:
        """From those that cover the locus."""
        found, gaps, is_traits = {}, [], self.kind == "Trait"
        with remembering() if is_traits else nullcontext():
            for name, source in self.sources.items():
                try:
                    with blaming(self.kind, name):
                        if (own := self._own(name, request)).index < 0:
                            raise NotCoveredError("It has no such phenotype.")
                        found[name] = source.load(own)
                except NotCoveredError as error:
                    gaps.append(str(error))
        if not found:
            raise NotCoveredError(" ".join(gaps))
        warnings = [f"{' '.join(gaps)} Only {', '.join(found)} could be used."] if gaps else []
        return (Traits if is_traits else Cohorts)(found).with_history(warnings=warnings)

    def files(self) -> list[Path]:
        return [path for source in self.sources.values() for path in source.files()]

    def options(self) -> dict[str, Any]:
        return {
            f"{self.kind.lower()} {name}": each.options() for name, each in self.sources.items()
        }

    def stored(self, stem: Path, tasks: Sequence[Task]) -> Self:
        def store(number: int, name: str, source: Source) -> Source:
            own = [each for task in tasks if (each := self._own(name, task)).index >= 0]
            return source.stored(Path(f"{stem}{number}"), own)

        return self._each(store)

    def memory(self, task: Task) -> float:
        return sum(source.memory(task) for source in self.sources.values())

    def _own(self, name: str, task: Any) -> Any:
        return replace(task, index=int(self.indices[name][task.index])) if self.indices else task

    def _each(self, make: Callable[[int, str, Source], Source]) -> Self:
        sources = {}
        for number, (name, source) in enumerate(self.sources.items()):
            with blaming(self.kind, name):
                sources[name] = make(number, name, source)
        return replace(self, sources=sources)


def _have_same_statistics(one: Inputs, other: Inputs) -> bool:
    first, second = ((each.sumstats, each.trait, each.columns) for each in (one, other))
    return bool(one.sumstats) and first == second


def _refuse_shared_people(cohorts: Mapping[str, Any], share: Callable[[Any, Any], bool]) -> None:
    for (first, one), (second, other) in combinations(cohorts.items(), 2):
        if share(one, other):
            raise SharedPeopleError(
                f"Cohorts {first} and {second} are read from the same people. Cohorts must not "
                "share people: give each its own files, trait or keep. Or use --traits."
            )
